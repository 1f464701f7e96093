"""The endpoints that declare, read and remove lines."""

from fastapi import APIRouter
from sqlalchemy import select

from floorline_contracts.base import Model, Slug
from floorline_contracts.line_file import LineFile
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging, page
from floorline_runtime.http.callers import Admin, Anyone
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from floorline_runtime.problems import Invalid
from line_gateway import tables
from line_gateway.lines.models import Line, LineId, SiteId
from line_gateway.lines.store import Lines


class LineFilter(Paging):
    site_id: Slug | None = None


class _LineId(Model):
    id: str


def routes(db: Database, lines: Lines) -> APIRouter:
    api = api_router("Lines")

    @api.get("/api/lines")
    async def list_lines(caller: Anyone, filters: InQuery[LineFilter]) -> Page[Line]:
        """The lines that the caller may see, by site and name."""
        visible = {
            line.id: line
            for line in await lines.of_company(db, caller.company_id)
            if access.may_see_line(caller, line.file) and filters.site_id in (None, line.site_id)
        }
        query = select(tables.lines.c.id).where(tables.lines.c.id.in_(visible))
        found = await page(db, _LineId, query, filters, ascending=True)
        return Page(items=[visible[each.id] for each in found.items], next_cursor=found.next_cursor)

    @api.put("/api/lines/{siteId}/{lineId}", openapi_extra=SETUP_CHANGE)
    async def declare_line(
        caller: Admin, site_id: SiteId, line_id: LineId, file: LineFile, preconditions: IfUnchanged
    ) -> Line:
        """Takes a line file, and takes effect at once. A machine that it no longer lists loses its login."""
        for field, in_path, in_file in ("siteId", site_id, file.site_id), ("lineId", line_id, file.line_id):
            if in_path != in_file:
                raise Invalid(
                    f'{field}: the file says "{in_file}", but the URL says "{in_path}".', field=field
                )
        async with db.transaction() as tx:
            preconditions.check(await lines.lock_for_change(tx, caller.company_id, site_id, line_id))
            return await lines.declare(tx, caller, file)

    @api.get("/api/lines/{siteId}/{lineId}")
    async def read_line(caller: Anyone, site_id: SiteId, line_id: LineId) -> Line:
        line = await lines.get(db, caller.company_id, site_id, line_id)
        access.require_line_reader(caller, line.file)
        return line

    @api.delete("/api/lines/{siteId}/{lineId}", status_code=204, openapi_extra=SETUP_CHANGE)
    async def remove_line(
        caller: Admin, site_id: SiteId, line_id: LineId, preconditions: IfUnchanged
    ) -> None:
        """Its machines lose their logins, and its past routes stay. Refused while a route is running."""
        async with db.transaction() as tx:
            await lines.lock_for_change(tx, caller.company_id, site_id, line_id)
            line = await lines.get(tx, caller.company_id, site_id, line_id)
            preconditions.check(line)
            await lines.remove(tx, caller, line)

    return api
