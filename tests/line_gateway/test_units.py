"""Units' records, across the real services."""

import asyncio
from collections import Counter

import asyncpg

from floorline_contracts.exact_json import loads
from floorline_contracts.facts import UnitNamed
from floorline_runtime.db.schema import migrate
from floorline_sim.plex import PlexStandIn
from tests.line_gateway.lines import LINE, line, route
from tests.line_gateway.plant import PATH, running
from tests.outbox_sender.script_erp import RestErp
from tests.support.site import service_named
from tests.support.waiting import until
from tests.upgrade.release import Release


async def test_of_starts_at_once_on_two_lines_one_wins(floor_site):
    admin = await floor_site.company()
    for line_id in ("line-1", "line-2"):
        await admin.gateway.put(f"/api/lines/site-1/{line_id}", LINE | {"lineId": line_id, "machines": []})
    requests = [
        route(f"key-{n}", *["U1", "U2"][:: (-1) ** n], stations=["packer"], lineId=f"line-{1 + n % 2}")
        for n in range(6)
    ]
    responses = await asyncio.gather(
        *(admin.gateway.send("POST", "/api/routes", each) for each in requests * 2)
    )
    answers = [response.json() for response in responses]
    [started] = await admin.gateway.items("/api/routes")
    assert Counter(each.get("code") or each["id"] for each in answers) == {
        started["id"]: 2,
        "unit-not-available": 10,
    }
    assert all(started["id"] in each["detail"] for each in answers if "code" in each)

    other = await floor_site.company()
    await other.gateway.put("/api/lines/site-1/line-1", LINE)
    await other.gateway.post("/api/routes", requests[0], expect=201)


async def test_a_reject_is_refused_until_quality_clears_it(plant):
    first = await plant.start("first", "U1", stations=["packer"])
    await plant.receive(trace=[{"unitId": "U1", "result": "reject"}])
    await plant.decide("manual")
    await plant.finished(first)
    again = route("again", "U1", stations=["packer"])
    assert "U1: rejected" in (await plant.gateway.post("/api/routes", again, expect=409))["detail"]
    await plant.admin.rows.post("/api/trace/units/U1/clear-reject", {"note": "Measured again"})

    async def started():
        return (await plant.gateway.send("POST", "/api/routes", again)).status_code == 201

    await until(started)


async def test_a_later_routes_scrap_is_booked_on_the_container_that_plex_made(floor_site):
    await floor_site.ensure("outbox-sender", "hook-runner")
    file = line(cut={"workcenter": "CUT", "bookProduction": True})
    async with running(floor_site, file) as plant, PlexStandIn() as plex:
        outbox = plant.admin.outbox
        await outbox.put("/api/plex", plex.settings)
        await outbox.put("/api/workcenters/CUT", {"siteId": "site-1", "plexKey": 7, "plexCode": "CUT"})
        unit = {"unitId": "U1", "quantity": 200, "container": "BIN-1"}
        first = await plant.start("first", unit, stations=["cut-01"])
        await plant.finished(first)

        async def container():
            [shown] = (await plant.gateway.get(f"/api/routes/{first['id']}"))["units"]
            return shown["container"] != "BIN-1" and shown["container"]

        serial = await until(container)
        await plant.start("second", "U1", stations=["cut-01", "packer"])
        await plant.receive(trace=[{"unitId": "U1", "result": "reject", "reason": "burr"}])
        await plant.decide("scrap")
        await until(lambda: plex.bookings("scrap"))
        scrap, production = await outbox.items("/api/writes")
        assert (production["serialNo"], production["request"]) == (serial, {"quantity": 200})
        assert scrap["request"] == {"quantity": 200, "container": serial, "reason": "burr"}
        assert (await plant.admin.rows.get(f"/api/trace/units/{serial}"))["unitId"] == "U1"
        for label in ("U1", serial, "BIN-1"):
            refusal = await plant.gateway.put(
                f"{PATH}/machines/cut-01/materials/insert", {"lot": label}, expect=409
            )
            assert "scrapped" in refusal["detail"]


async def test_a_running_line_calls_the_erp_by_its_new_name(floor_site):
    await floor_site.ensure("outbox-sender", "hook-runner")
    async with running(floor_site, line(cut={"workcenter": "CUT"})) as plant, RestErp() as erp:
        await plant.start("first", "U1", stations=["packer"])
        await plant.receive(trace=[{"unitId": "U1", "result": "reject"}])
        connection = {"name": "Odoo", "scriptId": await erp.save_script(plant.admin)}
        await plant.admin.outbox.put("/api/erp-script", connection)
        gateway = await floor_site.database("line-gateway")
        await until(
            lambda: gateway.value("SELECT 1 FROM erp_names WHERE company_id = $1", plant.admin.company_id)
        )
        await plant.decide("scrap")
        assert "so Odoo does not know" in (await plant.open_row("scrap-not-booked"))["description"]


async def test_unbooked_scrap_survives_an_empty_answer_and_a_cancel(floor_site):
    async with running(floor_site, line(cut={"workcenter": "CUT"})) as plant:
        started = await plant.start("first", "U1", stations=["packer"])
        await plant.receive(trace=[{"unitId": "U1", "result": "reject"}])
        await plant.decide("scrap")
        row = await plant.open_row("scrap-not-booked", subtype="no-workcenter")
        await plant.admin.rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": {}}, expect=422)
        await plant.admin.rows.post(f"/api/escalations/{row['id']}/cancel", {})
        await plant.resolve(await plant.open_row("scrap-not-booked"), note="Keyed in by hand")

        async def noted():
            [unit] = (await plant.gateway.get(f"/api/routes/{started['id']}"))["units"]
            return "Keyed in by hand" in unit["booking"]["result"]

        await until(noted)


async def test_the_releases_units_and_container_numbers_are_carried_over(site):
    await Release(plex_port=0, receiver_port=0).load_into(site.database_url)
    connection = await asyncpg.connect(site.database_url)
    try:
        states = await connection.fetch("SELECT state::text FROM line_gateway.routes WHERE NOT custom")
        writes = await connection.fetch("SELECT * FROM outbox_sender.entries WHERE kind = 'production'")
        for service in ("line-gateway", "outbox-sender"):
            await migrate(site.database_url, *service_named(service).migration_sets())
        records = {row["unit_id"]: row for row in await connection.fetch("SELECT * FROM line_gateway.units")}
        named = await connection.fetch(
            "SELECT line FROM outbox_sender.outbox WHERE topic = 'outbox-sender.facts'"
        )
    finally:
        await connection.close()
    routes = [loads(row["state"]) for row in states]
    statuses = {
        unit_id: (each["id"], "running" if unit.get("status") in (None, "waiting") else unit["status"])
        for each in routes
        for unit_id, unit in each["units"].items()
    }
    assert {
        unit_id: (records[unit_id]["route_id"], records[unit_id]["status"]) for unit_id in statuses
    } == statuses
    rejects = {
        unit_id
        for each in routes
        for hop in each.get("hops", ())
        for unit_id, part in hop["parts"].items()
        if part.get("trace", {}).get("result") == "reject"
    }
    assert {unit_id for unit_id in statuses if records[unit_id]["rejected"]} == rejects != set()
    booked = {
        (write["unit_id"], write["workcenter"]) for write in writes if "/route_" in (write["key"] or "")
    }
    assert {(unit_id, each) for unit_id, row in records.items() for each in row["booked"]} == booked != set()
    serials = {(w["unit_id"], w["serial_no"]) for w in writes if w["unit_id"] and w["serial_no"]}
    facts = [UnitNamed.model_validate_json(row["line"]) for row in named]
    assert {(fact.unit_id, fact.name) for fact in facts} == serials != set()
