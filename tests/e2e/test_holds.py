"""A hold binds the real gateway and outbox, also for a unit that it takes a second time."""

from tests.escalations_api.helpers import park
from tests.escalations_api.holding import HOLDS, place, release
from tests.escalations_api.tracing import on_row, used
from tests.support.plant import apply_line, line_with_workcenters, route


async def test_a_unit_that_is_held_again_cannot_start_a_route_be_loaded_or_move(site):
    await site.ensure("escalations-api", "line-gateway", "outbox-sender")
    admin = await site.company()
    await apply_line(admin, line_with_workcenters())
    steel = "/api/lines/site-1/line-1/machines/cut-01/materials/steel"
    move = {"kind": "container_move", "container": "U1", "request": {"location": "Dock"}}

    async def consume_coil():
        await park(admin, metadata={**on_row("U1"), "trace": [used("U1", "C-12")]})

    async def assert_held():
        await admin.rows.when(f"{HOLDS}/{hold['id']}", inForce=True)
        refusals = [
            await admin.gateway.post("/api/routes", route("r1", "U1"), expect=409),
            await admin.gateway.put(steel, {"lot": "U1"}, expect=409),
            await admin.outbox.post("/api/moves", move, expect=409),
        ]
        assert [(each["code"], "Cracks" in each["detail"]) for each in refusals] == [
            ("unit-not-available", True)
        ] * 3

    await consume_coil()
    hold = await place(admin, lot="C-12", expect=None)
    await assert_held()

    await release(admin, hold, units=["U1"])
    await admin.rows.when(f"{HOLDS}/{hold['id']}", inForce=True)
    await admin.gateway.put(steel, {"lot": "U1"})
    await admin.gateway.delete(steel)

    await consume_coil()
    await assert_held()

    await release(admin, hold)
    await admin.rows.when(f"{HOLDS}/{hold['id']}", waitingFor=[])
    await admin.gateway.post("/api/routes", route("r1", "U1"), expect=201)
