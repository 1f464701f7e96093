"""Facts: what the production log records. escalations-api keeps the log, and makes its reports from it."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

from floorline_contracts.base import Counted, JsonObject, Model
from floorline_contracts.bus import Event, RoutineEvent
from floorline_contracts.lines import Material
from floorline_contracts.mqtt import ReportedMode

WorkResult = Literal["ok", "reject", "unknown"]

OBSERVED_EVERY = timedelta(seconds=30)


class Fact(RoutineEvent):
    """Something that happened to a unit. `at` is when Floorline learned of it."""

    subject = "facts"

    unit_id: str
    site_id: str | None
    line_id: str | None
    by: str
    occurred_at: datetime  # by the machine's clock, if a machine reported it
    clock_wrong: bool = False  # the machine's clock could not be trusted, so `occurred_at` is `at`


class Limit(Model):
    """Both bounds are inclusive."""

    min: Decimal | None = None
    max: Decimal | None = None
    unit: str | None = None


class PartBasis(Model):
    """How a machine's work on a unit counts as parts."""

    planned_quantity: Counted | None = None  # stands where no quantity is reported. None is one part
    ideal_cycle_sec: float | None = None


class Work(Model):
    """What one station did to one unit. Several reports of one job are parts of the same step."""

    station: str
    job_id: str | None = None
    process: str | None = None
    recipe: JsonObject | None = None
    result: WorkResult
    reported_result: WorkResult | None = None  # the machine's own word, where its limits overruled it
    quantity: Counted | None = None
    materials: list[Material] = []
    lots_unknown: bool = False  # it may have consumed lots besides `materials`
    measurements: JsonObject | None = None
    limits: dict[str, Limit] | None = None  # by measurement, as the line file had them at the time
    reason: str | None = None
    counted: bool = False  # it filled a container with parts that `PartsCounted` reports too
    part: str | None = None  # what such a container holds, by its order
    parts: PartBasis | None = None  # set if it adds to the machine's count of parts


class UnitWorked(Fact):
    type = "fact.worked"

    work: Work
    operator_role: str  # who is asked for lots that are unknown


class UnitReworked(Fact):
    """After rework the unit has passed a step that had rejected it, which lifts those rejects."""

    type = "fact.reworked"

    station: str
    job_ids: list[str]  # of the rejects
    still_rejected: bool = False  # by another step of its route


class UnitScrapped(Fact):
    type = "fact.scrapped"

    station: str
    reason: str
    quantity: Counted


class UnitNamed(Fact):
    """The ERP gave the unit a container number when its production was booked."""

    type = "fact.named"

    name: str
    write_id: str

    def is_routine(self) -> bool:
        """A hold cannot stop a container's moves until it knows the number."""
        return False


class MachineFact(RoutineEvent):
    """Something that happened to a machine. `at` is when Floorline learned of it."""

    subject = "facts"

    site_id: str
    line_id: str
    machine_id: str
    occurred_at: datetime
    clock_wrong: bool = False  # the machine's clock could not be trusted, so `occurred_at` is Floorline's


class ModeEntered(MachineFact):
    type = "fact.mode"

    mode: ReportedMode
    reason: str | None = None


class PartsCounted(MachineFact):
    """Parts that were counted within one minute of the clock, the last of them at `occurred_at`."""

    type = "fact.counted"

    good: int
    reject: int
    ideal_cycle_sec: float | None = None
    order_ref: str | None = None
    part: str | None = None


class ContainerLevel(RoutineEvent):
    """How many parts are in a container that is being filled. It replaces the last level, and is no fact."""

    type = "container.level"
    subject = "facts"

    unit_id: str
    quantity: int | None  # None once it is closed


class LineObserved(RoutineEvent):
    """A leader's heartbeat: the logged modes of the line's machines still hold at `at`."""

    type = "line.observed"
    subject = "facts"

    site_id: str
    line_id: str


class UnitRejectChanged(Event):
    """A person has rejected a unit outside a route's own steps, or has cleared or corrected its reject."""

    type = "unit.reject-changed"
    subject = "rejects"

    unit_id: str
    rejected: bool
    by: str
    reason: str | None = None
    cleared_job_ids: list[str] = []  # the jobs whose work stands and is no reject, once none is left
