"""Every part is accounted for once, and a unit has one place in the company."""

import pytest

from floorline_contracts.exact_json import dumps
from floorline_contracts.facts import UnitRejectChanged, UnitScrapped, UnitWorked
from floorline_contracts.lines import UnitMoved
from floorline_contracts.writes import SubmitWrite
from floorline_runtime.problems import Conflict
from line_gateway.domain import inputs
from tests.line_gateway import accounts
from tests.line_gateway.accounts import FakePlex
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line

BOOKS = {"workcenter": "CUT", "bookProduction": True}
BOX = {"unitId": "U1", "container": "S1", "quantity": 200}


def writes(harness, kind):
    return [(w.workcenter, w.request) for w in harness.emitted(SubmitWrite) if w.kind == kind]


def person_rejects(harness, **entry):
    trace = [{"unitId": "U1", "result": "reject", **entry}]
    harness.resolve(harness.find_one("handoff"), received=True, trace=trace)


def change_reject(harness, *, rejected, reason=None):
    harness.unit_table.on_reject_changed(
        UnitRejectChanged(company_id="company", unit_id="U1", rejected=rejected, by="quinn", reason=reason)
    )
    harness.wait(3)
    harness.wait(3)


def jam(harness, machine):
    job = harness.find_one("handoff").job
    harness.send_event(machine, "transfer-failed", jobId=job, errorCode="jam", direction="in")


def refusal(harness, *units):
    with pytest.raises(Conflict) as refused:
        harness.start(*units)
    assert refused.value.code == "unit-not-available"
    return refused.value.detail


# Production


@pytest.mark.parametrize(
    ("counted", "booked"), [({}, [200]), ({"quantity": 137}, [137]), ({"quantity": 0}, [])]
)
def test_the_counted_quantity_outranks_the_plan(counted, booked):
    harness = LineHarness(line(cut=BOOKS))
    harness.start(BOX, stations=["cut-01"])
    harness.work("cut-01", **counted)
    assert [request["quantity"] for _, request in writes(harness, "production")] == booked


def test_a_count_goes_in_later_dispatches_and_routes():
    harness = LineHarness(line(cut=BOOKS))
    harness.start(BOX, stations=["cut-01", "bonder", "inspect-01"])
    harness.work("cut-01", quantity=137)
    harness.resolve(harness.find_one("handoff"), received=True)
    harness.work("inspect-01")
    harness.start("U1", stations=["bond-01"])
    dispatches = [harness.commands(name, "dispatch")[0] for name in ("cut-01", "inspect-01", "bond-01")]
    assert [each["args"]["units"][0]["quantity"] for each in dispatches] == [200, 137, 137]
    assert harness.route().units["U1"].container == "S1"


def test_a_unit_is_booked_once_on_a_workcenter_whatever_its_routes():
    harness = LineHarness(line(cut=BOOKS, bond=BOOKS, inspect=BOOKS | {"workcenter": "INSPECT"}))
    for stations in (["cut-01", "cut-01", "bond-01"], ["cut-01", "inspect-01"]):
        harness.start("U1", stations=stations)
        for station in stations:
            harness.work(station)
        assert harness.statuses() == {"U1": "done"}
    assert [workcenter for workcenter, _ in writes(harness, "production")] == ["CUT", "INSPECT"]


@pytest.mark.parametrize(("result", "booked"), [("ok", [("CUT", {"quantity": 150})]), ("reject", [])])
def test_a_step_done_by_hand_is_booked_as_its_machine_would(result, booked):
    harness = LineHarness(line(cut=BOOKS | {"manualRole": "bonder"}))
    harness.start(BOX, stations=["cut-01"])
    jam(harness, "cut-01")
    harness.decide("manual")
    trace = [{"unitId": "U1", "result": result, "quantity": 150}]
    harness.resolve(harness.find_one("handoff"), received=True, trace=trace)
    assert writes(harness, "production") == booked


def test_a_users_handoff_done_by_hand_is_booked_too():
    harness = LineHarness(line(cut=BOOKS), online=False)
    row = harness.create_as_user("cut-cell", "handoff", units=[{"unitId": "U1", "quantity": 4}])
    harness.apply_input(inputs.RoleChanged(row.key, "bonder"))
    harness.resolve(row, received=True)
    assert writes(harness, "production") == [("CUT", {"quantity": 4})]


# Scrap


def rejected_by_the_packer(*units, **changes):
    harness = LineHarness(line(**changes))
    harness.start(*units, stations=["cut-01", "bond-01", "packer"])
    harness.work("cut-01")
    harness.work("bond-01")
    person_rejects(harness)
    return harness


def test_a_persons_reject_is_scrapped_where_the_unit_was_last_worked():
    harness = rejected_by_the_packer(BOX, cut={"workcenter": "CUT"}, inspect={"workcenter": "INSPECT"})
    harness.decide("scrap")
    request = {"quantity": 200, "container": "S1", "reason": "sender-rejected"}
    assert writes(harness, "scrap") == [("CUT", request)]
    [fact] = harness.emitted(UnitScrapped)
    assert (fact.station, fact.quantity, fact.by) == ("packer", 200, "ana")


def test_the_last_workcenter_may_be_on_an_earlier_route():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    harness.start(BOX, stations=["cut-01"])
    harness.work("cut-01")
    harness.start("U1", stations=["packer"])
    person_rejects(harness)
    harness.decide("scrap")
    assert [(at, request["container"]) for at, request in writes(harness, "scrap")] == [("CUT", "S1")]


def test_a_line_without_workcenters_books_no_scrap_and_asks_nothing():
    harness = rejected_by_the_packer(BOX)
    harness.decide("scrap")
    assert (harness.emitted(SubmitWrite), harness.find_all("scrap-not-booked")) == ([], [])
    assert harness.route().units["U1"].booking is None
    assert len(harness.emitted(UnitScrapped)) == 1


@pytest.mark.parametrize("restarted", [False, True])
def test_a_scrap_waits_for_the_container_that_its_production_makes(restarted):
    harness = LineHarness(line(cut=BOOKS))
    harness.start(BOX, stations=["cut-01"] if restarted else ["cut-01", "packer"])
    harness.work("cut-01", quantity=137)
    if restarted:
        harness.start("U1", stations=["packer"])
    person_rejects(harness)
    harness.decide("scrap")
    plex = FakePlex(harness)
    [production] = plex.unanswered
    plex.answer(production, "unconfirmed")
    harness.take_over()
    assert (writes(harness, "scrap"), harness.find_all("scrap-not-booked")) == ([], [])
    plex.answer(production)
    plex.answer(production)
    request = {"quantity": 137, "container": "CUT-U1", "reason": "sender-rejected"}
    assert writes(harness, "scrap") == [("CUT", request)]


def test_a_container_that_comes_after_the_row_is_offered_but_not_booked():
    harness = rejected_by_the_packer("U1", cut=BOOKS)
    harness.decide("scrap")
    plex = FakePlex(harness)
    [production] = plex.unanswered
    plex.answer(production, "failed")
    row = harness.find_one("scrap-not-booked", subtype="no-container")
    plex.answer(production)
    assert "the container CUT-U1" in row.description
    assert writes(harness, "scrap") == []


def test_a_scrap_asks_for_the_container_of_production_that_was_settled_by_hand():
    harness = rejected_by_the_packer(BOX, cut=BOOKS)
    harness.decide("scrap")
    plex = FakePlex(harness)
    plex.answer(*plex.unanswered, settled=True)
    assert writes(harness, "scrap") == []
    harness.resolve(harness.find_one("scrap-not-booked", subtype="no-container"), container="P7")
    assert [request["container"] for _, request in writes(harness, "scrap")] == ["P7"]


def test_production_that_reaches_plex_after_the_scrap_is_on_a_row():
    harness = LineHarness(line(cut=BOOKS))
    harness.start(BOX, stations=["cut-01"])
    job = harness.accept_job("cut-01")
    harness.send_event("cut-01", "transfer-failed", jobId=job, errorCode="jam", direction="out")
    harness.decide("scrap")
    harness.finish("cut-01", job, "U1")
    FakePlex(harness).answer_all()
    assert [request["container"] for _, request in writes(harness, "scrap")] == ["S1"]
    assert "container CUT-U1" in harness.find_one("line-alarm", subtype="late-production").description


def test_a_second_count_that_differs_from_the_booked_one_is_on_a_row():
    harness = LineHarness(line(cut=BOOKS))
    harness.start(BOX, stations=["cut-01"])
    job = harness.work("cut-01", quantity=100)
    for n, quantity in enumerate([100, 137, 137]):
        harness.finish("cut-01", job, "U1", quantity=quantity, measurements={"try": n})
    assert "137 in place of 100" in harness.find_one("line-alarm", subtype="late-count").description
    assert writes(harness, "production") == [("CUT", {"quantity": 100})]


def test_a_running_unit_shows_its_latest_container_even_if_an_earlier_write_is_retried():
    harness = LineHarness(line(cut=BOOKS, bond=BOOKS | {"workcenter": "BOND"}))
    harness.start(BOX)
    harness.work("cut-01")
    harness.work("bond-01")
    plex = FakePlex(harness)
    cut, bond = plex.unanswered
    plex.answer(cut, "failed")
    plex.answer(bond)
    plex.answer(cut)
    assert harness.route().units["U1"].container == "BOND-U1"
    assert harness.emitted(UnitMoved)[-1].data.container == "BOND-U1"


def scrap_that_lacks(cause):
    unit = "U1" if cause == "no-container" else BOX
    harness = rejected_by_the_packer(
        unit, **{"inspect" if cause == "no-workcenter" else "cut": {"workcenter": "W"}}
    )
    harness.decide("scrap")
    if cause == "failed":
        FakePlex(harness).answer(harness.emitted(SubmitWrite)[0], "failed")
    return harness


@pytest.mark.parametrize("cause", ["no-container", "no-workcenter", "failed"])
def test_unbooked_scrap_is_asked_about_until_somebody_says_how_it_was_booked(cause):
    harness = scrap_that_lacks(cause)
    submitted = writes(harness, "scrap")
    for answer in ({}, {"note": " "}, {"note": 7}, {"container": "a\nb"}, {"workcenter": "ELSEWHERE"}):
        harness.resolve(harness.find_one("scrap-not-booked", subtype=cause), **answer)
    harness.end(harness.find_one("scrap-not-booked", subtype=cause), "cancelled")
    harness.resolve(harness.find_one("scrap-not-booked", subtype=cause), note="Keyed in as 8812")
    assert (harness.find_all("scrap-not-booked"), writes(harness, "scrap")) == ([], submitted)
    assert "ana: Keyed in as 8812" in harness.route().units["U1"].booking["result"]


def test_a_missing_workcenter_and_container_can_be_given_one_by_one():
    harness = rejected_by_the_packer("U1", inspect={"workcenter": "INSPECT"})
    harness.decide("scrap")
    harness.resolve(harness.find_one("scrap-not-booked", subtype="no-workcenter"), workcenter="INSPECT")
    answer = harness.end_undelivered(
        harness.find_one("scrap-not-booked", subtype="no-container"), "resolved", {"container": "S7"}
    )
    harness.apply_input(answer)
    harness.apply_input(answer)
    assert [(at, request["container"]) for at, request in writes(harness, "scrap")] == [("INSPECT", "S7")]


def test_a_write_that_fails_twice_has_one_row_which_its_success_closes():
    harness = scrap_that_lacks("failed")
    plex, [write] = FakePlex(harness), harness.emitted(SubmitWrite)
    for state in ("queued", "failed", "queued", "sent"):
        plex.answer(write, state)
    assert harness.find_one("scrap-not-booked", None).status == "resolved"


@pytest.mark.parametrize(
    ("own", "table", "given", "reason", "description", "logged"),
    [
        ("burr", {}, {}, "burr", None, "burr"),
        ("burr", {"burr": "B-7", "sender-rejected": "Quality"}, {}, "B-7", "Rejected for: burr", "burr"),
        ("burr", {"sender-rejected": "Quality"}, {}, "Quality", "Rejected for: burr", "burr"),
        ("burr", {"burr": "B-7"}, {"reason": "Bent", "note": "n"}, "Bent", "Rejected for: burr\nn", "Bent"),
        ("two\nlines", {}, {}, "sender-rejected", "Rejected for: two\nlines", "two\nlines"),
        (None, {"sender-rejected": "Quality"}, {}, "Quality", None, "Quality"),
    ],
)
def test_a_scraps_reason(own, table, given, reason, description, logged):
    harness = LineHarness(line(cut={"workcenter": "CUT"}, scrapReasons=table))
    harness.start(BOX)
    harness.work("cut-01", result="reject", reason=own)
    harness.resolve(harness.find_one("handoff-error"), decision="scrap", **given)
    [(_, request)] = writes(harness, "scrap")
    assert (request["reason"], request.get("description")) == (reason, description)
    assert [fact.reason for fact in harness.emitted(UnitScrapped)] == [logged]


# One place


def test_a_running_or_scrapped_unit_cannot_be_started():
    harness = LineHarness()
    first = harness.start("U1")
    assert refusal(harness, "U1", "U2").startswith(f"U1: still on the route {first}.")
    jam(harness, "cut-01")
    assert "still on the route" in refusal(harness, "U1")
    harness.decide("scrap")
    change_reject(harness, rejected=False)
    assert refusal(harness, "U1", "U2").startswith("U1: scrapped.")
    harness.start("U2")


def test_a_reject_cannot_be_started_until_it_is_cleared():
    harness = rejected_by_the_packer("U1")
    harness.decide("manual")
    assert refusal(harness, "U1").startswith("U1: rejected.")
    change_reject(harness, rejected=False)
    harness.start("U1")
    assert harness.statuses() == {"U1": "moving"}


@pytest.mark.parametrize("where", ["due", "inside", "jammed"])
@pytest.mark.parametrize("source", ["quality", "no job"])
def test_a_reject_from_elsewhere_stops_a_running_unit(source, where):
    harness = LineHarness()
    harness.start("U1", stations=["cut-01"])
    if where == "inside":
        harness.accept_job("cut-01")
    elif where == "jammed":
        jam(harness, "cut-01")
    if source == "quality":
        change_reject(harness, rejected=True, reason="crack")
    else:
        harness.send_event("bond-01", "finished", jobId="own", unitId="U1", result="reject", reason="crack")
        harness.wait(3)
    row = harness.find_one("handoff-error")
    assert (row.subtype, row.metadata["stoppedAt"], row.metadata["detail"]) == (
        "sender-rejected",
        "cut-01",
        "crack",
    )
    harness.decide("scrap")
    assert harness.statuses() == {"U1": "scrapped"}


def test_a_reject_that_crosses_with_the_routes_end_still_stops_the_unit():
    harness = LineHarness()
    harness.start("U1", stations=["packer"])
    harness.unit_table.paused = True
    change_reject(harness, rejected=True)
    harness.resolve(harness.find_one("handoff"), received=True)
    harness.unit_table.paused = False
    harness.wait(3)
    assert (harness.statuses(), harness.route().status) == ({"U1": "waiting"}, "running")


def test_a_late_reject_on_an_earlier_route_is_decided_on_the_present_one_alone():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    harness.start(BOX, stations=["cut-01"])
    job = harness.work("cut-01")
    present = harness.start("U1", stations=["bond-01"])
    harness.send_event("cut-01", "finished", jobId=job, unitId="U1", result="reject")
    harness.wait(3)
    assert harness.find_one("handoff-error").metadata["routeId"] == present
    harness.decide("scrap")
    assert len(writes(harness, "scrap")) == 1
    last = harness.emitted(UnitMoved)[-1].data
    assert (last.route_id, last.status) == (present, "scrapped")


def test_a_late_jam_on_an_earlier_route_is_an_alarm_and_no_second_decision():
    harness = LineHarness()
    harness.start("U1", stations=["cut-01"])
    job = harness.accept_job("cut-01")
    harness.send_event("cut-01", "finished", jobId=job, unitId="U1", result="ok")
    harness.start("U1", stations=["bond-01"])
    harness.send_event("cut-01", "transfer-failed", jobId=job, errorCode="jam", direction="out")
    assert harness.find_all("handoff-error") == []
    assert harness.find_one("line-alarm", subtype="late-stop").units == ["U1"]
    assert harness.statuses() == {"U1": "moving"}


# The state machine's checks, broken on purpose


@pytest.mark.parametrize(
    ("kind", "times", "complaint"),
    [
        (UnitWorked, 0, "a recall is not whole"),
        (SubmitWrite, 0, "production is not booked"),
        (SubmitWrite, 2, "production is booked twice"),
    ],
)
def test_the_checks_notice_a_lost_or_repeated_event(kind, times, complaint):
    harness = LineHarness(line(cut=BOOKS))
    harness.start("U1", stations=["cut-01"])
    report = {"jobId": harness.accept_job("cut-01"), "unitId": "U1", "result": "ok"}
    event = harness.next_event("cut-01", "finished", **report, materials=[{"material": "coil", "lot": "C-5"}])
    harness.publish("cut-01", "events", event)

    def check():
        accounts.check_recalls(harness, {"cut-01": [dumps(event)]})
        accounts.check_production(harness, {"cut-01": [dumps(event)]})

    check()
    harness.events = [e for e in harness.events for _ in range(times if isinstance(e, kind) else 1)]
    with pytest.raises(AssertionError, match=complaint):
        check()
