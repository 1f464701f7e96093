"""Quality holds and loaded lots, from the API of escalations-api to simulated machines."""

import pytest

from tests.line_gateway.lines import line, route
from tests.line_gateway.plant import PATH, running
from tests.support.waiting import until

STEEL = f"{PATH}/machines/cut-01/materials/steel"


@pytest.fixture
async def holding_site(floor_site):
    await floor_site.ensure("outbox-sender")
    return floor_site


@pytest.fixture
async def plant(holding_site):
    async with running(holding_site) as plant:
        yield plant


async def in_force(admin, hold):
    return await admin.rows.when(f"/api/holds/{hold['id']}", inForce=True)


async def place(admin, **what):
    return await in_force(admin, await admin.rows.post("/api/holds", {"reason": "Cracks", **what}))


async def release(admin, hold, decision, **fields):
    await admin.rows.post(
        f"/api/holds/{hold['id']}/release", {"decision": decision, "note": "Seen", **fields}
    )


async def until_statuses(plant, started, **expected):
    async def has_them():
        units = (await plant.gateway.get(f"/api/routes/{started['id']}"))["units"]
        return {unit["unitId"]: unit["status"] for unit in units} == expected

    await until(has_them)


async def refusal(api, method, path, body):
    response = await api.send(method, path, body)
    assert (response.status_code, response.json()["code"]) == (409, "unit-not-available")
    return response.json()["detail"]


async def test_a_hold_is_in_force_at_a_company_without_lines_and_binds_its_first(holding_site):
    admin = await holding_site.company()
    await place(admin, lot="C-12")
    await admin.gateway.put(PATH, line())
    handoff = {"siteId": "site-1", "lineId": "line-1", "units": [{"unitId": "C-12"}]}
    row = await admin.rows.post(
        "/api/escalations", {"role": "packer", "type": "handoff", "metadata": handoff}
    )
    refused = await admin.rows.when(f"/api/escalations/{row['id']}", status="resolved")
    assert refused["resolution"]["reason"] == "C-12: on hold (Cracks)."


async def test_a_held_lot_stops_what_is_made_from_it_until_each_unit_is_released(plant):
    admin = plant.admin
    await admin.gateway.put("/api/lines/site-1/line-2", line(lineId="line-2"))
    loaded = await plant.gateway.put(STEEL, {"lot": "C-12"})
    assert [(each["material"], each["lot"]) for each in loaded["materials"]] == [("steel", "C-12")]
    before = await plant.start("before", "U1", stations=["cut-01", "packer"])
    await until(lambda: plant.rows("handoff", role="packer"))
    await plant.admin.rows.when("/api/trace/lots/C-12", count=1)

    hold = await place(admin, lot="C-12")
    await until_statuses(plant, before, U1="held")
    alert = await plant.open_row("line-alarm", subtype="held-material")
    after = await plant.start("after", "U2", "U3", stations=["cut-01", "packer"])
    await until_statuses(plant, after, U2="held", U3="held")
    assert (await plant.gateway.delete(STEEL))["materials"] == []
    await plant.ended(alert)
    assert "Cracks" in await refusal(plant.gateway, "PUT", STEEL, {"lot": "C-12"})

    await release(admin, hold, "scrap", units=["U2"])
    await release(admin, hold, "rework", units=["U3"])
    await until_statuses(plant, after, U2="scrapped", U3="manual")
    await release(admin, hold, "use")
    await until_statuses(plant, before, U1="moving")
    await plant.receive()
    assert await plant.finished(before) == {"U1": "done"}
    await plant.gateway.put(STEEL, {"lot": "C-12"})


async def test_a_unit_whose_route_has_ended_is_unavailable_and_gets_the_severest_decision(plant):
    admin = plant.admin
    started = await plant.start("first", "U1", stations=["cut-01"])
    await plant.finished(started)
    holds = [await place(admin, units=["U1"]) for _ in range(2)]
    assert "on hold" in await refusal(plant.gateway, "POST", "/api/routes", route("second", "U1"))

    await release(admin, holds[0], "scrap")
    assert "on hold" in await refusal(plant.gateway, "PUT", STEEL, {"lot": "U1"})
    await until_statuses(plant, started, U1="done")
    await release(admin, holds[1], "use")
    await until_statuses(plant, started, U1="scrapped")
    assert "scrapped" in await refusal(plant.gateway, "PUT", STEEL, {"lot": "U1"})
    handoff = await plant.ended(await plant.park("cut-cell", "handoff", units=[{"unitId": "U1"}]))
    assert handoff["resolution"]["reason"].startswith("U1: scrapped")


async def until_loaded(plant, lot):
    async def is_loaded():
        return (await plant.gateway.send("PUT", STEEL, {"lot": lot})).is_success

    await until(is_loaded)


async def test_a_unit_released_for_rework_is_loaded_only_once_it_has_passed_or_is_cleared(plant):
    units = ["U1", "U2", "U3"]
    await plant.finished(first := await plant.start("first", *units, stations=["cut-01"]))
    await release(plant.admin, await place(plant.admin, units=units), "rework")
    await until_statuses(plant, first, **dict.fromkeys(units, "manual"))
    for unit_id in units:
        assert "waiting for rework" in await refusal(plant.gateway, "PUT", STEEL, {"lot": unit_id})

    only_packed = await plant.start("only-packed", "U3", stations=["packer"])
    await plant.receive()
    await plant.finished(only_packed)
    await plant.finished(await plant.start("second", "U1", stations=["cut-01"]))
    await until_loaded(plant, "U1")
    await plant.admin.rows.post("/api/trace/units/U2/clear-reject", {"note": "Polished"})
    await until_loaded(plant, "U2")
    assert "waiting for rework" in await refusal(plant.gateway, "PUT", STEEL, {"lot": "U3"})


async def test_a_unit_that_a_hold_takes_back_is_free_of_its_rework_once_it_is_released_for_use(plant):
    await plant.gateway.put(STEEL, {"lot": "C-12"})
    await plant.finished(first := await plant.start("first", "U1", stations=["cut-01"]))
    hold = await place(plant.admin, lot="C-12")
    await release(plant.admin, hold, "rework", units=["U1"])
    await until_statuses(plant, first, U1="manual")
    second = await plant.start("second", "U1", stations=["cut-01", "packer"])  # on the held coil again
    await until_statuses(plant, second, U1="held")
    await release(plant.admin, hold, "use")
    await until_loaded(plant, "U1")


async def test_a_held_units_package_cannot_start_a_route(plant):
    await plant.finished(await plant.start("first", "U1", stations=["cut-01"]))
    await plant.admin.rows.post("/api/packages/B1/add", {"units": ["U1"]})
    await place(plant.admin, units=["U1"])
    for unit in ("B1", {"unitId": "U9", "container": "B1"}):
        assert "B1: on hold" in await refusal(plant.gateway, "POST", "/api/routes", route("second", unit))


async def test_quality_gets_a_row_for_the_scrap_of_a_unit_that_was_on_no_route(plant):
    trace = [{"unitId": "U1", "materials": [{"material": "steel", "lot": "C-12"}]}]
    await plant.park("packer", "handoff", units=[{"unitId": "U1"}], trace=trace)
    await release(plant.admin, await place(plant.admin, lot="C-12"), "scrap")
    [row] = await until(lambda: plant.admin.rows.items("/api/escalations", type="scrap-not-booked"))
    assert (row["role"], row["metadata"]["units"]) == ("quality", [{"unitId": "U1"}])


async def test_only_the_lines_people_and_integrators_load_materials(plant):
    packer, approver = await plant.admin.user("pia", "packer"), await plant.admin.user("abe", "approver")
    assert (await approver.gateway.send("PUT", STEEL, {"lot": "C-1"})).status_code == 403
    assert (await packer.gateway.put(STEEL, {"lot": "C-1"}))["materials"][0]["by"] == "pia"


async def test_a_hold_is_not_in_force_until_every_line_has_applied_it(plant):
    database = await plant.admin.site.database("line-gateway")
    await plant.gateway.put(STEEL, {"lot": "C-12"})
    async with database.transaction() as tx:  # the leader cannot commit the machine's alert
        await tx.execute("SELECT FROM machines WHERE company_id = $1 FOR UPDATE", plant.admin.company_id)
        hold = await plant.admin.rows.post("/api/holds", {"lot": "C-12", "reason": "Cracks"})
        assert "line-gateway" in hold["waitingFor"]
    await in_force(plant.admin, hold)
