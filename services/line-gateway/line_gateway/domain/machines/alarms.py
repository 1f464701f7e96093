"""Tracks a machine's alarms. An urgent one has an open escalation for as long as it is active.

That is its first alert until a person answers it, and from then on a follow-up of lower priority. In a
flood, one alert stands for all the alarms that are over the limit, until there is room for their own.
"""

from datetime import datetime

from floorline_contracts import mqtt
from floorline_contracts.facets import MachineAlertDetails
from floorline_contracts.lines import AlarmChange, AlarmFacts, MachineAlarmCleared, MachineAlarmRaised
from floorline_contracts.phrases import phrase
from line_gateway.domain import machine_alerts
from line_gateway.domain.machine_alerts import ACKNOWLEDGED_ALARM, ALARM, ALARM_FLOOD
from line_gateway.domain.machines import commands, floods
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
    if event.level not in _URGENT and not known and floods.is_flooding(line, machine):
        return f"{machine.id} is over its limit of {floods.MAX_MESSAGES} messages a minute."
    code = None if event.code is None else str(event.code)
    alarm = Alarm(
        level=event.level, text=event.text, code=code, boot_id=event.boot_id, seq=event.seq, since=line.now
    )
    if _is_outdated(machine, event):
        _on_outdated(line, machine, event, alarm)
        return None
    if not known and not _make_room(machine, event.level):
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


def check_flood(line: LineState, machine: Machine) -> None:
    """Gives the alarms of a flood their own alerts as room is made. The flood ends when none is left."""
    if ALARM_FLOOD not in machine.alerts:
        return
    waiting, full_levels = _without_alerts(machine), set()
    for alarm_id, alarm in waiting.items():
        if alarm.level not in full_levels and floods.has_room_for_alert(line, machine, alarm_id, alarm.level):
            _raise_alert(line, machine, alarm_id, alarm, alarm.code)
        else:
            full_levels.add(alarm.level)
    if not full_levels:
        machine_alerts.mark_recovered(line, machine, ALARM_FLOOD, after=floods.WINDOW)


def on_flood_escalation_ended(line: LineState, machine: Machine, resolved_by: str | None) -> None:
    """Raises it again, as a follow-up if a person answered, while it stands for any active alarm."""
    machine_alerts.on_escalation_ended(line, machine, ALARM_FLOOD)
    if (waiting := _without_alerts(machine)) and machine.id in line.specs:
        floods.report_alarms(line, machine, min(alarm.since for alarm in waiting.values()), resolved_by)


def _without_alerts(machine: Machine) -> dict[str, Alarm]:
    """The active urgent alarms that have no alert of their own, oldest first."""
    return {
        name: alarm
        for name, alarm in machine.alarms.items()
        if alarm.level in _URGENT and not floods.has_own_alert(machine, name)
    }


def _make_room(machine: Machine, level: mqtt.AlarmLevel) -> bool:
    """Forgets the oldest minor alarm if the machine has too many. Returns False if none can be forgotten.

    An emergency can also take the place of a critical alarm that has no alert of its own.
    """
    if len(machine.alarms) < MAX_ALARMS:
        return True
    lesser = [name for name, alarm in machine.alarms.items() if alarm.level not in _URGENT]
    if level == "emergency":
        lesser += [name for name, alarm in _without_alerts(machine).items() if alarm.level != level]
    if lesser:
        del machine.alarms[lesser[0]]
    return bool(lesser)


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
        if _admit_alert(line, machine, event.alarm_id, alarm):
            _raise_alert(line, machine, event.alarm_id, alarm, event.code)


def _on_new_trip(line: LineState, machine: Machine, alarm_id: str, code: str | int | None) -> None:
    """Withdraws what an answer to an earlier trip has set going, and raises the first alert."""
    commands.withdraw(line, machine, "ack-alarm", alarmId=alarm_id)
    is_admitted = _admit_alert(line, machine, alarm_id, machine.alarms[alarm_id])
    machine_alerts.close(line, machine, ACKNOWLEDGED_ALARM + alarm_id)
    if is_admitted:
        _raise_alert(line, machine, alarm_id, machine.alarms[alarm_id], code)


def _admit_alert(line: LineState, machine: Machine, alarm_id: str, alarm: Alarm) -> bool:
    """Whether a trip gets an alert of its own. An urgent one that does not is covered by the flood's."""
    if alarm.level not in _URGENT:
        return False
    floods.count_alarm(line, machine, alarm_id, alarm.level)
    if floods.has_own_alert(machine, alarm_id) or floods.has_room_for_alert(
        line, machine, alarm_id, alarm.level
    ):
        return True
    floods.report_alarms(line, machine, alarm.since)
    return False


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
