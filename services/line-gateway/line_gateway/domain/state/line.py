"""One line as its leader knows it, and what the rules have decided since the last commit.

The rules in routes/ and machines/ read and change a `Floor` and nothing else. They do no I/O, and take the
time from it too, so the same inputs always give the same outcome.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from floorline_contracts.base import JsonObject
from floorline_contracts.bus import Event
from floorline_contracts.escalations import CreateEscalation, NewEscalation
from floorline_contracts.keys import AlertKey
from floorline_contracts.line_file import LineFile
from floorline_contracts.mqtt import Channel
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import Hop, Route


@dataclass(frozen=True)
class Patience:
    command: timedelta = timedelta(seconds=15)
    offline: timedelta = timedelta(seconds=15)
    quiet: timedelta = timedelta(seconds=90)
    gap: timedelta = timedelta(seconds=10)
    recovery: timedelta = timedelta(seconds=5)


class Job(NamedTuple):
    route: Route
    hop: Hop


class Send(NamedTuple):
    machine_id: str
    channel: Channel
    payload: bytes


class Logged(NamedTuple):
    machine_id: str
    channel: str
    payload: str
    job_id: str | None
    refusal: str | None
    correlation_id: str | None
    digest: int | None


class Episode(NamedTuple):
    """Opens the cause's episode with `row`, or closes it if there is none."""

    cause: AlertKey
    by: str
    row: NewEscalation | None = None
    correlation_id: str | None = None


@dataclass
class Outcome:
    """All of it is committed together, and only then is anything in `sends` published."""

    routes: dict[str, Route] = field(default_factory=dict)
    machines: set[str] = field(default_factory=set)
    events: list[Event] = field(default_factory=list)
    parked: dict[str, NewEscalation] = field(default_factory=dict)  # the rows in `events`, by key
    alerts: list[Episode] = field(default_factory=list)
    messages: list[Logged] = field(default_factory=list)
    matched: list[int] = field(default_factory=list)  # stored messages whose row has come at last
    digests: set[int] = field(default_factory=set)  # of listed events: this turn's, and those it hears again
    acks: set[tuple[str, str]] = field(default_factory=set)  # machines and boots that are owed one
    sends: list[Send] = field(default_factory=list)

    @property
    def changes_anything(self) -> bool:
        return bool(self.routes or self.machines or self.events or self.alerts or self.messages)


@dataclass(frozen=True)
class ReadBack:
    """The line's open rows, as escalations-api listed them at the takeover."""

    keys: frozenset[str]
    at: datetime


#: An ending that we have not heard of is on its way, and this is how long it is given.
_ENDING_ARRIVES_WITHIN = timedelta(seconds=10)


class Floor:
    def __init__(self, company_id: str, line: LineFile, term: int, now: datetime, patience: Patience) -> None:
        self.company_id = company_id
        self.term = term
        self.now = self.led_since = now
        self.patience = patience
        self.out = Outcome()
        self.machines: dict[str, Machine] = {}
        self.routes: dict[str, Route] = {}
        self.custom_rows: dict[str, Route] = {}
        #: By machine and job id. A job that users' rows name is in one route for each of those rows.
        self.jobs: dict[tuple[str, str], list[Job]] = {}
        #: By machine, then job id, oldest first.
        self.queues: dict[str, dict[str, Job]] = defaultdict(dict)
        self.places: dict[str, dict[str, Job]] = defaultdict(dict)
        self.alarm_clock: dict[str, datetime] = {}  # by route id: when to look at it again
        self.read_back: ReadBack | None = None
        self.linked = False  # to the broker, and through whatever waited for us there
        self.reachable: set[str] = set()  # machines heard from on this connection
        self.sent_at: dict[str, datetime] = {}  # by command id
        self.declare(line)

    def declare(self, line: LineFile) -> None:
        self.line = line
        self.specs = {spec.machine_id: spec for spec in line.machines}
        for spec in line.machines:
            machine = self.machine(spec.machine_id)
            machine.workcenter, machine.books_production = spec.workcenter, spec.book_production

    def machine(self, machine_id: str) -> Machine:
        if machine_id not in self.machines:
            self.machines[machine_id] = Machine(id=machine_id)
        return self.machines[machine_id]

    @property
    def place(self) -> JsonObject:
        return {"siteId": self.line.site_id, "lineId": self.line.line_id}

    @property
    def may_send(self) -> bool:
        return self.linked and self.read_back is not None

    def may_have_ended(self, row: str, parked_at: datetime) -> bool:
        """Whether a row from before the takeover was missing from the read-back, its ending still unheard."""
        return (
            self.read_back is not None
            and parked_at < self.led_since
            and row not in self.read_back.keys
            and self.now < self.read_back.at + _ENDING_ARRIVES_WITHIN
        )

    def keep(self, *routes: Route) -> None:
        for route in routes:
            self.routes[route.id] = route
            if route.custom:
                self.custom_rows[route.hops[-1].row] = route
            if route.stops or any(hop.lost_by or hop.verdict_by for hop in route.hops):
                self.alarm_clock[route.id] = self.now
        for job in sorted((Job(r, hop) for r in routes for hop in r.hops), key=lambda job: job.hop.opened_at):
            self.add_job(job)

    def add_job(self, job: Job) -> None:
        if not job.hop.by_hand:
            self.jobs.setdefault((job.hop.station, job.hop.job_id), []).append(job)
            self.file(job)

    def file(self, job: Job) -> None:
        """Puts a job where its phase says: in its machine's queue, in a place, or in neither."""
        hop = job.hop
        if hop.borrowed or hop.by_hand:
            return
        queue, places = self.queues[hop.station], self.places[hop.station]
        home = {"queued": queue, "ended": None}.get(hop.phase, places)
        for jobs in (queue, places):
            if jobs is home:
                jobs[hop.job_id] = job
            else:
                jobs.pop(hop.job_id, None)
        self.out.machines.add(hop.station)

    def forget(self, route: Route) -> None:
        del self.routes[route.id]
        self.alarm_clock.pop(route.id, None)
        if route.custom:
            del self.custom_rows[route.hops[-1].row]
        for key in {(hop.station, hop.job_id) for hop in route.hops if not hop.by_hand}:
            self.jobs[key] = [job for job in self.jobs[key] if job.route is not route]
            if not self.jobs[key]:
                del self.jobs[key]

    def is_time(self, route: Route, when: datetime) -> bool:
        """If it is not yet, the route will be looked at again when it is."""
        if when > self.now:
            self.alarm_clock[route.id] = min(when, self.alarm_clock.get(route.id, when))
        return when <= self.now

    def emit(self, kind: type[Event], correlation_id: str | None = None, /, **fields: Any) -> None:
        event = kind(company_id=self.company_id, correlation_id=correlation_id, at=self.now, **fields)
        self.out.events.append(event)
        if isinstance(event, CreateEscalation) and event.escalation.key:
            self.out.parked[event.escalation.key] = event.escalation

    def log(
        self,
        machine_id: str,
        channel: str,
        payload: str,
        job_id: str | None = None,
        refusal: str | None = None,
        digest: int | None = None,
    ) -> None:
        jobs = self.jobs.get((machine_id, job_id or ""))
        correlation_id = jobs[0].route.correlation_id if jobs else None
        self.out.messages.append(
            Logged(machine_id, channel, payload, job_id, refusal, correlation_id, digest)
        )
        if digest is not None:
            self.out.digests.add(digest)

    def cause(self, machine_id: str, trouble: str) -> AlertKey:
        return AlertKey("machine", "/".join((self.line.site_id, self.line.line_id, machine_id, trouble)))
