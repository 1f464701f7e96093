"""Measurements against limits, rework, and cleared rejects."""

from decimal import Decimal

import pytest

from floorline_contracts.exact_json import dumps
from floorline_contracts.facts import UnitReworked, UnitWorked, Work
from floorline_contracts.floor import OperationCompleted
from floorline_contracts.line_file import BadLineFile, LineFile, parse_line_file
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import limits
from line_gateway.domain.routes import progress, rework
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import line, route
from tests.line_gateway.plant import running
from tests.support.waiting import until

TESTER = {"limits": {"leakRate": {"max": 5, "unit": "sccm"}}, "rework": {"role": "bench"}}
BOOKED = {"workcenter": "LEAK", "bookProduction": True, "manualRole": "bonder"}
FILE = line(bond=TESTER | BOOKED)
GOOD, LEAKY = {"leakRate": 3}, {"leakRate": Decimal("7.9")}


def booked(harness):
    return [write.unit_id for write in harness.emitted(SubmitWrite) if write.kind == "production"]


def offered(harness):
    return harness.find_one("handoff-error").metadata["decisions"]


def rejected(*units, stations=("bond-01", "packer")):
    harness = LineHarness(FILE)
    harness.start(*units or ["U1"], stations=list(stations))
    if stations[0] == "cut-01":
        harness.work("cut-01")
    harness.work("bond-01", measurements=LEAKY)
    return harness


def receive(harness, role, **resolution):
    harness.resolve(harness.find_one("handoff", role=role), received=True, **resolution)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        *((good, None) for good in (Decimal("5.1"), Decimal("5.3"), " 5.2 ", "+52e-1")),
        *(
            (Decimal(real), None)
            for real in ("5.0999999", "5.099999904632568", "5.3000002", "5.300000190734863")
        ),
        (Decimal("5.300000000000001"), None),
        (Decimal("5.3000001"), None),
        (Decimal("5.30000001"), "gap 5.30000001 is over 5.3 mm"),
        (Decimal("5.099999"), "gap 5.099999 is under 5.1 mm"),
        (0, "gap 0 is under 5.1 mm"),
        ("1e400", "gap 1E+400 is over 5.3 mm"),
        (None, "gap was not measured"),
        *((bad, "gap is not a number") for bad in (True, "NaN", "", "5,2", "5_2", [5], {"value": 5})),
    ],
)
def test_a_measurement_is_judged_by_its_limits(value, reason):
    file = LineFile.model_validate(line(cut={"limits": {"gap": {"min": 5.1, "max": 5.3, "unit": "mm"}}}))
    work = limits.apply(file.machines[0], Work(station="cut-01", result="ok", measurements={"gap": value}))
    assert (work.result, work.reason) == ("reject" if reason else "ok", reason)


@pytest.mark.parametrize(
    ("fields", "mistake"),
    [
        ({"limits": {"gap": {"min": 2, "max": 1}}}, "machines[0].limits.gap: min 2 is above max 1"),
        ({"limits": {"gap": {}}}, "machines[0].limits.gap: give a min, a max or both"),
        ({"limits": {"gap": {"maximum": 1}}}, "machines[0].limits.gap.maximum"),
        ({"limits": {"gap": {"max": True}}}, "machines[0].limits.gap.max"),
        ({"rework": {"role": "quality"}}, 'machines[0].rework.role: "quality" is a built-in role'),
        ({"rework": {"role": "bond-cell"}}, '"bond-cell" is a role of people'),
        ({"rework": {"role": "bench", "maxTries": 0}}, "machines[0].rework.maxTries"),
    ],
)
def test_a_mistake_in_the_file_is_named(fields, mistake):
    with pytest.raises(BadLineFile) as refusal:
        parse_line_file(dumps(line(cut=fields)))
    assert mistake in str(refusal.value)


def test_a_value_over_its_limit_is_a_reject_everywhere_and_is_not_booked():
    harness, reason = rejected(), "leakRate 7.9 is over 5 sccm"
    [fact], [completed] = harness.emitted(UnitWorked), harness.emitted(OperationCompleted)
    assert (fact.work.result, fact.work.reported_result, fact.work.reason) == ("reject", "ok", reason)
    assert fact.work.limits["leakRate"].max == 5
    assert (completed.data.operation_log["result"], completed.data.reason) == ("reject", reason)
    assert harness.find_one("handoff-error").metadata["reason"] == reason
    assert not booked(harness)


def test_a_report_that_matches_no_job_is_judged_too():
    harness = LineHarness(FILE)
    harness.send_event("bond-01", "finished", jobId="other", unitId="U9", result="ok")
    assert harness.emitted(UnitWorked)[0].work.reason == "leakRate was not measured"
    assert harness.unit_table["U9"].rejected


@pytest.mark.parametrize(("measured", "code"), [({}, "unreadable-result"), (LEAKY, "sender-rejected")])
def test_only_a_number_rejects_an_unreadable_result(measured, code):
    harness = LineHarness(FILE)
    harness.start("U1", stations=["bond-01"])
    harness.work("bond-01", result="o#", measurements=measured)
    assert harness.find_one("handoff-error").subtype == code


@pytest.mark.parametrize("stations", [["bond-01"], ["bond-01", "packer"], ["cut-01", "bond-01", "packer"]])
def test_a_reworked_unit_is_booked_once_when_it_passes(stations):
    harness = rejected(stations=stations)
    harness.decide("rework")
    assert harness.find_one("handoff", role="bench").metadata["fromMachine"] == "bond-01"
    harness.take_over()
    receive(harness, "bench", trace=[{"unitId": "U1", "materials": [{"material": "seal", "lot": "S-1"}]}])
    assert not booked(harness)
    assert harness.unit_table["U1"].rejected
    harness.state("bond-01")
    harness.work("bond-01", measurements=GOOD)
    if "packer" in stations:
        receive(harness, "packer")
    assert (harness.statuses(), booked(harness)) == ({"U1": "done"}, ["U1"])
    assert not harness.unit_table["U1"].rejected
    assert len(harness.commands("cut-01", "dispatch")) == stations.count("cut-01")


def test_the_offer_ends_at_max_tries():
    harness = rejected()
    for _ in range(2):
        assert offered(harness) == ["rework", "manual", "scrap"]
        harness.decide("rework")
        receive(harness, "bench")
        harness.work("bond-01", measurements=LEAKY)
    assert offered(harness) == ["manual", "scrap"]
    harness.decide("rework")
    assert (offered(harness), harness.statuses(), booked(harness)) == (
        ["manual", "scrap"],
        {"U1": "waiting"},
        [],
    )


def test_a_unit_that_never_reached_rework_is_sent_there_again():
    harness = rejected(stations=["cut-01", "bond-01"])
    harness.decide("rework")
    harness.resolve(harness.find_one("handoff", role="bench"), received=False, errorCode="jam")
    assert harness.find_one("handoff-error").metadata["stoppedAt"] == "bond-01"
    harness.decide("retry")
    harness.end(harness.find_one("handoff", role="bench"), "cancelled")
    harness.decide("manual")
    assert harness.find_one("off-route").metadata["stepsNotDone"] == ["bond-01"]


def test_a_step_by_hand_after_rework_is_the_persons_word():
    harness = rejected(stations=["bond-01"])
    harness.decide("rework")
    receive(harness, "bench")
    harness.reply("bond-01", "dispatch", "refused", reason="Being calibrated")
    harness.decide("manual")
    receive(harness, "bonder")
    assert (harness.statuses(), booked(harness)) == ({"U1": "done"}, ["U1"])
    assert [fact.by for fact in harness.emitted(UnitReworked)] == ["ana"]


def test_a_good_unit_can_be_sent_to_the_rework_of_its_last_machine():
    harness = LineHarness(FILE)
    route_id = harness.start("U1", stations=["bond-01", "packer"])
    job = harness.work("bond-01", measurements=GOOD)

    def send():
        assert rework.send(harness.line, harness.line.routes[route_id], ["U1"], "Wrong seal") == []
        progress.advance(harness.line, harness.line.routes[route_id])

    harness.turn(send)
    assert [each.role for each in harness.find_all("handoff")] == ["bench"]
    harness.send_event("bond-01", "finished", jobId=job, unitId="U1", result="reject")
    assert (harness.find_all("handoff"), harness.statuses()) == ([], {"U1": "waiting"})
    harness.decide("rework")
    receive(harness, "bench")
    harness.work("bond-01", measurements=GOOD)
    receive(harness, "packer")
    assert (harness.statuses(), booked(harness)) == ({"U1": "done"}, ["U1"])


def test_a_cleared_unit_is_booked_and_goes_on_and_the_other_still_waits():
    harness = rejected("U1", "U2")
    harness.clear_reject("U1")
    harness.clear_reject("U1")
    assert harness.find_one("handoff-error").units == ["U2"]
    receive(harness, "packer")
    assert (harness.statuses(), booked(harness)) == ({"U1": "done", "U2": "waiting"}, ["U1"])
    harness.clear_reject("U2")
    assert not harness.find_all("handoff-error")


def test_clearing_one_reject_does_not_lift_a_later_one():
    harness = rejected()
    [first] = harness.emitted(UnitWorked)
    harness.decide("rework")
    receive(harness, "bench")
    harness.work("bond-01", measurements=LEAKY)
    harness.clear_reject("U1", [first.work.job_id])
    assert (harness.statuses(), booked(harness)) == ({"U1": "waiting"}, [])


def test_a_unit_that_is_cleared_after_rework_rejected_it_is_still_tested():
    harness = rejected(stations=["bond-01"])
    harness.decide("rework")
    receive(harness, "bench", trace=[{"unitId": "U1", "result": "reject"}])
    harness.clear_reject("U1")
    assert (harness.statuses(), booked(harness)) == ({"U1": "moving"}, [])
    harness.work("bond-01", measurements=GOOD)
    assert (harness.statuses(), booked(harness)) == ({"U1": "done"}, ["U1"])


async def test_the_log_follows_rework_and_clearing(floor_site):
    async with running(floor_site, line(bond=TESTER)) as plant:
        rates = {"U1": iter([8, 3]), "U2": iter([8]), "U3": iter([8, 3])}
        plant.sim["bond-01"].measurements = lambda unit_id: {"leakRate": next(rates[unit_id])}
        rows = plant.admin.rows

        reworked = await plant.start("reworked", "U1", stations=["bond-01"])
        await plant.decide("rework")
        await plant.receive("bench", trace=[{"unitId": "U1", "result": "reject"}])
        await plant.decide("rework")
        await plant.receive("bench")
        assert await plant.finished(reworked) == {"U1": "done"}
        report = await rows.get("/api/trace/units/U1")
        work = [step for step in report["steps"] if step["kind"] == "work"]
        assert [step["result"] for step in work] == ["reject", "reject", "ok", "ok"]
        assert (work[0]["reportedResult"], work[0]["limits"]["leakRate"]["max"]) == ("ok", 5)
        assert not report["rejected"]
        await plant.gateway.post("/api/routes", route("again", "U1", stations=["bonder"]), expect=201)

        cleared = await plant.start("cleared", "U2", stations=["bond-01"])
        decision = await plant.open_row("handoff-error")
        await rows.post("/api/trace/units/U2/clear-reject", {"note": "The gauge had drifted"})
        assert await plant.finished(cleared) == {"U2": "done"}
        assert (await plant.ended(decision))["status"] == "cancelled"

        await plant.start("twice", "U3", stations=["bond-01", "packer"])
        await plant.decide("rework")
        await plant.resolve(await plant.park("bonder", "check"), trace=[{"unitId": "U3", "result": "reject"}])
        await plant.receive("bench")
        [stopped] = await until(lambda: plant.rows("handoff-error", status="pending"))
        assert stopped["metadata"]["decisions"] == ["manual", "scrap"]


async def test_a_hold_interrupts_rework_and_can_send_a_finished_unit_to_it(floor_site):
    await floor_site.ensure("outbox-sender")
    async with running(floor_site, line(bond=TESTER)) as plant:
        rates, rows = iter([8, 3, 3]), plant.admin.rows
        plant.sim["bond-01"].measurements = lambda _: {"leakRate": next(rates)}

        async def hold_and_release(decision, interrupted=None):
            hold = await rows.post("/api/holds", {"units": ["U1"], "reason": "Cracks"})
            await rows.when(f"/api/holds/{hold['id']}", inForce=True)
            if interrupted:
                await plant.ended(interrupted)
            await rows.post(f"/api/holds/{hold['id']}/release", {"decision": decision, "note": "Seen"})

        started = await plant.start("first", "U1", stations=["bond-01"])
        await hold_and_release("use", await plant.open_row("handoff-error"))
        await plant.decide("rework")
        await hold_and_release("use", await plant.open_row("handoff", role="bench"))
        await plant.receive("bench")
        assert await plant.finished(started) == {"U1": "done"}
        assert not (await rows.get("/api/trace/units/U1"))["rejected"]

        await hold_and_release("rework")
        await plant.open_row("handoff", role="bench")
        again = route("again", "U1", stations=["bonder"])
        await plant.gateway.post("/api/routes", again, expect=409)
        await plant.receive("bench")
        assert await plant.finished(started) == {"U1": "done"}
        assert next(rates, None) is None
        assert not (await rows.get("/api/trace/units/U1"))["rejected"]
        await plant.gateway.post("/api/routes", again, expect=201)
