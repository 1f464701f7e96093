"""The HTTP endpoints for trace reports, look-ups and corrections."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query, Response

from escalations_api.log.writer import ProductionLog
from escalations_api.trace import labels, lots, measurements, origins, sheet, units
from escalations_api.trace.completeness import Completeness
from escalations_api.trace.corrections import Corrections
from escalations_api.trace.models import (
    ClearRejectBody,
    ContainerLabel,
    CorrectBody,
    LookupResult,
    LotReport,
    MeasurementFilters,
    MeasurementSeries,
    OriginReport,
    RejectStatus,
    ScannedName,
    UnitReport,
    WithdrawBody,
    WorkStep,
)
from floorline_contracts.exact_json import dumps
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import api_router

Partial = Annotated[bool, Query(description="Gives a report that is not whole, with its `doubts`")]
Format = Annotated[Literal["json", "csv"], Query(alias="format")]


async def _require_quality(caller: Anyone) -> None:
    access.to_trace(caller).require_anywhere()


def routes(db: Database, floor_db: Database, log: ProductionLog) -> APIRouter:
    """A scan is looked up on `floor_db`, so that it does not wait behind large reports."""
    api = api_router("Trace")
    completeness = Completeness(db)
    corrections = Corrections(db, log, completeness)

    @api.get("/api/trace/lots/{lot:path}", response_model=LotReport, responses=sheet.OR_CSV)
    async def trace_lot(
        caller: Anyone,
        lot: ScannedName,
        form: Format = "json",
        depth: Annotated[int | None, Query(ge=1, description="How many levels. By default all")] = None,
        partial: Partial = False,
    ) -> Response:
        """Exactly the units that were made from a lot or a unit, and where each is. Needs `quality` there.

        A report that could be missing something is a 409 that says why. A name that is recorded only in a
        near spelling is a 404 that gives that spelling.
        """
        recall = await lots.recall(db, completeness, caller, lot, depth=depth, partial=partial)
        if form == "json":
            return Response(await lots.as_json(recall), media_type="application/json")
        return sheet.download(f"lot-{lot}", await sheet.of_recall(recall))

    @api.get("/api/trace/origins/{id:path}", response_model=OriginReport, responses=sheet.OR_CSV)
    async def trace_origins(
        caller: Anyone,
        name: Annotated[ScannedName, Path(alias="id")],
        form: Format = "json",
        partial: Partial = False,
    ) -> Response:
        """Every unit and lot that went into a unit, a container or a package. Needs `quality` there."""
        report = await origins.report(db, completeness, caller, name, partial=partial)
        if form == "json":
            return Response(dumps(report), media_type="application/json")
        return sheet.download(f"origins-{name}", sheet.of_origins(report))

    @api.get("/api/trace/measurements", dependencies=[Depends(_require_quality)])
    async def trace_measurement(
        caller: Anyone, filters: Annotated[MeasurementFilters, Query()]
    ) -> MeasurementSeries:
        """One measurement of one machine across units, with its limits. Needs `quality` on that line."""
        return await measurements.series(db, completeness, caller, filters)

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

    @api.get("/api/trace/labels/{unit_id:path}")
    async def read_label(caller: Anyone, unit_id: ScannedName) -> ContainerLabel:
        """The label of a container that a machine filled. Needs a role where it is or was filled."""
        return await labels.label_of(floor_db, completeness, caller, unit_id)

    @api.get("/api/trace/lookup")
    async def look_up(caller: Anyone, text: ScannedName) -> LookupResult:
        """Is this a unit, a container, a carrier, a package or a lot? Units are found on your own lines."""
        return await units.look_up(floor_db, caller, text)

    return api
