from fastapi import APIRouter
from sqlalchemy import select

from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.http.access import Admin
from floorline_runtime.http.routing import InQuery, api_router
from hook_runner.hooks import store
from hook_runner.hooks.models import Hook, HookChanges, HookFilter, HookMove, NewHook
from hook_runner.setups import changing
from hook_runner.tables import hooks


def routes(db: Database) -> APIRouter:
    api = api_router("Hooks")

    @api.post("/api/hooks", status_code=201)
    async def add_hook(caller: Admin, body: NewHook) -> Hook:
        """It runs last among the hooks of its transaction, for every site, from the next write on."""
        async with changing(db, caller.company_id) as tx:
            return await store.add(tx, caller, body)

    @api.get("/api/hooks")
    async def list_hooks(caller: Admin, wanted: InQuery[HookFilter]) -> Page[Hook]:
        """In the order that they run."""
        query = select(hooks).where(
            store.records.of(caller.company_id),
            *matching(
                (hooks.c.transaction, wanted.transaction),
                (hooks.c.when, wanted.when),
                (hooks.c.script_id, wanted.script_id),
            ),
        )
        return await page(db, Hook, query, wanted, by=[hooks.c.position], ascending=True)

    @api.get("/api/hooks/{hook_id}")
    async def read_hook(caller: Admin, hook_id: str) -> Hook:
        return await store.records.read(db, caller.company_id, hook_id)

    @api.patch("/api/hooks/{hook_id}")
    async def change_hook(caller: Admin, hook_id: str, body: HookChanges) -> Hook:
        """`{"enabled": false}` turns it off: it is kept, and never runs."""
        async with changing(db, caller.company_id) as tx:
            return await store.change(tx, caller, hook_id, body)

    @api.post("/api/hooks/{hook_id}/move")
    async def move_hook(caller: Admin, hook_id: str, body: HookMove) -> Hook:
        """Swaps it with its neighbour on the same `transaction` and `when`. At either end it stays put."""
        async with changing(db, caller.company_id) as tx:
            return await store.move(tx, caller, hook_id, body)

    @api.delete("/api/hooks/{hook_id}")
    async def remove_hook(caller: Admin, hook_id: str) -> Hook:
        async with changing(db, caller.company_id) as tx:
            return await store.records.remove(tx, caller, hook_id)

    return api
