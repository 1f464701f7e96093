"""The station handshake, against a PLC that restarts and a connector that is killed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from floorline_connector.domain.events import (
    AlarmRaised,
    UnitAdmitted,
    UnitFinished,
    UnitLeft,
)
from floorline_connector.domain.handshake import Answer
from floorline_contracts.line_file import LineFile
from floorline_sim.example import example_line
from tests.connector.rig import HANDSHAKE, MISSING, Station


def test_a_unit_gets_a_go_and_its_result_is_acknowledged():
    station = Station()
    station.run(serial="U1", request=7)
    station.values["measurements.leak"] = 3
    station.run(result=1, resultNumber=7)
    assert station.writes == [("answer", Answer.GO), ("requestAck", 7), ("resultAck", 7)]
    assert station.unit_events == [
        UnitAdmitted("U1", "job"),
        UnitFinished("U1", "job", "ok", {"leak": 3}),
        UnitLeft("U1", "job"),
    ]
    assert [mode for mode, _ in station.modes] == ["idle", "running", "idle"]


@pytest.mark.parametrize(
    ("serial", "verdict", "code"),
    [
        ("U1", "not-expected", 2),
        ("U1", "held", 3),
        ("U1", "rejected", 4),
        ("U1", "not-yet", 5),
        ("U1", None, 6),
        ("", "go", 7),
        (MISSING, "go", 7),
    ],
)
def test_a_no_go_has_its_code(serial, verdict, code):
    station = Station()
    station.verdict = verdict
    station.run(20, after=1, serial=serial, request=1)
    assert (station.writes, station.unit_events) == ([("answer", code), ("requestAck", 1)], [])


def test_a_unit_that_is_not_due_yet_is_asked_about_again():
    station = Station()
    station.verdict = "not-yet"
    station.run(serial="U1", request=1)
    station.verdict = "go"
    station.run(after=0.5)
    assert station.writes == [("answer", Answer.GO), ("requestAck", 1)]


@pytest.mark.parametrize(("result", "reason"), [(0, None), (False, None), (2, None), (31, "result code 31")])
def test_only_a_result_of_1_is_good(result, reason):
    station = Station()
    station.run(serial="U1", request=1)
    station.run(result=result, resultNumber=1)
    assert [(each.result, each.reason) for each in station.of(UnitFinished)] == [("reject", reason)]


def test_values_are_taken_from_the_reading_after_the_one_that_shows_their_number():
    station = Station()
    station.run(serial="U1", request=1, result=1)
    station.run(1, resultNumber=1)
    station.run(result=0)
    assert [each.result for each in station.of(UnitFinished)] == ["reject"]


def test_a_result_that_cannot_be_read_or_spooled_is_not_acknowledged():
    station = Station()
    station.run(serial="U1", request=1)
    station.run(result=MISSING, resultNumber=1)
    station.set(result=1)
    assert not any(station.poll(spool_full=True).write for _ in range(3))
    assert (station["resultAck"], station.of(UnitFinished)) == (0, [])


def test_a_go_that_was_not_written_before_a_kill_is_asked_for_again():
    station = Station()
    station.run(3, serial="U1", request=1)
    assert station.writes == [("answer", Answer.GO)]
    station.kill()
    station.verdict = "held"
    station.run()
    assert station.writes[1:] == [("answer", Answer.HELD), ("requestAck", 1)]


def test_a_write_that_does_not_take_is_repeated_slowly_and_raises_an_alarm():
    station = Station()
    station.writable = False
    station.run(70, serial="U1", request=1)
    assert station.writes == [("answer", Answer.GO)] * 4
    assert "handshake.answer cannot be written" in station.of(AlarmRaised)[0].text


def test_a_unit_that_leaves_with_no_result_is_reported_as_gone():
    station = Station()
    station.run(serial="U1", request=1)
    station.run(serial="U2", request=2)
    assert station.unit_events == [
        UnitAdmitted("U1", "job"),
        UnitLeft("U1", "job"),
        UnitAdmitted("U2", "job"),
    ]


def test_work_without_a_go_is_recorded_and_put_before_a_person():
    station = Station()
    station.run(serial="U1", result=1, resultNumber=1)
    assert station.unit_events == [UnitFinished("U1", None, "ok", {"leak": 0})]
    assert station.incidents == ["The station worked on U1 without a go. Check that unit."]


def test_an_old_result_is_not_taken_for_the_next_units_when_a_restart_clears_its_ack():
    station = Station()
    station.run(serial="U1", request=1)
    station.run(result=1, resultNumber=1)
    station.run(serial="U2", request=2)
    station.kill()
    station.run(answer=0, requestAck=0, resultAck=0)
    assert ([each.unit_id for each in station.of(UnitFinished)], station.incidents) == (["U1"], [])
    assert (station["resultAck"], station["requestAck"], station["answer"]) == (1, 2, Answer.GO)


def test_a_result_that_something_else_acknowledged_is_put_before_a_person():
    station = Station()
    station.run(serial="U0", request=6, requestAck=6, resultNumber=6, resultAck=6)
    station.run(serial="U1", request=7)
    station.run(result=1, resultNumber=7, resultAck=7)
    [text] = station.incidents
    assert "result 7 was acknowledged by something else" in text
    assert "U1" in text
    assert station.unit_events == [UnitAdmitted("U1", "job"), UnitLeft("U1", "job")]


FAULTS = ["none", "kill", "lost write", "outage", "acks cleared", "first scan"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(FAULTS), max_size=60), st.lists(st.booleans(), min_size=4, max_size=4))
def test_each_result_is_reported_once_and_before_its_ack(faults, zeroed_before):
    station, faults = Station(), iter(faults)

    def wait_for(ack, number):
        for _ in range(200):
            fault = next(faults, "none")
            station.writable = fault != "lost write"
            if fault == "kill":
                station.kill()
            elif fault == "outage":
                station.poll(down=True)
            elif fault == "acks cleared":
                station.set(answer=0, requestAck=0, resultAck=0)
            elif fault == "first scan":
                retained, station.values = station.values, dict.fromkeys(station.values, 0)
                station.run(2)
                station.values = retained
            station.step()
            if station[ack] == number:
                return
        pytest.fail(f"no {ack}")

    number = 0
    for index, zeroed in enumerate(zeroed_before):
        if zeroed:  # a restart that the connector does not see
            number, station.values = 0, dict.fromkeys(station.values, 0)
        number += 1
        station.set(serial=f"U{index}", request=number)
        wait_for("requestAck", number)
        assert station["answer"] == Answer.GO
        station.set(result=1, resultNumber=number)
        wait_for("resultAck", number)
        assert [each.unit_id for each in station.of(UnitFinished)] == [f"U{n}" for n in range(index + 1)]
    assert (len(station.of(UnitAdmitted)), station.incidents) == (4, [])


@pytest.mark.parametrize(
    ("tags", "software", "words"),
    [({"good": {"address": "Good"}}, "connector", "count it twice"), ({}, "1.4.0", 'add "connector"')],
)
def test_a_handshake_that_could_not_work_is_refused_in_the_line_file(tags, software, words):
    line = example_line()
    source = {"url": "logix://plc/0", "tags": {"handshake": HANDSHAKE} | tags}
    line["machines"][0] |= {"source": source, "allowedSoftware": [software]}
    with pytest.raises(ValidationError, match=words):
        LineFile.model_validate(line)
