"""A route's state. It is stored as one versioned document, which only the line's leader changes."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from floorline_contracts.base import JsonObject
from floorline_contracts.lines import RouteStatus, UnitStatus
from floorline_contracts.mqtt import ErrorCode
from line_gateway.domain.state.document import Document

#: A job's life, in order: it waits for a place in its machine (`queued`), has one (`placed`), is dispatched
#: (`sent`), is `accepted` by the machine, and frees its place (`ended`). A person's hop is always `ended`.
Phase = Literal["queued", "placed", "sent", "accepted", "ended"]


class HopUnit(Document, kw_only=True):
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
    trace: JsonObject | None = None  # the station's result as a TraceEntry, once it has finished the unit
    trace_recorded: bool = False  # the result has been added to an escalation as an item

    @property
    def rejected(self) -> bool:
        return self.trace is not None and self.trace["result"] == "reject"


class Hop(Document, kw_only=True):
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
    #: When to stop waiting for a machine's result. In a user-created route: when to stop waiting for the
    #: next handoff to record that result on.
    result_deadline: datetime | None = None

    @property
    def due(self) -> list[str]:
        return [unit_id for unit_id, hop_unit in self.units.items() if hop_unit.status == "due"]

    @property
    def owed_cancels(self) -> list[str]:
        return [unit_id for unit_id, hop_unit in self.units.items() if hop_unit.cancel == "owed"]

    @property
    def dispatched(self) -> bool:
        return self.phase in ("sent", "accepted")


class Stop(Document, kw_only=True):
    """Units that a failure has stopped. They wait for the operator's decision on a `handoff-error`."""

    number: int  # counts from 1 within the route
    units: list[str]
    code: ErrorCode
    detail: str | None = None
    station: str  # where they stopped
    step: int  # the first step that they have not had
    sender: int | None  # the index of the hop that did the step before
    failed_hop: int | None  # the index of the attempt that failed, if one had been opened
    since: datetime
    ask_count: int = 0  # how many escalations have asked for the decision. 0 means that none is open


class Unit(Document, kw_only=True):
    """A unit's overall state in its route."""

    quantity: Decimal = Decimal(1)
    carrier_id: str | None = None
    container: str | None = None
    status: UnitStatus = "moving"
    hop: int | None = None  # the index of its latest hop
    station: str | None = None  # where it is, or last was
    booking: JsonObject | None = None  # the state of its scrap write: `{writeId, state, result}`
    scrap: JsonObject | None = None  # the scrap to book: `{machineId, workcenter, request}`
    announced_checksum: int = 0  # of what the last `unit.moved` said, so that only changes are emitted


class Route(Document, kw_only=True, tag_field="version", tag=2):
    """Units that pass through a list of stations."""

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

    def sender_of(self, hop: Hop | Stop) -> Hop | None:
        return None if hop.sender is None else self.hops[hop.sender]

    def hop_of(self, unit_id: str) -> Hop:
        index = self.units[unit_id].hop
        assert index is not None
        return self.hops[index]

    def stop_of(self, unit_id: str) -> Stop | None:
        return next((stop for stop in self.stops if unit_id in stop.units), None)

    def next_step(self, unit_id: str) -> int:
        if self.units[unit_id].hop is None:
            return 0
        if self.units[unit_id].status == "waiting" and (stop := self.stop_of(unit_id)):
            return stop.step
        hop = self.hop_of(unit_id)
        return hop.step + (hop.units[unit_id].status != "due")

    def first_step_not_done(self, unit_id: str) -> int:
        """The unit's next step, or the one before if that station has not finished the unit yet."""
        step, index = self.next_step(unit_id), self.units[unit_id].hop
        while index is not None and self.hops[index].step >= step:
            index = self.hops[index].sender
        hop_unit = None if index is None else self.hops[index].units[unit_id]
        return step - 1 if hop_unit and not (hop_unit.trace or hop_unit.released) else step

    def next_station(self, unit_id: str) -> str | None:
        unit, step = self.units[unit_id], self.next_step(unit_id)
        if unit.status not in ("moving", "waiting") or step == len(self.stations):
            return None
        if unit.hop is not None and self.hops[unit.hop].units[unit_id].status == "due":
            return self.hops[unit.hop].station
        return self.stations[step]

    @property
    def live(self) -> bool:
        """Whether it has unfinished work. The leader keeps only live routes in memory."""
        return self.status == "running" or any(
            hop.phase != "ended"
            or any(hop_unit.trace and not hop_unit.trace_recorded for hop_unit in hop.units.values())
            for hop in self.hops
        )
