"""What becomes of units when a hop goes wrong."""

import pytest

from floorline_contracts import floor
from floorline_contracts.base import now
from floorline_contracts.facts import MachineFact
from floorline_contracts.lines import RouteCancelled, RouteFinished, RouteStarted, UnitMoved
from floorline_contracts.writes import SubmitWrite, Write
from line_gateway.domain import inputs
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line

FILM = [{"material": "film", "lot": "LOT-7"}]


def after_the_cut(*units, **changes):
    """cut-01 has finished the units, and bond-01 has been sent their job."""
    harness = LineHarness(line(**changes))
    harness.start(*units)
    harness.cut_job = harness.work("cut-01", materials=FILM)
    harness.hop = harness.find_one("handoff")
    return harness


def fail_in(code):
    return lambda t: t.send_event(
        "bond-01", "transfer-failed", jobId=t.hop.job, errorCode=code, direction="in"
    )


@pytest.mark.parametrize(
    ("code", "at", "cause"),
    [
        *(
            (c, "bond-01", fail_in(c))
            for c in ("jam", "incomplete-handshake", "carrier-mismatch", "unreadable-id")
        ),
        (
            "jam",
            "cut-01",
            lambda t: t.send_event(
                "cut-01", "transfer-failed", jobId=t.cut_job, errorCode="jam", direction="out"
            ),
        ),
        ("dispatch-refused", "cut-01", lambda t: t.reply("bond-01", "dispatch", "refused", reason="worn")),
        ("withdrawn", "cut-01", lambda t: t.send_event("bond-01", "withdrawn", jobId=t.hop.job)),
        ("withdrawn", "cut-01", lambda t: t.reboot("bond-01")),
        ("no-reply", "cut-01", lambda t: t.wait(15)),
        ("handoff-timeout", "cut-01", lambda t: t.end(t.hop, "expired")),
        ("cancelled", "cut-01", lambda t: t.end(t.hop, "cancelled")),
    ],
)
def test_each_failure_asks_the_operator(code, at, cause):
    harness = after_the_cut()
    cause(harness)
    asked = harness.find_one("handoff-error")
    assert asked.description == f"U1, U2 stopped at {at}: {code}. Choose retry, manual, scrap."
    assert asked.metadata.items() >= {**harness.hop.metadata, "errorCode": code}.items()
    assert harness.hop.resolution in (None, {"received": False, "errorCode": code, "units": []})
    assert harness.hop.status != "pending"
    assert harness.statuses() == {"U1": "waiting", "U2": "waiting"}


def test_a_jam_on_the_way_out_is_heard_even_if_no_arrival_was():
    harness = LineHarness()
    harness.start()
    harness.send_event(
        "cut-01", "transfer-failed", jobId=harness.find_one("handoff").job, errorCode="jam", direction="out"
    )
    assert harness.find_one("handoff-error").description.startswith("U1, U2 stopped at cut-01: jam.")


def test_a_decision_covers_only_the_units_that_did_not_make_it():
    harness = after_the_cut()
    job = harness.accept_job("bond-01", "U1")
    fail_in("jam")(harness)
    assert harness.hop.resolution == {"received": False, "errorCode": "jam", "units": ["U1"]}
    assert harness.find_one("handoff-error").units == ["U2"]
    assert harness.find_one("handoff").units == ["U1"]
    assert harness.reply("bond-01", "cancel") == {"jobId": job, "units": ["U2"]}


def test_a_good_unit_is_never_scrapped_with_a_reject():
    harness = LineHarness(line(cut={"workcenter": "CUT"}))
    harness.start({"unitId": "U1", "container": "S1"}, {"unitId": "U2", "container": "S2"})
    job = harness.accept_job("cut-01")
    harness.finish("cut-01", job, "U1", result="reject", materials=FILM)
    harness.finish("cut-01", job, "U2")
    assert (
        harness.find_one("handoff-error").description
        == "U1 stopped at cut-01: sender-rejected. Choose manual, scrap."
    )
    harness.decide("retry")
    harness.decide("scrap")
    [write] = harness.emitted(SubmitWrite)
    assert (write.workcenter, write.surface, write.unit_id) == ("CUT", "escalation", "U1")
    assert write.request == {"quantity": 1, "container": "S1", "reason": "sender-rejected"}
    harness.accept_job("bond-01", "U2")
    assert harness.statuses() == {"U1": "scrapped", "U2": "moving"}
    assert harness.find_one("handoff", "resolved", role="bond-cell").items["release/U1"].metadata["lots"] == [
        "LOT-7"
    ]


def test_a_reject_is_asked_about_even_if_the_rest_of_the_job_stalls():
    harness = LineHarness()
    harness.start()
    harness.finish("cut-01", harness.accept_job("cut-01"), "U1", result="reject")
    harness.wait(2)
    assert harness.find_one("handoff-error").units == ["U1"]


def test_a_retry_waits_for_the_cancel_and_carries_the_trace_over():
    harness = after_the_cut()
    harness.wait(15)
    harness.decide("retry")
    assert len(harness.commands("bond-01", "dispatch")) == 1
    harness.reply("bond-01", "cancel")
    retry = harness.find_one("handoff")
    assert [c["args"]["jobId"] for c in harness.commands("bond-01", "dispatch")] == [
        harness.hop.job,
        retry.job,
    ]
    assert (retry.metadata["attempt"], retry.items) == (2, harness.hop.items)
    assert retry.items["release/U1"].metadata["trace"][0]["materials"] == FILM


def test_only_a_state_from_after_the_expiry_proves_that_an_unanswered_job_is_not_there():
    harness = after_the_cut()
    before = harness.now
    harness.wait(15)
    harness.decide("retry")
    harness.state("bond-01", at=before)
    harness.state("bond-01", retained=True)
    assert len(harness.commands("bond-01", "dispatch")) == 1
    harness.state("bond-01")
    assert len(harness.commands("bond-01", "dispatch")) == 2


def test_a_job_seen_in_a_state_counts_as_accepted():
    harness = after_the_cut()
    harness.state("bond-01", harness.hop.job)
    harness.wait(15)
    assert (harness.hop.claimed_by, harness.find_all("handoff-error")) == ("bond-01", [])


def test_the_old_jobs_late_messages_cannot_touch_the_new_attempt():
    harness = after_the_cut()
    late_jam = harness.next_event(
        "cut-01", "transfer-failed", jobId=harness.cut_job, errorCode="jam", direction="out"
    )
    fail_in("jam")(harness)
    harness.reply("bond-01", "cancel")
    harness.wait(5)
    harness.decide("retry")
    harness.publish("cut-01", "events", late_jam)
    fail_in("jam")(harness)
    harness.send_event("bond-01", "arrived", jobId=harness.hop.job, unitId="U1")
    harness.send_event("bond-01", "withdrawn", jobId=harness.hop.job)
    assert (harness.find_one("handoff").units, harness.find_all("handoff-error")) == (["U1", "U2"], [])
    assert harness.find_one("line-alarm", subtype="late-arrival").units == ["U1"]
    harness.send_event("cut-01", "transfer-failed", jobId=harness.cut_job, errorCode="jam", direction="out")
    assert harness.find_one("handoff-error").metadata["attempt"] == 2


def test_a_late_arrival_withdraws_the_open_decision():
    harness = after_the_cut()
    fail_in("jam")(harness)
    asked = harness.find_one("handoff-error")
    harness.send_event("bond-01", "arrived", jobId=harness.hop.job, unitId="U1")
    assert asked.description.startswith("U2 stopped")
    answer_on_its_way = inputs.EscalationEnded(
        asked.key, asked.type, "resolved", "ana", {"decision": "scrap"}, ["U2"]
    )
    harness.send_event("bond-01", "arrived", jobId=harness.hop.job, unitId="U2")
    assert asked.status == "cancelled"
    harness.apply_input(answer_on_its_way)
    assert harness.statuses() == {"U1": "moving", "U2": "moving"}
    assert "ana chose scrap for U2" in harness.find_one("line-alarm", subtype="late-decision").description


@pytest.mark.parametrize("status", ["expired", "cancelled"])
def test_an_unanswered_decision_is_asked_again(status):
    harness = after_the_cut(decisionTimeout="1h")
    fail_in("jam")(harness)
    first = harness.find_one("handoff-error")
    harness.end(first, status)
    again = harness.find_one("handoff-error")
    assert (again.description, again.timeout) == (first.description, "1h")


def test_manual_gives_the_step_to_a_person_and_the_units_rejoin():
    harness = after_the_cut(bond={"manualRole": "bonder"})
    fail_in("jam")(harness)
    harness.decide("manual")
    by_hand = harness.find_one("handoff")
    assert (by_hand.role, by_hand.subtype, by_hand.timeout) == ("bonder", "bond", None)
    glue = [{"unitId": "U2", "materials": [{"material": "glue", "lot": lot}]} for lot in ("G-1", "G-2")]
    harness.resolve(by_hand, received=True, trace=glue)
    assert harness.find_one("handoff").items["release/U2"].metadata["lots"] == ["G-1", "G-2"]
    assert harness.commands("inspect-01", "dispatch")[0]["args"]["fromMachine"] == "bonder"
    harness.work("inspect-01")
    harness.resolve(harness.find_one("handoff"), received=True)
    assert harness.statuses() == {"U1": "done", "U2": "done"}


def test_with_no_manual_role_the_units_leave_the_route():
    harness = after_the_cut()
    fail_in("jam")(harness)
    harness.decide("manual")
    assert harness.find_one("off-route").metadata["stepsNotDone"] == ["bond-01", "inspect-01", "packer"]
    assert (harness.statuses(), harness.route().status) == ({"U1": "manual", "U2": "manual"}, "finished")


def test_a_reject_never_reaches_the_packer_as_a_good_unit():
    harness = LineHarness(line(inspect={"manualRole": "bonder"}))
    harness.start(stations=["inspect-01", "packer"])
    job = harness.accept_job("inspect-01")
    harness.finish("inspect-01", job, "U1", result="reject")
    packer = harness.find_one("handoff")
    assert (packer.units, packer.description) == (["U2"], "U2: inspect-01 → packer")
    harness.resolve(packer, received=True)
    assert harness.statuses() == {"U1": "waiting", "U2": "moving"}
    harness.finish("inspect-01", job, "U2", result="reject", materials=FILM)
    assert packer.items["release/U2"].metadata["lots"] == ["LOT-7"]
    harness.decide("manual")
    assert harness.statuses() == {"U1": "manual", "U2": "manual"}


def test_a_reject_that_is_reported_late_stops_the_unit_wherever_it_is():
    harness = LineHarness()
    harness.start("U1", stations=["cut-01", "bond-01"])
    job = harness.accept_job("cut-01")
    harness.work("bond-01")
    harness.finish("cut-01", job, "U1", result="reject")
    assert (harness.statuses(), harness.route().status) == ({"U1": "waiting"}, "running")


def test_a_job_dropped_half_way_is_done_again_at_the_same_station():
    harness = LineHarness()
    harness.start()
    job = harness.accept_job("cut-01")
    harness.finish("cut-01", job, "U1")
    harness.send_event("cut-01", "started", jobId=job, unitId="U2")
    harness.send_event("cut-01", "withdrawn", jobId=job, reason="the blade broke")
    [aborted] = harness.emitted(floor.OperationAborted)
    assert (aborted.data.unit_id, aborted.data.reason) == ("U2", "the blade broke")
    assert harness.reply("bond-01", "cancel")["units"] == ["U2"]
    harness.decide("retry")
    assert harness.commands("cut-01", "dispatch")[1]["args"]["units"] == [{"unitId": "U2", "quantity": 1}]


def test_after_a_reboot_only_the_jobs_that_are_gone_stop():
    harness = LineHarness()
    kept, lost = harness.start("U1"), harness.start("U2")
    harness.reboot("cut-01", harness.reply("cut-01", "dispatch")["jobId"])
    assert (harness.statuses(kept), harness.statuses(lost)) == ({"U1": "moving"}, {"U2": "waiting"})


def test_a_route_may_end_at_a_machine_and_keeps_its_trace():
    harness = LineHarness(line(cut={"workcenter": "CUT", "bookProduction": True}))
    harness.start({"unitId": "U1", "quantity": 5}, "U2", stations=["cut-01"])
    job = harness.accept_job("cut-01")
    harness.finish("cut-01", job, "U1", "U1", materials=FILM)
    assert harness.statuses() == {"U1": "done", "U2": "moving"}
    assert harness.find_one("handoff", "resolved").items[f"finish/{job}/U1"].metadata["lots"] == ["LOT-7"]
    assert [(w.kind, w.request) for w in harness.emitted(SubmitWrite)] == [("production", {"quantity": 5})]
    harness.wait(30 * 60)
    assert harness.find_one("handoff-error", subtype="handoff-timeout").units == ["U2"]


def test_carriers_are_bound_checked_and_released():
    harness = LineHarness(line(cut={"carrier": "bind"}, bond={"carrier": "release"}))
    harness.start()
    harness.finish("cut-01", harness.accept_job("cut-01", carrierId="C-7"), "U1", "U2")
    job = harness.accept_job("bond-01", "U1", carrierId="C-7")
    assert harness.commands("bond-01", "dispatch")[0]["args"]["units"][1] == {
        "unitId": "U2",
        "carrierId": "C-7",
        "quantity": 1,
    }
    harness.send_event("bond-01", "arrived", jobId=job, unitId="U2", carrierId="C-9")
    harness.finish("bond-01", job, "U2")
    assert harness.find_one("handoff-error", subtype="carrier-mismatch").units == ["U2"]
    assert harness.commands("inspect-01", "dispatch")[0]["args"]["units"] == [{"unitId": "U1", "quantity": 1}]


def test_a_person_may_receive_only_some_units():
    harness = LineHarness()
    harness.start(stations=["bonder", "packer"])
    harness.resolve(harness.find_one("handoff"), received=False, errorCode="unreadable-id", units=["U2"])
    assert harness.find_one("handoff-error", subtype="unreadable-id").units == ["U1"]
    assert harness.find_one("handoff").units == ["U2"]


def test_a_row_reassigned_from_a_machine_takes_the_step_with_it():
    harness = after_the_cut()
    harness.hop.role = "bonder"
    harness.reply("bond-01", "dispatch")  # before the gateway has heard
    harness.apply_input(inputs.RoleChanged(harness.hop.key, "bonder"))
    assert (harness.hop.claimed_by, harness.hop.timeout) == (None, None)
    assert harness.reply("bond-01", "cancel")["units"] == ["U1", "U2"]
    harness.resolve(harness.hop, received=True)
    assert harness.find_one("handoff").metadata["fromMachine"] == "bonder"


@pytest.mark.parametrize(("role", "jobs", "stops"), [("bond-cell", 2, 0), ("inspect-cell", 1, 1)])
def test_a_row_can_go_back_to_its_own_machine_and_to_no_other(role, jobs, stops):
    harness = after_the_cut()
    harness.apply_input(inputs.RoleChanged(harness.hop.key, "bonder"))
    harness.reply("bond-01", "cancel")
    harness.apply_input(inputs.RoleChanged(harness.hop.key, role))
    assert len(harness.commands("bond-01", "dispatch")) == jobs
    assert harness.hop.timeout == (None if stops else "30m")
    assert len(harness.find_all("handoff-error", subtype="dispatch-refused")) == stops


def test_a_serial_number_is_never_guessed():
    harness = after_the_cut("U1", bond={"workcenter": "BOND"})
    fail_in("jam")(harness)
    harness.decide("scrap")
    assert (harness.emitted(SubmitWrite), harness.route().units["U1"].booking["state"]) == ([], "not_sent")
    harness.resolve(harness.find_one("scrap-not-booked"), container=" S-9 ")
    [write] = harness.emitted(SubmitWrite)
    assert (write.workcenter, write.request["container"]) == ("BOND", "S-9")


def test_scrap_is_booked_though_its_machine_has_left_the_line_file():
    harness = after_the_cut({"unitId": "U1", "container": "S1"}, bond={"workcenter": "BOND"})
    fail_in("jam")(harness)
    harness.declare(line(machines=[]))
    harness.take_over()
    harness.decide("scrap")
    assert [write.workcenter for write in harness.emitted(SubmitWrite)] == ["BOND"]


@pytest.mark.parametrize("removed", [False, True])
def test_production_that_plex_never_got_raises_one_row(removed):
    harness = after_the_cut(cut={"workcenter": "CUT", "bookProduction": True})
    if removed:
        harness.declare(line(machines=[]))
    for asked in harness.emitted(SubmitWrite):
        facts = {"state": "failed", "attempt": 1, "result": "Plex said no.", "transaction_no": None}
        harness.apply_input(inputs.WriteChanged(Write(**dict(asked), **facts, created_at=now()).model_dump()))
        harness.wait(1)
    assert "Plex said no." in harness.find_one("line-alarm", subtype="unsent-writes").description


def test_cancelling_a_route_cancels_its_rows_and_jobs():
    harness = LineHarness()
    route = harness.start()
    job = harness.accept_job("cut-01")
    harness.send_event("cut-01", "started", jobId=job, unitId="U1")
    harness.apply_input(inputs.RouteCancelRequested(route))
    assert harness.find_one("handoff", "cancelled").role == "bond-cell"
    assert [harness.reply(name, "cancel")["units"] for name in ("cut-01", "bond-01")] == [["U1", "U2"]] * 2
    assert harness.find_one("off-route").metadata["stepsNotDone"][0] == "cut-01"
    assert [event.data.reason for event in harness.emitted(floor.OperationAborted)] == ["route-cancelled"]
    assert [event.data.status for event in harness.emitted(RouteCancelled)] == ["cancelled"]


def test_the_plant_hears_of_every_step_once():
    harness = LineHarness()
    route = harness.start(
        {"unitId": "U1", "carrierId": "C-7"}, stations=["cut-01", "bond-01"], orderRef="PO-1"
    )
    for name in ("cut-01", "bond-01"):
        job = harness.accept_job(name)
        for _ in range(2):
            harness.send_event(name, "started", jobId=job, unitId="U1")
            harness.finish(name, job, "U1")
    station = ["carrier.entered", "operation.started", "operation.completed", "carrier.left"]
    events = harness.emitted(floor.FloorEvent)
    assert [event.type for event in events] == [*station, "loading.finalized", *station]
    facts = events[-1].data
    assert (facts.station_id, facts.operation_id, facts.carrier_id) == ("bond-01", "bond", "C-7")
    assert (facts.order_id, facts.bundle_id) == ("PO-1", route)
    assert [(e.data.station, e.data.next_station, e.data.status) for e in harness.emitted(UnitMoved)] == [
        (None, "cut-01", "moving"),
        ("cut-01", "bond-01", "moving"),
        ("bond-01", None, "moving"),
        ("bond-01", None, "done"),
    ]
    assert len(harness.emitted(RouteStarted)) == len(harness.emitted(RouteFinished)) == 1
    of_work = [event for event in harness.events if not isinstance(event, MachineFact)]
    assert {event.correlation_id for event in of_work if event.subject != "lines"} == {route}


@pytest.mark.parametrize(("decided", "status", "alarms"), [(False, "done", 0), (True, "scrapped", 1)])
def test_a_receipt_that_crosses_with_a_jam_is_a_late_arrival(decided, status, alarms):
    harness = LineHarness()
    harness.start("U1", stations=["cut-01", "packer"])
    job = harness.work("cut-01")
    on_its_way = harness.end_undelivered(harness.find_one("handoff"), "resolved", {"received": True})
    harness.send_event("cut-01", "transfer-failed", jobId=job, errorCode="jam", direction="out")
    if decided:
        harness.decide("scrap")
    harness.apply_input(on_its_way)
    assert (harness.statuses(), harness.find_all("handoff-error")) == ({"U1": status}, [])
    assert len(harness.find_all("line-alarm", subtype="late-arrival")) == alarms


def test_a_persons_reject_is_not_offered_a_retry_when_the_sender_drops_its_job():
    harness = LineHarness()
    harness.start("U1", stations=["cut-01", "bonder", "packer"])
    job = harness.accept_job("cut-01")
    harness.resolve(harness.find_one("handoff"), received=True, trace=[{"unitId": "U1", "result": "reject"}])
    harness.send_event("cut-01", "withdrawn", jobId=job)
    assert harness.find_one("handoff-error").subtype == "sender-rejected"
