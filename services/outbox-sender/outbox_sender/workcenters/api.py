"""The endpoints under /api/workcenters."""

from fastapi import APIRouter
from sqlalchemy import delete, select

from floorline_contracts.base import Name, Slug
from floorline_runtime import access, audit
from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.paging import Page, Paging, matching, page
from floorline_runtime.http.callers import Admin, Anyone
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from floorline_runtime.problems import NotFound
from outbox_sender.connectors import read_stored_connection
from outbox_sender.domain.workcenter import NewWorkcenter, Workcenter
from outbox_sender.tables import workcenters
from outbox_sender.workcenters.lines import visible_to
from outbox_sender.workcenters.store import check_fits, find_workcenters, save

_ITEM_PATH = "/api/workcenters/{workcenter:path}"  # a name may contain a slash


class WorkcenterFilter(Paging):
    site_id: Slug | None = None


def _not_found(name: str) -> NotFound:
    return NotFound(f"There is no workcenter {name}.")


async def _find(tx: Tx, company_id: str, name: str) -> Workcenter | None:
    return await tx.first(Workcenter, select(workcenters).filter_by(company_id=company_id, id=name))


def routes(db: Database) -> APIRouter:
    api = api_router("Workcenters")

    @api.get("/api/workcenters")
    async def list_workcenters(caller: Anyone, filters: InQuery[WorkcenterFilter]) -> Page[Workcenter]:
        """The workcenters of your sites and lines, by name."""
        query = visible_to(caller, select(workcenters), workcenters.c.id).where(
            *matching((workcenters.c.site_id, filters.site_id))
        )
        return await page(db, Workcenter, query, filters, ascending=True)

    @api.get(_ITEM_PATH)
    async def read_workcenter(caller: Anyone, workcenter: Name) -> Workcenter:
        scope, key = access.to_see_work(caller).require_anywhere(), (caller.company_id, workcenter)
        found = (await find_workcenters(db, [key])).get(key)
        if not found:
            raise _not_found(workcenter)
        scope.require_workcenter(found.workcenter.site_id, found.line_ids)
        return found.workcenter

    @api.put(_ITEM_PATH, openapi_extra=SETUP_CHANGE)
    async def save_workcenter(
        caller: Admin, workcenter: Name, body: NewWorkcenter, preconditions: IfUnchanged
    ) -> Workcenter:
        """Adds or replaces a workcenter. Its rules also apply to writes that are already queued."""
        async with db.transaction() as tx:
            await bump_revision(tx, caller.company_id)
            preconditions.check(await _find(tx, caller.company_id, workcenter))
            check_fits(body, await read_stored_connection(tx, caller.company_id))
            return await save(tx, caller, workcenter, body)

    @api.delete(_ITEM_PATH, status_code=204, openapi_extra=SETUP_CHANGE)
    async def remove_workcenter(caller: Admin, workcenter: Name, preconditions: IfUnchanged) -> None:
        """Its writes are kept. Those still queued are refused, and can be retried if it is added again."""
        async with db.transaction() as tx:
            await bump_revision(tx, caller.company_id)
            current = await _find(tx, caller.company_id, workcenter)
            if current is None:
                raise _not_found(workcenter)
            preconditions.check(current)
            await tx.execute(delete(workcenters).filter_by(company_id=caller.company_id, id=workcenter))
            await audit.record(tx, caller, "workcenter.removed", workcenter)

    return api
