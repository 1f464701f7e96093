"""Limits what one machine's flood of messages or alarms can cause. Each kind of flood has one alert."""

from datetime import datetime, timedelta

from floorline_contracts.facets import MachineAlertDetails
from floorline_contracts.mqtt import AlarmLevel
from floorline_contracts.phrases import phrase
from line_gateway.domain import machine_alerts
from line_gateway.domain.machine_alerts import ALARM_CAUSES, ALARM_FLOOD, MESSAGE_FLOOD
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.traffic import Traffic

#: Rates are measured over this long, and a flood's alert closes once it has been over for as long.
WINDOW = timedelta(minutes=1)
MAX_MESSAGES = 6000
#: A large message counts once more for each so many bytes, since reading it takes as long as reading many.
_BYTES_PER_MESSAGE = 10_000
#: How many different alarms of one level get alerts of their own in a window.
MAX_NEW_ALARMS = 10
#: An alarm gets no alert of its own while its machine has so many open. The rest is kept for emergencies.
_MAX_OPEN_ALERTS = {"critical": 10, "emergency": 20}
_ANY_ALARM = "*"


def count_message(line: LineState, machine: Machine, size: int, sent_at: datetime | None) -> None:
    """A window also ends by the events' own times, so a backlog that comes all at once is no flood."""
    traffic = line.traffic[machine.id]
    if _is_past(traffic.began_at, line.now) or (sent_at and _is_past(traffic.first_sent_at, sent_at)):
        traffic.began_at, traffic.first_sent_at, traffic.messages = line.now, sent_at, 0
    before = traffic.messages
    traffic.messages += 1 + size // _BYTES_PER_MESSAGE
    if before <= MAX_MESSAGES < traffic.messages:
        text = phrase(
            "{machine} sends more than {limit} messages a minute, which slows its line. Its work is still "
            "recorded. Tell whoever looks after its program.",
            machine=machine.id,
            limit=MAX_MESSAGES,
        )
        machine_alerts.report(line, machine, MESSAGE_FLOOD, text, {})
        machine_alerts.mark_recovered(line, machine, MESSAGE_FLOOD, after=2 * WINDOW)


def is_flooding(line: LineState, machine: Machine) -> bool:
    """Whether the machine is over its limit of messages in the current window."""
    return line.traffic[machine.id].messages > MAX_MESSAGES


def has_own_alert(machine: Machine, alarm_id: str) -> bool:
    return any(cause + alarm_id in machine.alerts for cause in ALARM_CAUSES)


def count_alarm(line: LineState, machine: Machine, alarm_id: str, level: AlarmLevel) -> None:
    recent = line.traffic[machine.id].alarms.setdefault(level, {})
    recent.pop(alarm_id, None)
    recent[alarm_id] = line.now
    if len(recent) > MAX_NEW_ALARMS + 1:
        del recent[next(iter(recent))]


def has_room_for_alert(line: LineState, machine: Machine, alarm_id: str, level: AlarmLevel) -> bool:
    others = _recent_alarms(line.traffic[machine.id], level, line.now) - {alarm_id}
    open_alerts = sum(cause.startswith(ALARM_CAUSES) for cause in machine.alerts)
    return len(others) < MAX_NEW_ALARMS and open_alerts < _MAX_OPEN_ALERTS[level]


def report_alarms(
    line: LineState, machine: Machine, since: datetime, acknowledged_by: str | None = None
) -> None:
    """Opens the one alert that stands for the urgent alarms which have none of their own."""
    text = phrase(
        "{machine} has raised too many alarms to show each one here. Look at its panel on the line board, "
        "and tell whoever looks after its program.",
        machine=machine.id,
    )
    details: MachineAlertDetails = {"alarmId": _ANY_ALARM, "since": since}
    if acknowledged_by:
        details["acknowledgedBy"] = acknowledged_by
    machine_alerts.report(line, machine, ALARM_FLOOD, text, details)


def _recent_alarms(traffic: Traffic, level: AlarmLevel, now: datetime) -> set[str]:
    return {name for name, at in traffic.alarms.get(level, {}).items() if not _is_past(at, now)}


def _is_past(began_at: datetime | None, moment: datetime) -> bool:
    """Whether a window has ended. A clock that is set back ends it too."""
    return began_at is None or abs(moment - began_at) >= WINDOW
