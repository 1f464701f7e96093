"""A unit whose result is not known waits for a person, and never ends as done by default."""

import pytest

from floorline_contracts.facts import UnitWorked
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import inputs
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line

UNITS = [{"unitId": "U1"}]


def at_the_cut(*stations):
    harness = LineHarness(line(cut={"workcenter": "CUT", "bookProduction": True, "manualRole": "bonder"}))
    harness.start({"unitId": "U1", "quantity": 200}, stations=["cut-01", *stations])
    return harness, harness.accept_job("cut-01")


def garbled(harness, job):
    harness.finish("cut-01", job, "U1", result="r#j")


def silent(harness, job):
    harness.send_event("cut-01", "released", jobId=job, unitId="U1")


def booked(harness):
    return [write.request["quantity"] for write in harness.emitted(SubmitWrite) if write.kind == "production"]


each_doubt = pytest.mark.parametrize("doubt", [garbled, silent])


@each_doubt
@pytest.mark.parametrize("onward", [[], ["bond-01"], ["packer"]])
def test_an_unknown_result_stops_the_unit(doubt, onward):
    harness, job = at_the_cut(*onward)
    doubt(harness, job)
    asked = harness.find_one("handoff-error", subtype="unreadable-result")
    assert asked.description == (
        "U1 stopped at cut-01: the result is not known. Choose accept, retry, manual, scrap."
    )
    assert (harness.statuses(), harness.find_all("handoff"), booked(harness)) == ({"U1": "waiting"}, [], [])
    [fact] = harness.emitted(UnitWorked)
    assert (fact.work.result, fact.work.lots_unknown) == ("unknown", doubt is silent)


@each_doubt
def test_accepting_logs_the_persons_word_and_books_production(doubt):
    harness, job = at_the_cut("packer")
    doubt(harness, job)
    harness.take_over()
    harness.decide("accept")
    fact = harness.emitted(UnitWorked)[-1]
    assert (fact.by, fact.work.station, fact.work.job_id, fact.work.result) == ("ana", "cut-01", job, "ok")
    harness.resolve(harness.find_one("handoff"), received=True)
    assert (harness.statuses(), booked(harness)) == ({"U1": "done"}, [200])


def test_an_unknown_quantity_must_be_given():
    harness, job = at_the_cut()
    harness.finish("cut-01", job, "U1", quantity="1#7")
    harness.decide("accept")
    asked = harness.find_one("handoff-error")
    assert (asked.metadata["quantityUnknown"], booked(harness)) == (True, [])
    harness.resolve(asked, decision="accept", quantity=137)
    assert (harness.statuses(), booked(harness)) == ({"U1": "done"}, [137])


@each_doubt
@pytest.mark.parametrize(("decision", "role"), [("retry", "cut-cell"), ("manual", "bonder")])
def test_the_step_in_doubt_can_be_done_again(doubt, decision, role):
    harness, job = at_the_cut("packer")
    doubt(harness, job)
    harness.decide(decision)
    again = harness.find_one("handoff")
    assert (again.role, again.subtype, again.metadata["attempt"]) == (role, "cut", 2)


@each_doubt
@pytest.mark.parametrize(("result", "stops"), [("ok", []), ("reject", ["sender-rejected"])])
def test_a_late_result_ends_the_doubt(doubt, result, stops):
    harness, job = at_the_cut()
    doubt(harness, job)
    harness.finish("cut-01", job, "U1", result=result)
    assert [each.subtype for each in harness.find_all("handoff-error")] == stops
    assert harness.statuses() == {"U1": "waiting" if stops else "done"}


@pytest.mark.parametrize(("result", "code"), [("reject", "sender-rejected"), ("r#j", "unreadable-result")])
def test_a_second_report_that_is_not_ok_stops_a_unit_that_was_done(result, code):
    harness, job = at_the_cut()
    harness.finish("cut-01", job, "U1")
    harness.finish("cut-01", job, "U1", result=result)
    assert (harness.find_one("handoff-error").subtype, harness.route().status) == (code, "running")


def test_a_unit_is_not_done_while_an_earlier_machine_owes_its_result():
    harness, _ = at_the_cut("bond-01")
    harness.work("bond-01")
    assert harness.statuses() == {"U1": "moving"}
    harness.wait(30 * 60)
    assert harness.find_one("handoff-error", subtype="unreadable-result").metadata["stoppedAt"] == "cut-01"
    harness.decide("accept")
    assert (harness.statuses(), len(harness.commands("bond-01", "dispatch"))) == ({"U1": "done"}, 1)


def test_a_unit_that_travels_on_in_doubt_is_not_worked_twice():
    harness, job = at_the_cut("bond-01")
    garbled(harness, job)
    harness.work("bond-01")
    assert harness.statuses() == {"U1": "waiting"}
    harness.decide("accept")
    assert (harness.statuses(), len(harness.commands("bond-01", "dispatch"))) == ({"U1": "done"}, 1)


def test_retrying_a_jam_does_not_get_round_a_doubt():
    harness, job = at_the_cut("packer")
    harness.send_event("cut-01", "transfer-failed", jobId=job, errorCode="jam", direction="out")
    silent(harness, job)
    harness.decide("retry")
    assert (harness.find_one("handoff-error").subtype, harness.find_all("handoff")) == (
        "unreadable-result",
        [],
    )


def users_job():
    harness = LineHarness()
    harness.create_as_user("cut-cell", "handoff", units=UNITS, jobId="o1-cut")
    return harness, harness.accept_job("cut-01")


@each_doubt
@pytest.mark.parametrize("parked", ["before", "after"])
def test_a_doubt_ends_a_users_next_handoff(doubt, parked):
    harness, job = users_job()
    if parked == "after":
        doubt(harness, job)
    onward = harness.create_as_user("packer", "handoff", units=UNITS, fromMachine="cut-01", senderJobId=job)
    if parked == "before":
        doubt(harness, job)
    harness.wait(61)
    assert onward.resolution == {"received": False, "errorCode": "unreadable-result", "units": []}
    assert (len(harness.emitted(UnitWorked)), harness.find_all("line-alarm")) == (1, [])


@each_doubt
def test_a_doubt_with_no_next_handoff_is_shown_to_the_operator(doubt):
    harness, job = users_job()
    doubt(harness, job)
    harness.wait(61)
    assert harness.find_one("line-alarm", subtype="unreadable-result").units == ["U1"]


def test_a_unit_that_is_released_off_its_route_with_no_result_has_unknown_lots():
    harness, job = at_the_cut("packer")
    harness.apply_input(inputs.RouteCancelRequested(harness.latest))
    harness.reply("cut-01", "cancel")
    silent(harness, job)
    [fact] = harness.emitted(UnitWorked)
    assert (fact.work.result, fact.work.lots_unknown) == ("unknown", True)
    assert (harness.statuses(), booked(harness)) == ({"U1": "manual"}, [])
    harness.send_event("cut-01", "finished", jobId=job, unitId="U1", result="ok")
    assert (harness.find_one("off-route").metadata["stepsNotDone"], booked(harness)) == (["packer"], [200])


def restarted_while_in_the_cut():
    harness, job = at_the_cut()
    harness.apply_input(inputs.RouteCancelRequested(harness.latest))
    harness.start("U1", stations=["bond-01"])
    return harness, job


@each_doubt
@pytest.mark.parametrize("where", ["due", "inside", "jammed"])
def test_an_unknown_result_on_an_earlier_route_stops_the_unit_on_its_present_one(doubt, where):
    harness, job = restarted_while_in_the_cut()
    bond_job = (
        harness.accept_job("bond-01") if where == "inside" else harness.reply("bond-01", "dispatch")["jobId"]
    )
    if where == "jammed":
        harness.send_event("bond-01", "transfer-failed", jobId=bond_job, errorCode="jam", direction="in")
    doubt(harness, job)
    if where == "jammed":
        harness.decide("retry")
    if where == "inside":
        harness.finish("bond-01", bond_job, "U1")
    harness.take_over()
    asked = harness.find_one("handoff-error", subtype="unreadable-result")
    assert (harness.statuses(), asked.metadata["decisions"]) == (
        {"U1": "waiting"},
        ["accept", "manual", "scrap"],
    )

    harness.decide("accept")
    fact = harness.emitted(UnitWorked)[-1]
    assert (fact.by, fact.work.station, fact.work.job_id, fact.work.result) == ("ana", "cut-01", job, "ok")
    assert harness.statuses() == {"U1": "done" if where == "inside" else "moving"}
    assert len(harness.find_all("handoff")) == (where != "inside")
    assert booked(harness) == [200]


@pytest.mark.parametrize(("decision", "status"), [("manual", "manual"), ("scrap", "scrapped")])
def test_an_unknown_result_in_no_job_stops_a_running_unit(decision, status):
    harness = LineHarness(line(cut={"manualRole": "bonder"}))
    harness.start("U1", stations=["cut-01"])
    harness.finish("bond-01", "own", "U1", result="NOK")
    harness.decide(decision)
    assert harness.statuses() == {"U1": status}
