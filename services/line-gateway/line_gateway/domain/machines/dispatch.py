"""Which of a machine's jobs get a place in its queue, and when each is dispatched or cancelled."""

from datetime import timedelta

from floorline_contracts import mqtt
from floorline_contracts.base import duration
from floorline_contracts.escalations import AmendEscalation
from floorline_contracts.line_file import MachineSpec
from line_gateway.domain import machine_alerts
from line_gateway.domain.machines import commands
from line_gateway.domain.routes import escalations, job_events, transitions
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.state.line import Floor, Job
from line_gateway.domain.state.machine import Machine


def serve(floor: Floor, machine: Machine) -> None:
    """Does all that the machine's present state allows."""
    if not (spec := floor.specs.get(machine.id)):
        _abandon(floor, machine)
        return
    if floor.may_send:
        commands.issue_requested(floor, machine)
    can_hear = floor.may_send and machine.online and machine.id in floor.reachable
    if can_hear:
        _cancel(floor, machine)
        _acknowledge_alarms(floor, machine)
    _give_places(floor, machine, spec)
    while can_hear and _dispatch(floor, machine, spec):
        _give_places(floor, machine, spec)
    if floor.may_send:
        commands.send_due(floor, machine)


def _give_places(floor: Floor, machine: Machine, spec: MachineSpec) -> None:
    """A hop's time runs from here, since waiting for a place does not count."""
    queue, places = floor.queues[spec.machine_id], floor.places[spec.machine_id]
    if not queue or len(places) < spec.queue_depth:
        machine.queue_stalled_since = None
        machine_alerts.recover(floor, machine, machine_alerts.STALLED)
    while queue and len(places) < spec.queue_depth:
        route, hop = job = next(iter(queue.values()))
        hop.phase = "placed"
        floor.file(job)
        floor.out.routes[route.id] = route
        if row := floor.out.parked.get(hop.row):
            row.timeout = floor.line.hop_timeout
        elif not route.custom:
            floor.emit(AmendEscalation, route.correlation_id, key=hop.row, timeout=floor.line.hop_timeout)
    if queue and not machine.queue_stalled_since:
        machine.queue_stalled_since = floor.now


def notice_stall(floor: Floor, machine: Machine) -> None:
    """Waiting for a place is not timed, so a machine that never lets go of its jobs would go unnoticed."""
    if not (machine.online and machine.queue_stalled_since) or machine_alerts.STALLED in machine.troubles:
        return
    usual = timedelta(seconds=floor.specs[machine.id].cycle_sec)
    if machine.queue_stalled_since + usual + duration(floor.line.hop_timeout) <= floor.now:
        text = (
            f"Jobs wait for {machine.id}, which has let go of none for over {floor.line.hop_timeout}."
            " Look for units that are stuck inside it."
        )
        machine_alerts.begin(
            floor, machine, machine_alerts.STALLED, text, {"since": machine.queue_stalled_since}
        )


def _dispatch(floor: Floor, machine: Machine, spec: MachineSpec) -> bool:
    """Deals with the oldest job that can go. False if there is none."""
    places = floor.places[machine.id].values()
    placed = [job for job in places if job.hop.phase == "placed"]
    if not placed or len(places) - len(placed) + len(machine.unknown_jobs) >= spec.queue_depth:
        return False
    # Until the old job has let go of a unit, a second job for it could run beside the first.
    uncancelled = {unit_id for job in places for unit_id in job.hop.owed_cancels}
    for job in sorted(placed, key=lambda job: job.hop.opened_at):
        if uncancelled.isdisjoint(job.hop.due) and not floor.may_have_ended(job.hop.row, job.hop.opened_at):
            _send(floor, machine, spec, job)
            advance(floor, job.route)
            return True
    return False


def _send(floor: Floor, machine: Machine, spec: MachineSpec, job: Job) -> None:
    route, hop = job
    recipe, sender = mqtt.Recipe.model_validate(hop.recipe), route.sender_of(hop)
    if machine.software not in spec.allowed_software:
        detail = f"{machine.id} runs {machine.software}, which is not in its allowedSoftware."
        transitions.fail(floor, route, hop, hop.due, "software-unsupported", detail)
    elif not spec.has_recipe(recipe):
        detail = f"{recipe.id} version {recipe.version} is no longer among the recipes of {machine.id}."
        transitions.fail(floor, route, hop, hop.due, "dispatch-refused", detail)
    else:
        args = {
            "jobId": hop.job_id,
            "process": hop.process,
            "recipe": hop.recipe,
            "units": escalations.units_facet(route, hop.due),
            "fromMachine": sender.station if sender else None,
            **({"orderRef": route.order_ref} if route.order_ref else {}),
        }
        for part in hop.parts.values():
            if part.fate != "due":  # the machine never hears of it
                part.cancel = "accepted"
        command = commands.issue(floor, machine, "dispatch", args)
        hop.phase, hop.boot_id, hop.sure_by = "sent", machine.boot_id, command.expires_at


def _cancel(floor: Floor, machine: Machine) -> None:
    for _, hop in floor.places[machine.id].values():
        if (
            (unit_ids := hop.owed_cancels)
            and (hop.cancel_after or floor.now) <= floor.now
            and not commands.is_pending(machine, "cancel", jobId=hop.job_id)
        ):
            commands.issue(floor, machine, "cancel", {"jobId": hop.job_id, "units": unit_ids})


def _acknowledge_alarms(floor: Floor, machine: Machine) -> None:
    for alarm_id, alarm in machine.alarms.items():
        if alarm.ack_owed and not commands.is_pending(machine, "ack-alarm", alarmId=alarm_id):
            commands.issue(floor, machine, "ack-alarm", {"alarmId": alarm_id})


def _abandon(floor: Floor, machine: Machine) -> None:
    reason = f"{machine.id} is no longer in the line file."
    for route, hop in [*floor.queues[machine.id].values(), *floor.places[machine.id].values()]:
        if not hop.dispatched:
            transitions.fail(floor, route, hop, hop.due, "dispatch-refused", reason)
        job_events.lose(floor, route, hop, reason, floor.now)
        advance(floor, route)
