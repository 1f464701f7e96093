"""What the gateway reports of people's answers, and of machines that have been told to stand still."""

import pytest

from line_gateway.domain import inputs, turn
from tests.line_gateway.harness import LineHarness


def jammed():
    harness = LineHarness()
    harness.start("U1")
    job = harness.reply("cut-01", "dispatch")["jobId"]
    harness.send_event("cut-01", "transfer-failed", jobId=job, errorCode="jam", direction="in")
    harness.reply("cut-01", "cancel")
    return harness, harness.find_one("handoff-error")


@pytest.mark.parametrize(
    ("then", "carried_out"),
    [
        (lambda t: t.reply("cut-01", "dispatch"), True),
        (lambda t: t.reply("cut-01", "dispatch", "refused"), False),
        (lambda t: t.wait(16), False),
        (lambda t: t.apply_input(inputs.RouteCancelRequested(t.latest)), False),
    ],
)
def test_a_retry_has_no_outcome_until_the_machine_has_its_job_or_never_will(then, carried_out):
    harness, stop = jammed()
    harness.decide("retry")
    harness.take_over()
    harness.state("cut-01")
    assert stop.carried_out is None
    then(harness)
    assert stop.carried_out is carried_out


@pytest.mark.parametrize("decision", ["scrap", "manual"])
def test_other_decisions_are_carried_out_in_the_turn_that_applies_them(decision):
    harness, stop = jammed()
    harness.decide(decision)
    assert stop.carried_out is True


def test_a_decision_that_the_line_has_overtaken_is_not_carried_out():
    harness, stop = jammed()
    answer = harness.end_undelivered(stop, "resolved", {"decision": "scrap"})
    harness.apply_input(inputs.RouteCancelRequested(harness.latest))
    harness.apply_input(answer)
    assert stop.carried_out is False


def test_an_answer_on_which_the_rules_failed_is_not_carried_out():
    harness, stop = jammed()
    answer = harness.end_undelivered(stop, "resolved", {"decision": "scrap"})
    harness.turn(lambda: turn.skip(harness.line, answer))
    assert stop.carried_out is False


@pytest.mark.parametrize(("op", "halted"), [("pause", "paused"), ("stop", "stopped")])
@pytest.mark.parametrize("ending", ["resume", "start", "its own panel", "reboot"])
def test_a_machine_is_halted_from_accepting_the_command_until_it_goes_back_to_work(op, halted, ending):
    harness = LineHarness()

    def command(op, status="accepted"):
        harness.create_as_user("cut-cell", "machine-command", siteId="site-1", lineId="line-1", op=op)
        harness.reply("cut-01", op, status)
        return harness.line.machines["cut-01"].halted

    assert command(op, "refused") is None
    assert command(op) == halted
    harness.take_over()
    harness.state("cut-01")
    assert harness.line.machines["cut-01"].halted == halted
    if ending == "reboot":
        harness.reboot("cut-01")
    elif ending == "its own panel":
        harness.state("cut-01", mode="running")
    else:
        command(ending)
    assert harness.line.machines["cut-01"].halted is None
