"""What each of a machine's events means. Those about jobs go on to the job's route."""

from floorline_contracts import mqtt
from floorline_contracts.base import new_id
from floorline_contracts.lines import AlarmChange, AlarmFacts, MachineAlarmCleared, MachineAlarmRaised
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import machine_alerts
from line_gateway.domain.routes import bookings, job_events
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.machine import Alarm, Machine

MOST_ALARMS = 200


def on_event(floor: Floor, machine: Machine, event: mqtt.MachineEvent) -> str | None:
    """Gives the reason if nothing could be made of it."""
    match event:
        case mqtt.WriteRequested():
            return _on_write(floor, machine, event)
        case mqtt.AlarmRaised():
            return _on_alarm(floor, machine, event)
        case mqtt.AlarmCleared():
            _on_all_clear(floor, machine, event)
            return None
        case _:
            return job_events.on_event(floor, machine.id, event)


def _on_write(floor: Floor, machine: Machine, event: mqtt.WriteRequested) -> str | None:
    if not machine.workcenter:
        reason = f"{machine.id} has no workcenter in its line file."
        machine_alerts.write_refused(floor, machine, reason)
        return reason
    floor.emit(
        SubmitWrite,
        key=bookings.write_key(floor, machine.id, "machine", new_id("write")),
        kind=event.kind,
        workcenter=machine.workcenter,
        request=event.request,
        surface="plc",
        status_key=event.status_key,
    )
    return None


def _on_alarm(floor: Floor, machine: Machine, event: mqtt.AlarmRaised) -> str | None:
    known = machine.alarms.get(event.alarm_id)
    if not known and len(machine.alarms) >= MOST_ALARMS:
        minor = [name for name, alarm in machine.alarms.items() if alarm.level in ("info", "warning")]
        if not minor:
            return f"{machine.id} already has {MOST_ALARMS} critical alarms that it has not cleared."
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
            since=floor.now,
        )
        _announce(floor, machine, event.alarm_id, alarm, MachineAlarmRaised)
    if event.level in ("critical", "emergency"):
        facts = {"alarmId": event.alarm_id, "level": event.level, "text": event.text, "code": event.code}
        text = f"{machine.id}, {event.level} alarm: {event.text}"
        machine_alerts.begin(floor, machine, machine_alerts.ALARM + event.alarm_id, text, facts, anew=is_new)
    return None


def _on_all_clear(floor: Floor, machine: Machine, event: mqtt.AlarmCleared) -> None:
    alarm = machine.alarms.get(event.alarm_id)
    if alarm and alarm.boot_id == event.boot_id and alarm.seq > event.seq:
        return  # it came late, and cleared an earlier raising
    if alarm:
        del machine.alarms[event.alarm_id]
        _announce(floor, machine, event.alarm_id, alarm, MachineAlarmCleared)
    machine_alerts.recover(floor, machine, machine_alerts.ALARM + event.alarm_id)


def _announce(floor: Floor, machine: Machine, alarm_id: str, alarm: Alarm, kind: type[AlarmChange]) -> None:
    facts = AlarmFacts(
        site_id=floor.line.site_id,
        line_id=floor.line.line_id,
        machine_id=machine.id,
        alarm_id=alarm_id,
        level=alarm.level,
        text=alarm.text,
        code=alarm.code,
    )
    floor.emit(kind, data=facts)
