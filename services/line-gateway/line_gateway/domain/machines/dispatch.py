"""Gives a machine's queued jobs a place, up to its `queueDepth`, and dispatches and cancels them."""

from datetime import timedelta

from floorline_contracts import mqtt
from floorline_contracts.base import duration
from floorline_contracts.escalations import AmendEscalation
from floorline_contracts.line_file import MachineSpec
from floorline_contracts.phrases import phrase
from line_gateway.domain import machine_alerts
from line_gateway.domain.machines import commands
from line_gateway.domain.routes import escalations, held_units, job_events, transitions
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.state.line import LineState, MachineJob
from line_gateway.domain.state.machine import Machine


def drive(line: LineState, machine: Machine) -> None:
    """Issues and sends every command that the machine's current state allows."""
    if not (spec := line.specs.get(machine.id)):
        _abandon_jobs(line, machine, phrase("{machine} is no longer in the line file.", machine=machine.id))
        return
    if line.may_send:
        commands.issue_requested(line, machine)
    is_reachable = line.may_send and machine.online and machine.id in line.reachable
    if is_reachable:
        _send_cancels(line, machine)
        _acknowledge_alarms(line, machine)
    if spec.queue_depth is None:
        _abandon_jobs(line, machine, phrase("{machine} no longer takes jobs.", machine=machine.id))
    depth = spec.queue_depth or 0
    _activate_queued_jobs(line, machine, depth)
    while is_reachable and _dispatch_next(line, machine, spec, depth):
        _activate_queued_jobs(line, machine, depth)
    if line.may_send:
        commands.send_due(line, machine)


def _activate_queued_jobs(line: LineState, machine: Machine, depth: int) -> None:
    """Gives free places to the oldest queued jobs. A hop's timeout starts here, not in the queue."""
    queue, active = line.queued_jobs[machine.id], line.active_jobs[machine.id]
    if not queue or len(active) < depth:
        machine.queue_stalled_since = None
        machine_alerts.mark_recovered(line, machine, machine_alerts.STALLED)
    while queue and len(active) < depth:
        route, hop = job = next(iter(queue.values()))
        hop.phase, hop.renewed_at = "placed", line.now
        line.index_job(job)
        line.changes.routes[route.id] = route
        if escalation := line.changes.new_escalations.get(hop.escalation_key):
            escalation.timeout = line.file.hop_timeout
        elif not route.user_created:
            line.emit(
                AmendEscalation, route.correlation_id, key=hop.escalation_key, timeout=line.file.hop_timeout
            )
    if queue and not machine.queue_stalled_since:
        machine.queue_stalled_since = line.now


def check_stall(line: LineState, machine: Machine) -> None:
    """Alerts on a machine that frees no place. Queued jobs have no timeout that would reveal it."""
    if not (machine.online and machine.queue_stalled_since) or machine_alerts.STALLED in machine.alerts:
        return
    usual = timedelta(seconds=line.specs[machine.id].cycle_sec)
    if machine.queue_stalled_since + usual + duration(line.file.hop_timeout) <= line.now:
        text = phrase(
            "Jobs wait for {machine}, which has let go of none for over {hop_timeout}. Look for units that "
            "are stuck inside it.",
            machine=machine.id,
            hop_timeout=line.file.hop_timeout,
        )
        machine_alerts.report(
            line, machine, machine_alerts.STALLED, text, {"since": machine.queue_stalled_since}
        )


def _dispatch_next(line: LineState, machine: Machine, spec: MachineSpec, depth: int) -> bool:
    """Dispatches the oldest job that is ready, or stops its units. Returns False if there is none."""
    active = line.active_jobs[machine.id].values()
    placed = [job for job in active if job.hop.phase == "placed"]
    if not placed or len(active) - len(placed) + len(machine.unknown_jobs) >= depth:
        return False
    # A unit's retry waits until its old job is cancelled, or the two jobs could run side by side.
    uncancelled = {unit_id for job in active for unit_id in job.hop.owed_cancels}
    for job in sorted(placed, key=lambda job: job.hop.opened_at):
        if job.hop.unit_sets.due.keys().isdisjoint(uncancelled) and not line.may_have_ended(
            job.hop.escalation_key, job.hop.opened_at
        ):
            # A new leader knows of a hold before it reaches the input that applies it to the routes.
            if not (line.holds and held_units.touch(line, job.route, job.hop.due)):
                _send(line, machine, spec, job)
            advance(line, job.route)
            return True
    return False


def _send(line: LineState, machine: Machine, spec: MachineSpec, job: MachineJob) -> None:
    route, hop = job
    recipe, sender = mqtt.Recipe.model_validate(hop.recipe), route.sender_of(hop)
    if machine.software not in spec.allowed_software:
        detail = phrase(
            "{machine} runs {software}, which is not in its allowedSoftware.",
            machine=machine.id,
            software=machine.software,
        )
        transitions.stop_before(line, route, hop, hop.due, "software-unsupported", detail)
    elif not spec.has_recipe(recipe):
        detail = phrase(
            "{recipe} version {version} is no longer among the recipes of {machine}.",
            recipe=recipe.id,
            version=recipe.version,
            machine=machine.id,
        )
        transitions.stop_before(line, route, hop, hop.due, "dispatch-refused", detail)
    else:
        args = {
            "jobId": hop.job_id,
            "process": hop.process,
            "recipe": hop.recipe,
            "units": [
                {**unit, "quantity": route.units[unit["unitId"]].quantity}
                for unit in escalations.units_facet(route, hop.due)
            ],
            "fromMachine": sender.station if sender else None,
            **({"orderRef": route.order_ref} if route.order_ref else {}),
        }
        for hop_unit in hop.units.values():
            if hop_unit.status != "due":  # left out of the dispatch, so it needs no cancel
                hop_unit.cancel = "accepted"
        command = commands.issue(line, machine, "dispatch", args)
        hop.phase, hop.boot_id, hop.conclusive_from = "sent", machine.boot_id, command.expires_at


def _send_cancels(line: LineState, machine: Machine) -> None:
    for _, hop in line.active_jobs[machine.id].values():
        if (
            hop.unit_sets.owed_cancels
            and (hop.cancel_after or line.now) <= line.now
            and not commands.is_pending(machine, "cancel", jobId=hop.job_id)
        ):
            commands.issue(line, machine, "cancel", {"jobId": hop.job_id, "units": hop.owed_cancels})


def _acknowledge_alarms(line: LineState, machine: Machine) -> None:
    for alarm_id, alarm in machine.alarms.items():
        if alarm.ack_owed and not commands.is_pending(machine, "ack-alarm", alarmId=alarm_id):
            commands.issue(line, machine, "ack-alarm", {"alarmId": alarm_id})


def _abandon_jobs(line: LineState, machine: Machine, reason: str) -> None:
    """Ends the jobs of a machine to which the line file gives none any more, and stops their units."""
    for route, hop in [*line.queued_jobs[machine.id].values(), *line.active_jobs[machine.id].values()]:
        if not hop.dispatched:
            transitions.stop_before(line, route, hop, hop.due, "dispatch-refused", reason)
        job_events.mark_lost(line, route, hop, reason, line.now)
        advance(line, route)
