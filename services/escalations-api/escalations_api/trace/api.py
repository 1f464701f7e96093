import asyncio
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from pydantic import BeforeValidator

from escalations_api.trace import reports, sheet
from escalations_api.trace.models import Found, LotReport, UnitReport
from floorline_contracts.base import Name
from floorline_runtime.db.database import Database
from floorline_runtime.http.access import Anyone
from floorline_runtime.http.routing import Json, api_router

#: No stored name has a space at either end, but a scanned or pasted one often does.
Typed = Annotated[Name, BeforeValidator(str.strip)]


def routes(db: Database) -> APIRouter:
    api = api_router("Trace")

    @api.get(
        "/api/trace/lots/{lot:path}", response_model=LotReport, responses={200: {"content": {"text/csv": {}}}}
    )
    async def trace_lot(
        caller: Anyone, lot: Typed, form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json"
    ) -> Response:
        """Exactly the units that consumed the lot, and where each is now. Needs `quality` there."""
        records = await reports.read_lot(db, caller, lot)

        def answer() -> Response:
            report = reports.lot_report(caller, lot, records)
            if form == "json":
                return Json(report)
            download = f"attachment; filename*=UTF-8''lot-{quote(lot, safe='')}.csv"
            return Response(
                sheet.as_csv(report), media_type="text/csv", headers={"Content-Disposition": download}
            )

        # A lot can be in very many units, and the tablets must not wait for it.
        return await asyncio.to_thread(answer)

    @api.get("/api/trace/units/{unit_id:path}")
    async def trace_unit(caller: Anyone, unit_id: Typed) -> UnitReport:
        """The unit's whole path. Needs `quality` wherever it has been."""
        return await reports.unit_report(db, caller, unit_id)

    @api.get("/api/trace/lookup")
    async def look_up(caller: Anyone, text: Typed) -> Found:
        """Is this a unit, a container, a carrier or a lot? Units are found on your own lines."""
        return await reports.look_up(db, caller, text)

    return api
