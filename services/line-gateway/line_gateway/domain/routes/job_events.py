"""What a machine's word about a job means for that job's hop. Reports come late, and in any order."""

from datetime import datetime, timedelta

from floorline_contracts import floor as floor_events
from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import ClaimEscalation, CreateEscalation
from floorline_contracts.lines import TraceEntry
from line_gateway.domain import machine_alerts
from line_gateway.domain.routes import bookings, escalations, public_events, transitions
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.state.line import Floor, Job
from line_gateway.domain.state.route import Hop, Route

JobEvent = mqtt.Arrived | mqtt.Started | mqtt.Finished | mqtt.Released | mqtt.TransferFailed | mqtt.Withdrawn

#: Many PLCs give the time in whole seconds.
_CLOCK_GRAIN = timedelta(seconds=1)


def on_event(floor: Floor, machine_id: str, event: JobEvent) -> str | None:
    """Gives the reason if the event matches nothing."""
    jobs = floor.jobs.get((machine_id, event.job_id), [])
    if not jobs:
        return f"No row has the job {event.job_id} on {machine_id}."
    if isinstance(event, mqtt.UnitEvent):
        jobs = [job for job in jobs if event.unit_id in job.hop.parts]
        if not jobs:
            return f"{event.unit_id} is not a unit of the job {event.job_id}."
    leaving = isinstance(event, mqtt.TransferFailed) and event.direction == "out"
    unclaimed = leaving and all(r.custom and not (h.borrowed and r.hops[-1].open) for r, h in jobs)
    for route, hop in jobs:
        apply(floor, route, hop, event)
        advance(floor, route)
    return f"No open row takes units on from the job {event.job_id}." if unclaimed else None


def apply(floor: Floor, route: Route, hop: Hop, event: JobEvent) -> None:
    if hop.phase == "sent":
        accepted(floor, route, hop)
    match event:
        case mqtt.Arrived() | mqtt.Started():
            _on_presence(floor, route, hop, event, event.carrier_id)
            if isinstance(event, mqtt.Started) and not hop.parts[event.unit_id].started:
                hop.parts[event.unit_id].started = True
                public_events.of_unit(floor, route, hop, event.unit_id, floor_events.OperationStarted)
        case mqtt.Finished():
            _on_presence(floor, route, hop, event, None)
            _on_finished(floor, route, hop, event)
        case mqtt.Released():
            _on_released(floor, route, hop, event.unit_id)
        # With nothing inside that could leave, the failure is the incoming hop's whatever it is called.
        case mqtt.TransferFailed() if event.direction == "in" or len(hop.due) == len(hop.parts):
            transitions.fail(floor, route, hop, hop.due, event.error_code, event.detail, at=hop.station)
        case mqtt.TransferFailed():
            _on_failure_out(floor, route, hop, event)
        case mqtt.Withdrawn():
            lose(floor, route, hop, event.reason or "The machine dropped the job.", floor.now)


def accepted(floor: Floor, route: Route, hop: Hop) -> None:
    hop.phase = "accepted"
    floor.file(Job(route, hop))
    if hop.open:
        floor.emit(
            ClaimEscalation,
            route.correlation_id,
            key=hop.row,
            by=hop.station,
            role=hop.role,
            duration=floor.line.hop_timeout,
        )


def lose(floor: Floor, route: Route, hop: Hop, reason: str, by: datetime) -> None:
    """The job has left the machine. What it has not finished `by` then is dropped."""
    hop.lost_by, hop.lost_because = by, reason
    transitions.end_job(floor, route, hop)
    if by > floor.now:
        return
    for unit_id in hop.parts:
        transitions.abort(floor, route, hop, unit_id, reason)
    if hop.borrowed:
        onward = route.hops[-1]
        dropped = [unit_id for unit_id in onward.due if not hop.parts[unit_id].trace]
        transitions.fail(floor, route, onward, dropped, "withdrawn", reason)


def _on_presence(floor: Floor, route: Route, hop: Hop, event: mqtt.UnitEvent, carrier_id: str | None) -> None:
    """Any report of work on a unit shows that it has arrived."""
    if hop.borrowed:
        return
    unit_id, unit, part = event.unit_id, route.units[event.unit_id], hop.parts[event.unit_id]
    spec = floor.specs.get(hop.station)
    binds = spec is not None and spec.carrier == "bind"
    first, was_misplaced = not part.seen, part.misplaced
    part.seen, part.carrier_id = True, carrier_id or part.carrier_id
    if carrier_id and part.fate != "arrived":
        part.misplaced = not binds and unit.carrier_id not in (None, carrier_id)
    if first:
        public_events.of_unit(floor, route, hop, unit_id, floor_events.CarrierEntered)
        if hop.phase != "accepted" and not part.released:  # the machine has the job after all
            hop.phase, hop.boot_id, hop.sure_by = "accepted", event.boot_id, event.at
            floor.file(Job(route, hop))

    if part.fate == "arrived":
        if binds and carrier_id:
            unit.carrier_id = carrier_id
    elif part.misplaced:
        if part.fate == "due":
            detail = f"It came on {carrier_id}, not on {unit.carrier_id}."
            transitions.fail(floor, route, hop, [unit_id], "carrier-mismatch", detail, at=hop.station)
    elif part.fate == "due":
        transitions.arrive(floor, route, hop, unit_id, hop.station)
    elif first or was_misplaced or (isinstance(event, mqtt.Finished) and not part.trace):
        on_late_arrival(floor, route, hop, unit_id, hop.station, raises=first)


def on_late_arrival(floor: Floor, route: Route, hop: Hop, unit_id: str, by: str, *, raises: bool) -> None:
    """It withdraws the open decision on the unit's failure to come. Any other decision stands."""
    stop = route.stop_of(unit_id)
    if stop and stop.hop == hop.n and stop.code != "sender-rejected":
        transitions.leave_stops(floor, route, [unit_id], f"{unit_id} has reached {hop.station} after all.")
        transitions.arrive(floor, route, hop, unit_id, by)
    elif raises:
        text = (
            f"{unit_id} turned up at {hop.station} after its hop had been given up"
            f" ({hop.parts[unit_id].fate}). Check where it is, and what was decided for it."
        )
        row = escalations.alarm(floor, route, [unit_id], hop.station, "late-arrival", text)
        floor.emit(CreateEscalation, route.correlation_id, escalation=row)


def _on_finished(floor: Floor, route: Route, hop: Hop, event: mqtt.Finished) -> None:
    if hop.parts[event.unit_id].trace:
        return
    finish(floor, route, hop, event.unit_id, event.model_dump(include=set(TraceEntry.model_fields)))
    public_events.of_unit(floor, route, hop, event.unit_id, floor_events.OperationCompleted, event.reason)
    if event.result == "ok" and not hop.borrowed:
        bookings.book_production(floor, route, hop, event.unit_id)


def finish(floor: Floor, route: Route, hop: Hop, unit_id: str, facts: JsonObject) -> None:
    """The station's work on a unit is over. That is the unit's release on the row that takes it onward."""
    part = hop.parts[unit_id]
    where = {"unitId": unit_id, "machine": hop.station, "jobId": hop.job_id, "recipe": hop.recipe}
    entry = TraceEntry.model_validate(facts | where | {"process": hop.process})
    part.trace = entry.model_dump(exclude_none=True)
    onward = [later for later in route.hops if later.sender == hop.n and unit_id in later.parts]
    if onward:
        transitions.record_release(floor, route, hop, unit_id, onward[-1].row)
    if hop.borrowed:
        for other in floor.jobs[hop.station, hop.job_id]:
            if other.route.custom and unit_id in other.hop.parts:
                other.hop.parts[unit_id].recorded = True
                floor.out.routes[other.route.id] = other.route
    if part.rejected and part.fate == "arrived":
        _on_reject(floor, route, hop, unit_id, entry.reason)


def _on_reject(floor: Floor, route: Route, hop: Hop, unit_id: str, reason: str | None) -> None:
    """However far the unit has gone meanwhile, it is not a good one."""
    status = route.units[unit_id].status
    if route.custom:
        if hop.borrowed and unit_id in route.hops[-1].due:
            transitions.halt_after(floor, route, hop, [unit_id], "sender-rejected", reason)
    elif status == "manual" or (status == "done" and route.status == "cancelled"):
        text = f"{hop.station} finished {unit_id} as a reject after it had left its route. Find it."
        row = escalations.alarm(floor, route, [unit_id], hop.station, "late-reject", text)
        floor.emit(CreateEscalation, route.correlation_id, escalation=row)
    elif status != "scrapped":
        transitions.halt_after(floor, route, hop, [unit_id], "sender-rejected", reason)


def _on_released(floor: Floor, route: Route, hop: Hop, unit_id: str) -> None:
    part = hop.parts[unit_id]
    if not part.released:
        part.released = True
        public_events.of_unit(floor, route, hop, unit_id, floor_events.CarrierLeft)
        if hop.sender is None and part.fate == "arrived":
            public_events.of_unit(floor, route, hop, unit_id, floor_events.LoadingFinalized)


def _on_failure_out(floor: Floor, route: Route, hop: Hop, event: mqtt.TransferFailed) -> None:
    trusted = machine_alerts.CLOCK not in floor.machines[hop.station].troubles

    def is_hit(unit_id: str) -> bool:
        part, status, latest = hop.parts[unit_id], route.units[unit_id].status, route.hop_of(unit_id)
        if part.fate != "arrived":
            return False
        if latest is hop:
            leaving = status == "moving" or (status == "done" and not part.released)
            return leaving and not route.custom and route.status != "cancelled"
        # The sender names the same job in every attempt, so only the time can tell a retry's failure.
        of_an_earlier_attempt = latest.attempt > 1 and (
            latest.phase in ("queued", "placed") or (trusted and event.at < latest.opened_at - _CLOCK_GRAIN)
        )
        return latest.sender == hop.n and latest.parts[unit_id].fate == "due" and not of_an_earlier_attempt

    transitions.halt_after(floor, route, hop, list(filter(is_hit, hop.parts)), event.error_code, event.detail)
