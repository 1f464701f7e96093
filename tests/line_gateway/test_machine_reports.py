"""Every `finished` becomes a fact, with the time at which it happened, however badly it is written."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from floorline_contracts import mqtt
from floorline_contracts.exact_json import dumps
from floorline_contracts.facts import UnitWorked
from floorline_contracts.floor import OperationCompleted
from floorline_contracts.lines import MachineAlarmRaised
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import inputs, turn
from line_gateway.domain.machines import messages
from line_gateway.domain.routes.progress import RESULT_BATCH_WINDOW
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line

COIL = [{"material": "steel", "lot": "COIL-5"}]


def working(*units):
    """A line whose first machine has a job of U1 and U2, of which these have arrived."""
    harness = LineHarness()
    harness.start()
    return harness, harness.accept_job("cut-01", *units)


def report(harness, **fields):
    return harness.next_event("cut-01", "finished", **{"result": "ok", "materials": COIL} | fields)


def send(harness, payload):
    harness.publish("cut-01", "events", payload)


def logged(harness):
    """Each fact's unit, result, lots, and whether there may be more lots."""
    return [
        (fact.unit_id, fact.work.result, [each.lot for each in fact.work.materials], fact.work.lots_unknown)
        for fact in harness.emitted(UnitWorked)
    ]


def stopped(harness, code="unreadable-result"):
    harness.wait(RESULT_BATCH_WINDOW.total_seconds())
    return sorted(unit for row in harness.find_all("handoff-error", subtype=code) for unit in row.units)


def test_a_unit_is_a_fact_once_and_before_the_rest_of_its_job_has_come():
    harness, job = working("U1")
    event = report(harness, jobId=job, unitId="U1", quantity=137, measurements={"mm": 2})
    for _ in range(2):
        send(harness, event)
    [fact] = harness.emitted(UnitWorked)
    assert logged(harness) == [("U1", "ok", ["COIL-5"], False)]
    assert (fact.work.job_id, fact.work.process, fact.work.quantity) == (job, "cut", 137)
    assert (fact.correlation_id, fact.work.measurements) == (harness.route().correlation_id, {"mm": 2})


@pytest.mark.parametrize("case", ["no such job", "not in the job", "cancelled", "a second report"])
def test_it_is_a_fact_whatever_the_routes_make_of_it(case):
    harness, job = working()
    if case == "cancelled":
        harness.apply_input(inputs.RouteCancelRequested(harness.latest))
    if case == "a second report":
        send(harness, report(harness, jobId=job, unitId="U1", materials=[]))
    unit = "U9" if case == "not in the job" else "U1"
    send(harness, report(harness, jobId="other" if case == "no such job" else job, unitId=unit))
    assert logged(harness)[-1] == (unit, "ok", ["COIL-5"], False)


def test_it_is_a_fact_though_the_rules_fail_on_it():
    harness, job = working()
    payload = dumps(report(harness, jobId=job, unitId="U1"))
    harness.turn(
        lambda: turn.skip(
            harness.line, *messages.receive(harness.line, "cut-01", "events", payload, retained=False)
        )
    )
    assert logged(harness) == [("U1", "ok", ["COIL-5"], False)]


def test_a_repaired_event_waits_its_turn_and_its_repeats_are_known():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    first = harness.next_event("cut-01", "alarm-cleared", alarmId="A")
    request = {"quantity": Decimal("0.30000001192092896")}
    write = dumps(harness.next_event("cut-01", "write", kind="Production", request=request, at="today"))
    for payload in (write + b"\0old", write + b"\0older"):
        send(harness, payload)
    harness.take_over()
    harness.wait(1)
    for payload in (first, write + b"\0\0"):
        send(harness, payload)
    assert [each.request for each in harness.emitted(SubmitWrite)] == [{"quantity": Decimal("0.3")}]
    assert (harness.refusals, harness.acked("cut-01")) == ([], 2)
    assert "0.30000001192092896 was read as 0.3" in harness.logged[-1].repairs
    send(harness, write.replace(b"today", b"tomorrow"))
    assert "had seq 2" in harness.refusals[0]


def test_a_report_that_the_first_release_stored_is_known_as_a_repeat():
    event = {"bootId": "b", "seq": 1, "at": "2030-01-01T00:00:00Z", "event": "finished"}
    harness = LineHarness()
    send(harness, event | {"jobId": "J", "unitId": "U1", "result": "ok"})
    assert harness.logged[-1].digest == -8565601534612147682  # as that release computes it


def test_a_buffered_event_that_only_an_earlier_release_accepted_is_refused_in_its_turn():
    harness = LineHarness()
    first, second = (harness.next_event("cut-01", "alarm-cleared", alarmId="A") for _ in range(2))
    send(harness, second)
    harness.line.machines["cut-01"].boots["boot-1"].buffered["2"] = dumps(
        second | {"alarmId": "\ufffd"}
    ).decode()
    send(harness, first)
    assert (len(harness.refusals), harness.acked("cut-01")) == (1, 2)


def test_an_unreadable_result_stops_its_unit_and_keeps_its_lots():
    harness, job = working()
    harness.finish("cut-01", job, "U1", "U2", result="NOK", materials=COIL)
    assert logged(harness) == [(unit, "unknown", ["COIL-5"], False) for unit in ("U1", "U2")]
    assert (stopped(harness), harness.find_all("line-alarm")) == (["U1", "U2"], [])


@pytest.mark.parametrize("damage", ["oversized", "cut short", "no seq"])
def test_a_refused_report_puts_its_unit_in_doubt_once(damage):
    harness, job = working()
    event = report(harness, jobId=job, unitId="U1", result="NOK")
    payload = {
        "oversized": dumps(event | {"measurements": {"scan": "x" * mqtt.MAX_PAYLOAD_BYTES}}),
        "cut short": dumps(event | {"reason": "Burr"})[:-3],
        "no seq": dumps(event | {"seq": "", "materials": "?"}),
    }[damage]
    for _ in range(2):
        send(harness, payload)
    assert (logged(harness), stopped(harness), len(harness.refusals)) == (
        [("U1", "unknown", [], True)],
        ["U1"],
        1,
    )


@pytest.mark.parametrize("lacks", [["jobId"], ["unitId"], ["jobId", "unitId"]])
def test_a_report_is_about_the_only_unit_that_it_can_be_about(lacks):
    harness, job = working("U1")
    send(
        harness,
        report(harness, **{"jobId": job, "unitId": "U1", "result": "reject"} | dict.fromkeys(lacks, "")),
    )
    assert (logged(harness), stopped(harness, "sender-rejected")) == (
        [("U1", "reject", ["COIL-5"], False)],
        ["U1"],
    )


def test_a_report_that_can_be_about_several_units_puts_each_in_doubt():
    harness, job = working()
    for _ in range(2):
        send(harness, report(harness, jobId=job, unitId=""))
    assert logged(harness) == [(unit, "unknown", [], True) for unit in ("U1", "U2")]
    assert (stopped(harness), harness.find_all("line-alarm")) == (["U1", "U2"], [])


def test_no_unit_is_inferred_while_an_earlier_event_is_missing():
    harness, job = working("U1")
    harness.next_event("cut-01", "arrived", jobId=job, unitId="U2")
    send(harness, report(harness, jobId=job, unitId=""))
    assert logged(harness) == [("U1", "unknown", [], True)]


def test_a_report_that_names_only_a_unit_of_no_job_is_still_a_fact():
    harness = LineHarness()
    send(harness, report(harness, unitId="U9"))
    assert (logged(harness), harness.emitted(UnitWorked)[0].work.job_id) == (
        [("U9", "ok", ["COIL-5"], False)],
        None,
    )


@pytest.mark.parametrize("tail", [b"}\0", b""], ids=["repaired", "cut short"])
def test_an_untidy_report_reaches_a_users_handoff_that_is_created_after_it(tail):
    harness = LineHarness()
    event = report(harness, jobId="J", unitId="U1  ", result="REJECT", reason="Burr")
    send(harness, dumps(event)[:-1] + tail)
    row = harness.create_as_user(
        "packer", "handoff", units=[{"unitId": "U1"}], fromMachine="cut-01", senderJobId="J"
    )
    assert row.resolution["errorCode"] == "sender-rejected"


def test_a_report_that_can_be_pinned_on_no_unit_raises_a_row():
    harness = LineHarness()
    send(harness, report(harness, jobId="J"))
    assert "unitId: Field required" in harness.find_one("line-alarm", subtype="unreadable-result").description
    assert logged(harness) == []


def times(harness, at):
    """The times that a report and an alarm at `at` get: (when it happened, when recorded, clock wrong)."""
    harness.start()
    job = harness.accept_job("cut-01")
    send(harness, report(harness, jobId=job, unitId="U1", at=at))
    harness.send_event("cut-01", "alarm-raised", alarmId="A", level="info", text="Warm", at=at)
    [fact] = harness.emitted(UnitWorked)
    public = [*harness.emitted(OperationCompleted), *harness.emitted(MachineAlarmRaised)]
    return [
        (fact.occurred_at, fact.at, fact.clock_wrong),
        *((event.at, event.data.recorded_at, event.data.clock_wrong) for event in public),
    ]


@pytest.mark.parametrize("age", [timedelta(minutes=20), timedelta(days=9), timedelta(seconds=-2)])
def test_a_buffered_event_keeps_both_times(age):
    harness = LineHarness()
    at = harness.now - age
    assert times(harness, at) == [(at, harness.now, False)] * 3
    assert harness.line.event_time is None


@pytest.mark.parametrize(
    "at", [datetime(2012, 1, 1, tzinfo=UTC), datetime(2030, 1, 1, 1, tzinfo=UTC), "2029-12-31T23:00:00", None]
)
def test_a_time_that_cannot_be_right_is_replaced_and_marked(at):
    harness = LineHarness()
    assert times(harness, at) == [(harness.now, harness.now, True)] * 3


def test_a_clock_that_is_known_to_be_slow_is_not_believed():
    harness = LineHarness()
    slow = harness.now - timedelta(hours=1)
    harness.state("cut-01", at=slow)
    harness.reply("cut-01", "report-state")
    harness.state("cut-01", at=slow)
    assert times(harness, slow) == [(harness.now, harness.now, True)] * 3


@pytest.mark.parametrize("damage", ["oversized", "cut short"])
def test_a_reject_in_a_refused_report_cannot_be_accepted(damage):
    harness, job = working()
    event = report(harness, jobId=job, unitId="U1", result="reject", reason="Burr")
    whole = dumps(event | {"measurements": {"scan": "x" * mqtt.MAX_PAYLOAD_BYTES}})
    send(harness, whole if damage == "oversized" else whole[:1000])
    harness.wait(3)
    asked = harness.find_one("handoff-error", subtype="sender-rejected")
    assert (asked.metadata["reason"], logged(harness)) == ("Burr", [("U1", "reject", [], True)])


def test_a_report_that_fits_no_unit_casts_doubt_on_recalls():
    harness = LineHarness()
    send(harness, report(harness, jobId="J", result="ok", materials=COIL))
    assert harness.find_one("line-alarm", subtype="unreadable-result").metadata["mayLackResults"]
