from fastapi import APIRouter
from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.dialects.postgresql import insert

from floorline_contracts.base import Name, Slug
from floorline_runtime import audit
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging, matching, page
from floorline_runtime.http.access import Admin, Anyone
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import NotFound
from outbox_sender import access
from outbox_sender.setup import revise
from outbox_sender.tables import workcenters
from outbox_sender.workcenters.models import NewWorkcenter, Workcenter

_ONE = "/api/workcenters/{workcenter:path}"  # a name may hold a slash


class WorkcenterFilter(Paging):
    site_id: Slug | None = None


def _named(caller: Caller, name: str) -> ColumnElement[bool]:
    return (workcenters.c.company_id == caller.company_id) & (workcenters.c.id == name)


def _missing(name: str) -> NotFound:
    return NotFound(f"There is no workcenter {name}.")


def routes(db: Database) -> APIRouter:
    api = api_router("Workcenters")

    @api.get("/api/workcenters")
    async def list_workcenters(caller: Anyone, wanted: InQuery[WorkcenterFilter]) -> Page[Workcenter]:
        """The workcenters of your sites, by name."""
        query = select(workcenters).where(
            workcenters.c.company_id == caller.company_id,
            access.to_read(caller).within(workcenters.c.site_id),
            *matching((workcenters.c.site_id, wanted.site_id)),
        )
        return await page(db, Workcenter, query, wanted, ascending=True)

    @api.get(_ONE)
    async def read_workcenter(caller: Anyone, workcenter: Name) -> Workcenter:
        reach = access.to_read(caller)
        found = await db.first(Workcenter, select(workcenters).where(_named(caller, workcenter)))
        if not found:
            raise _missing(workcenter)
        reach.require(found.site_id)
        return found

    @api.put(_ONE)
    async def save_workcenter(caller: Admin, workcenter: Name, body: NewWorkcenter) -> Workcenter:
        """Adds or replaces a workcenter. Its rules also apply to writes that are already queued."""
        async with db.transaction() as tx:
            await revise(tx, caller.company_id)
            await audit.record(tx, caller, "workcenter.saved", workcenter, body.model_dump())
            return await tx.one(
                Workcenter,
                insert(workcenters)
                .values(company_id=caller.company_id, id=workcenter, **dict(body))
                .on_conflict_do_update(constraint=workcenters.primary_key, set_=dict(body))
                .returning(workcenters),
            )

    @api.delete(_ONE, status_code=204)
    async def remove_workcenter(caller: Admin, workcenter: Name) -> None:
        """Its writes are kept. Those still queued are refused, and can be retried if it is added again."""
        async with db.transaction() as tx:
            await revise(tx, caller.company_id)
            removal = delete(workcenters).where(_named(caller, workcenter)).returning(workcenters.c.id)
            if not await tx.value(removal):
                raise _missing(workcenter)
            await audit.record(tx, caller, "workcenter.removed", workcenter)

    return api
