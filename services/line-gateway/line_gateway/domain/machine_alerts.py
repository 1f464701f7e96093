"""Rows about a machine: one for each cause however often it flaps, closed once the cause has stayed away."""

from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.writes import Write
from line_gateway.domain.forms import NOTE_FORM
from line_gateway.domain.state.line import Episode, Floor
from line_gateway.domain.state.machine import Machine

ALARM = "alarm/"
OFFLINE, QUIET, CLOCK, GAP, UNSENT = "offline", "quiet", "clock", "gap", "unsent-writes"
STALLED, UNREADABLE, REUSED = "stalled-queue", "unreadable-result", "reused-seq"
#: These tell of harm that is done, which a machine's leaving its line does not undo.
_OUTLAST_THE_MACHINE = (GAP, UNSENT, UNREADABLE, REUSED)

#: Each cause's row: its type, subtype and priority.
_ROWS = {
    OFFLINE: ("machine-offline", None, 1),
    QUIET: ("machine-quiet", None, 2),
    CLOCK: ("line-alarm", "clock-skew", 2),
    GAP: ("line-alarm", "sequence-gap", 2),
    UNSENT: ("line-alarm", "unsent-writes", 2),
    STALLED: ("line-alarm", "stalled-queue", 2),
    UNREADABLE: ("line-alarm", "unreadable-result", 1),
    REUSED: ("line-alarm", "reused-seq", 2),
}


def begin(
    floor: Floor, machine: Machine, trouble: str, text: str, facts: JsonObject, *, anew: bool = False
) -> None:
    """`anew` says that the cause has struck again with no recovery between, as after a reboot.

    Then a row that a person has ended does not cover it. One that is still open does.
    """
    if trouble not in machine.troubles or (anew and machine.troubles[trouble] is None):
        kind, subtype, priority = _ROWS.get(trouble, ("line-alarm", facts.get("level"), 1))
        row = NewEscalation(
            role=floor.line.roles.operator,
            type=kind,
            subtype=subtype,
            description=text[:4000],
            priority=priority,
            metadata={**floor.place, "machineId": machine.id, **facts},
            form_schema=NOTE_FORM,
        )
        floor.out.alerts.append(Episode(floor.cause(machine.id, trouble), machine.id, row))
    machine.troubles[trouble] = None
    floor.out.machines.add(machine.id)


def recover(floor: Floor, machine: Machine, trouble: str) -> None:
    if trouble in machine.troubles and machine.troubles[trouble] is None:
        machine.troubles[trouble] = floor.now + floor.patience.recovery
        floor.out.machines.add(machine.id)


def persist(machine: Machine, trouble: str) -> None:
    """The cause is back before its row was closed."""
    if trouble in machine.troubles:
        machine.troubles[trouble] = None


def close_recovered(floor: Floor, machine: Machine) -> None:
    for trouble, closes_at in list(machine.troubles.items()):
        if machine.id not in floor.specs or (closes_at and closes_at <= floor.now):
            del machine.troubles[trouble]
            floor.out.machines.add(machine.id)
            if closes_at or trouble not in _OUTLAST_THE_MACHINE:
                floor.out.alerts.append(Episode(floor.cause(machine.id, trouble), machine.id))


def on_row_ended(floor: Floor, machine: Machine, trouble: str, resolved_by: str | None) -> None:
    """A cause that goes on raises no second row. One that only a person can end is over now."""
    floor.out.machines.add(machine.id)
    alarm = machine.alarms.get(trouble.removeprefix(ALARM)) if trouble.startswith(ALARM) else None
    if alarm and resolved_by:
        alarm.acknowledged_by, alarm.ack_owed = resolved_by, True
    if trouble == GAP:  # so that acks move on, and the machine can let go of what followed the gap
        for boot in machine.boots.values():
            boot.waived_through = boot.seq
    if not alarm and trouble not in (OFFLINE, QUIET, CLOCK, STALLED):
        machine.troubles.pop(trouble, None)


def result_unreadable(floor: Floor, machine: Machine, unit_id: str, reason: str) -> None:
    text = (
        f"What {machine.id} reported on finishing {unit_id} could not be read, so a reject or a lot may have"
        f" gone unrecorded. Look in its refused messages for others. {reason}"
    )
    begin(floor, machine, UNREADABLE, text, {"units": [{"unitId": unit_id}]})


def write_refused(floor: Floor, machine: Machine, reason: str) -> None:
    text = f"A write of {machine.id} was not booked. Look in its refused messages for others. {reason}"
    begin(floor, machine, UNSENT, text, {})


def writes_unsent(floor: Floor, machine: Machine, write: Write) -> None:
    text = (
        f"A {write.kind} write of {machine.id} did not reach Plex."
        f" Look in the Write Outbox for others of {write.workcenter}. {write.result}"
    )
    begin(floor, machine, UNSENT, text, {"writeId": write.id, "workcenter": write.workcenter})
