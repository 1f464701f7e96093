"""A large route is saved in patches, which every reader applies."""

import sys

import pytest

from floorline_contracts.exact_json import dumps
from line_gateway.domain import turn
from line_gateway.domain.machines import messages
from tests.line_gateway.harness import LineHarness
from tests.support.waiting import until


def cost_of_a_job(size, *, one_at_a_time):
    """The lines of Python that a job's events run and the bytes that they save, with a turn for each."""
    harness, units = LineHarness(), [f"U{n}" for n in range(size)]
    harness.start(*units, stations=["cut-01", "bond-01"])
    job, line_state = harness.reply("cut-01", "dispatch")["jobId"], harness.line
    steps = [(unit, event) for unit in units for event in ("arrived", "finished", "released")]
    if not one_at_a_time:
        steps.sort(key=lambda step: step[1])
    lines = saved = 0

    def count(_frame, _event, _arg):
        nonlocal lines
        lines += 1
        return count

    for unit, event in steps:
        payload = dumps(harness.next_event("cut-01", event, jobId=job, unitId=unit, result="ok"))
        tracer = sys.gettrace()
        sys.settrace(count)
        try:
            for incoming in messages.receive(line_state, "cut-01", "events", payload, retained=False):
                messages.handle(line_state, incoming)
            changes = turn.finish_turn(line_state)
        finally:
            sys.settrace(tracer)
        saved += len(dumps(changes.patches.get(harness.latest) or changes.routes[harness.latest]))
    return lines, saved


@pytest.mark.parametrize("one_at_a_time", [True, False])
def test_ten_times_the_units_take_at_most_twelve_times_the_work(one_at_a_time):
    small, large = (cost_of_a_job(size, one_at_a_time=one_at_a_time) for size in (50, 500))
    assert large[0] <= 12 * small[0]
    assert large[1] <= 12 * small[1]


def test_an_ended_route_stays_in_memory_while_its_bookings_come_in():
    harness = LineHarness()
    route = harness.start(stations=["packer"])
    harness.resolve(harness.find_one("handoff"), received=True)
    assert harness.line.routes[route].status == "finished"
    harness.wait(61)
    assert harness.line.routes == {}


async def test_every_reader_sees_the_patches(floor_site, plant):
    units = [f"U{n}" for n in range(40)]
    database = await floor_site.database("line-gateway")
    route = await plant.start("order-1", *units, stations=["bonder", "packer"])
    path, patches = f"/api/routes/{route['id']}", "SELECT count(*) FROM route_patches WHERE route_id = $1"
    first = await plant.open_row("handoff")
    await plant.resolve(first, received=False, units=units[:-2], errorCode="jam")
    await plant.resolve(await plant.open_row("handoff-error"), decision="manual", units=["U39"])
    await plant.open_row("off-route")
    assert await database.value(patches, route["id"])

    shown = await plant.gateway.get(path)
    assert [unit["status"] for unit in shown["units"][-3:]] == ["moving", "waiting", "manual"]
    assert await plant.gateway.items("/api/routes", unitId="U39") == [shown]
    assert [unit["unitId"] for unit in (await plant.board())["units"]] == units[:-1]
    cancelled = await plant.gateway.post(f"{path}/cancel", {})
    assert cancelled["units"] == shown["units"]

    async def is_stored_whole():
        return not await database.value(patches, route["id"])

    await until(is_stored_whole)
    assert {unit["status"] for unit in (await plant.gateway.get(path))["units"]} == {"manual"}
