"""Passes each of a machine's events to its rule, and submits the writes that the machine asks for."""

from floorline_contracts import mqtt
from floorline_contracts.base import new_id
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import machine_alerts
from line_gateway.domain.machines import (
    alarms,
    counting,
    holds,
    made,
    materials,
    mode_history,
    presence,
    results,
    verdicts,
)
from line_gateway.domain.routes import bookings, job_events
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine


def on_event(
    line: LineState, machine: Machine, event: mqtt.MachineEvent, *, is_late: bool = False
) -> str | None:
    """Applies an event. Returns the reason if it is refused or matches nothing.

    It `is_late` if it fills a gap that was given up.
    """
    if isinstance(event, mqtt.UnitEvent):
        holds.check_move(line, machine, event)
    mode_history.on_event(line, machine, event)
    match event:
        case mqtt.WriteRequested():
            return _on_write(line, machine, event)
        case mqtt.AlarmRaised():
            return alarms.on_raised(line, machine, event)
        case mqtt.AlarmCleared():
            alarms.on_cleared(line, machine, event)
            return None
        case mqtt.Presented():
            return verdicts.on_presented(line, machine, event)
        case mqtt.Finished():
            return results.on_finished(line, machine, event)
        case mqtt.CountReported():
            return counting.on_counted(line, machine, event)
        case mqtt.Made():
            made.on_made(line, machine, event)
            return None
        case mqtt.ModeReported():
            presence.on_mode(line, machine, event, is_late=is_late)
            return None
        case mqtt.LotLoaded():
            return materials.on_loaded(line, machine, event, is_late=is_late)
        case _:
            return job_events.on_event(line, machine.id, event)


def _on_write(line: LineState, machine: Machine, event: mqtt.WriteRequested) -> str | None:
    if not machine.workcenter:
        reason = phrase("{machine} has no workcenter in its line file.", machine=machine.id)
        machine_alerts.write_refused(line, machine, reason)
        return reason
    line.emit(
        SubmitWrite,
        key=bookings.write_key(line, machine.id, bookings.NO_ROUTE, new_id("write")),
        kind=event.kind,
        workcenter=machine.workcenter,
        request=event.request,
        surface="plc",
        status_key=event.status_key,
    )
    return None
