"""The server's clock is set forward or back by an hour."""

import os
import signal
import sys
from datetime import timedelta

import pytest

from floorline_runtime.db.schema import migrate
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.plant import running
from tests.support.site import service_named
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


async def test_running_services_time_nothing_out_early_or_late(site):
    replicas = []
    for service in ("escalations-api", "line-gateway"):
        await migrate(site.database_url, *service_named(service).migration_sets())
        argv = [sys.executable, "-m", "tests.support.stepped_clock", "serve", service]
        replicas.append(site.add_replica(service, await site.settings_of(service), argv))
        await replicas[-1].start()

    async def step_clocks(number, count):
        for replica in replicas:
            os.kill(replica.child.pid, number)
        await until(lambda: all(replica.log.count("the clock was stepped") == count for replica in replicas))

    async with running(site) as plant:
        started = await plant.start("stepped", "U1")
        await plant.open_row("handoff", role="packer")
        patient = await plant.park("packer", "question", timeout="30m")
        await plant.admin.rows.post(f"/api/escalations/{patient['id']}/claim", {})

        for count, number in enumerate((signal.SIGUSR1, signal.SIGUSR2), 1):
            brief = await plant.park("packer", "question", timeout="2s")
            await step_clocks(number, count)
            assert (await plant.ended(brief))["status"] == "expired"
            assert (await plant.admin.rows.get(f"/api/escalations/{patient['id']}"))["claimedBy"] == "admin"

        await plant.receive()
        assert await plant.finished(started) == {"U1": "done"}
        assert await plant.rows("machine-quiet") == await plant.rows("handoff-error") == []
