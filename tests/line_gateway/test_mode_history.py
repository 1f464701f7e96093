"""What the production log is told of a machine's mode, and of the parts that it works."""

import random
from datetime import timedelta

import pytest

from floorline_contracts.facts import LineObserved, ModeEntered, PartsCounted, UnitWorked
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line

CUT = "cut-01"


@pytest.fixture
def harness():
    harness = LineHarness(online=False)
    harness.began = harness.now
    harness.state(CUT, mode="running")
    return harness


def timeline(harness):
    """The seconds at which the mode changes, as the log orders them."""
    facts = [fact for fact in harness.emitted(ModeEntered) if fact.machine_id == CUT]
    points = {(fact.occurred_at - harness.began).total_seconds(): fact.mode for fact in facts}
    changes = []
    for second, mode in sorted(points.items()):
        if not changes or changes[-1][1] != mode:
            changes.append((second, mode))
    return changes


def at(harness, second):
    return harness.began + timedelta(seconds=second)


def test_only_a_state_with_another_mode_is_a_fact(harness):
    for mode in ("running", "faulted", "faulted", "running"):
        harness.wait(20)
        harness.state(CUT, mode=mode)
    assert timeline(harness) == [(0, "running"), (40, "faulted"), (80, "running")]
    assert len(harness.emitted(ModeEntered)) == 3


def test_a_mode_event_and_its_state_are_one_fact(harness):
    harness.wait(5)
    harness.send_event(CUT, "mode", mode="faulted", reason="Die jam")
    harness.state(CUT, mode="faulted")
    harness.state(CUT, mode="running", at=at(harness, 4))  # overtaken by the event
    assert [(fact.mode, fact.reason) for fact in harness.emitted(ModeEntered)][1:] == [("faulted", "Die jam")]


@pytest.mark.parametrize("alarm_first", [True, False])
def test_an_alarms_text_explains_a_fault(harness, alarm_first):
    harness.wait(5)
    steps = [
        lambda: harness.send_event(CUT, "alarm-raised", alarmId="A", level="critical", text="Door open"),
        lambda: harness.state(CUT, mode="faulted"),
    ]
    for step in steps if alarm_first else steps[::-1]:
        step()
        harness.wait(1)
    assert harness.emitted(ModeEntered)[-1].reason == "Door open"
    assert [mode for _, mode in timeline(harness)] == ["running", "faulted"]


@pytest.mark.parametrize(("will_after", "unknown_from"), [(10, 10), (80, 30)])
def test_the_mode_is_unknown_while_a_machine_is_offline(harness, will_after, unknown_from):
    harness.wait(will_after)
    harness.will(CUT)
    harness.wait(600 - will_after)
    harness.state(CUT, mode="running")
    assert timeline(harness) == [(0, "running"), (unknown_from, "unknown"), (600, "running")]


def test_the_mode_is_unknown_from_when_a_machine_fell_silent(harness):
    harness.wait(25)
    harness.state(CUT, mode="running")
    harness.wait(89)
    assert timeline(harness) == [(0, "running")]
    harness.wait(1)
    assert timeline(harness) == [(0, "running"), (25, "unknown")]


@pytest.mark.parametrize("ticks_first", [True, False])
def test_the_mode_is_unknown_while_no_gateway_heard_the_machine(harness, ticks_first):
    harness.wait(25)
    harness.state(CUT, mode="running")
    harness.now = at(harness, 3600)
    harness.take_over()
    if ticks_first:
        harness.wait(0)
    harness.state(CUT, mode="running")
    assert timeline(harness) == [(0, "running"), (25, "unknown"), (3600, "running")]


def test_states_that_the_broker_kept_fill_the_gateways_absence(harness):
    harness.now = at(harness, 600)
    harness.take_over()
    for second in range(30, 601, 30):
        harness.state(CUT, mode="faulted" if 200 < second < 400 else "running", at=at(harness, second))
    harness.wait(0)
    assert timeline(harness) == [(0, "running"), (210, "faulted"), (420, "running")]


@pytest.mark.parametrize("state_first", [True, False])
@pytest.mark.parametrize("will", [True, False])
def test_buffered_events_correct_the_unknown_time(harness, state_first, will):
    harness.send_event(CUT, "mode", mode="running")
    harness.wait(1)
    harness.state(CUT, mode="running")
    if will:
        harness.wait(45)
        harness.will(CUT)
    buffered = [
        harness.next_event(CUT, "alarm-cleared", alarmId="A", at=at(harness, 100)),
        harness.next_event(CUT, "mode", mode="faulted", at=at(harness, 300)),
        harness.next_event(CUT, "mode", mode="idle", at=at(harness, 900)),
    ]
    harness.now = at(harness, 1200)
    if state_first:
        harness.state(CUT, mode="idle")
    for event in buffered:
        harness.publish(CUT, "events", event)
        harness.wait(0)
    harness.state(CUT, mode="idle")
    assert timeline(harness) == [
        (0, "running"),
        (31 if will else 1, "unknown"),
        (100, "running"),
        (300, "faulted"),
        (900, "idle"),
    ]


def test_a_fault_from_before_the_will_lasts_through_the_outage(harness):
    fault = harness.next_event(CUT, "mode", mode="faulted", at=at(harness, 10))
    harness.wait(45)
    harness.will(CUT)
    harness.wait(600)
    harness.state(CUT, mode="faulted")
    harness.publish(CUT, "events", fault)
    assert timeline(harness) == [(0, "running"), (10, "faulted")]


def test_a_connector_that_could_not_see_its_plc_says_so_in_its_buffered_events(harness):
    modes = [(200, "running"), (300, "unknown"), (500, "idle")]
    buffered = [harness.next_event(CUT, "mode", mode=mode, at=at(harness, second)) for second, mode in modes]
    harness.wait(600)
    harness.state(CUT, mode="idle")
    for event in buffered:
        harness.publish(CUT, "events", event)
    assert timeline(harness) == [(0, "unknown"), *modes]


def test_a_removed_machine_is_unknown_and_only_known_modes_are_vouched_for(harness):
    for _ in range(6):
        harness.wait(10)
        harness.state(CUT, mode="running")
    assert [event.at for event in harness.emitted(LineObserved)] == [at(harness, 10), at(harness, 40)]
    harness.declare(line() | {"machines": []})
    for _ in range(4):
        harness.wait(1)
    harness.wait(60)
    assert timeline(harness) == [(0, "running"), (61, "unknown")]
    assert len(harness.emitted(LineObserved)) == 2


@pytest.mark.parametrize("seed", range(10))
def test_the_log_never_has_a_mode_that_the_machine_did_not_have(harness, seed):
    """The machine sends `mode` events, keeps them through outages, and loses them when it is switched off."""
    draw, mode, link, kept, truth = random.Random(seed), "running", "up", [], {}
    harness.send_event(CUT, "mode", mode=mode)
    for second in range(10, 4000, 10):
        harness.now = at(harness, second)
        if link == "up" and draw.random() < 0.04:
            link, back_at = draw.choice(["cut", "no-gateway", "off"]), second + draw.randrange(120, 600)
            if link == "off":
                harness.will(CUT)
        elif link != "up" and second >= back_at:
            if link == "off":
                harness.reboot(CUT)
                mode = "idle"
            elif link == "no-gateway":
                harness.take_over()
            link = "up"
        elif link != "off" and draw.random() < 0.1:
            mode = draw.choice(["running", "idle", "faulted"])
            kept.append(harness.next_event(CUT, "mode", mode=mode))
        if link == "up":
            state_after = draw.choice([0, len(kept)])
            for number, event in enumerate([*kept, None]):
                if number == state_after:
                    harness.state(CUT, mode=mode)
                if event:
                    harness.publish(CUT, "events", event)
            kept = []
        if link != "no-gateway":
            harness.wait(0)
        truth[second] = {"off": {"unknown"}, "up": {mode}}.get(link, {mode, "unknown"})
    changes = timeline(harness)
    last_heard = max(second for second, modes in truth.items() if "unknown" not in modes)
    for second in range(10, last_heard, 10):
        logged = [mode for since, mode in changes if since <= second][-1]
        about_to_be_lost = logged == "unknown" and "unknown" in truth[second + 10]
        assert logged in truth[second] or about_to_be_lost, second


def test_work_on_a_unit_carries_its_planned_quantity_and_the_ideal_cycle_time():
    harness = LineHarness(line(cut={"idealCycleSec": 0.5}))
    harness.start({"unitId": "U1", "quantity": 24})
    harness.work(CUT)
    [fact] = harness.emitted(UnitWorked)
    assert (fact.work.parts.planned_quantity, fact.work.parts.ideal_cycle_sec) == (24, 0.5)


@pytest.mark.parametrize("container_size", [None, 10])
def test_a_machine_that_both_counts_and_names_its_parts_has_each_counted_once(container_size):
    harness = LineHarness(line(cut={"containerSize": container_size}))
    harness.send_event(CUT, "counted", good=0)
    for number in range(1, 26):
        harness.send_event(CUT, "made", unitId=f"U{number}", result="ok")
        harness.send_event(CUT, "counted", good=number)
    harness.wait(20)
    named = [fact for fact in harness.emitted(UnitWorked) if fact.work.parts]
    assert len(named) + sum(fact.good for fact in harness.emitted(PartsCounted)) == 25
