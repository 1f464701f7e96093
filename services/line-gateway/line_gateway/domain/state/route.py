"""All that is known of a route. It is stored as one document, which only the line's leader changes."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from floorline_contracts.base import JsonObject
from floorline_contracts.lines import RouteStatus, UnitStatus
from floorline_contracts.mqtt import ErrorCode

PREFIX = "route"
_ROUTE_ID = re.compile(rf"({PREFIX}_[0-9a-f]{{26}})-")

#: A job waits for a place in its machine's queue, has one, is dispatched, is accepted, and gives it up.
Phase = Literal["queued", "placed", "sent", "accepted", "ended"]


class Document(Struct, kw_only=True, omit_defaults=True):
    pass


class Part(Document, kw_only=True):
    """One unit's share of a hop, and of the work that follows at its station."""

    fate: Literal["due", "arrived", ErrorCode] = "due"
    seen: bool = False  # the machine has reported it inside, whatever we made of that
    carrier_id: str | None = None  # as the machine read it
    misplaced: bool = False  # it came on the wrong carrier
    started: bool = False
    aborted: bool = False
    released: bool = False
    cancel: Literal["owed", "accepted"] | None = None
    trace: JsonObject | None = None  # a TraceEntry, once the station has finished it
    recorded: bool = False  # the trace is on a row

    @property
    def rejected(self) -> bool:
        return self.trace is not None and self.trace["result"] == "reject"


class Hop(Document, kw_only=True):
    """One attempt to bring units to a station: a row and, at a machine, a job."""

    n: int  # its index in the route's hops
    step: int  # the index of the route's station that it serves
    attempt: int = 1
    sender: int | None = None  # the hop whose station the units come from
    row: str
    open: bool = True  # its row is
    job_id: str
    station: str  # a machine's id, or a role of people
    role: str
    by_hand: bool = False
    worked_by: str | None = None  # the person who answered
    process: str
    recipe: JsonObject | None = None
    parts: dict[str, Part]
    opened_at: datetime
    phase: Phase
    #: A sender's job that a user's row names. Only its reports matter here: we neither sent it nor cancel it.
    borrowed: bool = False
    boot_id: str | None = None
    #: On the machine's own clock. A state from then on that lacks the job proves that the job is not there.
    sure_by: datetime | None = None
    cancel_after: datetime | None = None
    #: When units that the ended job left unfinished count as dropped. Until then their events may yet come.
    lost_by: datetime | None = None
    lost_because: str | None = None
    verdict_by: datetime | None = None

    @property
    def due(self) -> list[str]:
        return [unit_id for unit_id, part in self.parts.items() if part.fate == "due"]

    @property
    def owed_cancels(self) -> list[str]:
        return [unit_id for unit_id, part in self.parts.items() if part.cancel == "owed"]

    @property
    def dispatched(self) -> bool:
        return self.phase in ("sent", "accepted")


class Stop(Document, kw_only=True):
    """Units that did not make it, and wait for the operator's decision."""

    n: int
    units: list[str]
    code: ErrorCode
    detail: str | None = None
    at: str  # the station where they stopped
    step: int  # the first step that they have not had
    sender: int | None  # the hop that did the step before it
    hop: int | None  # the attempt that failed, if one had been opened
    since: datetime
    asks: int = 0


class Unit(Document, kw_only=True):
    quantity: Decimal = Decimal(1)
    carrier_id: str | None = None
    container: str | None = None
    status: UnitStatus = "moving"
    hop: int | None = None  # the latest that it joined
    station: str | None = None
    booking: JsonObject | None = None
    scrap: JsonObject | None = None  # what to book, and where
    told: int = 0  # a checksum of its place as last announced


class Route(Document, kw_only=True):
    id: str
    key: str
    correlation_id: str
    stations: list[str]
    recipes: dict[str, JsonObject] = {}
    order_ref: str | None = None
    #: One hop that a user's own workflow parked. That workflow decides what follows it.
    custom: bool = False
    status: RouteStatus = "running"
    units: dict[str, Unit]
    hops: list[Hop] = []
    stops: list[Stop] = []
    stops_made: int = 0

    def sender_of(self, hop: Hop | Stop) -> Hop | None:
        return None if hop.sender is None else self.hops[hop.sender]

    def hop_of(self, unit_id: str) -> Hop:
        n = self.units[unit_id].hop
        assert n is not None
        return self.hops[n]

    def stop_of(self, unit_id: str) -> Stop | None:
        return next((stop for stop in self.stops if unit_id in stop.units), None)

    def next_step(self, unit_id: str) -> int:
        if self.units[unit_id].hop is None:
            return 0
        if self.units[unit_id].status == "waiting" and (stop := self.stop_of(unit_id)):
            return stop.step
        hop = self.hop_of(unit_id)
        return hop.step + (hop.parts[unit_id].fate != "due")

    def first_step_not_done(self, unit_id: str) -> int:
        """The next one, unless the station before has yet to finish the unit."""
        step, n = self.next_step(unit_id), self.units[unit_id].hop
        while n is not None and self.hops[n].step >= step:
            n = self.hops[n].sender
        part = None if n is None else self.hops[n].parts[unit_id]
        return step - 1 if part and not (part.trace or part.released) else step

    def next_station(self, unit_id: str) -> str | None:
        unit, step = self.units[unit_id], self.next_step(unit_id)
        if unit.status not in ("moving", "waiting") or step == len(self.stations):
            return None
        if unit.hop is not None and self.hops[unit.hop].parts[unit_id].fate == "due":
            return self.hops[unit.hop].station
        return self.stations[step]

    @property
    def live(self) -> bool:
        """Whether anything can still happen to it unprompted. If not, the leader need not keep it at hand."""
        return self.status == "running" or any(
            hop.phase != "ended" or any(part.trace and not part.recorded for part in hop.parts.values())
            for hop in self.hops
        )


def route_id_in(name: str) -> str | None:
    """The ids of a route's jobs, and the keys of its rows, begin with its own id."""
    match = _ROUTE_ID.match(name)
    return match[1] if match else None
