"""A route's state. It is stored as one versioned document, which only the line's leader changes."""

from collections.abc import Collection, Iterable
from datetime import datetime
from decimal import Decimal
from functools import cached_property, partial
from typing import Literal

from floorline_contracts.base import JsonObject
from floorline_contracts.lines import RouteStatus, UnitStatus
from floorline_contracts.mqtt import ErrorCode
from line_gateway.domain.state.document import Document, ObservedDocument
from line_gateway.domain.state.route_index import ChangedParts, HopUnitSets, RouteIndex, set_membership

#: A job's life, in order: it waits for a place in its machine (`queued`), has one (`placed`), is dispatched
#: (`sent`), is `accepted` by the machine, and frees its place (`ended`). A person's hop is always `ended`.
Phase = Literal["queued", "placed", "sent", "accepted", "ended"]

NOT_ENDED = ("moving", "waiting", "held")


_OPEN_BOOKINGS = ("queued", "sending", "awaiting_approval", "unconfirmed")


class HopUnit(ObservedDocument, kw_only=True):
    """One unit's progress in one hop: its arrival at the station, and the work done on it there."""

    status: Literal["due", "arrived", ErrorCode] = "due"  # an error code says what stopped it
    seen: bool = False  # the machine has reported it inside, even if that did not count as an arrival
    carrier_id: str | None = None  # as the machine read it
    wrong_carrier: bool = False
    started: bool = False
    aborted: bool = False  # `operation.aborted` has been emitted
    released: bool = False  # it has left the machine
    #: Whether the machine must still be sent a `cancel` for this unit, or has accepted one.
    cancel: Literal["owed", "accepted"] | None = None
    #: The station's result as a TraceEntry, once it has finished the unit. Its `result` may be `unknown`.
    trace: JsonObject | None = None
    trace_recorded: bool = False  # the result has been added to an escalation as an item, or needs none
    recorded_result: str | None = None  # the `result` of the first such item
    quantity_unknown: bool = False  # the machine gave a quantity that could not be read
    accepted_by: str | None = None  # the person who vouched for a result that was in doubt
    reject_lifted: bool = False  # quality has cleared the reject, or the unit has passed after rework

    @property
    def rejected(self) -> bool:
        return self.trace is not None and self.trace["result"] == "reject" and not self.reject_lifted

    @property
    def in_doubt(self) -> bool:
        if self.trace is None or self.rejected:
            return False
        return self.trace["result"] == "unknown" or self.quantity_unknown


class Hop(ObservedDocument, kw_only=True):
    """One attempt to bring units to a station: a `handoff` escalation and, at a machine, a job."""

    index: int  # in `Route.hops`
    step: int  # the index in `Route.stations` of the station that it serves
    attempt: int = 1
    sender: int | None = None  # the index of the hop whose station the units come from
    escalation_key: str
    escalation_open: bool = True
    job_id: str
    station: str  # a machine's id, or a role of people
    role: str
    by_hand: bool = False  # a person does the step, so no job is dispatched
    worked_by: str | None = None  # the person who answered
    process: str
    recipe: JsonObject | None = None
    units: dict[str, HopUnit]
    opened_at: datetime
    phase: Phase
    #: True for the sender's job that a user-created handoff names. This route follows that job's events,
    #: but does not dispatch or cancel it.
    observed_only: bool = False
    boot_id: str | None = None  # the machine's boot that was given the job, or last listed it
    #: A time on the machine's clock. A state from then on that lacks the job proves that the job is gone.
    conclusive_from: datetime | None = None
    cancel_after: datetime | None = None  # when a refused `cancel` may be sent again
    #: When the units that a lost job left unfinished are stopped. Until then their events may still come.
    drop_at: datetime | None = None
    drop_reason: str | None = None
    #: When to stop waiting for this job's results. In a user-created route: when to stop waiting for the
    #: next handoff to record those results on.
    result_deadline: datetime | None = None
    renewed_at: datetime | None = None  # when its escalation's timeout last started
    last_released: str | None = None  # the id of the unit that left the machine last
    is_origin: bool = False  # its machine made the unit with no job, so it has no escalation
    is_rework: bool = False  # a person reworks the units, which then have this step at its machine again
    rework_reason: str | None = None
    #: The key of the escalation whose `retry` opened it, until the machine has the job or never will.
    retry_key: str | None = None

    def mark_as_rework(self, reason: str | None) -> None:
        self.is_rework, self.rework_reason, self.process, self.recipe = True, reason, "rework", None

    @cached_property
    def unit_sets(self) -> HopUnitSets:
        """Filled once the hop is in a route."""
        return HopUnitSets()

    @property
    def due(self) -> list[str]:
        return list(self.unit_sets.due)

    @property
    def owed_cancels(self) -> list[str]:
        return list(self.unit_sets.owed_cancels)

    @property
    def dispatched(self) -> bool:
        return self.phase in ("sent", "accepted")


class Stop(ObservedDocument, kw_only=True):
    """Units that a failure has stopped. They wait for the operator's decision on a `handoff-error`."""

    number: int  # counts from 1 within the route
    units: list[str]
    code: ErrorCode
    detail: str | None = None  # for a reject, its reason
    station: str  # where they stopped
    step: int  # the first step that they have not had, or the one whose result is in doubt
    sender: int | None  # the index of the hop that did the step before
    failed_hop: int | None  # the index of the attempt that failed, if one had been opened
    since: datetime
    ask_count: int = 0  # how many escalations have asked for the decision. 0 means that none is open

    @property
    def is_doubt(self) -> bool:
        return self.code == "unreadable-result"

    @property
    def is_outside_doubt(self) -> bool:
        """Whether the result in doubt is of a step that this route lacks, and so cannot repeat."""
        return self.is_doubt and self.failed_hop is None


class OffRoute(Document, kw_only=True):
    """The `off-route` escalation that lists a unit."""

    escalation_key: str
    reason: str


class Unit(ObservedDocument, kw_only=True):
    """A unit's overall state in its route."""

    quantity: Decimal = Decimal(1)
    carrier_id: str | None = None
    container: str | None = None
    status: UnitStatus = "moving"
    hop: int | None = None  # the index of its latest hop
    station: str | None = None  # where it is, or last was
    booking: JsonObject | None = None  # the state of its scrap write: `{writeId, state, result}`
    scrap: JsonObject | None = None  # the scrap to book: `{machineId, workcenter, request}`
    off_route: OffRoute | None = None
    #: An unknown result from a job of another route or none, until accepted: `{station, jobId, workcenter}`.
    #: It has `repeatedSerial` if the doubt is that another part was made with this unit's id.
    outside_doubt: JsonObject | None = None
    is_reject_batch: bool = False  # it stands for rejects that a machine has counted
    announced_checksum: int = 0  # of what the last `unit.moved` said, so that only changes are emitted

    @property
    def awaits_answer(self) -> bool:
        """Whether a person or the ERP has yet to answer about its scrap."""
        scrap, booking = self.scrap or {}, self.booking or {}
        is_unbooked = bool(scrap.get("escalationKey") or scrap.get("awaitsRelease"))
        return is_unbooked or booking.get("state") in _OPEN_BOOKINGS


class Route(Document, kw_only=True, dict=True, tag_field="version", tag=2):
    """Units that pass through a list of stations.

    It observes its parts to keep `index` up to date, so hops and stops are added only by its methods.
    """

    id: str
    key: str
    correlation_id: str
    stations: list[str]
    recipes: dict[str, JsonObject] = {}  # by machine id. A station without one is a person's
    order_ref: str | None = None
    #: True if it stands for one handoff that a user's own workflow created. That workflow decides what
    #: follows, so such a route asks for no decisions, and the API does not show it.
    user_created: bool = False
    status: RouteStatus = "running"
    units: dict[str, Unit]
    hops: list[Hop] = []
    stops: list[Stop] = []  # only those that still wait
    stop_count: int = 0  # of all the stops that it has had
    #: By key: when to amend each `off-route` escalation that is out of date.
    off_route_amendments: dict[str, datetime] = {}

    def __post_init__(self) -> None:
        for position, (unit_id, unit) in enumerate(self.units.items()):
            self.index.positions[unit_id] = position
            unit.observe(partial(_on_unit_changed, self.index, unit_id))
            _on_unit_changed(self.index, unit_id, unit, "status")
        for hop in self.hops:
            self._observe_hop(hop)
        for stop in self.stops:
            self._observe_stop(stop)
        self.index.unsaved = ChangedParts()
        self.index.units_to_advance.clear()
        self.index.hops_to_advance.clear()

    @cached_property
    def index(self) -> RouteIndex:
        return RouteIndex()

    @cached_property
    def stops_by_number(self) -> dict[int, Stop]:
        return {}

    @property
    def part_count(self) -> int:
        return len(self.units) + len(self.stops) + sum(1 + len(hop.units) for hop in self.hops)

    def take_unsaved(self) -> ChangedParts:
        """Returns the parts that have changed since the last call."""
        unsaved, self.index.unsaved = self.index.unsaved, ChangedParts()
        return unsaved

    def add_hop(self, hop: Hop) -> None:
        self.hops.append(hop)
        self._observe_hop(hop)

    def _observe_hop(self, hop: Hop) -> None:
        self.index.hop_by_key[hop.escalation_key] = hop.index
        hop.observe(partial(_on_hop_changed, self.index))
        _on_hop_changed(self.index, hop, "phase")
        for unit_id, hop_unit in hop.units.items():
            self.index.hops_by_unit.setdefault(unit_id, []).append(hop.index)
            observer = partial(_on_hop_unit_changed, self.index, hop.unit_sets, hop.index, unit_id)
            hop_unit.observe(observer)
            observer(hop_unit, "status")

    def add_stop(self, stop: Stop) -> None:
        self.stops.append(stop)
        self._observe_stop(stop)

    def _observe_stop(self, stop: Stop) -> None:
        self.stops_by_number[stop.number] = stop
        stop.observe(partial(_on_stop_changed, self.index))
        _on_stop_changed(self.index, stop, "units")
        self._index_stopped(stop, stop.units)

    def _index_stopped(self, stop: Stop, unit_ids: list[str]) -> None:
        for unit_id in unit_ids:
            self.index.stop_by_unit[unit_id] = stop.number
            self.index.touch_unit(unit_id)

    def join_stop(self, stop: Stop, unit_ids: list[str]) -> None:
        stop.units = stop.units + unit_ids
        self._index_stopped(stop, unit_ids)

    def leave_stop(self, stop: Stop, unit_ids: Collection[str]) -> None:
        """Takes some of a stop's units out of it. The stop ends with its last unit."""
        for unit_id in unit_ids:
            del self.index.stop_by_unit[unit_id]
            self.index.touch_unit(unit_id)
        stop.units = [unit_id for unit_id in stop.units if unit_id in self.index.stop_by_unit]
        if not stop.units:
            self.stops.remove(self.stops_by_number.pop(stop.number))

    def in_order(self, unit_ids: Iterable[str]) -> list[str]:
        """Sorts units as the route lists them."""
        return sorted(unit_ids, key=self.index.positions.__getitem__)

    def sender_of(self, hop: Hop | Stop) -> Hop | None:
        return None if hop.sender is None else self.hops[hop.sender]

    def hop_of(self, unit_id: str) -> Hop:
        index = self.units[unit_id].hop
        assert index is not None
        return self.hops[index]

    def hops_of(self, unit_id: str) -> list[Hop]:
        """Every hop that has listed the unit, oldest first."""
        return [self.hops[index] for index in self.index.hops_by_unit.get(unit_id, ())]

    def group_by_hop(self, unit_ids: Iterable[str]) -> list[tuple[Hop, list[str]]]:
        """Each hop that lists any of these units, oldest first, with those that it lists."""
        groups: dict[int, list[str]] = {}
        for unit_id in unit_ids:
            for index in self.index.hops_by_unit.get(unit_id, ()):
                groups.setdefault(index, []).append(unit_id)
        return [(self.hops[index], groups[index]) for index in sorted(groups)]

    def hop_with_key(self, escalation_key: str) -> Hop | None:
        index = self.index.hop_by_key.get(escalation_key)
        return None if index is None else self.hops[index]

    def path_of(self, unit_id: str) -> list[Hop]:
        """The hops that led the unit to its latest one, oldest first: one for each step, and any rework."""
        path, index = [], self.units[unit_id].hop
        while index is not None:
            path.append(self.hops[index])
            index = self.hops[index].sender
        return path[::-1]

    def rejects_of(self, unit_id: str) -> list[Hop]:
        """The hops whose reject of the unit still stands."""
        return [hop for hop in self.hops_of(unit_id) if hop.units[unit_id].rejected]

    def stop_of(self, unit_id: str) -> Stop | None:
        number = self.index.stop_by_unit.get(unit_id)
        return None if number is None else self.stops_by_number[number]

    def is_held(self, stop: Stop) -> bool:
        """Held units never share a stop with others."""
        return self.units[stop.units[0]].status == "held"

    def can_repeat(self, step: int) -> bool:
        """A machine cannot be given a job for a unit that it made without one."""
        return step > 0 or not (self.hops and self.hops[0].is_origin)

    def lacks_quantity(self, stop: Stop, unit_id: str) -> bool:
        """Whether the unit is stopped because its counted quantity could not be read."""
        return (
            stop.is_doubt
            and stop.failed_hop is not None
            and self.hops[stop.failed_hop].units[unit_id].quantity_unknown
        )

    def steps_not_done(self, unit_id: str) -> list[int]:
        """The steps for which the unit has no known result, or none since it was sent to rework."""
        done: set[int] = set()
        for hop in self.hops_of(unit_id):
            if hop.is_rework:
                done = {step for step in done if step < hop.step}
            elif (trace := hop.units[unit_id].trace) and trace["result"] != "unknown":
                done.add(hop.step)
        return [step for step in range(len(self.stations)) if step not in done]

    def next_station(self, unit_id: str) -> str | None:
        unit, stop = self.units[unit_id], self.stop_of(unit_id)
        if unit.status not in NOT_ENDED or (stop and stop.code == "sender-rejected"):
            return None
        if stop and not stop.is_doubt:
            step = stop.step
        elif unit.hop is None:
            step = 0
        elif unit_id in (hop := self.hops[unit.hop]).unit_sets.due:
            return hop.station
        else:
            step = hop.step + (hop.units[unit_id].status == "arrived" and not hop.is_rework)
        return self.stations[step] if step < len(self.stations) else None

    @property
    def live(self) -> bool:
        """Whether it has unfinished work. The leader keeps only live routes in memory."""
        return self.status == "running" or bool(
            self.index.unended_jobs or self.index.unrecorded_results or self.off_route_amendments
        )


def _on_unit_changed(index: RouteIndex, unit_id: str, unit: Unit, _field: str) -> None:
    index.touch_unit(unit_id)
    set_membership(index.unended_units, unit_id, unit.status in NOT_ENDED)


def _on_hop_changed(index: RouteIndex, hop: Hop, field: str) -> None:
    index.touch_hop(hop.index)
    set_membership(index.unended_jobs, hop.index, hop.phase != "ended")
    if field in ("escalation_open", "phase", "drop_at"):  # these decide what becomes of each unit
        index.units_to_advance.update(hop.units)


def _on_hop_unit_changed(
    index: RouteIndex, sets: HopUnitSets, hop_index: int, unit_id: str, hop_unit: HopUnit, _field: str
) -> None:
    index.touch_unit(unit_id)
    index.unsaved.hop_units.add((hop_index, unit_id))
    index.hops_to_advance.add(hop_index)
    has_result, never_came = bool(hop_unit.trace), hop_unit.cancel == "accepted" and not hop_unit.seen
    set_membership(index.unrecorded_results, (hop_index, unit_id), has_result and not hop_unit.trace_recorded)
    set_membership(sets.due, unit_id, hop_unit.status == "due")
    set_membership(sets.owed_cancels, unit_id, hop_unit.cancel == "owed")
    set_membership(sets.unfinished, unit_id, hop_unit.status in ("due", "arrived") and not has_result)
    set_membership(sets.in_job, unit_id, not (hop_unit.released or never_came))


def _on_stop_changed(index: RouteIndex, stop: Stop, _field: str) -> None:
    index.unsaved.stops.add(stop.number)
