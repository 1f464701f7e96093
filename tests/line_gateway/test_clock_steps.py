"""The server's clock is set forward or back by an hour."""

from datetime import timedelta

import pytest

from floorline_runtime.db.schema import migrate
from line_gateway.domain.machines.counting import default_to_close
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.plant import running
from tests.line_gateway.pressing import Press
from tests.support.site import service_named
from tests.support.stepped_clock import SteppedClock
from tests.support.waiting import until

HOUR = timedelta(hours=1)


def unanswered_dispatch(harness):
    harness.start()


def lost_job(harness):
    harness.start()
    harness.reply("cut-01", "dispatch")
    harness.wait(20)
    harness.state("cut-01")


def missing_event(harness):
    harness.next_event("cut-01", "alarm-cleared", alarmId="A")
    harness.send_event("cut-01", "alarm-cleared", alarmId="B")


@pytest.mark.parametrize("step", [HOUR, -HOUR], ids=["forward", "back"])
@pytest.mark.parametrize("taken_over", [False, True], ids=["same leader", "next leader"])
@pytest.mark.parametrize(
    ("begin", "row_type"),
    [
        (unanswered_dispatch, "handoff-error"),
        (lost_job, "handoff-error"),
        (missing_event, "line-alarm"),
        (lambda harness: harness.will("cut-01"), "machine-offline"),
        (lambda harness: None, "machine-quiet"),
    ],
)
def test_a_timeout_keeps_the_time_that_it_had_left(begin, row_type, taken_over, step):
    def seconds_until_raised(step):
        harness = LineHarness()
        begin(harness)
        harness.wait(3)
        if step:
            harness.step_clock(step)
        if taken_over:
            harness.take_over()
        return next(seconds for seconds in range(100) if harness.wait(1) or harness.find_all(row_type))

    assert seconds_until_raised(step) == seconds_until_raised(None) > 0


def test_a_machine_whose_clock_was_not_stepped_is_not_blamed():
    harness = LineHarness()
    harness.step_clock(-HOUR)
    harness.state("cut-01", at=harness.now + HOUR)
    described = harness.find_one("line-alarm", subtype="clock-skew").description
    assert described.startswith("The clock of Floorline's server was set back by 3,600 s")


@pytest.mark.parametrize("step", [HOUR, -HOUR], ids=["forward", "back"])
@pytest.mark.parametrize("is_seen", [True, False], ids=["running", "stopped"])
@pytest.mark.parametrize("scans_first", [False, True])
def test_parts_get_the_lot_and_the_order_that_the_press_has_after_a_step(step, is_seen, scans_first):
    press = Press()
    press.coil("C-1")
    press.order("PO-1")
    press.wait(7200)
    press.coil("C-2")
    press.order("PO-2")
    press.wait(600)
    press.count(1)
    if is_seen:
        press.step_clock(step)
    else:
        press.now += step
    if scans_first:
        press.coil("C-3")
    press.count(2)
    press.count(200)
    press.count(400)
    assert press.lots() == ([["C-2", "C-3"], ["C-3"]] if scans_first else [["C-2"], ["C-2"]])
    assert [press.route_of(each).order_ref for each in press.logged_units()] == ["PO-2", "PO-2"]
    assert (press.booked(), press.alarms()) == ([200, 200], [])


def test_parts_get_the_lot_that_the_press_reported_before_its_own_clock_went_back():
    press = Press()
    press.send_event("press-01", "loaded", material="steel", lot="C-1")
    press.count(200, at=press.now - HOUR)
    assert press.lots() == [["C-1"]]


def test_a_close_after_a_step_back_is_no_repeat_of_the_one_before():
    press = Press()
    press.count(10)
    press.close()
    press.step_clock(-HOUR)
    press.count(20, after=10)
    assert default_to_close(press.line.machines["press-01"], press.now) == press.output.container.unit_id


async def test_running_services_time_nothing_out_early_or_late(site):
    replicas, clock = [], SteppedClock(site.folder / "clock")
    for service in ("escalations-api", "line-gateway"):
        await migrate(site.database_url, *service_named(service).migration_sets())
        argv = clock.command("serve", service)
        replicas.append(site.add_replica(service, await site.settings_of(service), argv))
        await replicas[-1].start()

    async def step_clocks(step, count):
        clock.step(step)
        await until(lambda: all(replica.log.count("the clock was stepped") == count for replica in replicas))

    async with running(site) as plant:
        started = await plant.start("stepped", "U1")
        await plant.open_row("handoff", role="packer")
        patient = await plant.park("packer", "question", timeout="30m")
        await plant.admin.rows.post(f"/api/escalations/{patient['id']}/claim", {})

        for count, step in enumerate((HOUR, -HOUR), 1):
            brief = await plant.park("packer", "question", timeout="2s")
            await step_clocks(step, count)
            assert (await plant.ended(brief))["status"] == "expired"
            assert (await plant.admin.rows.get(f"/api/escalations/{patient['id']}"))["claimedBy"] == "admin"

        await plant.receive()
        assert await plant.finished(started) == {"U1": "done"}
        assert await plant.rows("machine-quiet") == await plant.rows("handoff-error") == []
