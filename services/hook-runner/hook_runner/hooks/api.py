"""The endpoints under /api/hooks that manage hooks. Those that test one are in `trials`."""

from fastapi import APIRouter
from sqlalchemy import select

from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfNamesakes, IfUnchanged, check_namesakes
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from hook_runner.config import config_transaction
from hook_runner.domain.config import Hook
from hook_runner.hooks import store
from hook_runner.hooks.models import HookChanges, HookFilter, HookMove, NewHook
from hook_runner.tables import hooks


def routes(db: Database) -> APIRouter:
    api = api_router("Hooks")

    @api.post("/api/hooks", status_code=201, openapi_extra=SETUP_CHANGE)
    async def add_hook(caller: Admin, body: NewHook, namesakes: IfNamesakes = None) -> Hook:
        """It runs last among the hooks of its transaction, for every site, from the next write on."""
        async with config_transaction(db, caller.company_id) as tx:
            alike = {"transaction": body.transaction, "when": body.when, "script_id": body.script_id}
            check_namesakes(namesakes, await store.records.count(tx, caller.company_id, **alike))
            return await store.add(tx, caller, body)

    @api.get("/api/hooks")
    async def list_hooks(caller: Admin, filters: InQuery[HookFilter]) -> Page[Hook]:
        """In the order that they run."""
        query = select(hooks).where(
            store.records.owned_by(caller.company_id),
            *matching(
                (hooks.c.transaction, filters.transaction),
                (hooks.c.when, filters.when),
                (hooks.c.script_id, filters.script_id),
            ),
        )
        return await page(db, Hook, query, filters, by=[hooks.c.position], ascending=True)

    @api.get("/api/hooks/{hook_id}")
    async def read_hook(caller: Admin, hook_id: str) -> Hook:
        return await store.records.read(db, caller.company_id, hook_id)

    @api.patch("/api/hooks/{hook_id}", openapi_extra=SETUP_CHANGE)
    async def change_hook(caller: Admin, hook_id: str, body: HookChanges, preconditions: IfUnchanged) -> Hook:
        """`{"enabled": false}` turns it off: it is kept, and never runs."""
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await store.records.read(tx, caller.company_id, hook_id))
            return await store.change(tx, caller, hook_id, body)

    @api.post("/api/hooks/{hook_id}/move", openapi_extra=SETUP_CHANGE)
    async def move_hook(caller: Admin, hook_id: str, body: HookMove, preconditions: IfUnchanged) -> Hook:
        """Swaps it with its neighbour on the same `transaction` and `when`. At either end it stays put."""
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await store.records.read(tx, caller.company_id, hook_id))
            return await store.reorder(tx, caller, hook_id, body)

    @api.delete("/api/hooks/{hook_id}", openapi_extra=SETUP_CHANGE)
    async def remove_hook(caller: Admin, hook_id: str, preconditions: IfUnchanged) -> Hook:
        async with config_transaction(db, caller.company_id) as tx:
            preconditions.check(await store.records.read(tx, caller.company_id, hook_id))
            return await store.records.remove(tx, caller, hook_id)

    return api
