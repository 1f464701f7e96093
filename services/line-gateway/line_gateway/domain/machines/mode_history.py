"""Tells the production log each machine's mode over time, and when that was unknown.

In the log a mode holds until the change with the next time. So a `mode` event that a machine has buffered
through an outage corrects the unknown time by itself.
"""

from datetime import datetime, timedelta

from floorline_contracts import mqtt
from floorline_contracts.facts import OBSERVED_EVERY, LineObserved, ModeEntered
from line_gateway.domain.facts import emit_machine_fact
from line_gateway.domain.machines import clock
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.mode_history import ModeEvent, UnknownSpan

_STATE_HOLDS = timedelta(seconds=mqtt.STATE_EVERY_SEC)


def on_state(line: LineState, machine: Machine, state: mqtt.Online) -> None:
    """A state that waited in the broker counts from its own time, so it fills a gateway's absence."""
    history = machine.mode_history
    with clock.event_time(line, machine, state.at):
        at, reported = line.occurred.at, _reported_in(machine, state.boot_id)
        reported = reported if reported and reported.mode == state.mode else None
        if not (history.replaying and reported):
            _check_gap(line, machine, at)
        if history.since and history.mode == "unknown":
            at = max(at, history.since)
        if history.since and at < history.since:
            return
        history.heard_at, history.replaying = max(at, history.heard_at or at), False
        if state.mode != history.mode:
            reason = reported.reason if reported else alarm_text(machine, state.mode)
            _log(line, machine, state.mode, at, reason)


def on_event(line: LineState, machine: Machine, event: mqtt.MachineEvent) -> None:
    history, at = machine.mode_history, line.occurred.at
    reported = _reported_in(machine, event.boot_id)
    is_buffered = line.now - at > line.timeouts.quiet
    if not (history.replaying and reported):
        _check_gap(line, machine, at)
    if isinstance(event, mqtt.ModeReported):
        _on_mode(line, machine, event)
        reported = history.reported
    elif reported and reported.seq < event.seq and (span := _span_around(machine, at)) and span.start <= at:
        # Its events are numbered, and none has changed its mode, so that still held.
        history.unknown = None
        _log(line, machine, reported.mode, at, reported.reason)
    elif isinstance(event, mqtt.AlarmRaised) and event.level != "info":
        _explain_fault(line, machine, event.text)
    if (reported or not is_buffered) and at >= (history.heard_at or at):
        history.heard_at, history.replaying = at, is_buffered


def on_offline(line: LineState, machine: Machine) -> None:
    """A will has no time, and may come long after the connection broke."""
    if heard_at := machine.mode_history.heard_at:
        _log_unknown(line, machine, min(line.now, heard_at + _STATE_HOLDS))


def tick(line: LineState) -> None:
    """Logs silent and removed machines as unknown, and then vouches for the others."""
    known = [machine for machine in line.machines.values() if machine.mode_history.mode != "unknown"]
    for machine in known:
        timeout = line.timeouts.quiet if machine.online else line.timeouts.offline
        if machine.id not in line.specs:
            on_offline(line, machine)
        elif machine.last_seen_at and machine.last_seen_at + timeout <= line.now:
            _log_unknown(line, machine, machine.mode_history.heard_at or machine.last_seen_at)
    if known and not (line.observed_at and timedelta() <= line.now - line.observed_at < OBSERVED_EVERY):
        line.observed_at = line.now
        line.emit(LineObserved, site_id=line.file.site_id, line_id=line.file.line_id)


def _on_mode(line: LineState, machine: Machine, event: mqtt.ModeReported) -> None:
    history, at = machine.mode_history, line.occurred.at
    before = _reported_in(machine, event.boot_id)
    if not before or before.seq < event.seq:
        history.reported = ModeEvent(
            boot_id=event.boot_id, seq=event.seq, mode=event.mode, reason=event.reason
        )
    span = _span_around(machine, at)
    _log(line, machine, event.mode, at, event.reason)
    if span and at < span.start:  # the connection had broken before the broker noticed
        _log(line, machine, event.mode, span.start, event.reason)
    if span:
        history.unknown = None


def _explain_fault(line: LineState, machine: Machine, text: str) -> None:
    history = machine.mode_history
    is_unexplained = history.mode in mqtt.FAULT_MODES and not history.has_reason
    if is_unexplained and history.since and history.since <= line.occurred.at:
        _log(line, machine, history.mode, history.since, text)


def _reported_in(machine: Machine, boot_id: str) -> ModeEvent | None:
    reported = machine.mode_history.reported
    return reported if reported and reported.boot_id == boot_id else None


def _span_around(machine: Machine, at: datetime) -> UnknownSpan | None:
    """The uncorrected unknown span, if the machine was not heard at this time."""
    span = machine.mode_history.unknown
    return span if span and span.last_heard_at <= at and not (span.end and span.end <= at) else None


def alarm_text(machine: Machine, mode: mqtt.Mode) -> str | None:
    texts = [alarm.text for alarm in machine.alarms.values() if alarm.level != "info"]
    return texts[-1] if texts and mode in mqtt.FAULT_MODES else None


def _check_gap(line: LineState, machine: Machine, at: datetime) -> None:
    """Finds a silence that no tick saw, because no gateway was leading the line."""
    heard_at = machine.mode_history.heard_at
    if heard_at and at - heard_at > line.timeouts.quiet:
        _log_unknown(line, machine, heard_at)


def _log_unknown(line: LineState, machine: Machine, at: datetime) -> None:
    history = machine.mode_history
    if history.since and history.mode != "unknown":
        start = max(at, history.since)
        _log(line, machine, "unknown", start, None)
        history.unknown = UnknownSpan(last_heard_at=history.heard_at or start, start=start)


def _log(
    line: LineState, machine: Machine, mode: mqtt.ReportedMode, at: datetime, reason: str | None
) -> None:
    emit_machine_fact(line, ModeEntered, machine.id, mode=mode, reason=reason, occurred_at=at)
    history = machine.mode_history
    if not history.since or at >= history.since:
        history.mode, history.since, history.has_reason = mode, at, bool(reason)
        if history.unknown and not history.unknown.end:
            history.unknown.end = at
    line.changes.machines.add(machine.id)
