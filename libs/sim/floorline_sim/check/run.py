"""Runs the checks in order, and yields a finding for each rule."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from floorline_contracts import mqtt
from floorline_sim.check import commands, delivery, jobs, reports
from floorline_sim.check.probe import NotSupported, Probe, ProtocolViolation

Check = Callable[[Probe], Awaitable[str | None]]

COMMAND_RULES: list[tuple[str, Check]] = [
    ("Answers ack-alarm", commands.answers_ack_alarm),
    ("Ignores unknown fields", commands.ignores_unknown_fields),
    ("Refuses an unknown op", commands.refuses_unknown_op),
    ("Refuses an expired command", commands.refuses_expired),
    ("Refuses a command for another boot", commands.refuses_other_boot),
    ("Refuses a lower term", commands.refuses_lower_term),
    ("Answers report-state for any boot and term", commands.reports_state_for_any_boot_and_term),
    ("Gives a repeated cmdId the same reply", commands.repeats_reply),
    ("Survives a malformed command", commands.survives_malformed_command),
]

#: Each is checked if the machine has sent an event of one of its kinds.
REPORT_RULES: list[tuple[str, Sequence[type[mqtt.Timed]], Check]] = [
    ("Counts in running totals", [mqtt.CountReported], reports.counts_in_totals),
    ("Counts often enough", [mqtt.CountReported], reports.counts_often),
    ("Names each unit once", [mqtt.Made], reports.names_each_unit_once),
    ("Names its lots", [mqtt.LotLoaded], reports.names_its_lots),
    ("Keeps its state in step with its mode events", [mqtt.ModeReported], reports.keeps_mode_in_step),
    ("Takes a verdict", [mqtt.Presented], reports.takes_a_verdict),
    (
        "Dates its events",
        [mqtt.CountReported, mqtt.Made, mqtt.LotLoaded, mqtt.ModeReported],
        reports.dates_its_events,
    ),
]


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
    reports_within_sec: float | None = None,
) -> AsyncIterator[Finding]:
    """`announce` shows the user a progress message, and `unplug` asks them to disconnect the machine.

    `reports_within_sec` is for a machine that only reports: how long it may take to report some parts.
    """
    announce(f"Waiting for a state on {probe.address.channel('state')}")
    if not await probe.until(lambda: probe.online or probe.decode_errors, connect_sec) or not probe.online:
        why = " ".join(probe.decode_errors[:1]) or f"No online state came in {connect_sec:g} s."
        yield Finding("Sends its state on connecting", "wrong", why)
        return
    yield Finding("Sends its state on connecting", "ok")

    probe.takes_jobs = reports_within_sec is None
    for rule, check in _checks(probe, job, reports_within_sec, unplug, announce):
        if any(m.channel in mqtt.TO_MACHINE and m.payload not in probe.sent for m in probe.messages):
            raise CannotCheck("A gateway is commanding this machine. Check it on a broker that has none.")
        if isinstance(check, str):
            yield Finding(rule, "skipped", check)
            continue
        try:
            detail = await check(probe)
        except ProtocolViolation as violation:
            yield Finding(rule, "wrong", str(violation))
        except NotSupported as unsupported:
            yield Finding(rule, "skipped", str(unsupported))
        else:
            yield Finding(rule, "ok", detail or "")


def _checks(
    probe: Probe,
    job: jobs.TrialJob | None,
    reports_within_sec: float | None,
    unplug: Callable[[], None] | None,
    announce: Callable[[str], None],
) -> Iterator[tuple[str, Check | str]]:
    """Yields each rule with its check, or with the reason for skipping it.

    It is lazy, because which events the machine sends is known only once the earlier checks have run.
    """

    def after(prompt: Callable[[], None], check: Check) -> Check:
        async def prompted(probe: Probe) -> str | None:
            prompt()
            return await check(probe)

        return prompted

    def announced(text: str, check: Check) -> Check:
        return after(partial(announce, text), check)

    yield "Retains its state", commands.retains_state
    yield "Answers report-state", commands.reports_state
    yield "Has the right time", commands.keeps_time
    if probe.takes_jobs:
        yield "Accepts a cancel for an unknown job", commands.accepts_unknown_cancel
    yield from COMMAND_RULES

    no_job = "Needs --process and --recipe."
    if reports_within_sec:
        watch = partial(reports.reports_parts, within_sec=reports_within_sec)
        yield "Reports its parts", announced("Run the machine until it has reported parts twice", watch)
    else:
        feed = f"Dispatching a job. Feed the machine a unit as {jobs.UNIT_ID}"
        yield "Changes over", partial(jobs.changes_over, job=job) if job else no_job
        yield "Remembers a cancel", partial(jobs.remembers_cancel, job=job) if job else no_job
        yield (
            "Runs a job once, and reports each step",
            announced(feed, partial(jobs.runs_job_once, job=job)) if job else no_job,
        )

    within_sec = job.within_sec if job else reports_within_sec
    resends = partial(delivery.resends_until_acked, within_sec=within_sec or 0)
    yield (
        "Resends events until they are acked",
        announced("Waiting for it to resend its events", resends) if within_sec else no_job,
    )
    yield "Numbers its events", delivery.numbers_events if within_sec else no_job
    yield (
        "Sends its state unasked",
        announced(f"Waiting up to {mqtt.STATE_EVERY_SEC} s for its next state", commands.sends_state_unasked),
    )
    for rule, kinds, check in REPORT_RULES:
        if any(map(probe.events_of, kinds)):
            yield rule, check
        elif not probe.takes_jobs:
            yield rule, "It sent no such event."
    yield "Leaves a last will", after(unplug, commands.leaves_a_will) if unplug else "Needs --unplug."
    yield "Sends only valid messages", delivery.sends_valid_messages
    yield "Publishes at QoS 1", delivery.uses_qos_1
