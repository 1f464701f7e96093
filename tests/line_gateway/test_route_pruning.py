"""Old routes go, and their keys and what is known of their units stay."""

from datetime import timedelta
from functools import partial

import pytest

from line_gateway.domain.state.route import Unit
from line_gateway.routes import pruning
from tests.line_gateway.lines import route
from tests.line_gateway.plant import running
from tests.line_gateway.test_holds import place, refusal, release, until_statuses
from tests.support.waiting import until


async def test_only_settled_routes_go_and_keys_refusals_and_holds_outlast_them(floor_site):
    await floor_site.ensure("outbox-sender")
    db = await floor_site.database("line-gateway")
    async with running(floor_site) as plant:
        admin, started = plant.admin, {}
        for name in ("done", "rework", "scrapped", "manual", "held", "unbooked", "recent"):
            started[name] = await plant.start(name, name.upper(), stations=["cut-01"])
        for each in started.values():
            await plant.finished(each)
        waiting = await plant.start("waiting", "WAITING", stations=["packer"])
        await release(admin, await place(admin, units=["SCRAPPED"]), "scrap")
        await until_statuses(plant, started["scrapped"], SCRAPPED="scrapped")
        await release(admin, await place(admin, units=["MANUAL"]), "rework")
        off_route = await plant.open_row("off-route")
        await place(admin, units=["HELD"])
        own = admin.company_id
        await db.execute(
            "UPDATE units SET in_flight = '{w}' WHERE company_id = $1 AND unit_id = 'UNBOOKED'", own
        )
        await db.execute(
            "UPDATE routes SET created_at = created_at - interval '400 days',"
            " updated_at = updated_at - interval '1 day' * CASE key WHEN 'recent' THEN 1 ELSE 400 END"
            " WHERE company_id = $1",
            own,
        )

        await pruning.prune(db, timedelta(days=365))

        left = {each["key"] for each in await plant.gateway.items("/api/routes")}
        assert left == {"held", "unbooked", "recent", "waiting"}
        await plant.resolve(off_route)
        await admin.rows.when(f"/api/escalations/{off_route['id']}", outcome="carried-out")
        repeat = await plant.gateway.post(
            "/api/routes", route("done", "DONE", stations=["cut-01"]), expect=409
        )
        assert (repeat["code"], "pruned" in repeat["detail"]) == ("key-reused", True)
        assert "scrapped" in await refusal(plant.gateway, "POST", "/api/routes", route("again", "SCRAPPED"))

        await release(admin, await place(admin, units=["DONE"]), "scrap")
        await release(admin, await place(admin, units=["REWORK"]), "rework")
        for row_type in ("scrap-not-booked", "off-route"):
            await until(partial(admin.rows.items, "/api/escalations", type=row_type, subtype="no-route"))
        assert "scrapped" in await refusal(plant.gateway, "POST", "/api/routes", route("again", "DONE"))
        assert await plant.finished(await plant.start("again", "REWORK", stations=["cut-01"]))
        await plant.receive()
        assert await plant.finished(waiting) == {"WAITING": "done"}


@pytest.mark.parametrize(
    ("scrap", "state", "awaits"),
    [
        ({}, "sent", False),
        ({}, "not_sent", False),
        ({"escalationKey": "asked"}, "not_sent", True),
        ({"awaitsRelease": True}, "queued", True),
        ({}, "unconfirmed", True),
    ],
)
def test_a_scrap_keeps_its_route_until_it_is_booked_or_a_person_has_answered(scrap, state, awaits):
    assert Unit(status="scrapped", scrap=scrap, booking={"state": state}).awaits_answer == awaits
