"""Lines move to a second gateway while they run, and never to one that cannot reach the machines."""

from collections import Counter
from contextlib import AsyncExitStack

from yarl import URL

from floorline_cli import status_report
from tests.line_gateway.plant import running
from tests.support.waiting import until

GATEWAY = "line-gateway"


async def test_running_lines_are_shared_by_the_gateways_that_can_work(site):
    await site.start("escalations-api")
    settings = await site.settings_of(GATEWAY)
    stale_url = URL(settings["mqtt_url"]).with_password("stale")
    stale = site.add_replica(GATEWAY, settings | {"mqtt_url": stale_url})
    await stale.child.start()
    await until(lambda: "holding no leases" in stale.log)
    assert "mqtt refuses the login" in (await site.http.get(f"{stale.url}/readyz")).json()["detail"]
    [first] = await site.start(GATEWAY)

    async with AsyncExitStack() as lines:
        plants = [await lines.enter_async_context(running(site)) for _ in range(2)]
        started = []

        async def are_led_by(*replicas):
            leaders = [(await plant.board())["leader"] for plant in plants]
            pids = Counter(int(leader["replica"].split(":")[-1]) for leader in leaders if leader)
            return pids == Counter(replica.child.pid for replica in replicas)

        async def start_routes():
            for plant in plants:
                key = f"U{len(started)}"
                started.append((plant, await plant.start(key, key, stations=["cut-01", "bond-01"])))

        async def are_shared_while_busy():
            if all([await has_finished(*each) for each in started[-2:]]):
                await start_routes()
            return await are_led_by(first, second)

        async def has_finished(plant, route):
            return (await plant.gateway.get(f"/api/routes/{route['id']}"))["status"] == "finished"

        await until(lambda: are_led_by(first, first))
        [second] = await site.start(GATEWAY)
        await until(are_shared_while_busy)
        await start_routes()
        for plant, route in started:
            assert set((await plant.finished(route)).values()) == {"done"}
        for plant in plants:
            assert (plant.sim.history.run_twice(), plant.sim.history.dispatched_twice()) == ([], [])
            assert await plant.rows("handoff-error") == []

    assert "leading" not in stale.log
    statuses = await status_report.collect(site.database_url, {GATEWAY: first.url})
    [gateway] = [status for status in statuses if status.service == GATEWAY]
    assert gateway.state.startswith("1 of 3 replicas cannot work")
    assert first.errors + second.errors + stale.errors == []
