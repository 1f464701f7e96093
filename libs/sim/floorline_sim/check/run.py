"""Runs the checks in order, and yields a finding for each rule."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from floorline_contracts import mqtt
from floorline_sim.check import commands, jobs
from floorline_sim.check.probe import NotSupported, Probe, ProtocolViolation

Check = Callable[[Probe], Awaitable[None]]


@dataclass(frozen=True)
class Finding:
    rule: str
    verdict: Literal["ok", "wrong", "skipped"]
    detail: str = ""


class CannotCheck(Exception):
    """The check had to stop, for a reason that is not the machine's fault."""


async def check_machine(
    probe: Probe,
    *,
    connect_sec: float,
    job: jobs.TrialJob | None,
    unplug: Callable[[], None] | None,
    announce: Callable[[str], None],
) -> AsyncIterator[Finding]:
    """`announce` shows the user a progress message, and `unplug` asks them to disconnect the machine."""
    announce(f"Waiting for a state on {probe.address.channel('state')}")
    if not await probe.until(lambda: probe.online or probe.decode_errors, connect_sec) or not probe.online:
        why = " ".join(probe.decode_errors[:1]) or f"No online state came in {connect_sec:g} s."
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

    async def wait_for_will(probe: Probe, ask: Callable[[], None]) -> None:
        ask()
        await commands.leaves_a_will(probe)

    no_job = "Needs --process and --recipe."
    # A string in place of a check is the reason for skipping it.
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
        ("Answers report-state for any boot and term", commands.reports_state_for_any_boot_and_term),
        ("Gives a repeated cmdId the same reply", commands.repeats_reply),
        ("Answers ack-alarm", commands.answers_ack_alarm),
        ("Survives a malformed command", commands.survives_malformed_command),
        ("Changes over", partial(jobs.changes_over, job=job) if job else no_job),
        ("Remembers a cancel", partial(jobs.remembers_cancel, job=job) if job else no_job),
        ("Runs a job once, and reports each step", partial(run_job, job=job) if job else no_job),
        ("Resends events until they are acked", partial(wait_for_resends, job=job) if job else no_job),
        ("Numbers its events", jobs.numbers_events if job else no_job),
        ("Sends its state unasked", wait_for_state),
        ("Leaves a last will", partial(wait_for_will, ask=unplug) if unplug else "Needs --unplug."),
        ("Sends only valid messages", jobs.sends_valid_messages),
        ("Publishes at QoS 1", jobs.uses_qos_1),
    ]
    for rule, check in checks:
        if any(m.channel in mqtt.TO_MACHINE and m.payload not in probe.sent for m in probe.messages):
            raise CannotCheck("A gateway is commanding this machine. Check it on a broker that has none.")
        if isinstance(check, str):
            yield Finding(rule, "skipped", check)
            continue
        try:
            await check(probe)
        except ProtocolViolation as violation:
            yield Finding(rule, "wrong", str(violation))
        except NotSupported as unsupported:
            yield Finding(rule, "skipped", str(unsupported))
        else:
            yield Finding(rule, "ok")
