"""The gateway's answer to a machine that asks whether it may work on a unit."""

from datetime import timedelta

from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line


def verdict(harness, machine, unit_id, known=None):
    harness.line.changes.presented_units = known or {}
    harness.send_event(machine, "presented", requestId="1", unitId=unit_id)
    return harness.reply(machine, "verdict")["verdict"]


def test_a_unit_gets_a_go_once_the_machine_has_its_job_and_the_station_before_has_passed_it():
    harness = LineHarness()
    harness.start("U1")
    assert verdict(harness, "cut-01", "U1") == "not-yet"
    assert verdict(harness, "bond-01", "U1") == "not-expected"
    job = harness.accept_job("cut-01")
    assert verdict(harness, "cut-01", "U1") == "go"
    assert harness.commands("cut-01", "verdict")[-1]["args"]["jobId"] == job
    harness.reply("bond-01", "dispatch")
    assert verdict(harness, "bond-01", "U1") == "not-yet"
    harness.finish("cut-01", job, "U1")
    assert verdict(harness, "bond-01", "U1") == "go"
    assert verdict(harness, "cut-01", "U1") == "not-expected"


def test_a_held_or_rejected_unit_gets_no_go():
    harness = LineHarness()
    harness.start("U1", "U2")
    job = harness.accept_job("cut-01")
    harness.reply("bond-01", "dispatch")
    harness.finish("cut-01", job, "U1")
    harness.finish("cut-01", job, "U2", result="reject")
    harness.hold("U1")
    assert verdict(harness, "bond-01", "U1") == "held"
    assert verdict(harness, "bond-01", "U2", {"U2": True}) == "rejected"


def test_a_machine_that_names_its_units_may_make_only_a_new_one():
    file = line()
    file["machines"].append({"machineId": "weld-01", "process": "weld"})
    harness = LineHarness(file)
    assert verdict(harness, "weld-01", "A1") == "go"
    assert verdict(harness, "weld-01", "A1", {"A1": False}) == "not-expected"


def test_a_question_that_waited_through_an_outage_is_not_answered():
    harness = LineHarness()
    harness.send_event(
        "cut-01", "presented", requestId="1", unitId="U1", at=harness.now - timedelta(minutes=5)
    )
    assert (harness.commands("cut-01", "verdict"), harness.acked("cut-01")) == ([], 1)
