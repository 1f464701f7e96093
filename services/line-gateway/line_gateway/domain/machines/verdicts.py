"""Answers a machine that asks whether it may work on a unit."""

from floorline_contracts import mqtt
from line_gateway.domain.machines import commands
from line_gateway.domain.state.line import LineState, MachineJob
from line_gateway.domain.state.machine import Machine


def on_presented(line: LineState, machine: Machine, event: mqtt.Presented) -> str | None:
    """Issues a `verdict`, or returns the reason why the question gets none."""
    if line.now - line.occurred.at > line.timeouts.command:
        return "The question came too late to be answered."
    verdict, job_id = _judge(line, machine, event.unit_id)
    answer = mqtt.UnitVerdict(
        request_id=event.request_id, unit_id=event.unit_id, verdict=verdict, job_id=job_id
    )
    commands.withdraw(line, machine, "verdict", unitId=event.unit_id)
    commands.issue(line, machine, "verdict", answer.model_dump(exclude_none=True))
    return None


def _judge(line: LineState, machine: Machine, unit_id: str) -> tuple[mqtt.Verdict, str | None]:
    if unit_id in line.holds:
        return "held", None
    # A job comes before the unit's record, which still says `rejected` while a reworked unit is tested again.
    for job in (*line.active_jobs[machine.id].values(), *line.queued_jobs[machine.id].values()):
        if _awaits_work(job, unit_id):
            return ("go", job.hop.job_id) if _is_ready(job, unit_id) else ("not-yet", None)
    known = line.changes.presented_units
    if known.get(unit_id):
        return "rejected", None
    may_be_made = not line.specs[machine.id].takes_jobs and unit_id not in known
    return "go" if may_be_made else "not-expected", None


def _awaits_work(job: MachineJob, unit_id: str) -> bool:
    if not (hop_unit := job.hop.units.get(unit_id)):
        return False
    is_inside = hop_unit.status == "arrived" and not (hop_unit.trace or hop_unit.released)
    return hop_unit.status == "due" or (is_inside and job.route.units[unit_id].status == "moving")


def _is_ready(job: MachineJob, unit_id: str) -> bool:
    """Whether the machine has the job, and the machine before it has given its result.

    A job is dispatched while the station before is still working, so the unit may yet be a reject.
    """
    sender = job.route.sender_of(job.hop)
    has_result = not sender or sender.by_hand or bool(sender.units[unit_id].trace)
    return job.hop.phase == "accepted" and has_result
