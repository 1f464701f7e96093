"""Machines that take no jobs: their line file, the units that they name, and their modes."""

import pytest
from pydantic import ValidationError

from floorline_contracts import facts, lines, mqtt
from floorline_contracts.base import explain
from floorline_contracts.exact_json import dumps
from floorline_contracts.line_file import LineFile
from floorline_contracts.mqtt_reader import read
from floorline_runtime.problems import Invalid
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line
from tests.line_gateway.pressing import PRESS, Press, press_line


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"role": "press"}, "machines[0].queueDepth: a machine that takes jobs needs it"),
        ({"then": ["nowhere"]}, 'machines[0].then[0]: "nowhere" is not a machine'),
        ({"then": ["cut-01", "press-01"]}, 'machines[0].then[1]: "press-01" only reports'),
        ({"rework": {"role": "fixer"}}, "machines[0].rework: a machine that only reports"),
        ({"containerSize": 0}, "machines[0].containerSize"),
        ({"containerSize": True}, "machines[0].containerSize"),
    ],
)
def test_a_mistake_in_the_file_is_named(changes, error):
    with pytest.raises(ValidationError) as raised:
        LineFile.model_validate(press_line(**changes))
    assert error in explain(raised.value)


def test_machines_of_one_process_are_alternatives_and_one_that_only_reports_is_no_station():
    file = press_line()
    file["machines"] += [PRESS | {"machineId": "press-02"}, file["machines"][1] | {"machineId": "cut-02"}]
    parsed = LineFile.model_validate(file)
    assert [each.machine_id for each in parsed.stages["stamp"]] == ["press-01", "press-02"]
    assert parsed.default_stations == ["cut-01", "bond-01", "inspect-01", "packer"]
    with pytest.raises(Invalid, match="press-01 only reports"):
        Press().start("U1", stations=["press-01"])


def test_units_stop_at_a_machine_that_no_longer_takes_jobs():
    harness, file = LineHarness(online=False), line()
    harness.start("U1")
    file["machines"][0] = {"machineId": "cut-01", "process": "cut"}
    harness.declare(file)
    assert harness.find_one("handoff-error").metadata["detail"] == "cut-01 no longer takes jobs."


def test_a_made_unit_has_its_lots_and_order_is_booked_and_joins_the_line():
    press = Press(then=["bond-01"])
    press.order("PO-1")
    press.coil("C-1")
    press.wait(1)
    press.make("A1", quantity=2, materials=[{"material": "nut", "lot": "N-1"}])
    assert (press.lots(), press.booked()) == ([["N-1", "C-1"]], [2])
    assert press.find_one("handoff").items["release/A1"].metadata["lots"] == ["N-1", "C-1"]
    press.work("bond-01")
    assert press.commands("bond-01", "dispatch")[0]["args"]["orderRef"] == "PO-1"
    assert press.status("A1") == "done"


@pytest.mark.parametrize(
    ("fields", "code", "decisions"),
    [
        ({"result": "reject"}, "sender-rejected", ["manual", "scrap"]),
        ({"measurements": {"amps": 9}}, "sender-rejected", ["manual", "scrap"]),
        ({"result": "NOK"}, "unreadable-result", ["accept", "manual", "scrap"]),
        ({"quantity": "many"}, "unreadable-result", ["accept", "manual", "scrap"]),
    ],
)
def test_a_made_unit_that_is_rejected_or_in_doubt_stops_and_cannot_be_retried(fields, code, decisions):
    press = Press(limits={"amps": {"max": 5}}, then=["packer"])
    press.make("A1", **{"measurements": {"amps": 1}} | fields)
    press.decide("retry")
    row = press.find_one("handoff-error")
    assert (row.subtype, row.metadata["decisions"], press.booked()) == (code, decisions, [])
    press.resolve(row, decision=decisions[0], quantity=3)
    assert (press.status("A1"), press.booked()) == (
        ("moving", [3]) if "accept" in decisions else ("manual", [])
    )


def test_a_made_that_is_cut_short_stops_its_unit_and_one_with_no_id_is_on_a_row():
    press = Press()
    press.deliver(dumps(press.later("made", unitId="A1", result="ok", reason="xxxx"))[:-4])
    assert (press.status("A1"), press.logged_units()["A1"].lots_unknown) == ("waiting", True)
    press.make("")
    assert press.alarms() == ["unreadable-result"]


def test_a_unit_made_from_a_held_lot_is_held():
    press = Press(then=["packer"])
    press.hold(lot="N-1")
    press.make("A1", materials=[{"material": "nut", "lot": "N-1"}])
    assert (press.status("A1"), press.find_all("handoff"), press.alarms()) == ("held", [], ["held-material"])


@pytest.mark.parametrize("then", [[], ["packer"]])
@pytest.mark.parametrize("together", [False, True])
def test_a_serial_that_is_made_twice_stops_for_a_person(then, together):
    press = Press(then=then)
    first = press.later("made", unitId="A1", result="ok")
    press.unit_table.paused = together
    press.deliver(first, first)
    assert press.alarms() == []
    press.make("A1", materials=[{"material": "nut", "lot": "N-2"}])
    press.unit_table.paused = False
    press.wait(0)
    assert (press.status("A1"), press.alarms(), press.lots()) == ("waiting", ["repeated-serial"], [["N-2"]])
    assert "another part with this serial" in press.find_one("handoff-error").metadata["detail"]
    press.decide("accept")
    assert (press.status("A1"), press.booked()) == ("moving" if then else "done", [1])


def test_a_scrapped_serial_stays_scrapped_when_it_is_made_again():
    press = Press(then=["packer"])
    press.make("A1", "reject")
    press.decide("scrap")
    press.make("A1")
    assert (press.status("A1"), press.booked(), press.alarms()) == ("scrapped", [], ["repeated-serial"])


def test_a_made_unit_stops_if_its_serial_was_rejected_on_no_route():
    press = Press(then=["packer"])
    press.send_event("cut-01", "finished", jobId="other", unitId="A1", result="reject")
    press.make("A1")
    assert (press.status("A1"), press.find_all("handoff")) == ("waiting", [])


def test_a_mode_is_a_fact_at_its_own_time_and_a_late_one_is_not_the_present_mode():
    press = Press()
    late = press.later("mode", mode="faulted", reason="Die jam")
    press.wait(60)
    press.state("press-01")
    press.deliver(late, late)
    fact = press.emitted(facts.ModeEntered)[-1]
    assert (fact.mode, fact.reason, fact.occurred_at) == ("faulted", "Die jam", late["at"])
    assert press.emitted(lines.MachineModeChanged) == []
    press.deliver(press.later("mode", mode="running"))
    assert [each.data.mode for each in press.emitted(lines.MachineModeChanged)] == ["running"]


def event(**fields):
    return dumps({"bootId": "b", "seq": 1, "at": "2030-01-01T00:00:00Z", **fields})


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ({"event": "COUNTED", "good": "0012 ", "reject": 3.0}, {"good": 12, "reject": 3}),
        (
            {"event": "counted", "good": 1, "reject": "", "measurements": 4},
            {"reject": None, "measurements": None},
        ),
        ({"event": "mode", "mode": "RUNNING", "reason": " "}, {"mode": "running", "reason": None}),
        ({"event": "loaded", "material": "steel ", "lot": 4711}, {"material": "steel", "lot": "4711"}),
        ({"event": "loaded", "material": "steel", "lot": "0000"}, {"lot": None}),
        ({"event": "made", "unitId": 17, "result": "OK"}, {"unit_id": "17", "result": "ok"}),
    ],
)
def test_untidy_events_are_repaired(sent, meant):
    assert meant.items() <= dict(read("events", event(**sent)).message).items()


@pytest.mark.parametrize(
    "totals", [{"good": -1}, {"good": True}, {"good": 1.5}, {"good": 1, "reject": "x"}, {}]
)
def test_a_total_that_is_no_count_is_refused_and_on_a_row(totals):
    with pytest.raises(mqtt.BadMessage, match=r"good|reject"):
        read("events", event(event="counted", **totals))
    press = Press()
    press.deliver(press.later("counted", **totals))
    assert (press.filling, press.alarms()) == (None, ["count-refused"])


def test_an_unknown_mode_is_a_fact_but_not_the_machines_mode():
    press = Press()
    press.deliver(press.later("mode", mode="unknown"))
    assert press.emitted(facts.ModeEntered)[-1].mode == "unknown"
    assert press.line.machines["press-01"].mode == "idle"
