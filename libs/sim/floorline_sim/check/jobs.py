"""Checks that make the machine run a job."""

from floorline_contracts import mqtt
from floorline_contracts.base import Model, Name, new_id
from floorline_sim.check.commands import request_state
from floorline_sim.check.probe import NotSupported, Probe, ProtocolViolation

UNIT_ID = "CHECK-1"
EXPECTED_EVENTS = ["arrived", "started", "finished", "released"]


class TrialJob(Model):
    """The job that the user allows the check to run, and how long it may take."""

    process: Name
    recipe: mqtt.Recipe
    within_sec: float

    def dispatch(self, probe: Probe, job_id: str) -> mqtt.Command:
        units = [mqtt.JobUnit(unit_id=UNIT_ID)]
        order = mqtt.Dispatch(job_id=job_id, process=self.process, recipe=self.recipe, units=units)
        return probe.command("dispatch", order.model_dump(exclude_none=True))


def _event_names(probe: Probe, job_id: str) -> list[str]:
    by_seq = {event.seq: event for event in probe.events if getattr(event, "job_id", None) == job_id}
    return [by_seq[seq].event for seq in sorted(by_seq)]


async def _lists_job(probe: Probe, job_id: str) -> bool:
    since = len(probe.states)
    await probe.expect("accepted", probe.command("report-state"))
    await probe.until(lambda: len(probe.states) > since)
    return bool(probe.online and job_id in probe.online.jobs)


async def changes_over(probe: Probe, job: TrialJob) -> None:
    """Checks a changeover to the trial job's recipe, the only one that the user has allowed."""
    reply = await probe.ask(probe.command("changeover", {"recipe": job.recipe.model_dump()}))
    if not reply:
        raise ProtocolViolation(f"No reply to a changeover command came in {probe.timeout_sec:g} s.")
    if reply.status == "refused":
        raise NotSupported(f"It refused, which it may: {reply.reason or 'no reason given'}.")

    def is_done() -> bool:
        state = probe.online
        return state is not None and state.mode != "changeover" and state.recipe in (None, job.recipe)

    await request_state(probe)
    if not await probe.until(is_done, job.within_sec):
        raise ProtocolViolation(
            f"It accepted a changeover, but {job.within_sec:g} s later its state"
            " still has the mode changeover, or another recipe."
        )


async def remembers_cancel(probe: Probe, job: TrialJob) -> None:
    job_id = new_id("check")
    cancel = {"jobId": job_id, "units": [UNIT_ID]}
    await probe.expect("accepted", probe.command("cancel", cancel))
    await probe.ask(job.dispatch(probe, job_id))
    if await _lists_job(probe, job_id) or set(_event_names(probe, job_id)) & set(EXPECTED_EVENTS):
        await probe.ask(probe.command("cancel", cancel))
        raise ProtocolViolation(
            "It took on a job whose only unit had been cancelled before the dispatch came."
        )


async def runs_job_once(probe: Probe, job: TrialJob) -> None:
    job_id = new_id("check")
    command = job.dispatch(probe, job_id)
    await probe.expect("accepted", command)
    await probe.expect("accepted", command, "It was the same dispatch, sent again.")
    if not await _lists_job(probe, job_id) and "finished" not in _event_names(probe, job_id):
        raise ProtocolViolation("It accepted the job, but its state does not list it in jobs.")
    if not await probe.until(lambda: "released" in _event_names(probe, job_id), job.within_sec):
        await probe.ask(probe.command("cancel", {"jobId": job_id, "units": [UNIT_ID]}))
    still_listed = await _lists_job(probe, job_id)
    if (steps := _event_names(probe, job_id)) != EXPECTED_EVENTS:
        raise ProtocolViolation(
            f"Its events for the job were [{', '.join(steps)}], not [{', '.join(EXPECTED_EVENTS)}]."
        )
    if still_listed and not await probe.until(lambda: probe.online and job_id not in probe.online.jobs):
        raise ProtocolViolation("Its state still lists the job after the last unit was released.")
