"""What quality holds and loaded lots do to a line, in memory."""

from datetime import timedelta

import pytest

from floorline_contracts.facts import UnitScrapped, UnitWorked
from floorline_contracts.writes import SubmitWrite
from floorline_runtime.problems import Conflict
from line_gateway.domain.machines.materials import MAX_UNLOADED
from line_gateway.domain.state.holds import HeldNames
from tests.line_gateway.accounts import FakePlex
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line

COIL = [{"material": "steel", "lot": "C-12"}]


@pytest.fixture
def floor():
    return LineHarness(line(cut={"workcenter": "CUT"}))


def dispatched(floor, machine):
    return [
        [unit["unitId"] for unit in each["args"]["units"]] for each in floor.commands(machine, "dispatch")
    ]


def lots_of(floor, unit_id):
    facts = [fact for fact in floor.emitted(UnitWorked) if fact.unit_id == unit_id]
    return [used.lot for fact in facts for used in fact.work.materials]


def test_a_held_unit_is_left_out_of_a_job_until_both_of_its_holds_have_gone():
    floor = LineHarness(online=False)
    floor.start("U1", "U2")
    floor.hold("U1")
    floor.hold("U1", hold_id="hold-2")
    floor.state("cut-01")
    floor.work("cut-01")
    floor.release()
    assert dispatched(floor, "cut-01") == [["U2"]]
    assert floor.statuses() == {"U1": "held", "U2": "moving"}
    assert not floor.find_all("handoff-error")
    floor.release("U1", hold_id="hold-2")
    assert dispatched(floor, "cut-01") == [["U2"], ["U1"]]


def test_a_job_is_cancelled_for_a_held_unit_and_its_dispatch_is_not_sent_again(floor):
    floor.start("U1", "U2")
    floor.hold("U1")
    sent = len(floor.sent)
    floor.wait(3)
    assert not any(b'"dispatch"' in message.payload for message in floor.sent[sent:])
    floor.reply("cut-01", "dispatch")
    assert floor.reply("cut-01", "cancel")["units"] == ["U1"]


def test_a_new_leader_dispatches_no_unit_whose_hold_it_has_only_loaded():
    floor = LineHarness(online=False)
    floor.start("U1")
    floor.line.holds.open("hold-1", None, "Cracks")
    floor.line.holds.add("hold-1", "U1", HeldNames())
    floor.take_over()
    floor.state("cut-01")
    assert (dispatched(floor, "cut-01"), floor.statuses()) == ([], {"U1": "held"})


def test_a_machine_finishes_a_held_unit_and_no_step_is_repeated(floor):
    floor.start("U1", stations=["cut-01", "bond-01"])
    job = floor.accept_job("cut-01")
    floor.hold("U1")
    floor.reply("bond-01", "dispatch")
    floor.reply("bond-01", "cancel")
    floor.finish("cut-01", job, "U1")
    floor.wait(5000)
    assert floor.statuses() == {"U1": "held"}
    assert not floor.commands("cut-01", "cancel")
    assert not floor.find_all("handoff-error") + floor.find_all("line-alarm", subtype="held-unit-moved")
    floor.release()
    floor.work("bond-01")
    assert (dispatched(floor, "cut-01"), floor.statuses()) == ([["U1"]], {"U1": "done"})


def test_a_held_unit_is_taken_off_a_persons_handoff_and_gets_a_new_one(floor):
    floor.start("U1", "U2", stations=["packer"])
    floor.hold("U1")
    handoff = floor.find_one("handoff")
    assert handoff.units == ["U2"]
    floor.resolve(handoff, received=True)
    floor.release()
    assert floor.statuses() == {"U1": "moving", "U2": "done"}
    assert floor.find_one("handoff").units == ["U1"]


def test_a_receipt_that_crosses_a_hold_is_recorded_and_raises_an_urgent_row(floor):
    floor.start("U1", stations=["packer"])
    receipt = floor.end_undelivered(floor.find_one("handoff"), "resolved", {"received": True})
    floor.hold("U1")
    floor.apply_input(receipt)
    assert floor.statuses() == {"U1": "held"}
    assert floor.find_one("line-alarm", subtype="held-unit-moved").priority == 1
    floor.release()
    assert floor.statuses() == {"U1": "done"}


def test_a_held_unit_that_a_machine_takes_anyway_raises_one_urgent_row_and_keeps_the_step(floor):
    floor.start("U1", stations=["cut-01"])
    floor.hold("U1")
    floor.work("cut-01")
    assert floor.find_one("line-alarm", subtype="held-unit-moved").units == ["U1"]
    floor.release()
    assert (dispatched(floor, "cut-01"), floor.statuses()) == ([["U1"]], {"U1": "done"})


def test_a_decision_about_a_held_unit_is_withdrawn_and_asked_again(floor):
    floor.start("U1", "U2")
    floor.reply("cut-01", "dispatch", "refused")
    retry = floor.end_undelivered(floor.find_one("handoff-error"), "resolved", {"decision": "retry"})
    floor.hold("U1")
    floor.apply_input(retry)
    assert dispatched(floor, "cut-01")[1:] == [["U2"]]
    assert "quality placed a hold" in floor.find_one("line-alarm", subtype="late-decision").description
    assert not floor.find_all("handoff-error")
    floor.release()
    assert floor.find_one("handoff-error", subtype="dispatch-refused").units == ["U1"]


def test_a_held_unit_that_is_rejected_is_still_a_reject_when_it_is_released(floor):
    floor.start("U1", stations=["cut-01"])
    job = floor.accept_job("cut-01")
    floor.hold("U1")
    floor.finish("cut-01", job, "U1", result="reject")
    assert not floor.find_all("handoff-error")
    floor.release()
    assert floor.find_one("handoff-error").subtype == "sender-rejected"


@pytest.mark.parametrize(
    ("lot", "status"), [("C-12", "held"), ("P1", "held"), ("S1", "held"), ("B1", "done")]
)
def test_a_unit_that_consumes_something_held_is_held_at_once(floor, lot, status):
    floor.hold("P1", lot="C-12", containers=["S1"], packages=["B1"])
    floor.start("U1", stations=["cut-01"])
    floor.work("cut-01", materials=[{"material": "steel", "lot": lot}])
    assert floor.statuses() == {"U1": status}
    floor.release()
    assert floor.statuses() == {"U1": "done"}


def test_a_released_unit_is_held_again_if_a_further_step_consumes_the_lot(floor):
    floor.start("U1", stations=["cut-01", "bond-01"])
    floor.work("cut-01", materials=COIL)
    floor.hold("U1", lot="C-12")
    floor.release("U1")
    floor.work("bond-01", materials=COIL)
    assert floor.statuses() == {"U1": "held"}


def test_a_second_report_of_a_step_does_not_hold_a_released_unit_again(floor):
    floor.start("U1", stations=["cut-01", "packer"])
    floor.hold(lot="C-12")
    job = floor.work("cut-01", materials=COIL)
    floor.release("U1")
    floor.send_event("cut-01", "finished", jobId=job, unitId="U1", result="ok", materials=COIL, quantity=1)
    assert floor.statuses() == {"U1": "moving"}


@pytest.mark.parametrize("stations", [["cut-01"], ["cut-01", "packer"]], ids=["ended", "running"])
def test_a_release_as_scrap_books_it_once(floor, stations):
    floor.start({"unitId": "U1", "container": "S1"}, stations=stations)
    floor.work("cut-01")
    floor.hold("U1")
    floor.release("U1", decision="scrap")
    floor.release("U1", decision="scrap")
    [write] = [each for each in floor.emitted(SubmitWrite) if each.kind == "scrap"]
    assert (write.workcenter, write.request["container"], write.request["reason"]) == (
        "CUT",
        "S1",
        "quality-hold",
    )
    assert [fact.by for fact in floor.emitted(UnitScrapped)] == ["quinn"]
    assert (floor.statuses(), floor.route().status) == ({"U1": "scrapped"}, "finished")


@pytest.mark.parametrize("stations", [["cut-01"], ["cut-01", "packer"]], ids=["ended", "running"])
def test_a_release_for_rework_goes_to_the_bench_and_through_the_machine_again(stations):
    floor = LineHarness(line(cut={"workcenter": "CUT", "bookProduction": True, "rework": {"role": "bench"}}))
    floor.start("U1", stations=stations)
    floor.work("cut-01")
    floor.hold("U1")
    floor.release("U1", decision="rework")
    with pytest.raises(Conflict, match="still on the route"):
        floor.start("U1")
    floor.hold("U1", hold_id="hold-2")
    assert not floor.find_all("handoff")
    floor.release(hold_id="hold-2")
    floor.resolve(floor.find_one("handoff", role="bench"), received=True)
    floor.work("cut-01")
    for handoff in floor.find_all("handoff", role="packer"):
        floor.resolve(handoff, received=True)
    assert (floor.statuses(), floor.unit_table["U1"].status) == ({"U1": "done"}, "done")
    assert len(floor.emitted(SubmitWrite)) == 1


def released_inside_the_machine(decision):
    """The machine finishes U1 after its release."""
    floor = LineHarness(line(cut={"workcenter": "CUT", "bookProduction": True, "rework": {"role": "bench"}}))
    floor.start({"unitId": "U1", "container": "S1"}, stations=["cut-01"])
    job = floor.accept_job("cut-01")
    floor.hold("U1")
    floor.release("U1", decision=decision)
    floor.reply("cut-01", "cancel")
    floor.finish("cut-01", job, "U1")
    return floor


def test_a_unit_that_is_scrapped_inside_a_machine_is_on_a_row_if_it_is_finished_after_all():
    floor = released_inside_the_machine("scrap")
    FakePlex(floor).answer_all()
    assert floor.find_one("line-alarm", subtype="late-production").units == ["U1"]
    assert floor.statuses() == {"U1": "scrapped"}


def test_a_unit_that_is_released_for_rework_inside_a_machine_goes_to_its_bench():
    floor = released_inside_the_machine("rework")
    assert floor.statuses() == {"U1": "moving"}
    floor.resolve(floor.find_one("handoff", role="bench"), received=True)
    floor.work("cut-01")
    assert (dispatched(floor, "cut-01"), floor.statuses()) == ([["U1"], ["U1"]], {"U1": "done"})
    assert [each.kind for each in floor.emitted(SubmitWrite)] == ["production"]


def test_a_release_for_rework_takes_a_unit_off_its_route_if_its_machine_has_no_rework_role(floor):
    floor.start("U1", stations=["cut-01", "packer"])
    floor.work("cut-01")
    floor.hold("U1")
    floor.release("U1", decision="rework")
    assert floor.find_one("off-route", subtype="rework").units == ["U1"]
    assert not floor.find_all("handoff")


@pytest.mark.parametrize("name", ["U1", "S1", "B1"])
def test_a_users_handoff_is_refused_for_a_held_unit_under_any_name(floor, name):
    floor.hold("U1", containers=["S1"], packages=["B1"])
    handoff = floor.create_as_user("packer", "handoff", units=[{"unitId": name}])
    assert handoff.resolution["reason"] == f"{name}: on hold (Cracks)."


def test_a_hold_takes_a_unit_off_a_users_handoff(floor):
    handoff = floor.create_as_user("packer", "handoff", units=[{"unitId": "U1"}, {"unitId": "U2"}])
    floor.hold("U1")
    assert handoff.units == ["U2"]


def test_a_unit_consumes_what_was_loaded_when_it_was_finished_and_what_the_machine_reports(floor):
    floor.start("U1", "U2", "U3", "U4", stations=["cut-01"])
    job = floor.accept_job("cut-01")

    def finished(unit_id, **fields):
        floor.now += timedelta(seconds=2)
        event = floor.next_event("cut-01", "finished", jobId=job, unitId=unit_id, result="ok", **fields)
        floor.now += timedelta(seconds=2)
        return event

    buffered = [finished("U1")]
    floor.load("cut-01", "steel", "C-11")
    buffered += [finished("U2", materials=COIL)]
    floor.load("cut-01", "steel", "C-12")
    buffered += [finished("U3", materials=COIL)]
    floor.load("cut-01", "steel", None)
    floor.take_over()
    for event in [*buffered, finished("U4")]:
        floor.publish("cut-01", "events", event)
    assert [lots_of(floor, unit_id) for unit_id in floor.statuses()] == [[], ["C-12", "C-11"], ["C-12"], []]


def test_an_event_from_before_the_lots_that_are_remembered_has_unknown_lots(floor):
    floor.start("U1", stations=["cut-01"])
    event = floor.next_event(
        "cut-01", "finished", jobId=floor.reply("cut-01", "dispatch")["jobId"], unitId="U1"
    )
    for n in range(MAX_UNLOADED + 2):
        floor.now += timedelta(seconds=1)
        floor.load("cut-01", "steel", f"C-{n}")
    floor.publish("cut-01", "events", event | {"result": "ok"})
    assert [fact.work.lots_unknown for fact in floor.emitted(UnitWorked)] == [True]


@pytest.mark.parametrize("ending", ["unloaded", "released"])
@pytest.mark.parametrize("known_from", ["the call", "a report"])
def test_a_machine_has_an_urgent_row_while_a_held_lot_is_loaded(floor, known_from, ending):
    if known_from == "the call":
        floor.load("cut-01", "steel", "C-12")
    else:
        floor.start("U1", stations=["cut-01"])
        floor.work("cut-01", materials=COIL)
    floor.hold(lot="C-12")
    alert = floor.find_one("line-alarm", subtype="held-material")
    assert (alert.priority, alert.metadata["heldLots"]) == (1, ["C-12"])
    if ending == "unloaded":
        floor.load("cut-01", "steel", None)
    else:
        floor.release()
    assert alert.status == "resolved"
