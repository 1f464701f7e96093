"""What becomes of units when a hop goes wrong."""

import pytest

from floorline_contracts import floor
from floorline_contracts.base import now
from floorline_contracts.lines import RouteCancelled, RouteFinished, RouteStarted, UnitMoved
from floorline_contracts.writes import SubmitWrite, Write
from line_gateway.domain import inputs
from tests.line_gateway.harness import Table
from tests.line_gateway.lines import line

FILM = [{"material": "film", "lot": "LOT-7"}]


def after_the_cut(*units, **changes):
    """cut-01 has finished the units, and bond-01 has been sent their job."""
    table = Table(line(**changes))
    table.start(*units)
    table.cut_job = table.work("cut-01", materials=FILM)
    table.hop = table.row("handoff")
    return table


def fail_in(code):
    return lambda t: t.say("bond-01", "transfer-failed", jobId=t.hop.job, errorCode=code, direction="in")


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
            lambda t: t.say("cut-01", "transfer-failed", jobId=t.cut_job, errorCode="jam", direction="out"),
        ),
        ("dispatch-refused", "cut-01", lambda t: t.reply("bond-01", "dispatch", "refused", reason="worn")),
        ("withdrawn", "cut-01", lambda t: t.say("bond-01", "withdrawn", jobId=t.hop.job)),
        ("withdrawn", "cut-01", lambda t: t.reboot("bond-01")),
        ("no-reply", "cut-01", lambda t: t.wait(15)),
        ("handoff-timeout", "cut-01", lambda t: t.end(t.hop, "expired")),
        ("cancelled", "cut-01", lambda t: t.end(t.hop, "cancelled")),
    ],
)
def test_each_failure_asks_the_operator(code, at, cause):
    table = after_the_cut()
    cause(table)
    asked = table.row("handoff-error")
    assert asked.description == f"U1, U2 stopped at {at}: {code}. Choose retry, manual, scrap."
    assert asked.metadata.items() >= {**table.hop.metadata, "errorCode": code}.items()
    assert table.hop.resolution in (None, {"received": False, "errorCode": code, "units": []})
    assert table.hop.status != "pending"
    assert table.statuses() == {"U1": "waiting", "U2": "waiting"}


def test_a_jam_on_the_way_out_is_heard_even_if_no_arrival_was():
    table = Table()
    table.start()
    table.say("cut-01", "transfer-failed", jobId=table.row("handoff").job, errorCode="jam", direction="out")
    assert table.row("handoff-error").description.startswith("U1, U2 stopped at cut-01: jam.")


def test_a_decision_covers_only_the_units_that_did_not_make_it():
    table = after_the_cut()
    job = table.take_in("bond-01", "U1")
    fail_in("jam")(table)
    assert table.hop.resolution == {"received": False, "errorCode": "jam", "units": ["U1"]}
    assert table.row("handoff-error").units == ["U2"]
    assert table.row("handoff").units == ["U1"]
    assert table.reply("bond-01", "cancel") == {"jobId": job, "units": ["U2"]}


def test_a_good_unit_is_never_scrapped_with_a_reject():
    table = Table(line(cut={"workcenter": "CUT"}))
    table.start({"unitId": "U1", "container": "S1"}, {"unitId": "U2", "container": "S2"})
    job = table.take_in("cut-01")
    table.finish("cut-01", job, "U1", result="reject", materials=FILM)
    table.finish("cut-01", job, "U2")
    assert (
        table.row("handoff-error").description
        == "U1 stopped at cut-01: sender-rejected. Choose manual, scrap."
    )
    table.decide("retry")
    table.decide("scrap")
    [write] = table.emitted(SubmitWrite)
    assert (write.workcenter, write.surface, write.unit_id) == ("CUT", "escalation", "U1")
    assert write.request == {"quantity": 1, "container": "S1", "reason": "sender-rejected"}
    table.take_in("bond-01", "U2")
    assert table.statuses() == {"U1": "scrapped", "U2": "moving"}
    assert table.row("handoff", "resolved", role="bond-cell").items["release/U1"].metadata["lots"] == [
        "LOT-7"
    ]


def test_a_reject_is_asked_about_even_if_the_rest_of_the_job_stalls():
    table = Table()
    table.start()
    table.finish("cut-01", table.take_in("cut-01"), "U1", result="reject")
    table.wait(2)
    assert table.row("handoff-error").units == ["U1"]


def test_a_retry_waits_for_the_cancel_and_carries_the_trace_over():
    table = after_the_cut()
    table.wait(15)
    table.decide("retry")
    assert len(table.commands("bond-01", "dispatch")) == 1
    table.reply("bond-01", "cancel")
    retry = table.row("handoff")
    assert [c["args"]["jobId"] for c in table.commands("bond-01", "dispatch")] == [table.hop.job, retry.job]
    assert (retry.metadata["attempt"], retry.items) == (2, table.hop.items)
    assert retry.items["release/U1"].metadata["trace"][0]["materials"] == FILM


def test_only_a_state_from_after_the_expiry_proves_that_an_unanswered_job_is_not_there():
    table = after_the_cut()
    before = table.now
    table.wait(15)
    table.decide("retry")
    table.state("bond-01", at=before)
    table.state("bond-01", retained=True)
    assert len(table.commands("bond-01", "dispatch")) == 1
    table.state("bond-01")
    assert len(table.commands("bond-01", "dispatch")) == 2


def test_a_job_seen_in_a_state_counts_as_accepted():
    table = after_the_cut()
    table.state("bond-01", table.hop.job)
    table.wait(15)
    assert (table.hop.claimed_by, table.rows("handoff-error")) == ("bond-01", [])


def test_the_old_jobs_late_messages_cannot_touch_the_new_attempt():
    table = after_the_cut()
    late_jam = table.number(
        "cut-01", "transfer-failed", jobId=table.cut_job, errorCode="jam", direction="out"
    )
    fail_in("jam")(table)
    table.reply("bond-01", "cancel")
    table.wait(5)
    table.decide("retry")
    table.publish("cut-01", "events", late_jam)
    fail_in("jam")(table)
    table.say("bond-01", "arrived", jobId=table.hop.job, unitId="U1")
    table.say("bond-01", "withdrawn", jobId=table.hop.job)
    assert (table.row("handoff").units, table.rows("handoff-error")) == (["U1", "U2"], [])
    assert table.row("line-alarm", subtype="late-arrival").units == ["U1"]
    table.say("cut-01", "transfer-failed", jobId=table.cut_job, errorCode="jam", direction="out")
    assert table.row("handoff-error").metadata["attempt"] == 2


def test_a_late_arrival_withdraws_the_open_decision():
    table = after_the_cut()
    fail_in("jam")(table)
    asked = table.row("handoff-error")
    table.say("bond-01", "arrived", jobId=table.hop.job, unitId="U1")
    assert asked.description.startswith("U2 stopped")
    answer_on_its_way = inputs.RowEnded(
        asked.key, asked.type, "resolved", "ana", {"decision": "scrap"}, ["U2"]
    )
    table.say("bond-01", "arrived", jobId=table.hop.job, unitId="U2")
    assert asked.status == "cancelled"
    table.give(answer_on_its_way)
    assert table.statuses() == {"U1": "moving", "U2": "moving"}
    assert "ana chose scrap for U2" in table.row("line-alarm", subtype="late-decision").description


@pytest.mark.parametrize("status", ["expired", "cancelled"])
def test_an_unanswered_decision_is_asked_again(status):
    table = after_the_cut(decisionTimeout="1h")
    fail_in("jam")(table)
    first = table.row("handoff-error")
    table.end(first, status)
    again = table.row("handoff-error")
    assert (again.description, again.timeout) == (first.description, "1h")


def test_manual_gives_the_step_to_a_person_and_the_units_rejoin():
    table = after_the_cut(bond={"manualRole": "bonder"})
    fail_in("jam")(table)
    table.decide("manual")
    by_hand = table.row("handoff")
    assert (by_hand.role, by_hand.subtype, by_hand.timeout) == ("bonder", "bond", None)
    glue = [{"unitId": "U2", "materials": [{"material": "glue", "lot": lot}]} for lot in ("G-1", "G-2")]
    table.resolve(by_hand, received=True, trace=glue)
    assert table.row("handoff").items["release/U2"].metadata["lots"] == ["G-1", "G-2"]
    assert table.commands("inspect-01", "dispatch")[0]["args"]["fromMachine"] == "bonder"
    table.work("inspect-01")
    table.resolve(table.row("handoff"), received=True)
    assert table.statuses() == {"U1": "done", "U2": "done"}


def test_with_no_manual_role_the_units_leave_the_route():
    table = after_the_cut()
    fail_in("jam")(table)
    table.decide("manual")
    assert table.row("off-route").metadata["stepsNotDone"] == ["bond-01", "inspect-01", "packer"]
    assert (table.statuses(), table.route().status) == ({"U1": "manual", "U2": "manual"}, "finished")


def test_a_reject_never_reaches_the_packer_as_a_good_unit():
    table = Table(line(inspect={"manualRole": "bonder"}))
    table.start(stations=["inspect-01", "packer"])
    job = table.take_in("inspect-01")
    table.finish("inspect-01", job, "U1", result="reject")
    packer = table.row("handoff")
    assert (packer.units, packer.description) == (["U2"], "U2: inspect-01 → packer")
    table.resolve(packer, received=True)
    assert table.statuses() == {"U1": "waiting", "U2": "moving"}
    table.finish("inspect-01", job, "U2", result="reject", materials=FILM)
    assert packer.items["release/U2"].metadata["lots"] == ["LOT-7"]
    table.decide("manual")
    assert table.statuses() == {"U1": "manual", "U2": "manual"}


def test_a_reject_that_is_reported_late_stops_the_unit_wherever_it_is():
    table = Table()
    table.start("U1", stations=["cut-01", "bond-01"])
    job = table.take_in("cut-01")
    table.work("bond-01")
    table.finish("cut-01", job, "U1", result="reject")
    assert (table.statuses(), table.route().status) == ({"U1": "waiting"}, "running")


def test_a_job_dropped_half_way_is_done_again_at_the_same_station():
    table = Table()
    table.start()
    job = table.take_in("cut-01")
    table.finish("cut-01", job, "U1")
    table.say("cut-01", "started", jobId=job, unitId="U2")
    table.say("cut-01", "withdrawn", jobId=job, reason="the blade broke")
    [aborted] = table.emitted(floor.OperationAborted)
    assert (aborted.data.unit_id, aborted.data.reason) == ("U2", "the blade broke")
    assert table.reply("bond-01", "cancel")["units"] == ["U2"]
    table.decide("retry")
    assert table.commands("cut-01", "dispatch")[1]["args"]["units"] == [{"unitId": "U2"}]


def test_after_a_reboot_only_the_jobs_that_are_gone_stop():
    table = Table()
    kept, lost = table.start("U1"), table.start("U2")
    table.reboot("cut-01", table.reply("cut-01", "dispatch")["jobId"])
    assert (table.statuses(kept), table.statuses(lost)) == ({"U1": "moving"}, {"U2": "waiting"})


def test_a_route_may_end_at_a_machine_and_keeps_its_trace():
    table = Table(line(cut={"workcenter": "CUT", "bookProduction": True}))
    table.start({"unitId": "U1", "quantity": 5}, "U2", stations=["cut-01"])
    job = table.take_in("cut-01")
    table.finish("cut-01", job, "U1", "U1", materials=FILM)
    assert table.statuses() == {"U1": "done", "U2": "moving"}
    assert table.row("handoff", "resolved").items[f"finish/{job}/U1"].metadata["lots"] == ["LOT-7"]
    assert [(w.kind, w.request) for w in table.emitted(SubmitWrite)] == [("production", {"quantity": 5})]
    table.wait(30 * 60)
    assert table.row("handoff-error", subtype="handoff-timeout").units == ["U2"]


def test_carriers_are_bound_checked_and_released():
    table = Table(line(cut={"carrier": "bind"}, bond={"carrier": "release"}))
    table.start()
    table.finish("cut-01", table.take_in("cut-01", carrierId="C-7"), "U1", "U2")
    job = table.take_in("bond-01", "U1", carrierId="C-7")
    assert table.commands("bond-01", "dispatch")[0]["args"]["units"][1] == {
        "unitId": "U2",
        "carrierId": "C-7",
    }
    table.say("bond-01", "arrived", jobId=job, unitId="U2", carrierId="C-9")
    table.finish("bond-01", job, "U2")
    assert table.row("handoff-error", subtype="carrier-mismatch").units == ["U2"]
    assert table.commands("inspect-01", "dispatch")[0]["args"]["units"] == [{"unitId": "U1"}]


def test_a_person_may_receive_only_some_units():
    table = Table()
    table.start(stations=["bonder", "packer"])
    table.resolve(table.row("handoff"), received=False, errorCode="unreadable-id", units=["U2"])
    assert table.row("handoff-error", subtype="unreadable-id").units == ["U1"]
    assert table.row("handoff").units == ["U2"]


def test_a_row_reassigned_from_a_machine_takes_the_step_with_it():
    table = after_the_cut()
    table.hop.role = "bonder"
    table.reply("bond-01", "dispatch")  # before the gateway has heard
    table.give(inputs.RowMoved(table.hop.key, "bonder"))
    assert (table.hop.claimed_by, table.hop.timeout) == (None, None)
    assert table.reply("bond-01", "cancel")["units"] == ["U1", "U2"]
    table.resolve(table.hop, received=True)
    assert table.row("handoff").metadata["fromMachine"] == "bonder"


@pytest.mark.parametrize(("role", "jobs", "stops"), [("bond-cell", 2, 0), ("inspect-cell", 1, 1)])
def test_a_row_can_go_back_to_its_own_machine_and_to_no_other(role, jobs, stops):
    table = after_the_cut()
    table.give(inputs.RowMoved(table.hop.key, "bonder"))
    table.reply("bond-01", "cancel")
    table.give(inputs.RowMoved(table.hop.key, role))
    assert len(table.commands("bond-01", "dispatch")) == jobs
    assert table.hop.timeout == (None if stops else "30m")
    assert len(table.rows("handoff-error", subtype="dispatch-refused")) == stops


def test_a_serial_number_is_never_guessed():
    table = after_the_cut("U1", bond={"workcenter": "BOND"})
    fail_in("jam")(table)
    table.decide("scrap")
    assert (table.emitted(SubmitWrite), table.route().units["U1"].booking["state"]) == ([], "not_sent")
    table.resolve(table.row("scrap-not-booked"), container=" S-9 ")
    [write] = table.emitted(SubmitWrite)
    assert (write.workcenter, write.request["container"]) == ("BOND", "S-9")


def test_scrap_is_booked_though_its_machine_has_left_the_line_file():
    table = after_the_cut({"unitId": "U1", "container": "S1"}, bond={"workcenter": "BOND"})
    fail_in("jam")(table)
    table.declare(line(machines=[]))
    table.take_over()
    table.decide("scrap")
    assert [write.workcenter for write in table.emitted(SubmitWrite)] == ["BOND"]


@pytest.mark.parametrize("removed", [False, True])
def test_production_that_plex_never_got_raises_one_row(removed):
    table = after_the_cut(cut={"workcenter": "CUT", "bookProduction": True})
    if removed:
        table.declare(line(machines=[]))
    for asked in table.emitted(SubmitWrite):
        facts = {"state": "failed", "attempt": 1, "result": "Plex said no.", "transaction_no": None}
        table.give(inputs.WriteChanged(Write(**dict(asked), **facts, created_at=now()).model_dump()))
        table.wait(1)
    assert "Plex said no." in table.row("line-alarm", subtype="unsent-writes").description


def test_cancelling_a_route_cancels_its_rows_and_jobs():
    table = Table()
    route = table.start()
    job = table.take_in("cut-01")
    table.say("cut-01", "started", jobId=job, unitId="U1")
    table.give(inputs.RouteCalledOff(route))
    assert table.row("handoff", "cancelled").role == "bond-cell"
    assert [table.reply(name, "cancel")["units"] for name in ("cut-01", "bond-01")] == [["U1", "U2"]] * 2
    assert table.row("off-route").metadata["stepsNotDone"][0] == "cut-01"
    assert [event.data.reason for event in table.emitted(floor.OperationAborted)] == ["route-cancelled"]
    assert [event.data.status for event in table.emitted(RouteCancelled)] == ["cancelled"]


def test_the_plant_hears_of_every_step_once():
    table = Table()
    route = table.start({"unitId": "U1", "carrierId": "C-7"}, stations=["cut-01", "bond-01"], orderRef="PO-1")
    for name in ("cut-01", "bond-01"):
        job = table.take_in(name)
        for _ in range(2):
            table.say(name, "started", jobId=job, unitId="U1")
            table.finish(name, job, "U1")
    station = ["carrier.entered", "operation.started", "operation.completed", "carrier.left"]
    events = table.emitted(floor.FloorEvent)
    assert [event.type for event in events] == [*station, "loading.finalized", *station]
    facts = events[-1].data
    assert (facts.station_id, facts.operation_id, facts.carrier_id) == ("bond-01", "bond", "C-7")
    assert (facts.order_id, facts.bundle_id) == ("PO-1", route)
    assert [(e.data.station, e.data.next_station, e.data.status) for e in table.emitted(UnitMoved)] == [
        (None, "cut-01", "moving"),
        ("cut-01", "bond-01", "moving"),
        ("bond-01", None, "moving"),
        ("bond-01", None, "done"),
    ]
    assert len(table.emitted(RouteStarted)) == len(table.emitted(RouteFinished)) == 1
    assert {event.correlation_id for event in table.events if event.subject != "lines"} == {route}


@pytest.mark.parametrize(("decided", "status", "alarms"), [(False, "done", 0), (True, "scrapped", 1)])
def test_a_receipt_that_crosses_with_a_jam_is_a_late_arrival(decided, status, alarms):
    table = Table()
    table.start("U1", stations=["cut-01", "packer"])
    job = table.work("cut-01")
    on_its_way = table.ending(table.row("handoff"), "resolved", {"received": True})
    table.say("cut-01", "transfer-failed", jobId=job, errorCode="jam", direction="out")
    if decided:
        table.decide("scrap")
    table.give(on_its_way)
    assert (table.statuses(), table.rows("handoff-error")) == ({"U1": status}, [])
    assert len(table.rows("line-alarm", subtype="late-arrival")) == alarms


def test_a_persons_reject_is_not_offered_a_retry_when_the_sender_drops_its_job():
    table = Table()
    table.start("U1", stations=["cut-01", "bonder", "packer"])
    job = table.take_in("cut-01")
    table.resolve(table.row("handoff"), received=True, trace=[{"unitId": "U1", "result": "reject"}])
    table.say("cut-01", "withdrawn", jobId=job)
    assert table.row("handoff-error").subtype == "sender-rejected"
