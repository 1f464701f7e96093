"""A machine that floods messages or alarms gets one row, and hides nothing that matters."""

from datetime import timedelta

import pytest

from floorline_contracts.lines import MachineAlarmRaised
from line_gateway.domain.machines import floods
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import LINE


@pytest.fixture
def harness():
    return LineHarness(LINE | {"machines": LINE["machines"][:1]})


def trip(harness, *names, level="critical"):
    for name in names:
        harness.send_event("cut-01", "alarm-raised", alarmId=f"A{name}", level=level, text="Jam")


def clear(harness, *names):
    for name in names:
        harness.send_event("cut-01", "alarm-cleared", alarmId=f"A{name}")


def wait(harness, seconds):
    harness.wait(0)
    for _ in range(seconds // 10):
        harness.state("cut-01")
        harness.wait(10)


def shown(harness, subtype, status="pending"):
    return harness.find_all("line-alarm", status, subtype=subtype)


def test_a_new_alarm_id_each_time_gets_one_row_beyond_the_first_ten(harness):
    trip(harness, *range(300))
    assert (len(shown(harness, "critical")), len(shown(harness, "alarm-flood"))) == (10, 1)
    trip(harness, "fire", level="emergency")
    assert len(shown(harness, "emergency")) == 1
    assert harness.acked("cut-01") == 301


def test_so_does_one_that_is_cleared_each_time_and_the_row_closes_after_the_flood(harness):
    for name in range(150):
        trip(harness, name)
        clear(harness, name)
        harness.state("cut-01")
        harness.wait(1)
    assert (len(shown(harness, "critical", None)), len(shown(harness, "alarm-flood", None))) == (10, 1)
    assert len(harness.emitted(MachineAlarmRaised)) == 150
    wait(harness, 70)
    assert harness.find_all("line-alarm") == []
    trip(harness, "next")
    assert len(shown(harness, "critical")) == 1


def test_an_alarm_of_a_flood_stays_in_view_until_it_has_a_row_of_its_own(harness):
    trip(harness, *range(12))
    harness.resolve(*shown(harness, "alarm-flood"))
    harness.take_over()
    wait(harness, 130)
    [follow_up] = shown(harness, "alarm-flood")
    assert (follow_up.priority, follow_up.metadata["acknowledgedBy"]) == (2, "ana")
    clear(harness, *range(10))
    wait(harness, 80)
    assert [row.metadata["alarmId"] for row in harness.find_all("line-alarm")] == ["A10", "A11"]


def test_an_alarm_with_a_row_keeps_it_through_a_flood(harness):
    trip(harness, *range(20))
    harness.resolve(shown(harness, "critical")[0])
    trip(harness, 0, level="emergency")
    assert [(row.metadata["alarmId"], row.priority) for row in shown(harness, "emergency")] == [("A0", 1)]


def test_a_machine_that_reboots_with_each_alarm_is_limited_too(harness):
    for name in range(15):
        trip(harness, name)
        harness.reboot("cut-01")
        wait(harness, 20)
    assert (len(shown(harness, "critical")), len(shown(harness, "alarm-flood"))) == (10, 1)


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(floods, "MAX_MESSAGES", 50)


def test_a_flood_of_messages_gets_one_row_and_loses_no_work(harness, low_limit):
    for _ in range(3):
        trip(harness, *range(100), level="info")
        clear(harness, *range(100))
        logged = len(harness.logged)
        harness.publish("cut-01", "events", b"noise")
        assert len(harness.logged) == logged
        wait(harness, 60)
    assert len(shown(harness, "message-flood", None)) == 1
    assert len(harness.emitted(MachineAlarmRaised)) <= 150
    assert set(harness.refusals) == {"cut-01 is over its limit of 50 messages a minute."}

    trip(harness, *range(60), level="info")
    trip(harness, "jam")
    harness.start("U1", stations=["cut-01"])
    harness.work("cut-01")
    assert (harness.statuses(), len(shown(harness, "critical"))) == ({"U1": "done"}, 1)
    wait(harness, 130)
    assert shown(harness, "message-flood") == []


def test_a_backlog_that_comes_at_once_is_no_flood(harness, low_limit):
    for ago in range(200, 0, -1):
        at = harness.now - timedelta(seconds=2 * ago)
        harness.send_event("cut-01", "alarm-raised", alarmId=f"A{ago}", level="info", text="Low", at=at)
    assert (shown(harness, "message-flood", None), harness.refusals) == ([], [])


def test_a_few_large_messages_are_a_flood_too(harness, low_limit):
    for _ in range(3):
        harness.publish("cut-01", "events", b"x" * 200_000)
    assert len(shown(harness, "message-flood")) == 1
    wait(harness, 130)
    assert shown(harness, "message-flood") == []
