"""A machine that stands has an urgent escalation, also after somebody has acknowledged it."""

from datetime import timedelta

import pytest
from pydantic import ValidationError

from floorline_contracts.base import explain
from floorline_contracts.line_file import LineFile
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import LINE

CUTTER = LINE | {"machines": LINE["machines"][:1]}


@pytest.fixture
def harness():
    return LineHarness(CUTTER)


def stand(harness, seconds, mode="faulted"):
    harness.state("cut-01", mode=mode)
    harness.wait(0.5)
    harness.wait(seconds)


def shown(harness, kind="machine-faulted"):
    return [(row.priority, row.metadata.get("acknowledgedBy")) for row in harness.find_all(kind)]


def end(harness, kind, status="resolved", *, ladder_unfinished):
    row = harness.find_one(kind)
    harness.apply_input(harness.end_undelivered(row, status, ladder_unfinished=ladder_unfinished))


@pytest.mark.parametrize("mode", ["faulted", "emergency-stop"])
def test_a_lasting_fault_is_raised_once_and_closes_when_it_is_over(harness, mode):
    stand(harness, 20, mode)
    stand(harness, 1, "running")
    stand(harness, 20, mode)
    assert shown(harness) == []
    stand(harness, 15, mode)
    stand(harness, 1, "running")
    stand(harness, 10, mode)
    harness.take_over()
    stand(harness, 40, mode)
    assert shown(harness) == [(1, None)]
    stand(harness, 6, "idle")
    assert (shown(harness), len(harness.find_all("machine-faulted", "resolved"))) == ([], 1)


def test_the_operator_hears_of_a_fault_before_the_first_step_is_due():
    harness = LineHarness(CUTTER | {"ladder": [{"after": "10s", "role": "supervisor"}]})
    harness.send_event("cut-01", "mode", mode="faulted", reason="Die jam")
    stand(harness, 6)
    assert harness.find_one("machine-faulted").description.endswith("“Die jam”.")


def test_an_urgent_alarm_stands_for_the_fault_until_it_is_cleared(harness):
    harness.send_event("cut-01", "alarm-raised", alarmId="A", level="critical", text="Guard open")
    stand(harness, 60)
    harness.send_event("cut-01", "alarm-cleared", alarmId="A")
    stand(harness, 6)
    assert shown(harness) == []
    stand(harness, 31)
    assert shown(harness) == [(1, None)]


def test_stopped_units_stand_for_the_fault_until_they_are_decided(harness):
    harness.start("U1", stations=["cut-01", "packer"])
    stand(harness, 0)
    harness.reply("cut-01", "dispatch", "refused", reason="Faulted")
    since = harness.find_one("handoff-error").metadata["faultedSince"]
    stand(harness, 60)
    assert shown(harness) == []
    harness.decide("scrap")
    stand(harness, 31)
    assert harness.find_one("machine-faulted").metadata["faultedSince"] == since


@pytest.mark.parametrize("kind", ["machine-faulted", "machine-offline"])
def test_an_answer_ends_it_only_once_the_ladder_is_through(harness, kind):
    if kind == "machine-offline":
        harness.will("cut-01")
        harness.wait(16)
    else:
        stand(harness, 31)
    end(harness, kind, "cancelled", ladder_unfinished=True)
    assert shown(harness, kind) == [(1, None)]
    end(harness, kind, ladder_unfinished=True)
    assert shown(harness, kind) == [(2, "ana")]
    end(harness, kind, ladder_unfinished=False)
    harness.wait(40)
    assert shown(harness, kind) == []


def test_a_relapse_just_after_an_answer_is_raised(harness):
    stand(harness, 31)
    stand(harness, 1, "running")
    end(harness, "machine-faulted", ladder_unfinished=True)
    assert shown(harness) == []
    stand(harness, 31)
    assert shown(harness) == [(1, None)]


def test_a_step_of_the_clock_does_not_hurry_the_alert(harness):
    stand(harness, 10)
    harness.step_clock(timedelta(hours=1))
    stand(harness, 10)
    assert shown(harness) == []


@pytest.mark.parametrize(
    ("steps", "mistake"),
    [
        ([("10m", "lead"), ("5m", "manager")], "ladder[1].after: is sooner"),
        ([("60s", "lead"), ("1m", "lead")], 'ladder[1].role: "lead" already'),
        ([("5m", LINE["machines"][0]["role"])], "role of a machine"),
        ([("soon", "lead")], "ladder[0].after: write a duration"),
    ],
)
def test_a_mistake_in_a_ladder_is_named(steps, mistake):
    with pytest.raises(ValidationError) as refusal:
        LineFile.model_validate(LINE | {"ladder": [{"after": after, "role": role} for after, role in steps]})
    assert mistake in explain(refusal.value)
