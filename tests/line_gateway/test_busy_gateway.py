"""Work that shares commits with other work still ends as it would alone."""

import asyncio
from contextlib import AsyncExitStack

from floorline_sim.line import SimLine
from line_gateway.pacer import BUSY_LINES
from tests.line_gateway.lines import line, route
from tests.support.plant import apply_line
from tests.support.waiting import until


async def test_routes_that_are_posted_together_each_get_their_own_answer(floor_site):
    admin, other = await floor_site.company(), await floor_site.company()
    for account in admin, other:
        await account.gateway.put("/api/lines/site-1/line-1", line())

    async def statuses(*requests):
        posts = [account.gateway.send("POST", "/api/routes", body) for account, body in requests]
        return [response.status_code for response in await asyncio.gather(*posts)]

    plain = [(account, route(f"plain-{n}", f"P{n}")) for n in range(6) for account in (admin, other)]
    assert await statuses(*plain) == [201] * 12

    mixed = await statuses(
        *[(admin, route(f"good-{n}", f"G{n}")) for n in range(3)],
        (admin, route("no-station", "N1", stations=["nowhere"])),
        (admin, route("no-line", "N2", lineId="line-9")),
        (admin, route("plain-0", "N3")),
        *[(admin, route("twice", "T1"))] * 2,
        *[(admin, route(key, "S1")) for key in ("same-unit-a", "same-unit-b")],
    )
    assert mixed[:6] == [201, 201, 201, 422, 404, 409]
    assert (sorted(mixed[6:8]), sorted(mixed[8:])) == ([200, 201], [201, 409])
    database = await floor_site.database("line-gateway")
    recorded = await database.values("SELECT unit_id FROM units WHERE company_id = $1", admin.company_id)
    assert set(recorded) == {*(f"P{n}" for n in range(6)), "G0", "G1", "G2", "T1", "S1"}
    assert len(await admin.gateway.items("/api/routes")) == len(recorded)


async def test_many_lines_finish_their_routes_while_one_jams(floor_site):
    admin = await floor_site.company()
    files = [line(lineId=f"line-{n}") for n in range(BUSY_LINES + 2)]
    logins = await asyncio.gather(*(apply_line(admin, file) for file in files))
    async with AsyncExitStack() as opened:
        sims = [
            SimLine(file, "127.0.0.1", floor_site.mosquitto.port, {"cut-01": login["cut-01"]})
            for file, login in zip(files, logins, strict=True)
        ]
        for sim in sims:
            await opened.enter_async_context(sim)
        sims[0]["cut-01"].jam("in")
        requests = [
            route(f"r{n}", f"U{n}", stations=["cut-01"], lineId=file["lineId"])
            for n, file in enumerate(files)
        ]
        started = await asyncio.gather(*(admin.gateway.post("/api/routes", each) for each in requests))

        [jam] = await until(lambda: admin.rows.items("/api/escalations", type="handoff-error"))
        await admin.rows.post(f"/api/escalations/{jam['id']}/resolve", {"resolution": {"decision": "retry"}})
        ended = [await admin.gateway.when(f"/api/routes/{each['id']}", status="finished") for each in started]

    assert {unit["status"] for each in ended for unit in each["units"]} == {"done"}
    assert [len(each["hops"]) for each in ended] == [2] + [1] * (len(files) - 1)
