"""An urgent alarm is in front of somebody for as long as it is active."""

import pytest

from floorline_contracts import mqtt
from floorline_contracts.exact_json import dumps
from line_gateway.domain.machine_alerts import ALARM
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import LINE

FIRE = {"alarmId": "A/1", "level": "emergency", "text": "Fire"}
URGENT, FOLLOW_UP = [(1, None)], [(2, "ana")]


@pytest.fixture
def harness():
    harness = LineHarness(LINE | {"machines": LINE["machines"][:1]})
    trip(harness)
    return harness


def trip(harness):
    harness.send_event("cut-01", "alarm-raised", **FIRE)


def clear(harness):
    harness.send_event("cut-01", "alarm-cleared", alarmId="A/1")


def shown(harness):
    rows = harness.find_all("line-alarm", subtype="emergency")
    return [(row.priority, row.metadata.get("acknowledgedBy")) for row in rows]


def answer(harness):
    harness.resolve(harness.find_one("line-alarm", subtype="emergency"))


def test_an_acknowledged_alarm_stays_in_view_until_the_machine_clears_it(harness):
    answer(harness)
    harness.reply("cut-01", "ack-alarm")
    assert "still active, acknowledged by ana" in harness.find_one("line-alarm").description
    for status in ("resolved", "cancelled"):
        harness.take_over()
        harness.end(harness.find_one("line-alarm"), status)
        harness.state("cut-01")
        assert shown(harness) == FOLLOW_UP
    clear(harness)
    assert (shown(harness), len(harness.commands("cut-01", "ack-alarm"))) == ([], 1)


def test_a_cancel_acknowledges_nothing(harness):
    harness.end(harness.find_one("line-alarm"), "cancelled")
    assert (shown(harness), harness.commands("cut-01", "ack-alarm")) == (URGENT, [])


@pytest.mark.parametrize("seconds", [0, 1, 10])
def test_a_new_trip_is_urgent_however_soon_it_follows_an_answer(harness, seconds):
    answer(harness)
    clear(harness)
    harness.wait(seconds)
    trip(harness)
    harness.sent.clear()
    harness.wait(6)
    assert (shown(harness), harness.commands("cut-01", "ack-alarm")) == (URGENT, [])


def test_a_new_trip_is_urgent_when_the_answer_came_between_the_clear_and_the_trip(harness):
    clear(harness)
    answer(harness)
    trip(harness)
    harness.wait(6)
    assert shown(harness) == URGENT


@pytest.mark.parametrize("cleared_again", [False, True])
def test_an_answer_that_is_overtaken_by_the_next_trip_does_not_acknowledge_it(harness, cleared_again):
    slow_answer = harness.end_undelivered(harness.find_one("line-alarm"), "resolved")
    clear(harness)
    harness.wait(1)
    trip(harness)
    if cleared_again:
        clear(harness)
    harness.apply_input(slow_answer)
    harness.wait(6)
    assert (shown(harness), harness.commands("cut-01", "ack-alarm")) == ([] if cleared_again else URGENT, [])


def test_an_acknowledged_alarm_that_gets_worse_is_urgent_again():
    harness = LineHarness()
    harness.send_event("cut-01", "alarm-raised", **FIRE | {"level": "critical"})
    harness.resolve(harness.find_one("line-alarm"))
    trip(harness)
    assert (shown(harness), len(harness.find_all("line-alarm"))) == (URGENT, 1)


def test_a_late_clear_reveals_a_new_trip(harness):
    answer(harness)
    late_clear = harness.next_event("cut-01", "alarm-cleared", alarmId="A/1")
    trip(harness)
    harness.wait(10)
    harness.publish("cut-01", "events", late_clear)
    assert shown(harness) == URGENT


@pytest.mark.parametrize("overtaken_by", ["its clear", "a reboot"])
def test_a_trip_that_nothing_will_clear_is_shown_once(overtaken_by):
    harness = LineHarness()
    late_trip = harness.next_event("cut-01", "alarm-raised", **FIRE)
    if overtaken_by == "its clear":
        clear(harness)
    else:
        harness.reboot("cut-01")
    harness.wait(10)
    harness.take_over()
    harness.publish("cut-01", "events", late_trip)
    assert shown(harness) == URGENT
    answer(harness)
    assert shown(harness) == []


def test_an_alarm_that_was_acknowledged_before_an_upgrade_gets_its_follow_up(harness):
    harness.end_undelivered(harness.find_one("line-alarm"), "resolved")
    machine = harness.line.machines["cut-01"]
    machine.alarms["A/1"].acknowledged_by, machine.alerts = "ana", {ALARM + "A/1": None}
    harness.state("cut-01")
    assert shown(harness) == FOLLOW_UP


def test_an_alarm_is_shown_though_its_event_is_refused():
    harness = LineHarness()
    harness.send_event("cut-01", "alarm-raised", **FIRE | {"text": "x" * mqtt.MAX_PAYLOAD_BYTES})
    cut_short = dumps(harness.next_event("cut-01", "alarm-raised", alarmId="A2", level="emergency"))[:-5]
    harness.publish("cut-01", "events", cut_short)
    harness.send_event("cut-01", "alarm-raised", level="emergency", text="Flood")
    rows = harness.find_all("line-alarm", priority=1)
    assert [row.subtype for row in rows] == ["emergency", "critical", "unreadable-alarm"]
    assert "Flood" in rows[-1].description
