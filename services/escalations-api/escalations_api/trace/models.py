"""The requests and responses of the trace API."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, computed_field, model_validator

from escalations_api.domain.facets import StrictMaterial
from escalations_api.domain.holds import HoldRef
from floorline_contracts.base import Counted, Input, JsonObject, Model, Name, ZonedTime
from floorline_contracts.escalations import EscalationStatus
from floorline_contracts.facts import Limit, WorkResult
from floorline_contracts.holds import ReleaseDecision
from floorline_contracts.lines import Material, UnitStatus

#: No stored name has a space at either end, but a scanned or pasted one often does.
ScannedName = Annotated[Name, BeforeValidator(lambda name: name.strip() if isinstance(name, str) else name)]
UnitNames = Annotated[list[str], Field(description="The container numbers that the ERP gave it")]
PackedIn = Annotated[list[str], Field(description="The packages that it is in, innermost first")]


class UnitLocation(Model):
    """Where a unit is. It is `unknown` for one that has been traced, but never sent along a route."""

    unit_id: str
    status: UnitStatus | Literal["held", "unknown"] = "unknown"
    holds: list[HoldRef] = Field([], description="The holds that have not released it")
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


class TracedUnit(UnitLocation):
    names: UnitNames = []
    packed_in: PackedIn = []


class PackageSummary(Model):
    package_id: str
    packed_in: PackedIn
    unit_count: int = Field(description="With those in packages inside it. A recall counts only its own")


class TraceStep(Model):
    kind: Literal["hop", "work", "decision", "row", "packed", "unpacked", "hold", "release"] = Field(
        description="A hop, work at a station, a decision after a stop, any other row, packing or a hold"
    )
    at: datetime = Field(description="When it happened, by the machine's clock if a machine reported it")
    recorded_at: datetime = Field(description="When Floorline learned of it")
    clock_wrong: bool = Field(False, description="The machine's clock was wrong, so `at` is Floorline's")
    machine: str | None = Field(description="A machine's id, or a person's role")
    by: str | None
    escalation_id: str | None = Field(None, alias="rowId")
    correlation_id: str | None
    job_id: str | None = None
    process: str | None = None
    recipe: JsonObject | None = None


class WorkValues(Model):
    result: WorkResult
    quantity: Counted | None
    materials: list[Material]
    lots_unknown: bool


class Correction(Model):
    by: str
    at: datetime
    reason: str
    withdrawn: bool
    before: WorkValues = Field(description="What the step said until then")


class WorkStep(TraceStep):
    kind: Literal["work"] = "work"
    fact_id: str = Field(description="For `/api/trace/facts/{factId}/correct` and `/withdraw`")
    site_id: str | None
    line_id: str | None
    revision: int = Field(description="Grows with each report and correction of this step")
    result: WorkResult
    quantity: Counted | None
    materials: list[Material]
    lots_unknown: bool = Field(description="It may have consumed lots besides `materials`")
    withdrawn: bool = Field(description="It counts in no recall, and not as a reject")
    corrections: list[Correction] = Field(description="Oldest first")
    measurements: JsonObject | None
    limits: dict[str, Limit] | None = Field(None, description="By measurement, as they were at the time")
    reported_result: str | None = Field(None, description="The machine's own, where its limits overruled it")
    reason: str | None = None


class PackingStep(TraceStep):
    kind: Literal["packed", "unpacked"]
    package_id: str = Field(description="What it was put into, or taken out of")
    inside: str | None = Field(None, description="The package that was put in or taken out with it inside")


class EscalationStep(TraceStep):
    kind: Literal["hop", "decision", "row"]
    escalation_id: str = Field(alias="rowId")
    type: str
    role: str
    status: EscalationStatus
    description: str | None = None
    opened_at: datetime
    from_machine: str | None = None
    received: bool | None = Field(None, description="Whether this unit arrived, once a hop has ended")
    error_code: str | None = None
    decision: str | None = None
    note: str | None = None


class HoldStep(TraceStep):
    kind: Literal["hold", "release"] = Field(description="A hold covered the unit, or released it")
    hold_id: str
    reason: str = Field(description="The hold's")
    decision: ReleaseDecision | None = None
    note: str | None = None


class Doubt(Model):
    """A reason why a report may lack something."""

    cause: Literal["log-behind", "parked-event", "unknown-lots", "lost-report", "pruned"]
    detail: str
    unit_id: str | None = None
    station: str | None = None
    at: datetime | None = None


class Report(Model):
    made_at: datetime = Field(description="It has all that was acknowledged by then")
    doubts: list[Doubt]

    @computed_field(description="False if there are `doubts`")  # type: ignore[prop-decorator]
    @property
    def whole(self) -> bool:
        return not self.doubts


class Clearing(Model):
    by: str
    at: datetime
    note: str


class UnitReport(Report):
    unit_id: str
    names: UnitNames
    packed_in: PackedIn
    rejected: bool = Field(description="It was rejected or released for rework, and is not cleared")
    filling: bool = Field(description="It is a container that a machine is still filling")
    clearings: list[Clearing] = Field(description="Each time that quality cleared a reject")
    place: UnitLocation
    routes: list[UnitLocation] = Field(description="Where each route left it, oldest first")
    steps: list[WorkStep | EscalationStep | PackingStep | HoldStep] = Field(description="Oldest first")
    lots: list[str]
    correlation_ids: list[str] = Field(description="These find its writes, hook runs and deliveries")


class LotUse(Model):
    lot: str = Field(description="As it was reported: a lot, a unit's id or a container number")
    materials: list[str]
    machine: str | None
    at: datetime
    recorded_at: datetime
    clock_wrong: bool


class LotUnit(TracedUnit):
    depth: int = Field(description="1 if it consumed the lot itself, 2 if it consumed such a unit, and so on")
    via: list[str] = Field(description="The lot, or the units one level before it that it consumed")
    uses: list[LotUse] = Field(description="Each time that it consumed one of those")


class Level(Model):
    depth: int
    count: int
    statuses: dict[str, int]


SimilarLots = Annotated[list[str], Field(description="Other lots that units consumed, spelled nearly alike")]


class LotReport(Report):
    lot: str
    similar_lots: SimilarLots
    count: int
    statuses: dict[str, int] = Field(description="How many of the units have each status")
    levels: list[Level]
    packages: list[PackageSummary] = Field(description="Every package that any of `units` is in, by id")
    stands_for: list[TracedUnit] = Field(description="The units whose id or container number `lot` is")
    units: list[LotUnit] = Field(description="Every unit that was made from the lot, by depth, then id")


class OriginUnit(TracedUnit):
    depth: int = Field(description="0 for what was asked for, 1 for what that consumed, and so on")
    via: list[str] = Field(description="The units one level before it that consumed it")


class OriginLot(Model):
    lot: str
    materials: list[str]
    depth: int = Field(description="1 if a unit of depth 0 consumed it")
    units: list[str] = Field(description="Those of the report that consumed it")
    stands_for: list[str] = Field(description="The units whose id or container number it is")


class OriginReport(Report):
    id: str
    kind: Literal["unit", "container", "package"]
    units: list[OriginUnit] = Field(description="By depth, then id")
    lots: list[OriginLot] = Field(description="By depth, then name")


class MeasurementFilters(Input):
    site_id: Name
    line_id: Name
    machine_id: Name
    name: Name
    since: ZonedTime | None = Field(None, description="By default 7 days before `until`")
    until: ZonedTime | None = None
    limit: int = Field(1000, ge=1, le=10_000, description="The latest so many")


class Measurement(Model):
    unit_id: str
    fact_id: str
    at: datetime
    value: Any = Field(description="As it was reported. Null if one that has limits was missing")
    limits: Limit | None = Field(description="As they were at the time")
    result: WorkResult = Field(description="Of the whole step")


class MeasurementSeries(Report):
    name: str
    limits: Limit | None = Field(description="Those of the latest item")
    items: list[Measurement] = Field(description="Oldest first")
    truncated: bool = Field(description="Whether older ones were left out, to keep to `limit` or 8 MiB")


class ContainerLabel(Model):
    unit_id: str
    part: str | None
    quantity: Counted
    order_ref: str | None
    materials: list[Material]
    lots_unknown: bool = Field(description="It may hold lots besides `materials`")
    machine: str
    filled_at: datetime | None = Field(description="Null while it is being filled")
    erp_number: str | None = Field(description="The container number that the ERP gave it")
    held: bool
    rejected: bool
    scrapped: bool
    barcode: str = Field(description="`unitId` in Code 128, as modules: 1 is a bar and 0 a space")


class LookupResult(Model):
    """All that a scanned text stands for."""

    text: str
    units: list[TracedUnit] = Field(description="Units with this id or name, or in this container")
    carried: list[TracedUnit] = Field(description="Units on this carrier, latest first")
    lot: bool
    similar_lots: SimilarLots
    holds: list[HoldRef] = Field([], description="The open holds on it or on anything in it, on any line")
    package: PackageSummary | None = Field(None, description="The package with this id")
    has_label: bool = Field(description="`units` is one container that a machine filled")
    may_trace: bool = Field(description="Whether you have the role that the reports need")


Explanation = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]


class WithdrawBody(Input):
    reason: Explanation
    revision: int | None = Field(None, description="The step's, as you saw it. A stale one is a 409")


class CorrectBody(WithdrawBody):
    """A field that is left out stays as it is."""

    result: Literal["ok", "reject"] | None = None
    quantity: Counted | None = None
    materials: list[StrictMaterial] | None = Field(
        None, max_length=1000, description="All that the step consumed"
    )

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if (self.result, self.quantity, self.materials) == (None, None, None):
            raise ValueError("give the right result, quantity or materials")
        return self


class ClearRejectBody(Input):
    note: Explanation


class RejectStatus(Model):
    unit_id: str
    rejected: bool
