"""Alerts about a machine. A cause has one alert however often it flaps, closed once it has stayed away."""

from datetime import timedelta
from typing import NamedTuple, Self

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, MachineAlertDetails, MachineAlertFacets
from floorline_contracts.keys import AlertKey
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import Write
from line_gateway.domain.forms import NOTE_FORM
from line_gateway.domain.state.line import AlertChange, LineState
from line_gateway.domain.state.machine import Machine

ALERT_KIND = "machine"

# The causes. They are stored, and the board lists them as a machine's `troubles`.
ALARM, ACKNOWLEDGED_ALARM = "alarm/", "acknowledged-alarm/"  # each is followed by the alarm's id
ALARM_CAUSES = (ALARM, ACKNOWLEDGED_ALARM)
OFFLINE, QUIET, CLOCK, GAP, UNSENT = "offline", "quiet", "clock", "gap", "unsent-writes"
STALLED, UNREADABLE, REUSED = "stalled-queue", "unreadable-result", "reused-seq"
UNREADABLE_ALARM, HELD_MATERIAL, FAULTED = "unreadable-alarm", "held-material", "faulted"
COUNT_WENT_BACK, COUNT_REFUSED, LATE_PARTS = "count-went-back", "count-refused", "late-parts"
NO_CONTAINER_SIZE, HELD_CONTAINER, MISSED_LOT = "no-container-size", "held-container", "missed-lot"
SOURCE_REMOVED, ALARM_FLOOD, MESSAGE_FLOOD = "source-removed", "alarm-flood", "message-flood"
#: These report lost or doubtful data, so they stay open when their machine is removed from the line.
_KEPT_AFTER_REMOVAL = (
    GAP,
    UNSENT,
    UNREADABLE,
    UNREADABLE_ALARM,
    REUSED,
    COUNT_WENT_BACK,
    COUNT_REFUSED,
    LATE_PARTS,
    MISSED_LOT,
    SOURCE_REMOVED,
)

#: By cause: the type, subtype and priority of its escalation.
_ESCALATIONS = {
    OFFLINE: (EscalationType.MACHINE_OFFLINE, None, 1),
    FAULTED: (EscalationType.MACHINE_FAULTED, None, 1),
    QUIET: (EscalationType.MACHINE_QUIET, None, 2),
    CLOCK: (EscalationType.LINE_ALARM, "clock-skew", 2),
    GAP: (EscalationType.LINE_ALARM, "sequence-gap", 2),
    UNSENT: (EscalationType.LINE_ALARM, "unsent-writes", 2),
    STALLED: (EscalationType.LINE_ALARM, "stalled-queue", 2),
    UNREADABLE: (EscalationType.LINE_ALARM, "unreadable-result", 1),
    UNREADABLE_ALARM: (EscalationType.LINE_ALARM, "unreadable-alarm", 1),
    REUSED: (EscalationType.LINE_ALARM, "reused-seq", 2),
    HELD_MATERIAL: (EscalationType.LINE_ALARM, "held-material", 1),
    HELD_CONTAINER: (EscalationType.LINE_ALARM, HELD_CONTAINER, 1),
    COUNT_WENT_BACK: (EscalationType.LINE_ALARM, COUNT_WENT_BACK, 1),
    COUNT_REFUSED: (EscalationType.LINE_ALARM, COUNT_REFUSED, 1),
    MISSED_LOT: (EscalationType.LINE_ALARM, MISSED_LOT, 1),
    SOURCE_REMOVED: (EscalationType.LINE_ALARM, SOURCE_REMOVED, 2),
    ALARM_FLOOD: (EscalationType.LINE_ALARM, ALARM_FLOOD, 1),
    MESSAGE_FLOOD: (EscalationType.LINE_ALARM, MESSAGE_FLOOD, 2),
    LATE_PARTS: (EscalationType.LINE_ALARM, LATE_PARTS, 2),
    NO_CONTAINER_SIZE: (EscalationType.LINE_ALARM, NO_CONTAINER_SIZE, 2),
}


class AlertSubject(NamedTuple):
    """The subject of a machine's alert. Its text is stored in the `alerts` table."""

    site_id: str
    line_id: str
    machine_id: str
    cause: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split("/", 3))


def _alert_key(line: LineState, machine: Machine, cause: str) -> AlertKey:
    return AlertKey(ALERT_KIND, str(AlertSubject(line.file.site_id, line.file.line_id, machine.id, cause)))


def report(
    line: LineState,
    machine: Machine,
    cause: str,
    text: str,
    details: MachineAlertDetails,
    *,
    recurred: bool = False,
) -> None:
    """Opens the cause's alert, unless this occurrence already has one.

    `recurred` marks a new occurrence, which gets a new escalation if a person has ended the last one.
    """
    if cause not in machine.alerts or recurred:
        alarm = (EscalationType.LINE_ALARM, details.get("level"), 1)
        escalation_type, subtype, priority = _ESCALATIONS.get(cause, alarm)
        facets: MachineAlertFacets = {**line.place_facets, "machineId": machine.id, **details}
        escalation = NewEscalation(
            role=line.file.roles.operator,
            type=escalation_type,
            subtype=subtype,
            description=text[:4000],
            priority=2 if "acknowledgedBy" in details else priority,
            metadata=dict(facets),
            form_schema=NOTE_FORM,
        )
        line.changes.alerts.append(AlertChange(_alert_key(line, machine, cause), machine.id, escalation))
    machine.alerts[cause] = None
    line.changes.machines.add(machine.id)


def mark_recovered(line: LineState, machine: Machine, cause: str, *, after: timedelta | None = None) -> None:
    """Schedules the alert to be closed, unless the cause returns first."""
    if cause in machine.alerts and machine.alerts[cause] is None:
        machine.alerts[cause] = line.now + (after or line.timeouts.recovery)
        line.changes.machines.add(machine.id)


def cancel_recovery(machine: Machine, cause: str) -> None:
    """Keeps the alert open, because its cause has returned before it was closed."""
    if cause in machine.alerts:
        machine.alerts[cause] = None


def close(line: LineState, machine: Machine, cause: str) -> None:
    if cause in machine.alerts:
        del machine.alerts[cause]
        line.changes.machines.add(machine.id)
        line.changes.alerts.append(AlertChange(_alert_key(line, machine, cause), machine.id))


def close_recovered(line: LineState, machine: Machine) -> None:
    """Closes the alerts whose cause has stayed away, and those of a machine that was removed."""
    for cause, closes_at in list(machine.alerts.items()):
        if machine.id not in line.specs or (closes_at and closes_at <= line.now):
            if closes_at or cause not in _KEPT_AFTER_REMOVAL:
                close(line, machine, cause)
            else:
                del machine.alerts[cause]
                line.changes.machines.add(machine.id)


def on_escalation_ended(line: LineState, machine: Machine, cause: str) -> None:
    """Handles an alert's escalation that was ended from outside the gateway, usually by a person.

    A lasting condition stays in `machine.alerts`, so that it is not raised again. A one-off incident is
    forgotten, so that the next one is. Alarms have rules of their own, in machines/alarms.py.
    """
    line.changes.machines.add(machine.id)
    if cause == GAP:  # acks then pass the gap, so the machine can discard the events after it
        for boot in machine.boots.values():
            boot.waived_through = boot.seq
    if cause not in (
        OFFLINE,
        FAULTED,
        QUIET,
        CLOCK,
        STALLED,
        HELD_MATERIAL,
        HELD_CONTAINER,
        NO_CONTAINER_SIZE,
        MESSAGE_FLOOD,
    ):
        machine.alerts.pop(cause, None)


def result_unreadable(line: LineState, machine: Machine, reason: str) -> None:
    text = phrase(
        "{machine} finished a unit, but its report does not say which, so a reject or a lot may have "
        "gone unrecorded. Look in its refused messages for others. {reason_phrase}",
        machine=machine.id,
        reason_phrase=reason,
    )
    report(line, machine, UNREADABLE, text, {"mayLackResults": True})


def count_refused(line: LineState, machine: Machine, reason: str) -> None:
    text = phrase(
        "A count of {machine} was not taken. Look in its refused messages for others. {reason_phrase}",
        machine=machine.id,
        reason_phrase=reason,
    )
    report(line, machine, COUNT_REFUSED, text, {})


def lot_missed(line: LineState, machine: Machine, reason: str) -> None:
    text = phrase(
        "{machine} reported a change of lot that was not taken, so what it has made since may have the "
        "wrong lot. Scan what is loaded now, and have quality correct those units. {reason_phrase}",
        machine=machine.id,
        reason_phrase=reason,
    )
    report(line, machine, MISSED_LOT, text, {"mayLackResults": True})


def alarm_unreadable(line: LineState, machine: Machine, level: str, alarm_text: str | None) -> None:
    """Reports an urgent alarm that has no readable id, so that no event can clear it."""
    if level in ("critical", "emergency"):
        text = phrase(
            "{machine} raised an alarm that could not be read in full. Check the machine.", machine=machine.id
        )
        if alarm_text:
            text += " " + phrase("It reported: {hint_text}", hint_text=alarm_text)
        report(line, machine, UNREADABLE_ALARM, text, {})


def write_refused(line: LineState, machine: Machine, reason: str) -> None:
    text = phrase(
        "A write of {machine} was not booked. Look in its refused messages for others. {reason_phrase}",
        machine=machine.id,
        reason_phrase=reason,
    )
    report(line, machine, UNSENT, text, {})


def writes_unsent(line: LineState, machine: Machine, write: Write) -> None:
    text = phrase(
        "A {kind_code} write of {machine} did not reach {erp}. Look in the Write Outbox for others of "
        "{workcenter}. {result_phrase}",
        kind_code=write.kind,
        machine=machine.id,
        erp=line.erp_name,
        workcenter=write.workcenter,
        result_phrase=write.result,
    )
    report(line, machine, UNSENT, text, {"writeId": write.id, "workcenter": write.workcenter})
