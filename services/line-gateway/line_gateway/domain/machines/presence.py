"""What a machine's state, its will and its silence mean."""

from datetime import timedelta
from operator import attrgetter

from floorline_contracts import mqtt
from floorline_contracts.base import new_id
from floorline_contracts.lines import (
    MachineChange,
    MachineFacts,
    MachineModeChanged,
    MachineOffline,
    MachineOnline,
)
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import machine_alerts
from line_gateway.domain.machines import commands, sequence
from line_gateway.domain.routes import bookings, job_events
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.machine import Machine

MOST_SKEW = timedelta(seconds=5)


def heard(floor: Floor, machine: Machine) -> None:
    """Any message that the machine has sent just now, as against one that the broker kept or sent for it."""
    machine.heard_at = floor.now
    floor.reachable.add(machine.id)
    machine_alerts.recover(floor, machine, machine_alerts.QUIET)


def on_hearsay(floor: Floor, machine: Machine, state: mqtt.State) -> None:
    """A retained state or a will. Either may be stale, so it settles no job."""
    if not state.online and machine.online and state.boot_id == machine.boot_id:
        machine.online, machine.offline_since = False, floor.now
        machine_alerts.persist(machine, machine_alerts.OFFLINE)
        _announce(floor, machine, MachineOffline)
    commands.ask_for_state(floor, machine)


def on_state(floor: Floor, machine: Machine, state: mqtt.Online) -> bool:
    """Whether it told us anything new."""
    if state.boot_id in machine.past_boots and machine.state_at and state.at <= machine.state_at:
        return False  # delivered again, from before the reboot
    before = _summary(machine)
    was_up, mode = machine.online and machine.boot_id == state.boot_id, machine.mode
    if machine.boot_id != state.boot_id:
        _on_boot(machine, state.boot_id)
    machine.online, machine.offline_since, machine.state_at = True, None, state.at
    machine.software, machine.mode = state.software, state.mode
    machine.recipe = state.recipe.model_dump() if state.recipe else None
    machine_alerts.recover(floor, machine, machine_alerts.OFFLINE)
    if not was_up:
        _announce(floor, machine, MachineOnline)
    if mode not in (None, state.mode):
        _announce(floor, machine, MachineModeChanged)
    settled = _compare_jobs(floor, machine, state)
    _check_clock(floor, machine, state)
    _book_status(floor, machine, state.mode)
    return settled or before != _summary(machine)


def _summary(machine: Machine) -> object:
    return attrgetter("online", "boot_id", "mode", "software", "recipe", "unknown_jobs")(machine)


def _on_boot(machine: Machine, boot_id: str) -> None:
    if machine.boot_id:
        machine.past_boots = [*machine.past_boots, machine.boot_id][-sequence.BOOTS_REMEMBERED :]
    machine.boot_id = boot_id
    # The new boot will never clear these. Their rows stay for a person, since silence is no recovery.
    machine.alarms = {name: alarm for name, alarm in machine.alarms.items() if alarm.boot_id == boot_id}


def _compare_jobs(floor: Floor, machine: Machine, state: mqtt.Online) -> bool:
    listed, changed = set(state.jobs), False
    # The events that explain a job's absence travel on another topic, and may have to be sent again.
    after_late_events = floor.now + floor.patience.gap * 1.5
    for route, hop in [job for job in floor.places[machine.id].values() if job.hop.dispatched]:
        assert hop.sure_by is not None
        if hop.job_id in listed:
            if (hop.phase, hop.boot_id) == ("accepted", state.boot_id) and hop.sure_by <= state.at:
                continue
            if hop.phase == "sent":
                job_events.accepted(floor, route, hop)
            hop.boot_id, hop.sure_by = state.boot_id, state.at
        elif hop.boot_id != state.boot_id:
            waits = any(boot.early for boot in machine.boots.values())
            reason = f"{machine.id} rebooted, and no longer has the job."
            job_events.lose(floor, route, hop, reason, after_late_events if waits else floor.now)
        elif hop.sure_by <= state.at and not commands.is_pending(machine, "dispatch", jobId=hop.job_id):
            job_events.lose(floor, route, hop, f"{machine.id} no longer has the job.", after_late_events)
        else:
            continue
        changed = True
        advance(floor, route)
    places = floor.places[machine.id]
    machine.unknown_jobs = [job_id for job_id in state.jobs if job_id not in places]
    return changed


def _check_clock(floor: Floor, machine: Machine, state: mqtt.Online) -> None:
    skew = state.at - floor.now
    if abs(skew) <= MOST_SKEW:
        machine_alerts.recover(floor, machine, machine_alerts.CLOCK)
        return
    # A state that waited for us looks like a slow clock. A prompt reply just before it shows that it did not.
    prompt = machine.prompt_at is not None and floor.now - machine.prompt_at < commands.PROMPT
    if skew > MOST_SKEW or prompt or machine_alerts.CLOCK in machine.troubles:
        seconds = round(skew.total_seconds())
        text = (
            f"The clock of {machine.id} is {abs(seconds):,} s {'ahead' if seconds > 0 else 'behind'},"
            " so it cannot tell which commands have expired. Set its clock."
        )
        machine_alerts.begin(floor, machine, machine_alerts.CLOCK, text, {"skewSec": seconds})
    elif floor.linked:
        commands.ask_for_state(floor, machine)


def _book_status(floor: Floor, machine: Machine, mode: mqtt.Mode) -> None:
    spec = floor.specs[machine.id]
    status_key = spec.status_keys.get(mode)
    if status_key not in (None, machine.booked_status):
        machine.booked_status = status_key
        floor.emit(
            SubmitWrite,
            key=bookings.write_key(floor, machine.id, "machine", new_id("status")),
            kind="status",
            workcenter=spec.workcenter,
            request={"description": f"{machine.id}: {mode}"},
            surface="plc",
            status_key=status_key,
        )


def notice_silence(floor: Floor, machine: Machine) -> None:
    """Time during which nobody was listening does not count."""
    if machine.online and machine.heard_at:
        trouble, since, patience = machine_alerts.QUIET, machine.heard_at, floor.patience.quiet
        text = f"{machine.id} has sent nothing for {patience.total_seconds():g} s. Check it, and its network."
    elif machine.offline_since:
        trouble, since, patience = machine_alerts.OFFLINE, machine.offline_since, floor.patience.offline
        text = f"{machine.id} is offline. Its jobs wait until it is back."
    else:
        return
    if trouble not in machine.troubles and max(since, floor.led_since) + patience <= floor.now:
        machine_alerts.begin(floor, machine, trouble, text, {"since": since, "bootId": machine.boot_id})


def _announce(floor: Floor, machine: Machine, kind: type[MachineChange]) -> None:
    facts = MachineFacts(
        site_id=floor.line.site_id,
        line_id=floor.line.line_id,
        machine_id=machine.id,
        online=machine.online,
        mode=machine.mode,
        software=machine.software,
    )
    floor.emit(kind, data=facts)
