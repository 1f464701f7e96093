"""Units go on one by one, and a job times out only when it stops making progress."""

from datetime import timedelta

import pytest

from floorline_contracts.escalations import AmendEscalation, ClaimEscalation
from floorline_contracts.facts import UnitWorked
from floorline_contracts.floor import OperationCompleted
from floorline_contracts.keys import DecisionKey
from floorline_contracts.lines import UnitMoved
from line_gateway.domain import inputs
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line

FILM = [{"material": "film", "lot": "LOT-7"}]


def started(*units, stations=("cut-01", "bond-01"), **changes):
    """cut-01 has accepted the job, and no unit has arrived."""
    harness = LineHarness(line(**changes))
    harness.start(*units, stations=list(stations))
    return harness, harness.reply("cut-01", "dispatch")["jobId"]


def work_alone(harness, job, unit, **fields):
    harness.send_event("cut-01", "arrived", jobId=job, unitId=unit)
    harness.finish("cut-01", job, unit, **fields)


def jam_out(harness, job):
    harness.send_event("cut-01", "transfer-failed", jobId=job, errorCode="jam", direction="out")


def test_a_finished_unit_goes_on_while_others_are_still_due():
    harness, job = started("U1", "U2", "U3")
    work_alone(harness, job, "U1", materials=FILM)
    onward = harness.find_one("handoff", role="bond-cell")
    assert (onward.units, onward.items["release/U1"].metadata["lots"]) == (["U1"], ["LOT-7"])
    harness.work("bond-01")
    assert harness.statuses() == {"U1": "done", "U2": "moving", "U3": "moving"}
    for unit in ("U2", "U3"):
        harness.send_event("cut-01", "arrived", jobId=job, unitId=unit)
    assert harness.find_one("handoff").units == ["U2", "U3"]


def test_the_last_step_ends_units_one_by_one():
    harness, job = started(stations=["cut-01"])
    work_alone(harness, job, "U1")
    assert harness.statuses() == {"U1": "done", "U2": "moving"}


def test_a_person_waits_for_each_units_own_result():
    harness, job = started(stations=["cut-01", "bonder", "packer"])
    for unit in ("U1", "U2"):
        harness.send_event("cut-01", "arrived", jobId=job, unitId=unit)
    harness.resolve(harness.find_one("handoff"), received=True)
    harness.finish("cut-01", job, "U2")
    assert harness.find_one("handoff", role="packer").units == ["U2"]


@pytest.mark.parametrize(("error", "stopped"), [({}, ["U2"]), ({"errorCode": "jam"}, ["U2", "U3"])])
def test_confirming_some_units_does_not_stop_those_that_are_still_being_made(error, stopped):
    harness = LineHarness()
    harness.start("U1", "U2", "U3", stations=["cut-01", "packer"])
    job = harness.accept_job("cut-01")
    harness.finish("cut-01", job, "U1", "U2")
    harness.resolve(harness.find_one("handoff"), received=False, units=["U1"], **error)
    assert harness.find_one("handoff-error").units == stopped
    assert [(each.role, each.units) for each in harness.find_all("handoff")] == (
        [] if error else [("packer", ["U3"])]
    )


def test_an_outgoing_jam_spares_units_that_left_earlier():
    harness, job = started("U1", "U2", "U3")
    work_alone(harness, job, "U1")
    harness.send_event("cut-01", "finished", jobId=job, unitId="U2", result="ok")
    jam_out(harness, job)
    assert harness.statuses() == {"U1": "moving", "U2": "waiting", "U3": "moving"}


def test_an_outgoing_jam_of_an_empty_machine_stops_the_unit_that_left_last():
    harness, job = started("U1", "U2", "U3")
    work_alone(harness, job, "U1")
    work_alone(harness, job, "U2")
    jam_out(harness, job)
    assert harness.statuses() == {"U1": "moving", "U2": "waiting", "U3": "moving"}


def test_progress_renews_the_timeout_and_the_claim_but_not_for_every_event():
    harness, job = started("U1", "U2", "U3", stations=["cut-01"])
    work_alone(harness, job, "U1")
    assert (len(harness.emitted(AmendEscalation)), len(harness.emitted(ClaimEscalation))) == (0, 1)
    harness.wait(20 * 60)
    work_alone(harness, job, "U2")
    [renewal], [_, claim] = harness.emitted(AmendEscalation), harness.emitted(ClaimEscalation)
    assert (renewal.timeout, claim.duration) == ("30m", "30m")
    assert renewal.key == claim.key == harness.find_one("handoff").key


def test_a_senders_progress_renews_the_hop_that_waits_for_it():
    harness = LineHarness()
    harness.start()
    job = harness.accept_job("cut-01")
    harness.reply("bond-01", "dispatch")
    harness.wait(20 * 60)
    harness.finish("cut-01", job, "U1")
    assert [each.key for each in harness.emitted(AmendEscalation)] == [harness.find_one("handoff").key]


def test_results_are_awaited_for_as_long_as_the_job_makes_progress():
    harness = LineHarness(line(cut={"queueDepth": 1}))
    route = harness.start("U1", "U2", "U3", stations=["cut-01"])
    harness.start("U4", stations=["cut-01"])
    job = harness.accept_job("cut-01")
    for unit in ("U1", "U2"):
        harness.wait(25 * 60)
        harness.finish("cut-01", job, unit)
    harness.wait(29 * 60)
    assert harness.find_all("handoff-error") + harness.find_all("line-alarm") == []
    harness.wait(5 * 60)
    assert harness.statuses(route) == {"U1": "done", "U2": "done", "U3": "waiting"}
    assert len(harness.find_all("line-alarm")) == 1


def jammed(*units, **changes):
    harness, job = started(*units, **changes)
    harness.send_event("cut-01", "transfer-failed", jobId=job, errorCode="jam", direction="in")
    return harness, harness.find_one("handoff-error")


def test_a_decision_for_some_units_asks_again_about_the_others():
    harness, first = jammed("U1", {"unitId": "U2", "quantity": 200})
    harness.wait(9)
    harness.resolve(first, decision="scrap", units=["U1"])
    second = harness.find_one("handoff-error")
    assert (second.units, second.metadata["quantities"]) == (["U2"], {"U2": 200})
    assert second.metadata["stoppedSince"] == first.metadata["stoppedSince"]
    assert DecisionKey.parse(second.key) == (DecisionKey.parse(first.key).stop_id, 2)
    harness.decide("retry")
    assert harness.statuses() == {"U1": "scrapped", "U2": "moving"}


@pytest.mark.parametrize("units", [[], ["U9"], "U1", [1]])
def test_a_decision_that_names_none_of_the_units_decides_nothing(units):
    harness, asked = jammed()
    harness.resolve(asked, decision="scrap", units=units)
    assert harness.find_one("handoff-error").units == ["U1", "U2"]


def test_rejects_share_a_decision_only_if_they_share_a_reason():
    harness = LineHarness()
    harness.start("U1", "U2", "U3")
    job = harness.accept_job("cut-01")
    for unit, reason in (("U1", "burr"), ("U2", "crack"), ("U3", "burr")):
        harness.finish("cut-01", job, unit, result="reject", reason=reason)
    asked = {each.metadata["reason"]: each.units for each in harness.find_all("handoff-error")}
    assert asked == {"burr": ["U1", "U3"], "crack": ["U2"]}
    place = harness.emitted(UnitMoved)[-1].data
    assert (place.status, place.station, place.next_station) == ("waiting", "cut-01", None)


def test_a_unit_moves_at_the_time_of_the_machines_event():
    harness, job = started("U1")
    buffered = harness.next_event("cut-01", "arrived", jobId=job, unitId="U1")
    harness.now += timedelta(minutes=20)
    harness.publish("cut-01", "events", buffered)
    assert harness.emitted(UnitMoved)[-1].at == buffered["at"]


def test_a_persons_step_is_logged_with_her_reason_and_quantity():
    harness = LineHarness()
    harness.start("U1", stations=["bonder", "packer"])
    entry = {"unitId": "U1", "result": "reject", "reason": "void", "quantity": 7, "materials": FILM}
    harness.resolve(harness.find_one("handoff"), received=True, trace=[entry])
    [fact] = harness.emitted(UnitWorked)
    assert (fact.by, fact.work.station, fact.work.result) == ("ana", "bonder", "reject")
    assert (fact.work.reason, fact.work.quantity, fact.work.materials) == ("void", 7, [])
    assert harness.find_one("handoff-error").metadata["reason"] == "void"


def test_large_measurements_are_left_to_the_log_and_the_floor_event():
    harness, job = started("U1", "U2", "U3")
    curve = {"force": list(range(1000))}
    work_alone(harness, job, "U1", measurements=curve)
    work_alone(harness, job, "U2", measurements={"force": 5})
    first, second = (
        next(iter(each.items.values())) for each in harness.find_all("handoff", role="bond-cell")
    )
    assert (first.payload["measurementsInLog"], "measurements" in first.payload) == (True, False)
    assert (second.payload["measurements"], "measurementsInLog" in second.payload) == ({"force": 5}, False)
    assert "measurements" not in harness.route().hops[0].units["U1"].trace
    assert harness.emitted(UnitWorked)[0].work.measurements == curve
    assert harness.emitted(OperationCompleted)[0].data.operation_log["measurements"] == curve


@pytest.mark.parametrize("others", [1, 30])
def test_the_off_route_row_follows_its_units(others):
    harness, job = started("U1", *(f"V{n}" for n in range(others)))
    harness.apply_input(inputs.RouteCancelRequested(harness.latest))
    work_alone(harness, job, "U1")
    harness.take_over()
    harness.wait(2)
    row = harness.find_one("off-route")
    assert row.metadata["places"][:2] == [
        {"unitId": "U1", "station": "cut-01", "stepsNotDone": ["bond-01"]},
        {"unitId": "V0", "station": None, "stepsNotDone": ["cut-01", "bond-01"]},
    ]
    assert "U1: last seen at cut-01. Steps not done: bond-01." in row.description
