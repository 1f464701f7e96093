"""A line's in-memory state at its leader, and the changes that the current turn has made.

The rules read and change a `LineState` and nothing else. They take the time from it too, so tests can run
them without a clock or a server.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from floorline_contracts.base import JsonObject
from floorline_contracts.bus import Event
from floorline_contracts.escalations import CreateEscalation, NewEscalation
from floorline_contracts.facets import PlaceFacets
from floorline_contracts.keys import AlertKey
from floorline_contracts.line_file import LineFile
from floorline_contracts.mqtt import Channel
from floorline_contracts.writes import DEFAULT_ERP_NAME
from line_gateway.domain.state.claims import UnitClaim
from line_gateway.domain.state.holds import HoldIndex
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import Hop, Route
from line_gateway.domain.state.traffic import Traffic


@dataclass(frozen=True)
class Timeouts:
    """How long the rules wait. Each comes from a setting: see app.py."""

    command: timedelta = timedelta(seconds=15)
    offline: timedelta = timedelta(seconds=15)
    quiet: timedelta = timedelta(seconds=90)
    faulted: timedelta = timedelta(seconds=30)
    gap: timedelta = timedelta(seconds=10)
    recovery: timedelta = timedelta(seconds=5)


class EventTime(NamedTuple):
    """When a machine's event happened."""

    at: datetime
    clock_wrong: bool = False  # the machine's own time could not be trusted, so `at` is ours


class MachineJob(NamedTuple):
    """A hop at a machine, with its route."""

    route: Route
    hop: Hop


class OutgoingMessage(NamedTuple):
    machine_id: str
    channel: Channel
    payload: bytes


class LoggedMessage(NamedTuple):
    """An entry for the message log."""

    machine_id: str
    channel: str
    payload: str
    job_id: str | None
    refusal: str | None
    correlation_id: str | None
    digest: int | None
    repairs: str | None


class AlertChange(NamedTuple):
    """Opens an alert with `escalation`, or closes it if that is None."""

    key: AlertKey
    by: str
    escalation: NewEscalation | None = None
    correlation_id: str | None = None


@dataclass
class TurnChanges:
    """What one turn has decided. It is committed as a whole, and only then is `outgoing` published."""

    routes: dict[str, Route] = field(default_factory=dict)  # to save, by id
    # By route id: the patches that save some of `routes`. The others are saved whole.
    patches: dict[str, JsonObject] = field(default_factory=dict)
    # By route and unit id: the checksum of a unit's latest place, and when the unit got there.
    moves: dict[tuple[str, str], tuple[int, datetime]] = field(default_factory=dict)
    machines: set[str] = field(default_factory=set)  # to drive and then save
    events: list[Event] = field(default_factory=list)
    # The escalations that `events` create, by key. They can still be changed in place.
    new_escalations: dict[str, NewEscalation] = field(default_factory=dict)
    alerts: list[AlertChange] = field(default_factory=list)
    messages: list[LoggedMessage] = field(default_factory=list)
    # The ids of logged events that matched no job when they came, and that a new handoff has matched.
    matched_messages: list[int] = field(default_factory=list)
    # The digests of logged events: this turn's, and earlier ones that may have been delivered again.
    digests: set[int] = field(default_factory=set)
    # The units that machines ask about and that have a record, and whether each is rejected or scrapped.
    presented_units: dict[str, bool] = field(default_factory=dict)
    acks: set[tuple[str, str]] = field(default_factory=set)  # the (machine, boot) pairs to send an ack to
    outgoing: list[OutgoingMessage] = field(default_factory=list)
    hold_revisions: list[tuple[str, int]] = field(default_factory=list)  # the (hold, revision) pairs applied
    # The (hold, unit) pairs of units that have consumed something held.
    inherited_holds: list[tuple[str, str]] = field(default_factory=list)
    claims: list[UnitClaim] = field(default_factory=list)

    @property
    def needs_commit(self) -> bool:
        return bool(self.routes or self.machines or self.events or self.alerts or self.messages)


@dataclass(frozen=True)
class EscalationSnapshot:
    """The keys of the line's open escalations, as escalations-api listed them when this leader took over."""

    keys: frozenset[str]
    at: datetime


#: How long to wait for the ending of an escalation that the snapshot lacks.
_ENDING_ARRIVES_WITHIN = timedelta(seconds=10)


class LineState:
    """A line's file, machines and live routes, with indexes of their jobs."""

    #: A route with more units than this is saved in patches, and stays in memory for a while after its end.
    max_small_route_units = 12

    def __init__(self, company_id: str, file: LineFile, term: int, now: datetime, timeouts: Timeouts) -> None:
        self.company_id = company_id
        self.erp_name = DEFAULT_ERP_NAME
        self.term = term
        self.now = self.led_since = now
        self.clock_stepped_by = timedelta(0)  # in all, since this leader took over
        self.event_time: EventTime | None = None  # set while a machine's event is being handled
        self.observed_at: datetime | None = None  # when this leader last emitted `LineObserved`
        self.timeouts = timeouts
        self.changes = TurnChanges()
        self.machines: dict[str, Machine] = {}
        self.routes: dict[str, Route] = {}
        self.holds = HoldIndex()
        self.user_routes: dict[str, Route] = {}  # the user-created ones, by their escalation's key
        #: Every job, by machine and job id. Several user-created routes can share one.
        self.jobs: dict[tuple[str, str], list[MachineJob]] = {}
        #: The jobs that wait for a place, by machine and then job id, oldest first.
        self.queued_jobs: dict[str, dict[str, MachineJob]] = defaultdict(dict)
        #: Likewise, the jobs that have a place in their machine.
        self.active_jobs: dict[str, dict[str, MachineJob]] = defaultdict(dict)
        #: When to advance a route again: by its id, then by the index of the hop that waits, if one does.
        self.recheck_at: dict[str, dict[int | None, datetime]] = defaultdict(dict)
        self.evict_at: dict[str, datetime] = {}  # by route id: when a large one that has ended leaves memory
        self.escalation_snapshot: EscalationSnapshot | None = None
        self.connected = False  # to the broker, and its backlog has been read
        self.reachable: set[str] = set()  # machines that have sent something on this connection
        self.traffic: dict[str, Traffic] = defaultdict(Traffic)  # by machine id
        self.sent_at: dict[str, datetime] = {}  # by command id
        #: What the `bootId` of a machine with a source must begin with, once a connector serves the line.
        self.connector_term: str | None = None
        self.declare(file)

    def declare(self, file: LineFile) -> None:
        self.file = file
        self.specs = {spec.machine_id: spec for spec in file.machines}
        for spec in file.machines:
            machine = self.machine(spec.machine_id)
            machine.workcenter, machine.books_production = spec.workcenter, spec.book_production

    def machine(self, machine_id: str) -> Machine:
        if machine_id not in self.machines:
            self.machines[machine_id] = Machine(id=machine_id)
        return self.machines[machine_id]

    @property
    def occurred(self) -> EventTime:
        """When what the rules are handling happened. A machine may have buffered its event for long."""
        return self.event_time or EventTime(self.now)

    @property
    def place_facets(self) -> PlaceFacets:
        return {"siteId": self.file.site_id, "lineId": self.file.line_id}

    @property
    def may_send(self) -> bool:
        return self.connected and self.escalation_snapshot is not None

    def may_have_ended(self, escalation_key: str, created_at: datetime) -> bool:
        """Whether an escalation from before the takeover is missing from the snapshot.

        The event of its ending is then probably on its way, so for a short time nothing is sent for it.
        """
        return (
            self.escalation_snapshot is not None
            and created_at < self.led_since
            and escalation_key not in self.escalation_snapshot.keys
            and self.now < self.escalation_snapshot.at + _ENDING_ARRIVES_WITHIN
        )

    def add_routes(self, *routes: Route) -> None:
        for route in routes:
            self.routes[route.id] = route
            if route.user_created:
                self.user_routes[route.hops[-1].escalation_key] = route
            if route.stops or route.off_route_amendments:
                self.recheck_at[route.id][None] = self.now
            for hop in route.hops:
                if hop.drop_at or hop.result_deadline:
                    self.recheck_at[route.id][hop.index] = self.now
        for job in sorted(
            (MachineJob(r, hop) for r in routes for hop in r.hops), key=lambda job: job.hop.opened_at
        ):
            self.add_job(job)

    def add_job(self, job: MachineJob) -> None:
        if not job.hop.by_hand:
            self.jobs.setdefault((job.hop.station, job.hop.job_id), []).append(job)
            self.index_job(job)

    def index_job(self, job: MachineJob) -> None:
        """Puts a job in `queued_jobs`, in `active_jobs` or in neither. Call it when its phase changes."""
        hop = job.hop
        if hop.observed_only or hop.by_hand:
            return
        queue, active = self.queued_jobs[hop.station], self.active_jobs[hop.station]
        target = {"queued": queue, "ended": None}.get(hop.phase, active)
        for jobs in (queue, active):
            if jobs is target:
                jobs[hop.job_id] = job
            else:
                jobs.pop(hop.job_id, None)
        self.changes.machines.add(hop.station)

    def is_large(self, route: Route) -> bool:
        return len(route.units) > self.max_small_route_units

    def remove_route(self, route: Route) -> None:
        del self.routes[route.id]
        self.recheck_at.pop(route.id, None)
        self.evict_at.pop(route.id, None)
        if route.user_created:
            del self.user_routes[route.hops[-1].escalation_key]
        for key in {(hop.station, hop.job_id) for hop in route.hops if not hop.by_hand}:
            self.jobs[key] = [job for job in self.jobs[key] if job.route is not route]
            if not self.jobs[key]:
                del self.jobs[key]

    def is_due(self, route: Route, when: datetime, hop: Hop | None = None) -> bool:
        """Whether `when` has come. If not, schedules the route, with the hop's units, to be advanced then."""
        if when > self.now:
            timers, key = self.recheck_at[route.id], hop.index if hop else None
            timers[key] = min(when, timers.get(key, when))
        return when <= self.now

    def emit(self, kind: type[Event], correlation_id: str | None = None, /, **fields: Any) -> None:
        """Adds an event to the turn's commit. Its time is the turn's, unless `fields` has an `at`."""
        event = kind(company_id=self.company_id, correlation_id=correlation_id, **{"at": self.now, **fields})
        self.changes.events.append(event)
        if isinstance(event, CreateEscalation) and event.escalation.key:
            self.changes.new_escalations[event.escalation.key] = event.escalation

    def log_message(
        self,
        machine_id: str,
        channel: str,
        payload: str,
        job_id: str | None = None,
        refusal: str | None = None,
        digest: int | None = None,
        repairs: str | None = None,
    ) -> None:
        """Adds a message to the line's message log. `refusal` says why it was not acted on."""
        jobs = self.jobs.get((machine_id, job_id or ""))
        correlation_id = jobs[0].route.correlation_id if jobs else None
        self.changes.messages.append(
            LoggedMessage(machine_id, channel, payload, job_id, refusal, correlation_id, digest, repairs)
        )
        if digest is not None:
            self.changes.digests.add(digest)
