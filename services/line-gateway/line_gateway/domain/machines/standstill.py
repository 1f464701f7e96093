"""Keeps an urgent escalation open for a machine that stands, so that the line's ladder has one to climb."""

from datetime import timedelta

from floorline_contracts import mqtt
from floorline_contracts.base import duration
from floorline_contracts.facets import MachineAlertDetails
from floorline_contracts.phrases import phrase
from line_gateway.domain import machine_alerts
from line_gateway.domain.machine_alerts import FAULTED, OFFLINE
from line_gateway.domain.machines import mode_history
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine


def check_fault(line: LineState, machine: Machine) -> None:
    """Alerts on a fault that has gone a while with no alarm and no stopped units to show for it."""
    if machine.mode not in mqtt.FAULT_MODES:
        if machine.faulted_since:
            machine.faulted_since = machine.fault_unseen_since = None
            machine_alerts.mark_recovered(line, machine, FAULTED)
            line.changes.machines.add(machine.id)
        return
    is_unseen = FAULTED not in machine.alerts and machine.online and not _has_urgent_escalation(line, machine)
    times = (
        machine.faulted_since or line.now,
        (machine.fault_unseen_since or line.now) if is_unseen else None,
    )
    if times != (machine.faulted_since, machine.fault_unseen_since):
        machine.faulted_since, machine.fault_unseen_since = times
        machine_alerts.cancel_recovery(machine, FAULTED)
        line.changes.machines.add(machine.id)
    unseen_since = machine.fault_unseen_since
    if unseen_since and max(unseen_since, line.led_since) + _grace(line) <= line.now:
        _report_fault(line, machine, None)


def report_offline(line: LineState, machine: Machine, acknowledged_by: str | None = None) -> None:
    assert machine.offline_since
    text = phrase("{machine} is offline. Its jobs wait until it is back.", machine=machine.id)
    details: MachineAlertDetails = {"since": machine.offline_since, "bootId": machine.boot_id}
    _report(line, machine, OFFLINE, text, details, acknowledged_by)


def follow_up(line: LineState, machine: Machine, cause: str, acknowledged_by: str | None) -> None:
    """For an alert whose escalation a person has ended part-way up the ladder. It is raised again."""
    if cause not in (OFFLINE, FAULTED) or cause not in machine.alerts or machine.id not in line.specs:
        return
    if cause == OFFLINE and machine.offline_since:
        report_offline(line, machine, acknowledged_by)
    elif cause == FAULTED and machine.faulted_since:
        _report_fault(line, machine, acknowledged_by)
    else:
        machine_alerts.close(line, machine, cause)  # so that a relapse gets an escalation of its own


def _grace(line: LineState) -> timedelta:
    """Short enough that the operator hears before the ladder's first step is due."""
    return min([line.timeouts.faulted, *(duration(step.after) / 2 for step in line.file.ladder[:1])])


def _has_urgent_escalation(line: LineState, machine: Machine) -> bool:
    alarm_causes = (*machine_alerts.ALARM_CAUSES, machine_alerts.ALARM_FLOOD)
    return any(cause.startswith(alarm_causes) for cause in machine.alerts) or any(
        stop.station == machine.id and stop.ask_count
        for route in line.routes.values()
        for stop in route.stops
    )


def _report_fault(line: LineState, machine: Machine, acknowledged_by: str | None) -> None:
    assert machine.faulted_since
    reported = machine.mode_history.reported
    is_current = reported and (reported.boot_id, reported.mode) == (machine.boot_id, machine.mode)
    reason = (reported and is_current and reported.reason) or mode_history.alarm_text(machine, "faulted")
    if machine.mode == "emergency-stop":
        text = phrase("{machine} is in an emergency stop.", machine=machine.id)
    else:
        text = phrase("{machine} is stopped by a fault.", machine=machine.id)
    if reason:
        text += " " + phrase("It reports “{reason}”.", reason=reason)
    _report(line, machine, FAULTED, text, {"faultedSince": machine.faulted_since}, acknowledged_by)


def _report(
    line: LineState,
    machine: Machine,
    cause: str,
    text: str,
    details: MachineAlertDetails,
    acknowledged_by: str | None,
) -> None:
    if acknowledged_by:
        details["acknowledgedBy"] = acknowledged_by
        text += " " + phrase("{name} has acknowledged this, but it still stands.", name=acknowledged_by)
    machine_alerts.report(line, machine, cause, text, details, recurred=True)
