"""Routes across the real services, a real broker and simulated machines."""

import json

import pytest

from floorline_sim.plex import PlexStandIn
from tests.escalations_api import tracing
from tests.line_gateway.lines import line
from tests.line_gateway.plant import PATH, running
from tests.support.waiting import until


async def test_a_route_walks_its_stations_and_leaves_a_trace(plant):
    plant.sim["bond-01"].load("film", "LOT-7", units=["U1"])
    route = await plant.start("order-1", correlationId="thread-1")
    await plant.receive()
    assert await plant.finished(route) == {"U1": "done", "U2": "done"}
    # A route can end before a machine's last reports have become its rows' items.
    await until(lambda: not any(machine.connection.unacked for machine in plant.sim.machines.values()))
    await until(lambda: check_the_trace(plant))


async def check_the_trace(plant):
    rows = await plant.rows("handoff", correlationId="thread-1")
    assert [row["role"] for row in rows] == ["cut-cell", "bond-cell", "inspect-cell", "packer"]
    bond = await plant.admin.rows.get(f"/api/escalations/{rows[1]['id']}")
    assert (bond["claimedBy"], bond["resolvedBy"], bond["timeout"]) == ("bond-01", "bond-01", "30m")
    assert bond["description"] == "U1, U2: cut-01 → bond-01"
    assert bond["resolution"] == {"received": True, "receiver": "bond-01", "units": ["U1", "U2"]}
    assert {item["key"] for item in bond["items"]} == {"release/U1", "release/U2", "arrival/U1", "arrival/U2"}
    assert (bond["metadata"]["recipeVersion"], bond["metadata"]["senderJobId"]) == (
        "2",
        rows[0]["metadata"]["jobId"],
    )
    assert [row["role"] for row in await plant.rows("handoff", {"lots": ["LOT-7"]})] == ["inspect-cell"]
    recall = await tracing.lot(plant.admin, "LOT-7")
    assert [unit["unitId"] for unit in recall["units"]] == ["U1"]
    return await plant.rows("handoff", {"lots": ["LOT-INSPECT-01"]}, role="packer")


@pytest.mark.parametrize("direction", ["in", "out"])
async def test_a_jam_is_retried_as_a_new_job(plant, direction):
    plant.sim["cut-01"].jam(direction)
    route = await plant.start("order-1")
    asked = await plant.decide("retry")
    assert asked["description"] == "U1, U2 stopped at cut-01: jam. Choose retry, manual, scrap."
    assert (asked["role"], asked["priority"]) == ("line-operator", 1)
    await plant.receive()
    assert await plant.finished(route) == {"U1": "done", "U2": "done"}
    receiver = "cut-01" if direction == "in" else "bond-01"
    first, second = [told.command.args["jobId"] for told in plant.sim.history.commands("dispatch", receiver)]
    assert first == asked["metadata"]["jobId"] != second


async def test_only_the_stored_event_counts_as_a_repeat(plant):
    cut = plant.sim["cut-01"]
    cut.raise_alarm("A1", "info", "Before")
    [(seq, first)] = cut.connection.unacked
    await until(lambda: not cut.connection.unacked)
    cut.connection.send_event(seq, first)
    cut.connection.send_event(seq, first.replace(b"Before", b"After"))
    await plant.open_row("line-alarm", subtype="reused-seq")
    listed = await plant.gateway.items(f"{PATH}/messages", channel="events")
    assert [json.loads(message["payload"])["text"] for message in listed] == ["After", "Before"]


async def test_scrap_reaches_plex_or_raises_a_row_even_once_its_line_is_removed(floor_site):
    await floor_site.ensure("outbox-sender", "hook-runner")
    file = line(cut={"workcenter": "CUT"}, scrapReasons={"jam": "Jammed"})
    async with running(floor_site, file) as plant, PlexStandIn() as plex:
        outbox = plant.admin.outbox
        await outbox.put("/api/plex", plex.settings)
        await outbox.put("/api/workcenters/CUT", {"siteId": "site-1", "plexKey": 7, "plexCode": "CUT"})
        plex.fail("refuse")
        plant.sim["cut-01"].jam()
        units = [{"unitId": "U1", "container": "S1"}, {"unitId": "U2", "container": "S2", "quantity": 3}]
        route = await plant.start("order-1", *units, "U3")
        await plant.decide("scrap")
        assert await plant.finished(route) == {"U1": "scrapped", "U2": "scrapped", "U3": "scrapped"}

        async def bookings_are(*states):
            units = (await plant.gateway.get(f"/api/routes/{route['id']}"))["units"]
            return tuple(unit["booking"]["state"] for unit in units) == states

        async def retry_the_failed_one():
            row = await plant.open_row("scrap-not-booked", subtype="failed")
            await outbox.post(f"/api/writes/{row['metadata']['writeId']}/retry", {})
            await plant.ended(row)

        await until(lambda: bookings_are("failed", "sent", "not_sent"))
        await retry_the_failed_one()
        await until(lambda: bookings_are("sent", "sent", "not_sent"))

        await plant.remove_line()
        plex.fail("refuse")
        await plant.resolve(await plant.open_row("scrap-not-booked"), container="S3")
        await retry_the_failed_one()
        await until(lambda: bookings_are("sent", "sent", "sent"))
        await plant.until_line_is_let_go()
        writes = await outbox.items("/api/writes", correlationId=route["correlationId"])
        booked = [(w["surface"], *map(w["request"].get, ("container", "quantity", "reason"))) for w in writes]
        assert sorted(booked) == [
            ("escalation", *each, "Jammed") for each in (("S1", 1), ("S2", 3), ("S3", 1))
        ]
        assert len(plex.bookings("scrap")) == 3
