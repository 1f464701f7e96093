"""A real PLC, connector and Floorline: what the PLC did is in Plex once, whatever was killed meanwhile."""

import asyncio
import secrets

import pytest

from floorline_sim.plex import PlexStandIn
from tests.connector.peers.modbus import ModbusPeer
from tests.connector.peers.plc_peer import Variable
from tests.escalations_api import tracing
from tests.escalations_api.holding import HOLDS, place
from tests.support.connector import running_connector
from tests.support.plant import add_workcenter
from tests.support.waiting import until

KEY = secrets.token_hex(24)
LINE = "/api/lines/site-1/line-1"
HANDSHAKE = ("serial", "request", "answer", "requestAck", "result", "resultNumber", "resultAck")
VARIABLES = {name: Variable("uint16") for name in ("Count", "Leak", *HANDSHAKE)} | {
    "serial": Variable("string"),
    "Lot": Variable("string"),
}


class Plant:
    def __init__(self, site, admin, plc, plex, connector):
        self.admin, self.plc, self.plex, self.connector = admin, plc, plex, connector
        self.gateway = site.replica("line-gateway")

    async def machine(self, machine_id):
        return await self.admin.gateway.get(f"{LINE}/machines/{machine_id}")

    async def until_filling(self, quantity):
        async def has_it():
            assert ((await self.machine("press"))["container"] or {}).get("quantity") == quantity
            return True

        await until(has_it)

    async def until_tag(self, name, value):
        async def has_it():
            return (values := await self.plc.values())[name] == value and values

        return await until(has_it)

    async def ask(self, serial, number):
        await self.plc.set(serial=serial, request=number)
        return (await self.until_tag("requestAck", number))["answer"]

    async def alarms(self):
        return await self.admin.rows.items("/api/escalations", type="line-alarm", status="pending")

    def booked(self, plex_key):
        bookings = self.plex.bookings("production")
        return [each["Quantity"] for each in bookings if each["Workcenter_Key"] == plex_key]


def line_file(plc):
    def machine(name, **tags):
        source = plc.source(settings={"pollSec": 0.05}, **tags)
        return {
            "machineId": name,
            "process": name,
            "workcenter": name,
            "bookProduction": True,
            "source": source,
        }

    press = machine("press", good=plc.tag("Count"), lot=plc.tag("Lot", material="steel"))
    tester = machine(
        "tester",
        handshake={name: plc.tag(name) for name in HANDSHAKE},
        measurements={"leak": plc.tag("Leak", scale="0.1")},
    )
    press |= {"containerSize": 200, "idealCycleSec": 0.001}
    tester |= {"role": "test-cell", "cycleSec": 5, "queueDepth": 5, "limits": {"leak": {"max": 2}}}
    tester |= {"recipes": {"LEAK": ["1"]}, "allowedSoftware": ["connector"]}
    roles = {"operator": "line-operator", "exit": "packer"}
    return {"siteId": "site-1", "lineId": "line-1", "roles": roles, "machines": [press, tester]}


@pytest.fixture(scope="module")
async def plant(module_site):
    site = module_site
    await asyncio.gather(
        site.start("line-gateway", connector_key=KEY),
        site.start("escalations-api", "outbox-sender", "hook-runner"),
    )
    admin = await site.company()
    async with (
        PlexStandIn() as plex,
        ModbusPeer(site.folder, VARIABLES) as plc,
        running_connector(site, KEY, site.folder / "state") as connector,
    ):
        await plc.set(Count=65_300, Lot="C-11")
        await admin.outbox.put("/api/plex", plex.settings)
        await add_workcenter(admin, "press", 1)
        await add_workcenter(admin, "tester", 2)
        await admin.gateway.put(LINE, line_file(plc))
        for name in ("press", "tester"):
            await admin.gateway.when(f"{LINE}/machines/{name}", online=True)
        yield Plant(site, admin, plc, plex, connector)


async def test_counted_parts_are_booked_once_through_a_kill_an_outage_a_wrap_and_a_restart(plant):
    plc = plant.plc
    await plc.set(Count=65_510)
    await plant.until_filling(10)

    await plant.gateway.kill()
    await plc.set(Count=65_520)
    await plant.connector.kill()
    await plc.set(Count=214, Lot="C-12")
    requests = await plc.requests()
    await plant.connector.start()

    async def has_polled():
        return await plc.requests() > requests + 20

    await until(has_polled)
    await plant.connector.kill()
    await asyncio.gather(plant.connector.start(), plant.gateway.start())
    await plant.until_filling(50)

    await plc.kill()
    await plant.admin.gateway.when(f"{LINE}/machines/press", online=False)
    await plc.start(Count=214, Lot="C-12")
    await plc.set(Count=371)
    await plant.until_filling(7)
    await until(lambda: len(plant.booked(1)) >= 3)
    assert (plant.booked(1), await plant.alarms()) == ([200] * 3, [])
    recalled = [len((await tracing.lot(plant.admin, lot))["units"]) for lot in ("C-11", "C-12")]
    assert recalled == [3, 3]


async def test_a_station_works_only_the_units_that_it_may_through_a_kill_and_a_restart(plant):
    plc, admin = plant.plc, plant.admin
    units = [{"unitId": unit_id} for unit_id in ("A1", "A2", "A3")]
    route = {"key": "r1", "siteId": "site-1", "lineId": "line-1", "stations": ["tester"], "units": units}
    route_id = (await admin.gateway.post("/api/routes", route))["id"]
    hold = await place(admin, units=["A3"], expect=None)
    await admin.rows.when(f"{HOLDS}/{hold['id']}", inForce=True)
    assert [await plant.ask("B9", 1), await plant.ask("A3", 2), await plant.ask("A1", 3)] == [2, 3, 1]

    await plant.connector.kill()
    await plc.set(Leak=15, result=1, resultNumber=1)
    await plant.connector.start()
    await plant.until_tag("resultAck", 1)
    await plant.connector.kill()
    await plant.connector.start()
    assert await plant.ask("A2", 4) == 1

    retained = await plc.values()
    await plc.restart(Count=retained["Count"], Lot=retained["Lot"])
    assert await plant.ask("A2", 1) == 1
    await plc.set(Leak=25, result=1, resultNumber=1)
    await plant.until_tag("resultAck", 1)
    assert await plant.ask("A2", 2) == 4

    await until(lambda: plant.booked(2))
    statuses = [unit["status"] for unit in (await admin.gateway.get(f"/api/routes/{route_id}"))["units"]]
    assert (statuses, plant.booked(2), await plant.alarms()) == (["done", "waiting", "held"], [1], [])


async def test_an_impossible_jump_is_a_row_until_a_person_has_seen_it(plant):
    await plant.admin.gateway.when(f"{LINE}/machines/press", online=True)
    before = await plant.machine("press")
    await plant.plc.set(Count=(await plant.plc.values())["Count"] - 20)
    [row] = await until(plant.alarms)
    assert "which the machine cannot have done" in row["description"]
    await plant.admin.rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": {}})
    after = await plant.admin.gateway.when(f"{LINE}/machines/press", alarms=[])
    assert after["count"] == before["count"]

    async def has_no_alarm():
        return not await plant.alarms()

    await until(has_no_alarm)
