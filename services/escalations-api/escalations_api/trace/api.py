"""The HTTP endpoints for trace reports, look-ups and corrections."""

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Response

from escalations_api.log.writer import ProductionLog
from escalations_api.trace import lots, sheet, units
from escalations_api.trace.completeness import Completeness, refuse_unless_whole
from escalations_api.trace.corrections import Corrections
from escalations_api.trace.models import (
    ClearRejectBody,
    CorrectBody,
    LookupResult,
    LotReport,
    RejectStatus,
    ScannedName,
    UnitReport,
    WithdrawBody,
    WorkStep,
)
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import api_router

Partial = Annotated[bool, Query(description="Gives a report that is not whole, with its `doubts`")]


def routes(db: Database, floor_db: Database, log: ProductionLog) -> APIRouter:
    """A scan is looked up on `floor_db`, so that it does not wait behind large reports."""
    api = api_router("Trace")
    completeness = Completeness(db)
    corrections = Corrections(db, log, completeness)

    @api.get(
        "/api/trace/lots/{lot:path}", response_model=LotReport, responses={200: {"content": {"text/csv": {}}}}
    )
    async def trace_lot(
        caller: Anyone,
        lot: ScannedName,
        form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json",
        partial: Partial = False,
    ) -> Response:
        """Exactly the units that consumed the lot, and where each is now. Needs `quality` there.

        A report that could be missing something is a 409 that says why. A name that is recorded only in a
        near spelling is a 404 that gives that spelling.
        """
        access.to_trace(caller).require_anywhere()
        head = await completeness.of_lot(caller, lot)
        if not partial:
            refuse_unless_whole(head)
        similar = await lots.check_spelling(db, caller.company_id, lot)
        consumers = lots.units_of(db, caller, lot)
        if form == "json":
            return Response(await lots.as_json(head, lot, similar, consumers), media_type="application/json")
        download = {"Content-Disposition": f"attachment; filename*=UTF-8''lot-{quote(lot, safe='')}.csv"}
        return Response(
            await sheet.as_csv(head, lot, similar, consumers), media_type="text/csv", headers=download
        )

    @api.get("/api/trace/units/{unit_id:path}")
    async def trace_unit(caller: Anyone, unit_id: ScannedName, partial: Partial = False) -> UnitReport:
        """The unit's whole path, by its id or its container number. Needs `quality` wherever it has been."""
        return await units.report(db, completeness, caller, unit_id, partial=partial)

    @api.post("/api/trace/units/{unit_id:path}/clear-reject")
    async def clear_reject(caller: Anyone, unit_id: ScannedName, body: ClearRejectBody) -> RejectStatus:
        """Lets a rejected unit be started on a route again. Needs `quality` where it was rejected."""
        return await corrections.clear_reject(caller, unit_id, body.note)

    @api.post("/api/trace/facts/{fact_id}/correct")
    async def correct_fact(caller: Anyone, fact_id: str, body: CorrectBody) -> WorkStep:
        """Corrects a work step, and restores one that was withdrawn. Needs `quality` where it was done."""
        return await corrections.revise(caller, fact_id, body)

    @api.post("/api/trace/facts/{fact_id}/withdraw")
    async def withdraw_fact(caller: Anyone, fact_id: str, body: WithdrawBody) -> WorkStep:
        """Takes a work step out of recalls. It stays in the unit's report. Needs `quality` there."""
        return await corrections.revise(caller, fact_id, body)

    @api.get("/api/trace/lookup")
    async def look_up(caller: Anyone, text: ScannedName) -> LookupResult:
        """Is this a unit, a container, a carrier or a lot? Units are found on your own lines."""
        return await units.look_up(floor_db, caller, text)

    return api
