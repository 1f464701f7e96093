"""The HTTP endpoints for downtime and OEE."""

from collections.abc import Iterable

from fastapi import APIRouter, Response

from escalations_api.oee import sheets
from escalations_api.oee.models import (
    ChangedStops,
    MachineFilters,
    OeeFilters,
    OeeReport,
    PeriodFilters,
    ReasonChange,
    ReasonReport,
    SiteReport,
    StopSplit,
    Timeline,
)
from escalations_api.oee.reports import OeeReports
from escalations_api.oee.stops import StopEditor
from escalations_api.trace.sheet import OR_CSV, download
from floorline_contracts.base import JsonObject
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import InQuery, Json, api_router


async def _sheet(
    name: str, head: SiteReport, headings: Iterable[str], items: Iterable[JsonObject]
) -> Response:
    return download(f"{name}-{head.site_id}", await sheets.write(head, headings, items))


def routes(reports: OeeReports, editor: StopEditor) -> APIRouter:
    api = api_router("Downtime and OEE")

    @api.get("/api/oee", response_model=OeeReport, responses=OR_CSV)
    async def read_oee(caller: Anyone, filters: InQuery[OeeFilters]) -> Response:
        """OEE and its factors for each whole shift or day that overlaps the range, on your own lines."""
        head, body = await reports.oee(caller, filters)
        if filters.form == "json":
            return Json(head.model_dump() | body)
        return await _sheet("oee", head, sheets.OEE_HEADINGS, body["items"])

    @api.get("/api/oee/reasons", response_model=ReasonReport, responses=OR_CSV)
    async def read_reasons(caller: Anyone, filters: InQuery[PeriodFilters]) -> Response:
        """The downtime of the same shifts or days, by reason."""
        head, body = await reports.reasons(caller, filters)
        if filters.form == "json":
            return Json(head.model_dump() | body)
        return await _sheet("reasons", head, sheets.REASON_HEADINGS, body["items"])

    @api.get("/api/oee/timeline", response_model=Timeline, responses=OR_CSV)
    async def read_timeline(caller: Anyone, filters: InQuery[MachineFilters]) -> Response:
        """Each machine's modes and stops, by default in the present shift. The sheet lists the stops."""
        head, body = await reports.timeline(caller, filters)
        if filters.form == "json":
            return Json(head.model_dump() | body)
        stops = (machine | stop.model_dump() for machine in body["items"] for stop in machine["stops"])
        return await _sheet("stops", head, sheets.STOP_HEADINGS, stops)

    @api.post("/api/stops/{stop_id}/reason")
    async def change_stop_reason(caller: Anyone, stop_id: str, body: ReasonChange) -> ChangedStops:
        """Gives or changes a stop's reason. Needs the line's supervisor role."""
        return await editor.change_reason(caller, stop_id, body)

    @api.post("/api/stops/{stop_id}/split")
    async def split_stop(caller: Anyone, stop_id: str, body: StopSplit) -> ChangedStops:
        """Makes two stops of one. Needs the line's supervisor role."""
        return await editor.split(caller, stop_id, body)

    return api
