"""The responses of the trace API."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.escalations import EscalationStatus
from floorline_contracts.lines import Material, TraceEntry, UnitStatus


class UnitLocation(Model):
    """Where a unit is. It is `unknown` for one that has been traced, but never sent along a route."""

    unit_id: str
    status: UnitStatus | Literal["unknown"] = "unknown"
    station: str | None = Field(None, description="Where it is, or where it last was")
    next_station: str | None = None
    site_id: str | None = None
    line_id: str | None = None
    route_id: str | None = None
    order_ref: str | None = None
    carrier_id: str | None = None
    container: str | None = None
    booking: JsonObject | None = Field(None, description="Its scrap write")
    correlation_id: str | None = None
    since: datetime | None = None


class TraceFact(Model):
    entry: TraceEntry
    escalation_id: str
    site_id: str | None
    line_id: str | None
    correlation_id: str
    by: str
    at: datetime


class TraceStep(Model):
    kind: Literal["hop", "work", "decision", "row"] = Field(
        description="A hop to a station, the work done there, a decision after a stop, or any other row"
    )
    at: datetime
    machine: str | None = Field(description="A machine's id, or a person's role")
    by: str | None
    escalation_id: str = Field(alias="rowId")
    correlation_id: str | None
    job_id: str | None = None
    process: str | None = None
    recipe: JsonObject | None = None


class WorkStep(TraceStep):
    kind: Literal["work"] = "work"
    result: Literal["ok", "reject"]
    materials: list[Material]
    measurements: JsonObject | None
    reason: str | None


class EscalationStep(TraceStep):
    kind: Literal["hop", "decision", "row"]
    type: str
    role: str
    status: EscalationStatus
    description: str | None
    opened_at: datetime
    from_machine: str | None
    received: bool | None = Field(description="Whether this unit arrived, once a hop has ended")
    error_code: str | None
    decision: str | None
    note: str | None


class UnitReport(Model):
    unit_id: str
    place: UnitLocation
    routes: list[UnitLocation] = Field(description="Where each route left it, oldest first")
    steps: list[WorkStep | EscalationStep] = Field(description="Oldest first")
    lots: list[str]
    correlation_ids: list[str] = Field(description="These find its writes, hook runs and deliveries")


class LotUse(Model):
    materials: list[str]
    machine: str | None
    at: datetime


class LotUnit(UnitLocation):
    uses: list[LotUse] = Field(description="Each time that it consumed the lot")


SimilarLots = Annotated[
    list[str], Field(description="Other lots that units consumed, named alike but for case, spaces or dashes")
]


class LotReport(Model):
    lot: str
    similar_lots: SimilarLots
    count: int
    statuses: dict[str, int] = Field(description="How many of the units have each status")
    units: list[LotUnit] = Field(description="Every unit that consumed the lot, by id")


class LookupResult(Model):
    """All that a scanned text stands for."""

    text: str
    units: list[UnitLocation] = Field(description="Units with this id, or in this container")
    carried: list[UnitLocation] = Field(description="Units on this carrier, latest first")
    lot: bool
    similar_lots: SimilarLots
    may_trace: bool = Field(description="Whether you have the role that the reports need")
