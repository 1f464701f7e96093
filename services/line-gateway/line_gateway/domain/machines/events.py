"""Handles a machine's events: writes and alarms here, and those about jobs in routes/job_events.py."""

from floorline_contracts import mqtt
from floorline_contracts.base import new_id
from floorline_contracts.facets import MachineAlertDetails
from floorline_contracts.lines import AlarmChange, AlarmFacts, MachineAlarmCleared, MachineAlarmRaised
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import machine_alerts
from line_gateway.domain.machines import results
from line_gateway.domain.routes import bookings, job_events
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Alarm, Machine

MAX_ALARMS = 200


def on_event(line: LineState, machine: Machine, event: mqtt.MachineEvent) -> str | None:
    """Applies an event. Returns the reason if it is refused or matches nothing."""
    match event:
        case mqtt.WriteRequested():
            return _on_write(line, machine, event)
        case mqtt.AlarmRaised():
            return _on_alarm(line, machine, event)
        case mqtt.AlarmCleared():
            _on_alarm_cleared(line, machine, event)
            return None
        case _:
            if isinstance(event, mqtt.Finished):
                results.log_work(line, machine.id, event)
            return job_events.on_event(line, machine.id, event)


def _on_write(line: LineState, machine: Machine, event: mqtt.WriteRequested) -> str | None:
    if not machine.workcenter:
        reason = f"{machine.id} has no workcenter in its line file."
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


def _on_alarm(line: LineState, machine: Machine, event: mqtt.AlarmRaised) -> str | None:
    known = machine.alarms.get(event.alarm_id)
    if not known and len(machine.alarms) >= MAX_ALARMS:
        minor = [name for name, alarm in machine.alarms.items() if alarm.level in ("info", "warning")]
        if not minor:
            return f"{machine.id} already has {MAX_ALARMS} critical alarms that it has not cleared."
        del machine.alarms[minor[0]]
    code = None if event.code is None else str(event.code)
    is_new = not known or (known.level, known.boot_id) != (event.level, event.boot_id)
    if known and not is_new:
        known.seq = max(known.seq, event.seq)
    else:
        machine.alarms[event.alarm_id] = alarm = Alarm(
            level=event.level,
            text=event.text,
            code=code,
            boot_id=event.boot_id,
            seq=event.seq,
            since=line.now,
        )
        _announce(line, machine, event.alarm_id, alarm, MachineAlarmRaised)
    if event.level in ("critical", "emergency"):
        details: MachineAlertDetails = {
            "alarmId": event.alarm_id,
            "level": event.level,
            "text": event.text,
            "code": event.code,
        }
        text = f"{machine.id}, {event.level} alarm: {event.text}"
        machine_alerts.report(
            line, machine, machine_alerts.ALARM + event.alarm_id, text, details, recurred=is_new
        )
    return None


def _on_alarm_cleared(line: LineState, machine: Machine, event: mqtt.AlarmCleared) -> None:
    alarm = machine.alarms.get(event.alarm_id)
    if alarm and alarm.boot_id == event.boot_id and alarm.seq > event.seq:
        return  # a late event, which cleared an earlier occurrence of the alarm
    if alarm:
        del machine.alarms[event.alarm_id]
        _announce(line, machine, event.alarm_id, alarm, MachineAlarmCleared)
    machine_alerts.mark_recovered(line, machine, machine_alerts.ALARM + event.alarm_id)


def _announce(
    line: LineState, machine: Machine, alarm_id: str, alarm: Alarm, kind: type[AlarmChange]
) -> None:
    facts = AlarmFacts(
        site_id=line.file.site_id,
        line_id=line.file.line_id,
        machine_id=machine.id,
        alarm_id=alarm_id,
        level=alarm.level,
        text=alarm.text,
        code=alarm.code,
        recorded_at=line.now,
        clock_wrong=line.occurred.clock_wrong,
    )
    line.emit(kind, at=line.occurred.at, data=facts)
