"""Checks that make the machine work, and checks of all that it sent."""

from itertools import pairwise

from floorline_contracts import mqtt
from floorline_contracts.base import Model, Name, new_id
from floorline_sim.check.commands import fresh_state
from floorline_sim.check.probe import NotOffered, Probe, Wrong

UNIT_ID = "CHECK-1"
STEPS = ["arrived", "started", "finished", "released"]
FIRST_RESEND_SEC = 30


class TrialJob(Model):
    process: Name
    recipe: mqtt.Recipe
    within_sec: float

    def dispatch(self, probe: Probe, job_id: str) -> mqtt.Command:
        units = [mqtt.JobUnit(unit_id=UNIT_ID)]
        order = mqtt.Dispatch(job_id=job_id, process=self.process, recipe=self.recipe, units=units)
        return probe.command("dispatch", order.model_dump(exclude_none=True))


def _steps(probe: Probe, job_id: str) -> list[str]:
    by_seq = {event.seq: event for event in probe.events if getattr(event, "job_id", None) == job_id}
    return [by_seq[seq].event for seq in sorted(by_seq)]


async def _holds(probe: Probe, job_id: str) -> bool:
    since = len(probe.states)
    await probe.expect("accepted", probe.command("report-state"))
    await probe.until(lambda: len(probe.states) > since)
    return bool(probe.online and job_id in probe.online.jobs)


async def changes_over(probe: Probe, job: TrialJob) -> None:
    """To the recipe that the trial job is about to use, and to no other."""
    reply = await probe.ask(probe.command("changeover", {"recipe": job.recipe.model_dump()}))
    if not reply:
        raise Wrong(f"No reply to a changeover command came in {probe.patience:g} s.")
    if reply.status == "refused":
        raise NotOffered(f"It refused, which it may: {reply.reason or 'no reason given'}.")

    def is_done() -> bool:
        state = probe.online
        return state is not None and state.mode != "changeover" and state.recipe in (None, job.recipe)

    await fresh_state(probe)
    if not await probe.until(is_done, job.within_sec):
        raise Wrong(
            f"It accepted a changeover, but {job.within_sec:g} s later its state"
            " still has the mode changeover, or another recipe."
        )


async def remembers_cancel(probe: Probe, job: TrialJob) -> None:
    job_id = new_id("check")
    cancel = {"jobId": job_id, "units": [UNIT_ID]}
    await probe.expect("accepted", probe.command("cancel", cancel))
    await probe.ask(job.dispatch(probe, job_id))
    if await _holds(probe, job_id) or set(_steps(probe, job_id)) & set(STEPS):
        await probe.ask(probe.command("cancel", cancel))
        raise Wrong("It took on a job whose only unit had been cancelled before the dispatch came.")


async def runs_job_once(probe: Probe, job: TrialJob) -> None:
    job_id = new_id("check")
    command = job.dispatch(probe, job_id)
    await probe.expect("accepted", command)
    await probe.expect("accepted", command, "It was the same dispatch, sent again.")
    if not await _holds(probe, job_id) and "finished" not in _steps(probe, job_id):
        raise Wrong("It accepted the job, but its state does not list it in jobs.")
    if not await probe.until(lambda: "released" in _steps(probe, job_id), job.within_sec):
        await probe.ask(probe.command("cancel", {"jobId": job_id, "units": [UNIT_ID]}))
    still_listed = await _holds(probe, job_id)
    if (steps := _steps(probe, job_id)) != STEPS:
        raise Wrong(f"Its events for the job were [{', '.join(steps)}], not [{', '.join(STEPS)}].")
    if still_listed and not await probe.until(lambda: probe.online and job_id not in probe.online.jobs):
        raise Wrong("Its state still lists the job after the last unit was released.")


async def resends_until_acked(probe: Probe, job: TrialJob, first_sec: float = FIRST_RESEND_SEC) -> None:
    """Nothing has been acked so far. It then acks all but the last event, which alone must go on coming."""

    def seqs(since: int = 0) -> list[int]:
        return [event.seq for event in probe.events[since:]]

    async def ack(seq: int) -> None:
        await probe.publish("ack", mqtt.encode(mqtt.Ack(boot_id=probe.states[-1].boot_id, seq=seq)))
        await fresh_state(probe)

    if not await probe.until(lambda: len(seqs()) > len(set(seqs())), first_sec):
        raise NotOffered(f"None came again in {first_sec:g} s. That is allowed, but an outage can lose some.")
    last = max(seqs())
    await ack(last - 1)
    since = len(probe.events)
    await probe.until(lambda: seqs(since).count(last) > 1, job.within_sec)
    again = seqs(since)
    await ack(last)
    if last not in again:
        raise Wrong(f"After an ack through {last - 1} it stopped resending event {last}.")
    # What came before the first copy may have been on its way already.
    if acked := [seq for seq in again[again.index(last) :] if seq < last]:
        raise Wrong(f"It goes on resending event {acked[0]} after an ack through {last - 1}.")


async def numbers_events(probe: Probe) -> None:
    boot_id = probe.states[-1].boot_id
    by_seq: dict[int, mqtt.MachineEvent] = {}
    for event in probe.events:
        if event.boot_id != boot_id:
            raise Wrong(f"An event names boot {event.boot_id}, but the state names {boot_id}.")
        if by_seq.setdefault(event.seq, event) != event:
            raise Wrong(
                f"Two different events have seq {event.seq}. Count up, and resend an event unchanged."
            )
    for before, after in pairwise(sorted(by_seq)):
        if after != before + 1:
            raise Wrong(f"seq jumps from {before} to {after}.")


async def sends_valid_messages(probe: Probe) -> None:
    if probe.unreadable:
        raise Wrong(" ".join(list(dict.fromkeys(probe.unreadable))[:5]))


async def uses_qos_1(probe: Probe) -> None:
    if channels := sorted({heard.channel for heard in probe.heard if heard.qos < 1}):
        raise Wrong(f"It publishes on {', '.join(channels)} at QoS 0, which can lose messages.")
