"""The endpoints under /api/erp-script."""

from fastapi import APIRouter

from floorline_contracts.erp_scripts import RunCheck
from floorline_runtime import audit
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE, is_dry_run
from floorline_runtime.problems import Invalid
from floorline_runtime.runtime import Runtime
from outbox_sender.connection.kinds import SCRIPT
from outbox_sender.connection.models import CheckOptions, ScriptCheck
from outbox_sender.connection.service import Connections
from outbox_sender.domain.text import as_sentence
from outbox_sender.domain.workcenter import Workcenter
from outbox_sender.script.connector import ScriptConnector, check_script
from outbox_sender.script.models import NewScriptConnection, ScriptConnection


async def _check(erp: ScriptConnector, workcenters: dict[str, Workcenter]) -> ScriptCheck:
    script, problems = await erp.describe(), []
    if down := await erp.probe():
        problems.append(as_sentence(f"Nothing gets through to {erp.name}: {down.reason}"))
    if ruled := sorted(name for name, workcenter in workcenters.items() if workcenter.require_operator):
        problems.append(
            f"A script cannot look up who is clocked in, so no write is sent for {', '.join(ruled)}."
            " Turn that plant rule off."
        )
    return ScriptCheck(
        ok=not problems, problems=problems, has_find=script.has_find, has_check=script.has_check
    )


async def _require_usable_script(runtime: Runtime, company_id: str, body: NewScriptConnection) -> None:
    describe = RunCheck(
        company_id=company_id, script_id=body.script_id, timeout_sec=float(body.timeout_sec), probe=False
    )
    script = await check_script(runtime.calls, describe)
    if script.outcome == "unusable":
        raise Invalid(as_sentence(f"scriptId: {script.reason}"), field="scriptId")


def routes(runtime: Runtime, connections: Connections) -> APIRouter:
    api, db = api_router("ERP script"), runtime.db

    @api.get("/api/erp-script")
    async def read_script_connection(caller: Admin) -> ScriptConnection:
        return (await SCRIPT.read(db, caller.company_id)).to_public()

    @api.put("/api/erp-script", openapi_extra=SETUP_CHANGE)
    async def save_script_connection(
        caller: Admin, body: NewScriptConnection, preconditions: IfUnchanged
    ) -> ScriptConnection:
        """Connects an ERP other than Plex through a script, and wakes whatever waits for the ERP."""
        if not is_dry_run():  # the script may exist only in a dry run of hook-runner's
            await _require_usable_script(runtime, caller.company_id, body)
        async with db.transaction() as tx:
            await connections.lock(tx, caller.company_id, preconditions)
            await connections.save(tx, caller.company_id, body.model_dump(by_alias=False))
            await audit.record(tx, caller, "erp-script.saved", "erp-script", body.model_dump())
            return (await SCRIPT.read(tx, caller.company_id)).to_public()

    @api.delete("/api/erp-script", status_code=204, openapi_extra=SETUP_CHANGE)
    async def remove_script_connection(caller: Admin, preconditions: IfUnchanged) -> None:
        """From then on writes and moves are Not sent. To keep them queued, pause the sender instead."""
        await connections.remove(SCRIPT, caller, preconditions)

    @api.post("/api/erp-script/check")
    async def check_script_connection(caller: Admin, body: CheckOptions | None = None) -> ScriptCheck:
        """Runs the script's `check`, if it has one, and lists what keeps writes from being sent."""
        erp, config = await connections.prepare_check(SCRIPT, caller.company_id, body)
        return await _check(erp, config.workcenters)

    return api
