"""Tracks whether a machine is online, from its state messages, its MQTT will and its silence."""

from datetime import datetime, timedelta
from operator import attrgetter

from floorline_contracts import mqtt
from floorline_contracts.base import new_id
from floorline_contracts.facets import MachineAlertDetails
from floorline_contracts.lines import (
    MachineChange,
    MachineFacts,
    MachineModeChanged,
    MachineOffline,
    MachineOnline,
)
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import machine_alerts
from line_gateway.domain.machines import alarms, commands, mode_history, sequence, standstill
from line_gateway.domain.machines.clock import MAX_SKEW
from line_gateway.domain.routes import bookings, job_events
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine


def mark_seen(line: LineState, machine: Machine) -> None:
    """Records a message from the machine itself, as opposed to a retained state or a will."""
    machine.last_seen_at = line.now
    line.reachable.add(machine.id)
    machine_alerts.mark_recovered(line, machine, machine_alerts.QUIET)


def on_retained_state_or_will(line: LineState, machine: Machine, state: mqtt.State) -> None:
    """Either may be stale, so it changes no job. The machine is asked for a fresh state."""
    if not state.online and state.boot_id == machine.boot_id:
        _mark_offline(line, machine)
    commands.request_state(line, machine)


def on_login_removed(line: LineState, machine: Machine) -> None:
    """The broker disconnects the machine without publishing its will. It may be back with a new login."""
    if machine.online:
        _mark_offline(line, machine)
        commands.request_state(line, machine)


def on_line_changed(line: LineState) -> None:
    """Removing a source cuts its connector off. Only a machine that is seen to stand has nothing unsent."""
    line.changes.machines.update(line.machines)
    for machine in line.machines.values():
        spec, had_source = line.specs.get(machine.id), machine.has_source
        machine.has_source = bool(spec and spec.source)
        is_standing = machine.online and machine.mode != "running"
        if had_source and not machine.has_source and machine.boot_id and not is_standing:
            text = phrase(
                "{machine} was running or offline when its PLC was taken out of the line, so its last parts "
                "may not have been counted. Any that were read are booked if the PLC is put back. Otherwise "
                "compare the containers with their counts, and book what is missing.",
                machine=machine.id,
            )
            machine_alerts.report(line, machine, machine_alerts.SOURCE_REMOVED, text, {})


def _mark_offline(line: LineState, machine: Machine) -> None:
    if machine.online:
        machine.online, machine.offline_since = False, line.now
        machine_alerts.cancel_recovery(machine, machine_alerts.OFFLINE)
        _announce(line, machine, MachineOffline)
        mode_history.on_offline(line, machine)


def on_state(line: LineState, machine: Machine, state: mqtt.Online) -> bool:
    """Applies a fresh state. Returns whether it changed anything but the time."""
    if state.boot_id in machine.past_boots and machine.state_at and state.at <= machine.state_at:
        return False  # delivered again, from before the reboot
    before = _summary(machine)
    was_up, mode = machine.online and machine.boot_id == state.boot_id, machine.mode
    if machine.boot_id != state.boot_id:
        _on_boot(machine, state.boot_id)
    machine.online, machine.offline_since, machine.state_at = True, None, state.at
    machine.software = state.software
    machine.set_mode(state.mode)
    machine.recipe = state.recipe.model_dump() if state.recipe else None
    machine_alerts.mark_recovered(line, machine, machine_alerts.OFFLINE)
    if not was_up:
        _announce(line, machine, MachineOnline)
    if mode not in (None, state.mode):
        _announce(line, machine, MachineModeChanged)
    jobs_changed = _compare_jobs(line, machine, state)
    _check_clock(line, machine, state)
    mode_history.on_state(line, machine, state)
    alarms.raise_missing_follow_ups(line, machine)
    _book_status(line, machine, state.mode)
    return jobs_changed or before != _summary(machine)


def on_mode(line: LineState, machine: Machine, event: mqtt.ModeReported, *, is_late: bool) -> None:
    """Makes it the machine's present mode, unless something newer has come."""
    if event.mode == "unknown":  # the machine's state says that it is offline
        return
    is_current = event.boot_id == machine.boot_id and machine.state_at and event.at >= machine.state_at
    if is_current and not is_late and event.mode != machine.mode and machine.id in line.specs:
        machine.set_mode(event.mode)
        _announce(line, machine, MachineModeChanged)
        _book_status(line, machine, event.mode)


def _summary(machine: Machine) -> object:
    return attrgetter("online", "boot_id", "mode", "software", "recipe", "unknown_jobs")(machine)


def _on_boot(machine: Machine, boot_id: str) -> None:
    if machine.boot_id:
        machine.past_boots = [*machine.past_boots, machine.boot_id][-sequence.MAX_BOOTS :]
    machine.boot_id, machine.halted = boot_id, None
    # The new boot will never clear the old one's alarms. Their alerts stay open for a person to check.
    machine.alarms = {name: alarm for name, alarm in machine.alarms.items() if alarm.boot_id == boot_id}


def _compare_jobs(line: LineState, machine: Machine, state: mqtt.Online) -> bool:
    """Reconciles dispatched jobs with those that the state lists. Returns whether any changed."""
    listed, changed = set(state.jobs), False
    # The events that explain a job's absence travel on another topic, and may have to be sent again.
    after_late_events = line.now + line.timeouts.gap * 1.5
    for route, hop in [job for job in line.active_jobs[machine.id].values() if job.hop.dispatched]:
        assert hop.conclusive_from is not None
        if hop.job_id in listed:
            if (hop.phase, hop.boot_id) == ("accepted", state.boot_id) and hop.conclusive_from <= state.at:
                continue
            if hop.phase == "sent":
                job_events.mark_accepted(line, route, hop)
            hop.boot_id, hop.conclusive_from = state.boot_id, state.at
        elif hop.boot_id != state.boot_id:
            waits = any(boot.buffered for boot in machine.boots.values())
            reason = phrase("{machine} rebooted, and no longer has the job.", machine=machine.id)
            job_events.mark_lost(line, route, hop, reason, after_late_events if waits else line.now)
        elif hop.conclusive_from <= state.at and not commands.is_pending(
            machine, "dispatch", jobId=hop.job_id
        ):
            job_events.mark_lost(
                line,
                route,
                hop,
                phrase("{machine} no longer has the job.", machine=machine.id),
                after_late_events,
            )
        else:
            continue
        changed = True
        advance(line, route)
    active = line.active_jobs[machine.id]
    machine.unknown_jobs = [job_id for job_id in state.jobs if job_id not in active]
    return changed


def _check_clock(line: LineState, machine: Machine, state: mqtt.Online) -> None:
    skew = state.at - line.now
    if abs(skew) <= MAX_SKEW:
        machine_alerts.mark_recovered(line, machine, machine_alerts.CLOCK)
        return
    # A state that was delayed in the broker looks like a slow clock. A prompt reply just before it rules that
    # out.
    prompt = (
        machine.prompt_reply_at is not None and line.now - machine.prompt_reply_at < commands.PROMPT_REPLY
    )
    if skew > MAX_SKEW or prompt or machine_alerts.CLOCK in machine.alerts:
        seconds = round(skew.total_seconds())
        side, way = (
            (phrase("ahead"), phrase("back")) if seconds > 0 else (phrase("behind"), phrase("forward"))
        )
        text = phrase(
            "The clock of {machine} is {seconds} s {side_phrase}, so it cannot tell which commands have "
            "expired. Set its clock.",
            machine=machine.id,
            seconds=f"{abs(seconds):,}",
            side_phrase=side,
        )
        if abs(skew + line.clock_stepped_by) <= MAX_SKEW:
            text = phrase(
                "The clock of Floorline's server was set {way_phrase} by {seconds} s, and no longer "
                "agrees with that of {machine}. Tell an admin.",
                way_phrase=way,
                seconds=f"{abs(seconds):,}",
                machine=machine.id,
            )
        machine_alerts.report(line, machine, machine_alerts.CLOCK, text, {"skewSec": seconds})
    elif line.connected:
        commands.request_state(line, machine)


def _book_status(line: LineState, machine: Machine, mode: mqtt.Mode) -> None:
    """Writes the workcenter status for the machine's mode to Plex, if it has changed."""
    spec = line.specs[machine.id]
    status_key = spec.status_keys.get(mode)
    if status_key not in (None, machine.booked_status):
        machine.booked_status = status_key
        line.emit(
            SubmitWrite,
            key=bookings.write_key(line, machine.id, bookings.NO_ROUTE, new_id("status")),
            kind="status",
            workcenter=spec.workcenter,
            request={"description": f"{machine.id}: {mode}"},
            surface="plc",
            status_key=status_key,
        )


def check_silence(line: LineState, machine: Machine) -> None:
    """Alerts on a machine that has been quiet or offline too long. Only this leader's term counts."""

    def is_overdue(cause: str, since: datetime, timeout: timedelta) -> bool:
        return cause not in machine.alerts and max(since, line.led_since) + timeout <= line.now

    if machine.online and (since := machine.last_seen_at):
        if is_overdue(machine_alerts.QUIET, since, line.timeouts.quiet):
            text = phrase(
                "{machine} has sent nothing for {seconds} s. Check it, and its network.",
                machine=machine.id,
                seconds=f"{line.timeouts.quiet.total_seconds():g}",
            )
            details: MachineAlertDetails = {"since": since, "bootId": machine.boot_id}
            machine_alerts.report(line, machine, machine_alerts.QUIET, text, details)
    elif (since := machine.offline_since) and is_overdue(
        machine_alerts.OFFLINE, since, line.timeouts.offline
    ):
        standstill.report_offline(line, machine)


def _announce(line: LineState, machine: Machine, kind: type[MachineChange]) -> None:
    facts = MachineFacts(
        site_id=line.file.site_id,
        line_id=line.file.line_id,
        machine_id=machine.id,
        online=machine.online,
        mode=machine.mode,
        software=machine.software,
    )
    line.emit(kind, data=facts)
