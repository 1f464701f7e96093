"""Which connector may serve a line, whose messages count, and which server a password is for."""

from datetime import timedelta

import pytest

from floorline_contracts.source import Source
from line_gateway.domain.connectors import Claimant, LineClaim, may_serve
from line_gateway.sources.source_secrets import account_of
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import LINE
from tests.line_gateway.pressing import Press, press_line

BUILT_IN, OTHER_BUILT_IN = Claimant("built-in/a", None), Claimant("built-in/b", None)
BOX, TWIN = Claimant("line/a", "token-1"), Claimant("line/b", "token-1")


@pytest.mark.parametrize(
    ("holder", "silent_sec", "token", "asking", "connected_sec", "serves"),
    [
        (None, 0, None, BUILT_IN, 0, True),
        (None, 0, "token-1", BUILT_IN, 0, True),
        (BUILT_IN, 0, "token-1", BUILT_IN, 0, True),
        (BUILT_IN, 0, "token-1", BOX, 0, True),
        (BUILT_IN, 29, None, OTHER_BUILT_IN, 9999, False),
        (BUILT_IN, 30, None, OTHER_BUILT_IN, 30, True),
        (BOX, 9999, "token-1", BUILT_IN, 9999, False),
        (BOX, 9999, "token-2", BUILT_IN, 9999, False),
        (BOX, 0, None, BUILT_IN, 0, True),
        (BOX, 0, "token-1", TWIN, 9999, False),
        (BOX, 9999, "token-1", TWIN, 29, False),
        (BOX, 30, "token-1", TWIN, 30, True),
        (BOX, 0, "token-2", Claimant("line/a", "token-2"), 0, True),
        (BOX, 0, "token-2", Claimant("line/b", "token-2"), 0, True),
    ],
)
def test_who_may_serve_a_line(holder, silent_sec, token, asking, connected_sec, serves):
    claim = LineClaim(holder, timedelta(seconds=silent_sec), token)
    assert may_serve(claim, asking, timedelta(seconds=connected_sec), timedelta(seconds=30)) == serves


def test_a_machine_with_a_source_is_heard_only_in_its_connectors_term():
    source = {"url": "modbus://plc.example:502/1", "tags": {"running": {"address": "coil:0"}}}
    press = {"machineId": "press-01", "process": "stamp", "source": source}
    floor = LineHarness(LINE | {"machines": [*LINE["machines"], press]}, online=False)
    floor.line.connector_term = "term2"
    alarm = {"alarmId": "jam", "level": "critical", "text": "Jam"}

    floor.boots["press-01"] = "term1-a"
    floor.state("press-01")
    floor.send_event("press-01", "alarm-raised", **alarm)
    assert ["not from the connector that serves it" in each.refusal for each in floor.logged] == [True, True]
    assert not floor.line.machines["press-01"].online
    assert (floor.alerts, floor.sent) == ({}, [])

    floor.boots["press-01"] = "term2-a"
    for machine in ("press-01", "cut-01"):
        floor.state(machine)
        assert floor.line.machines[machine].online


@pytest.mark.parametrize("after", [press_line(), LINE], ids=["source", "machine"])
@pytest.mark.parametrize(("mode", "alarms"), [("idle", 0), ("running", 1), (None, 1)])
def test_removing_a_source_that_may_have_unsent_counts_is_reported(after, mode, alarms):
    floor = Press()
    floor.declare(press_line(source={"url": "logix://plc.example/0", "tags": {"good": {"address": "Good"}}}))
    floor.state("press-01", mode=mode or "idle")
    if not mode:
        floor.publish("press-01", "state", {"online": False, "bootId": floor.boots["press-01"]})
    for _ in range(2):
        floor.declare(after)
        floor.wait(1)
    assert floor.alarms() == ["source-removed"] * alarms


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"url": "opc.tcp://PLC.example/other/path", "pollSec": 1, "security": "encrypt"}, True),
        ({"url": "opc.tcp://other.example:4840"}, False),
        ({"url": "opc.tcp://plc.example:4841"}, False),
        ({"security": "none"}, False),
        ({"user": "other"}, False),
        ({"url": "sparkplug://a/b/c", "broker": "mqtt://plc.example:4840"}, False),
    ],
)
def test_a_password_is_for_one_user_at_one_server(change, same):
    source = {"url": "opc.tcp://plc.example:4840", "user": "mes"}
    assert (account_of(Source(**source)) == account_of(Source(**source | change))) == same
