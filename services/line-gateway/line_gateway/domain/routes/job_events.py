"""Applies a machine's events about a job to that job's hop. They can come late, and in any order."""

from datetime import datetime, timedelta

from floorline_contracts import floor as floor_events
from floorline_contracts import mqtt
from floorline_contracts.escalations import CreateEscalation
from floorline_contracts.phrases import phrase
from line_gateway.domain import limits, machine_alerts
from line_gateway.domain.routes import (
    bookings,
    escalations,
    held_units,
    off_route,
    public_events,
    renewals,
    results,
    transitions,
)
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.state.line import LineState, MachineJob
from line_gateway.domain.state.route import Hop, Route

JobEvent = mqtt.Arrived | mqtt.Started | mqtt.Finished | mqtt.Released | mqtt.TransferFailed | mqtt.Withdrawn

_RESULT_FIELDS = ("result", "quantity", "materials", "measurements", "reason")
#: Many PLCs give the time in whole seconds.
_CLOCK_RESOLUTION = timedelta(seconds=1)


def on_event(line: LineState, machine_id: str, event: JobEvent) -> str | None:
    """Applies an event to every route that has its job. Returns the reason if it matches nothing."""
    jobs = line.jobs.get((machine_id, event.job_id), [])
    if not jobs:
        return f"No row has the job {event.job_id} on {machine_id}."
    if isinstance(event, mqtt.UnitEvent):
        jobs = [job for job in jobs if event.unit_id in job.hop.units]
        if not jobs:
            return f"{event.unit_id} is not a unit of the job {event.job_id}."
    leaving = isinstance(event, mqtt.TransferFailed) and event.direction == "out"
    unmatched = leaving and all(
        r.user_created and not (h.observed_only and r.hops[-1].escalation_open) for r, h in jobs
    )
    for route, hop in jobs:
        apply(line, route, hop, event)
        advance(line, route)
        renewals.on_progress(line, route, hop)
    return f"No open row takes units on from the job {event.job_id}." if unmatched else None


def apply(line: LineState, route: Route, hop: Hop, event: JobEvent) -> None:
    if hop.phase == "sent":
        mark_accepted(line, route, hop)
    match event:
        case mqtt.Arrived() | mqtt.Started():
            _on_presence(line, route, hop, event, event.carrier_id)
            if isinstance(event, mqtt.Started) and not hop.units[event.unit_id].started:
                hop.units[event.unit_id].started = True
                public_events.emit_floor_event(line, route, hop, event.unit_id, floor_events.OperationStarted)
        case mqtt.Finished():
            _on_presence(line, route, hop, event, None)
            _on_finished(line, route, hop, event)
        case mqtt.Released():
            if event.unit_id in hop.unit_sets.due:
                _on_presence(line, route, hop, event, None)
            _on_released(line, route, hop, event.unit_id)
        # If no unit has arrived, none can be leaving, so the failure is this hop's whatever its direction.
        case mqtt.TransferFailed() if event.direction == "in" or len(hop.unit_sets.due) == len(hop.units):
            transitions.stop_before(line, route, hop, hop.due, event.error_code, event.detail, at=hop.station)
        case mqtt.TransferFailed():
            _on_failure_out(line, route, hop, event)
        case mqtt.Withdrawn():
            mark_lost(line, route, hop, event.reason or phrase("The machine dropped the job."), line.now)


def mark_accepted(line: LineState, route: Route, hop: Hop) -> None:
    """Records that the machine has the job, and claims the hop's escalation in the machine's name."""
    hop.phase = "accepted"
    line.index_job(MachineJob(route, hop))
    if hop.escalation_open:
        renewals.claim(line, route, hop)


def mark_lost(line: LineState, route: Route, hop: Hop, reason: str, drop_at: datetime) -> None:
    """Ends a job that the machine no longer has. Units that are unfinished at `drop_at` are stopped."""
    hop.drop_at, hop.drop_reason = drop_at, reason
    transitions.end_job(line, route, hop)
    if drop_at > line.now:
        return
    for unit_id in hop.units:
        transitions.abort_operation(line, route, hop, unit_id, reason)
    if hop.observed_only:
        onward = route.hops[-1]
        dropped = [unit_id for unit_id in onward.due if not hop.units[unit_id].trace]
        transitions.stop_before(line, route, onward, dropped, "withdrawn", reason)


def _on_presence(
    line: LineState, route: Route, hop: Hop, event: mqtt.UnitEvent, carrier_id: str | None
) -> None:
    """Records the unit's arrival, which any event about work on it implies, and checks its carrier."""
    if hop.observed_only:
        return
    unit_id, unit, hop_unit = event.unit_id, route.units[event.unit_id], hop.units[event.unit_id]
    spec = line.specs.get(hop.station)
    binds = spec is not None and spec.carrier == "bind"
    first, had_wrong_carrier = not hop_unit.seen, hop_unit.wrong_carrier
    hop_unit.seen, hop_unit.carrier_id = True, carrier_id or hop_unit.carrier_id
    if carrier_id and hop_unit.status != "arrived":
        hop_unit.wrong_carrier = not binds and unit.carrier_id not in (None, carrier_id)
    if first:
        public_events.emit_floor_event(line, route, hop, unit_id, floor_events.CarrierEntered)
        if unit.status == "manual" and hop.step >= _furthest_step(route, unit_id):
            unit.station = hop.station
            off_route.on_unit_changed(line, route, unit_id)
        if hop.phase != "accepted" and not hop_unit.released:  # the machine has the job after all
            hop.phase, hop.boot_id, hop.conclusive_from = "accepted", event.boot_id, event.at
            line.index_job(MachineJob(route, hop))

    if hop_unit.status == "arrived":
        if binds and carrier_id:
            unit.carrier_id = carrier_id
    elif hop_unit.wrong_carrier:
        if hop_unit.status == "due":
            detail = phrase(
                "It came on {carrier}, not on {other_carrier}.",
                carrier=carrier_id,
                other_carrier=unit.carrier_id,
            )
            transitions.stop_before(line, route, hop, [unit_id], "carrier-mismatch", detail, at=hop.station)
    elif hop_unit.status == "due":
        transitions.arrive(line, route, hop, unit_id, hop.station)
    elif first or had_wrong_carrier or (isinstance(event, mqtt.Finished) and not hop_unit.trace):
        on_late_arrival(line, route, hop, unit_id, hop.station, alert_otherwise=first)


def _furthest_step(route: Route, unit_id: str) -> int:
    return max(hop.step for hop in route.hops_of(unit_id) if hop.units[unit_id].seen)


def on_late_arrival(
    line: LineState, route: Route, hop: Hop, unit_id: str, by: str, *, alert_otherwise: bool
) -> None:
    """Handles a unit that arrives after its hop had failed.

    If it still waits for a decision on that failure, the decision is cancelled and the unit goes on. Any
    other decision stands, and with `alert_otherwise` the operator is told.
    """
    stop = route.stop_of(unit_id)
    if hop.by_hand and unit_id in line.holds:
        held_units.alert_on_move(line, hop.station, unit_id)
    if held_units.was_taken_from(route, hop, unit_id):
        transitions.arrive(line, route, hop, unit_id, by)
    elif stop and stop.failed_hop == hop.index and stop.code not in transitions.RESULT_CODES:
        transitions.leave_stops(
            line,
            route,
            [unit_id],
            phrase("{unit} has reached {station} after all.", unit=unit_id, station=hop.station),
        )
        transitions.arrive(line, route, hop, unit_id, by)
    elif stop and stop.is_doubt and hop is route.hop_of(unit_id):
        # The doubt stands, but the unit is not sent to this station a second time if it is accepted.
        transitions.arrive(line, route, hop, unit_id, by)
        route.units[unit_id].status = "waiting"
    elif alert_otherwise:
        text = phrase(
            "{unit} turned up at {station} after its hop had been given up ({status_code}). Check where it "
            "is, and what was decided for it.",
            unit=unit_id,
            station=hop.station,
            status_code=hop.units[unit_id].status,
        )
        escalation = escalations.unit_alarm(line, route, [unit_id], hop.station, "late-arrival", text)
        line.emit(CreateEscalation, route.correlation_id, escalation=escalation)


def _on_finished(line: LineState, route: Route, hop: Hop, event: mqtt.Finished) -> None:
    unit_id, hop_unit = event.unit_id, hop.units[event.unit_id]
    reported = {name: getattr(event, name) for name in _RESULT_FIELDS}
    work = limits.apply(line.specs.get(hop.station), results.work_at(hop, reported))
    if not results.supersedes(work, hop_unit):
        if work.quantity is not None:
            bookings.on_recount(line, route, hop, unit_id, work.quantity)
        return
    quantity_unknown = isinstance(event, mqtt.DamagedFinished) and event.quantity_unknown
    results.record(line, route, hop, unit_id, work, quantity_unknown=quantity_unknown)
    off_route.on_unit_changed(line, route, unit_id)
    if hop_unit.in_doubt:
        return
    public_events.emit_floor_event(
        line, route, hop, unit_id, floor_events.OperationCompleted, work.reason, event.measurements
    )


def _on_released(line: LineState, route: Route, hop: Hop, unit_id: str) -> None:
    hop_unit = hop.units[unit_id]
    if not hop_unit.released:
        hop_unit.released, hop.last_released = True, unit_id
        public_events.emit_floor_event(line, route, hop, unit_id, floor_events.CarrierLeft)
        if hop.sender is None and hop_unit.status == "arrived":
            public_events.emit_floor_event(line, route, hop, unit_id, floor_events.LoadingFinalized)


def _on_failure_out(line: LineState, route: Route, hop: Hop, event: mqtt.TransferFailed) -> None:
    """Stops the units that were leaving the machine when the transfer failed."""
    clock_is_trusted = machine_alerts.CLOCK not in line.machines[hop.station].alerts

    def is_affected(unit_id: str) -> bool:
        hop_unit, status, latest = hop.units[unit_id], route.units[unit_id].status, route.hop_of(unit_id)
        if hop_unit.status != "arrived" or latest.is_rework:
            return False
        if latest is hop:
            leaving = status == "moving" or (status == "done" and not hop_unit.released)
            return leaving and not route.user_created and route.status != "cancelled"
        # The sender's job id is the same in every attempt, so only the time tells which attempt failed.
        of_an_earlier_attempt = latest.attempt > 1 and (
            latest.phase in ("queued", "placed")
            or (clock_is_trusted and event.at < latest.opened_at - _CLOCK_RESOLUTION)
        )
        return (
            latest.sender == hop.index and latest.units[unit_id].status == "due" and not of_an_earlier_attempt
        )

    leaving = list(filter(is_affected, _nearest_the_exit(route, hop)))
    transitions.stop_after(line, route, hop, leaving, event.error_code, event.detail)


def _nearest_the_exit(route: Route, hop: Hop) -> list[str]:
    """The units that can be on their way out of a machine, as opposed to waiting for the next station.

    They are those inside it. If it is empty, they are the last that it released, those that travel with that
    one, and those that are being retried.
    """
    inside = [
        unit_id
        for unit_id, hop_unit in hop.units.items()
        if hop_unit.status == "arrived"
        and not hop_unit.released
        and route.units[unit_id].status not in ("manual", "scrapped")
    ]
    if inside or hop.last_released is None:
        return inside or list(hop.units)
    last = route.hop_of(hop.last_released)
    return [
        unit_id for unit_id in hop.units if (latest := route.hop_of(unit_id)) is last or latest.attempt > 1
    ]
