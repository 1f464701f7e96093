"""The endpoint /api/scripts/test, which tries an ERP script's `find` or `check`."""

from fastapi import APIRouter

from floorline_contracts.erp_scripts import CheckReply, ErpEntryCall, FindReply
from floorline_runtime.bus.calls import Calls
from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import api_router
from hook_runner.domain.config import HookConfig
from hook_runner.domain.samples import sample_target
from hook_runner.erp.runner import CHECK, FIND, ErpScriptRunner
from hook_runner.executions.runner import ScriptCode
from hook_runner.executions.store import ExecutionStore
from hook_runner.sandbox.pool import SandboxPool
from hook_runner.scripts.store import require_function
from hook_runner.trials.models import ErpDraft, ErpScriptTest
from hook_runner.trials.tester import read_history

_LIMIT_SEC = 20
_RESULTS = {
    "found": "It found the booking",
    "not_found": "It found no booking",
    "cannot_tell": "It could not tell",
    "not_reached": "It did not reach the ERP",
    "ok": "It reached the ERP",
}


def routes(
    db: Database,
    pool: SandboxPool,
    calls: Calls,
    configs: ConfigCache[HookConfig],
    runner: ErpScriptRunner,
    execution_store: ExecutionStore,
) -> APIRouter:
    api = api_router("Scripts")

    @api.post("/api/scripts/test")
    async def test_erp_script(caller: Admin, body: ErpDraft) -> ErpScriptTest:
        """Runs `check`, or `find` on the latest write or move of a kind, or else on a sample.

        Its requests are real, and only those that read are allowed. No write is settled.
        """
        require_function(await pool.check(body.source, caller.company_id), body.function, field="source")
        code, config = ScriptCode(body.source, _LIMIT_SEC), await configs.current(caller.company_id)
        reply: FindReply | CheckReply
        built_from = None
        if body.function == "check":
            reply, run = await runner.run(CHECK, code, config, test=True)
        else:
            history = await read_history(calls, caller, body.transaction, 1)
            built_from = "latest" if history else "sample"
            entry = ErpEntryCall(
                company_id=caller.company_id,
                script_id="",
                timeout_sec=_LIMIT_SEC,
                correlation_id=None,
                target=history[0].target if history else sample_target(body.transaction),
            )
            reply, run = await runner.run(FIND, code, config, entry, test=True)
        async with db.transaction() as tx:
            await execution_store.add(tx, [run])
        result = ": ".join(filter(None, [_RESULTS[reply.outcome], reply.reference or reply.reason]))
        return ErpScriptTest(**dict(run.execution), result=f"{result.rstrip('.')}.", built_from=built_from)

    return api
