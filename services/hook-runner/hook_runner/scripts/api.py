"""The endpoints under /api/scripts."""

from fastapi import APIRouter
from sqlalchemy import select

from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging, matching, page
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfNamesakes, IfUnchanged, check_namesakes
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from hook_runner.config import config_transaction
from hook_runner.domain.config import Script
from hook_runner.sandbox.pool import SandboxPool
from hook_runner.scripts import store
from hook_runner.scripts.models import NewScript, ScriptChanges, ScriptFilter, ScriptVersion
from hook_runner.tables import script_versions, scripts


def routes(db: Database, pool: SandboxPool) -> APIRouter:
    api = api_router("Scripts")

    @api.post("/api/scripts", status_code=201, openapi_extra=SETUP_CHANGE)
    async def add_script(caller: Admin, body: NewScript, namesakes: IfNamesakes = None) -> Script:
        """A syntax error is refused with its line, and so is a script with no `main` or `book`."""
        functions = await pool.check(body.source, caller.company_id)
        async with config_transaction(db, caller.company_id) as tx:
            check_namesakes(namesakes, await store.records.count(tx, caller.company_id, name=body.name))
            return await store.add(tx, caller, body, functions)

    @api.get("/api/scripts")
    async def list_scripts(caller: Admin, filters: InQuery[ScriptFilter]) -> Page[Script]:
        query = select(scripts).where(
            store.records.owned_by(caller.company_id), *matching((scripts.c.active, filters.active))
        )
        return await page(db, Script, query, filters)

    @api.get("/api/scripts/{script_id}")
    async def read_script(caller: Admin, script_id: str) -> Script:
        return await store.records.read(db, caller.company_id, script_id)

    @api.patch("/api/scripts/{script_id}", openapi_extra=SETUP_CHANGE)
    async def change_script(
        caller: Admin, script_id: str, body: ScriptChanges, preconditions: IfUnchanged
    ) -> Script:
        """A new `source` is a new version, which its hooks run from now on."""
        await store.records.read(db, caller.company_id, script_id)
        functions = None if body.source is None else await pool.check(body.source, caller.company_id)
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await store.records.read(tx, caller.company_id, script_id))
            return await store.change(tx, caller, script_id, body, functions)

    @api.delete("/api/scripts/{script_id}", openapi_extra=SETUP_CHANGE)
    async def remove_script(caller: Admin, script_id: str, preconditions: IfUnchanged) -> Script:
        """Refused while a hook or the ERP connection uses it. Its versions go, and its executions stay."""
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await store.records.read(tx, caller.company_id, script_id))
            return await store.remove(tx, caller, script_id)

    @api.get("/api/scripts/{script_id}/versions")
    async def list_versions(caller: Admin, script_id: str, paging: InQuery[Paging]) -> Page[ScriptVersion]:
        """To go back to a version, save its `source` again."""
        await store.records.read(db, caller.company_id, script_id)
        query = select(script_versions).where(script_versions.c.script_id == script_id)
        return await page(db, ScriptVersion, query, paging, by=[script_versions.c.version])

    return api
