"""The endpoints that import workcenters from a spreadsheet's CSV."""

import asyncio
from collections.abc import Mapping

from fastapi import APIRouter
from sqlalchemy import select

from floorline_contracts.base import Input, Name
from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Database, Queries
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import api_router
from floorline_runtime.imports.report import ImportedRow, ImportReport, ImportRequest, SheetUpload
from floorline_runtime.imports.sheet import Sheet, SheetRow, read_sheet
from floorline_runtime.problems import Invalid
from outbox_sender.connectors import AnyConnection, read_stored_connection
from outbox_sender.domain.workcenter import NewWorkcenter, Workcenter
from outbox_sender.tables import workcenters
from outbox_sender.workcenters.sheet import COLUMNS, as_cells
from outbox_sender.workcenters.store import check_fits, save


class _WorkcenterName(Input):
    name: Name


def _merge(
    row: SheetRow, current: Workcenter | None, connection: AnyConnection | None
) -> NewWorkcenter | None:
    """The stored workcenter with the row's filled cells in place of its own values."""
    values = dict(row.values)
    row.validated(_WorkcenterName, {"name": values.pop("name", None)})
    kept = current.model_dump(include=set(NewWorkcenter.model_fields)) if current else {}
    if merged := row.validated(NewWorkcenter, kept | values):
        try:
            check_fits(merged, connection)
        except Invalid as problem:
            row.refuse(problem.field, problem.detail.removeprefix(f"{problem.field}: "))
    return merged


async def _plan(
    db: Queries, company_id: str, sheet: Sheet
) -> tuple[ImportReport, Mapping[str, NewWorkcenter]]:
    """Returns the report, and the workcenters to save."""
    stored = {
        each.id: each
        for each in await db.all(Workcenter, select(workcenters).filter_by(company_id=company_id))
    }
    spellings = {name.casefold(): name for name in stored}
    connection = await read_stored_connection(db, company_id)
    reported, etags, to_save = [], [], {}
    for row in sheet.rows:
        name = row.values.get("name", "")
        current = stored.get(name)
        if not current and (other := spellings.get(name.casefold())):
            row.refuse("name", f'"{name}" differs from the workcenter "{other}" only in case')
        merged = _merge(row, current, connection)
        reported.append(
            ImportedRow.of(row, as_cells(current) if current else None, as_cells(merged) if merged else {})
        )
        etags.append(current.etag if current else None)
        if merged and reported[-1].action != "keep":
            to_save[name] = merged
    return ImportReport.of(sheet, reported, etags), to_save


def routes(db: Database) -> APIRouter:
    api = api_router("Workcenters")

    @api.post("/api/imports/workcenters/preview")
    async def preview_workcenters(caller: Admin, body: SheetUpload) -> ImportReport:
        """What importing this CSV would add and change, and each mistake in it. It changes nothing."""
        sheet = await asyncio.to_thread(read_sheet, body.csv, COLUMNS)
        report, _ = await _plan(db, caller.company_id, sheet)
        return report

    @api.post("/api/imports/workcenters")
    async def import_workcenters(caller: Admin, body: ImportRequest) -> ImportReport:
        """Adds and changes all of the CSV's workcenters or, if it has a mistake, none. It removes none."""
        sheet = await asyncio.to_thread(read_sheet, body.csv, COLUMNS)
        async with db.transaction() as tx:
            await bump_revision(tx, caller.company_id)
            report, to_save = await _plan(tx, caller.company_id, sheet)
            report.check_may_apply(body)
            for name, workcenter in to_save.items():
                await save(tx, caller, name, workcenter)
        return report

    return api
