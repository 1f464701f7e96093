"""The checks in order."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from floorline_contracts import mqtt
from floorline_sim.check import commands, jobs
from floorline_sim.check.probe import NotOffered, Probe, Wrong

Check = Callable[[Probe], Awaitable[None]]


@dataclass(frozen=True)
class Finding:
    rule: str
    verdict: Literal["ok", "wrong", "skipped"]
    detail: str = ""


class CannotCheck(Exception):
    pass


async def check_machine(
    probe: Probe,
    *,
    connect_sec: float,
    job: jobs.TrialJob | None,
    unplug: Callable[[], None] | None,
    announce: Callable[[str], None],
) -> AsyncIterator[Finding]:
    """`announce` tells the person of a wait, and `unplug` asks them to cut the machine off."""
    announce(f"Waiting for a state on {probe.address.channel('state')}")
    if not await probe.until(lambda: probe.online or probe.unreadable, connect_sec) or not probe.online:
        why = " ".join(probe.unreadable[:1]) or f"No online state came in {connect_sec:g} s."
        yield Finding("Sends its state on connecting", "wrong", why)
        return
    yield Finding("Sends its state on connecting", "ok")

    async def run_job(probe: Probe, job: jobs.TrialJob) -> None:
        announce(f"Dispatching a job. Feed the machine a unit as {jobs.UNIT_ID}")
        await jobs.runs_job_once(probe, job)

    async def wait_for_resends(probe: Probe, job: jobs.TrialJob) -> None:
        announce("Waiting for it to resend the job's events")
        await jobs.resends_until_acked(probe, job)

    async def wait_for_state(probe: Probe) -> None:
        announce(f"Waiting up to {mqtt.STATE_EVERY_SEC} s for its next state")
        await commands.sends_state_unasked(probe)

    async def cut_off(probe: Probe, ask: Callable[[], None]) -> None:
        ask()
        await commands.leaves_a_will(probe)

    no_job = "Needs --process and --recipe."
    checks: list[tuple[str, Check | str]] = [
        ("Retains its state", commands.retains_state),
        ("Answers report-state", commands.reports_state),
        ("Has the right time", commands.keeps_time),
        ("Accepts a cancel for an unknown job", commands.accepts_unknown_cancel),
        ("Ignores unknown fields", commands.ignores_unknown_fields),
        ("Refuses an unknown op", commands.refuses_unknown_op),
        ("Refuses an expired command", commands.refuses_expired),
        ("Refuses a command for another boot", commands.refuses_other_boot),
        ("Refuses a lower term", commands.refuses_lower_term),
        ("Answers report-state for any boot and term", commands.reports_state_to_anyone),
        ("Gives a repeated cmdId the same reply", commands.repeats_reply),
        ("Answers ack-alarm", commands.answers_ack_alarm),
        ("Survives a malformed command", commands.survives_nonsense),
        ("Changes over", partial(jobs.changes_over, job=job) if job else no_job),
        ("Remembers a cancel", partial(jobs.remembers_cancel, job=job) if job else no_job),
        ("Runs a job once, and reports each step", partial(run_job, job=job) if job else no_job),
        ("Resends events until they are acked", partial(wait_for_resends, job=job) if job else no_job),
        ("Numbers its events", jobs.numbers_events if job else no_job),
        ("Sends its state unasked", wait_for_state),
        ("Leaves a last will", partial(cut_off, ask=unplug) if unplug else "Needs --unplug."),
        ("Sends only valid messages", jobs.sends_valid_messages),
        ("Publishes at QoS 1", jobs.uses_qos_1),
    ]
    for rule, check in checks:
        if any(h.channel in mqtt.TO_MACHINE and h.payload not in probe.sent for h in probe.heard):
            raise CannotCheck("A gateway is commanding this machine. Check it on a broker that has none.")
        if isinstance(check, str):
            yield Finding(rule, "skipped", check)
            continue
        try:
            await check(probe)
        except Wrong as wrong:
            yield Finding(rule, "wrong", str(wrong))
        except NotOffered as absent:
            yield Finding(rule, "skipped", str(absent))
        else:
            yield Finding(rule, "ok")
