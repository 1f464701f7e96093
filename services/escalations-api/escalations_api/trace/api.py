"""The HTTP endpoints for trace reports and look-ups."""

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from pydantic import BeforeValidator

from escalations_api.trace import completeness, lots, sheet, units
from escalations_api.trace.models import LookupResult, LotReport, UnitReport
from floorline_contracts.base import Name
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import api_router

#: No stored name has a space at either end, but a scanned or pasted one often does.
ScannedName = Annotated[Name, BeforeValidator(str.strip)]


def routes(db: Database) -> APIRouter:
    api = api_router("Trace")

    @api.get(
        "/api/trace/lots/{lot:path}", response_model=LotReport, responses={200: {"content": {"text/csv": {}}}}
    )
    async def trace_lot(
        caller: Anyone,
        lot: ScannedName,
        form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json",
    ) -> Response:
        """Exactly the units that consumed the lot, and where each is now. Needs `quality` there.

        A name that is recorded only with other case, spaces or dashes is a 404 that gives the spelling.
        """
        access.to_trace(caller).require_anywhere()
        await completeness.check_no_dead_letters(db, caller.company_id, "lot", lot)
        similar = await lots.check_spelling(db, caller.company_id, lot)
        consumers = lots.units_of(db, caller, lot)
        if form == "json":
            return Response(await lots.as_json(lot, similar, consumers), media_type="application/json")
        download = {"Content-Disposition": f"attachment; filename*=UTF-8''lot-{quote(lot, safe='')}.csv"}
        return Response(await sheet.as_csv(lot, similar, consumers), media_type="text/csv", headers=download)

    @api.get("/api/trace/units/{unit_id:path}")
    async def trace_unit(caller: Anyone, unit_id: ScannedName) -> UnitReport:
        """The unit's whole path. Needs `quality` wherever it has been."""
        return await units.report(db, caller, unit_id)

    @api.get("/api/trace/lookup")
    async def look_up(caller: Anyone, text: ScannedName) -> LookupResult:
        """Is this a unit, a container, a carrier or a lot? Units are found on your own lines."""
        return await units.look_up(db, caller, text)

    return api
