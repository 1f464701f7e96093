"""Tracks a machine's alarms. An urgent one has an open escalation for as long as it is active.

That is its first alert until a person answers it, and from then on a follow-up of lower priority.
"""

from datetime import datetime

from floorline_contracts import mqtt
from floorline_contracts.facets import MachineAlertDetails
from floorline_contracts.lines import AlarmChange, AlarmFacts, MachineAlarmCleared, MachineAlarmRaised
from floorline_contracts.phrases import phrase
from line_gateway.domain import machine_alerts
from line_gateway.domain.machine_alerts import ACKNOWLEDGED_ALARM, ALARM
from line_gateway.domain.machines import commands
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Alarm, Machine

MAX_ALARMS = 200

_URGENT = ("critical", "emergency")


def on_raised(line: LineState, machine: Machine, event: mqtt.AlarmRaised) -> str | None:
    """Returns the reason if the alarm is refused."""
    alarm_id, known = event.alarm_id, machine.alarms.get(event.alarm_id)
    if known and (known.level, known.boot_id) == (event.level, event.boot_id):
        known.seq = max(known.seq, event.seq)
        return None
    code = None if event.code is None else str(event.code)
    alarm = Alarm(
        level=event.level, text=event.text, code=code, boot_id=event.boot_id, seq=event.seq, since=line.now
    )
    if _is_outdated(machine, event):
        _on_outdated(line, machine, event, alarm)
        return None
    if not known and not _make_room(machine):
        return f"{machine.id} already has {MAX_ALARMS} critical alarms that it has not cleared."
    machine.alarms[alarm_id] = alarm
    _announce(line, machine, alarm_id, alarm, MachineAlarmRaised)
    _on_new_trip(line, machine, alarm_id, event.code)
    return None


def on_cleared(line: LineState, machine: Machine, event: mqtt.AlarmCleared) -> None:
    alarm_id, alarm = event.alarm_id, machine.alarms.get(event.alarm_id)
    if alarm and alarm.boot_id == event.boot_id and alarm.seq > event.seq:
        # A late clear shows that the alarm has tripped again since, perhaps after it was answered.
        if alarm.acknowledged_by:
            alarm.acknowledged_by, alarm.ack_owed, alarm.since = None, False, line.now
            _on_new_trip(line, machine, alarm_id, alarm.code)
        return
    if (boot := machine.boots.get(event.boot_id)) and boot.missing:
        boot.cleared_alarms[alarm_id] = max(event.seq, boot.cleared_alarms.pop(alarm_id, 0))
        boot.cleared_alarms = dict(list(boot.cleared_alarms.items())[-MAX_ALARMS:])
    if alarm:
        del machine.alarms[alarm_id]
        _announce(line, machine, alarm_id, alarm, MachineAlarmCleared)
    machine_alerts.mark_recovered(line, machine, ALARM + alarm_id)
    machine_alerts.close(line, machine, ACKNOWLEDGED_ALARM + alarm_id)


def on_escalation_ended(
    line: LineState, machine: Machine, cause: str, resolved_by: str | None, ended_at: datetime | None
) -> None:
    """Acknowledges the alarm if a person answered for this trip, and raises it again if it is active."""
    if machine.alerts.get(cause) is None:  # one that is due to close may have a later trip's escalation
        machine.alerts.pop(cause, None)
    line.changes.machines.add(machine.id)
    alarm_id = cause.partition("/")[2]
    if not (alarm := machine.alarms.get(alarm_id)):
        return
    if cause.startswith(ALARM) and resolved_by and (ended_at is None or ended_at >= alarm.since):
        alarm.acknowledged_by, alarm.ack_owed = resolved_by, True
    if machine.id in line.specs:
        _raise_alert(line, machine, alarm_id, alarm, alarm.code)


def raise_missing_follow_ups(line: LineState, machine: Machine) -> None:
    """Raises the follow-up of each alarm that was acknowledged under a release that had none."""
    for alarm_id, alarm in machine.alarms.items():
        if alarm.acknowledged_by and ACKNOWLEDGED_ALARM + alarm_id not in machine.alerts:
            machine.alerts.pop(ALARM + alarm_id, None)
            _raise_alert(line, machine, alarm_id, alarm, alarm.code)


def _make_room(machine: Machine) -> bool:
    """Forgets the oldest minor alarm if the machine has too many. Returns False if none is minor."""
    if len(machine.alarms) < MAX_ALARMS:
        return True
    minor = next((name for name, alarm in machine.alarms.items() if alarm.level not in _URGENT), None)
    if minor:
        del machine.alarms[minor]
    return minor is not None


def _is_outdated(machine: Machine, event: mqtt.AlarmRaised) -> bool:
    """Whether the event came after its own clear or after a reboot, so that nothing would ever clear it."""
    if event.boot_id != machine.boot_id and event.boot_id in machine.past_boots:
        return True
    boot = machine.boots.get(event.boot_id)
    return boot is not None and not boot.reusing and event.seq < boot.cleared_alarms.get(event.alarm_id, 0)


def _on_outdated(line: LineState, machine: Machine, event: mqtt.AlarmRaised, alarm: Alarm) -> None:
    """Reports a trip that is over. Its alert stays open until a person has seen it."""
    if event.alarm_id not in machine.alarms:
        _announce(line, machine, event.alarm_id, alarm, MachineAlarmRaised)
        if event.boot_id not in machine.past_boots:
            _announce(line, machine, event.alarm_id, alarm, MachineAlarmCleared)
        _raise_alert(line, machine, event.alarm_id, alarm, event.code)


def _on_new_trip(line: LineState, machine: Machine, alarm_id: str, code: str | int | None) -> None:
    """Withdraws what an answer to an earlier trip has set going, and raises the first alert."""
    commands.withdraw(line, machine, "ack-alarm", alarmId=alarm_id)
    machine_alerts.close(line, machine, ACKNOWLEDGED_ALARM + alarm_id)
    _raise_alert(line, machine, alarm_id, machine.alarms[alarm_id], code)


def _raise_alert(
    line: LineState, machine: Machine, alarm_id: str, alarm: Alarm, code: str | int | None
) -> None:
    if alarm.level not in _URGENT:
        return
    details: MachineAlertDetails = {
        "alarmId": alarm_id,
        "level": alarm.level,
        "text": alarm.text,
        "code": code,
        "since": alarm.since,
    }
    cause, text = (
        ALARM,
        phrase(
            "{machine}, {level_code} alarm: {alarm_text}",
            machine=machine.id,
            level_code=alarm.level,
            alarm_text=alarm.text,
        ),
    )
    if alarm.acknowledged_by:
        details["acknowledgedBy"] = alarm.acknowledged_by
        cause = ACKNOWLEDGED_ALARM
        text = phrase(
            "{alarm_phrase} (still active, acknowledged by {by}; it stays until the machine clears it)",
            alarm_phrase=text,
            by=alarm.acknowledged_by,
        )
    machine_alerts.report(line, machine, cause + alarm_id, text, details, recurred=True)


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
