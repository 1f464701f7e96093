import asyncio
import contextlib

import httpx
import pytest

from floorline_cli.stack.process import free_port
from floorline_contracts.bus import SERVICES
from floorline_sim.demo import people, store
from floorline_sim.demo.config import DemoConfig
from floorline_sim.demo.run import run
from floorline_sim.demo.setup import CompanyNotEmpty
from tests.sim.bench import HOST
from tests.support.connector import running_connector
from tests.support.plant import add_workcenter
from tests.support.waiting import until

BRACKETS = "/api/lines/site-1/line-2"


@pytest.fixture(scope="module")
async def smtp_port(module_site):
    port = free_port()
    mail = {"smtp_url": f"smtp://{HOST}:{port}", "mail_from": "floorline@demo.example"}
    await module_site.start("hook-runner", **mail)
    await module_site.ensure(*SERVICES)
    return port


class Demo:
    def __init__(self, admin, folder, smtp_port):
        self.admin, self.http = admin, admin.site.http
        self.config = DemoConfig(
            urls={name: admin.site.replica(name).url for name in SERVICES},
            mqtt={"host": HOST, "port": admin.site.mosquitto.port},
            admin_token=admin.token,
            dir=folder,
            port=free_port(),
            smtp_port=smtp_port,
            modbus_port=free_port(),
            speed=20,
        )

    @contextlib.asynccontextmanager
    async def running(self):
        async with asyncio.TaskGroup() as tasks:
            plant = tasks.create_task(run(self.config))
            await until(self.is_ready)
            yield
            plant.cancel()

    async def is_ready(self):
        with contextlib.suppress(httpx.TransportError):
            return (await self.http.get(f"{self.config.url}/readyz")).is_success

    async def call(self, path, body=None, token=None):
        headers = {"Authorization": f"Bearer {token or self.admin.token}"}
        return await self.http.request(
            "POST" if body else "GET", self.config.url + path, json=body, headers=headers
        )

    async def log(self, name):
        return (await self.call(f"/{name}?limit=5000")).json()["items"]

    async def decisions(self, **filters):
        return await self.admin.rows.items(
            "/api/escalations", type="handoff-error", status="pending", **filters
        )

    async def set_up(self):
        lists = [
            await self.admin.hooks.items("/api/hooks"),
            await self.admin.hooks.items("/api/scripts"),
            await self.admin.webhooks.items("/api/webhooks"),
            await self.admin.rows.items("/api/users"),
        ]
        return [[record["id"] for record in found] for found in lists]


@pytest.fixture
async def demo(module_site, smtp_port, tmp_path):
    return Demo(await module_site.company(), tmp_path, smtp_port)


async def test_the_plant_runs_the_whole_story_and_carries_on_after_a_restart(demo):
    admin = demo.admin
    async with demo.running():
        jam = (await until(lambda: demo.decisions(subtype="jam")))[-1]
        assert jam["description"] == "U1, U2 stopped at cut-01: jam. Choose retry, manual, scrap."
        users = await admin.rows.items("/api/users")
        assert {user["name"] for user in users if user["hasBadge"]} == {"ana", "luis", "sam", "marta"}
        assert [step["role"] for step in jam["ladder"]] == ["supervisor", "maintenance"]
        assert await admin.rows.items("/api/setup-warnings") == []
        await admin.rows.post(f"/api/escalations/{jam['id']}/resolve", {"resolution": {"decision": "scrap"}})

        async def scrap_is_known_everywhere():
            mail = {
                message["subject"] for message in await demo.log("mail") if "planning" in message["to"][0]
            }
            assert mail == {"Scrap booked on S000001", "Scrap booked on S000002"}
            assert any(
                "Jammed, booked through Floorline" in sent["body"] for sent in await demo.log("webhooks")
            )
            return await admin.gateway.items("/api/routes", status="finished")

        await until(scrap_is_known_everywhere)
        recall = await until(lambda: admin.rows.get("/api/trace/lots/LOT-7"))
        assert "U1" in [unit["unitId"] for unit in recall["units"]]

        [after_hook] = await admin.hooks.items("/api/hooks", when="after")
        await admin.hooks.delete(f"/api/hooks/{after_hook['id']}")
        ledger, set_up = await demo.log("ledger"), await demo.set_up()
        assert [entry["inputs"]["Serial_No"] for entry in ledger if entry["source"] == "scrap"] == [
            "S000002",
            "S000001",
        ]
    orders = len(await admin.gateway.items("/api/routes"))

    demo.config.modbus_port = free_port()
    async with demo.running():
        press = (await admin.gateway.get(BRACKETS))["file"]["machines"][0]
        assert press["source"]["url"] == f"{demo.config.modbus_url}/1"

        async def a_new_order_is_packed():
            finished = await admin.gateway.items("/api/routes", status="finished")
            return any(int(route["key"].removeprefix("demo-")) > orders for route in finished)

        await until(a_new_order_is_packed)
        later = await demo.log("ledger")
        assert later[-len(ledger) :] == ledger
        assert len({entry["transactionNo"] for entry in later}) == len(later)
        assert await demo.set_up() == set_up


async def test_untidy_machines_give_a_whole_recall_and_book_what_they_counted(demo, monkeypatch):
    faults = {0: ("bond-01", "unreadable-lot"), 1: ("inspect-01", "unreadable-result")}
    monkeypatch.setattr(people, "FAULT_SCHEDULE", faults)
    rows = demo.admin.rows
    async with demo.running():
        [asked] = await until(lambda: rows.items("/api/escalations", type="unknown-lots", status="resolved"))
        assert asked["resolvedBy"] == "sim-operator"
        await until(lambda: demo.decisions(subtype="unreadable-result"))

        async def a_short_unit_is_booked():
            ledger = await demo.log("ledger")
            return {e["inputs"]["Quantity"] for e in ledger if e["source"] == "production"} == {23, 24}

        await until(a_short_unit_is_booked)
        recall = await until(lambda: rows.get("/api/trace/lots/ADH-1"))
        assert {"U1", "U2", "U3", "U4", "U5"} <= {unit["unitId"] for unit in recall["units"]}


@pytest.mark.timeout(300)
async def test_the_bracket_line_counts_each_stroke_once_and_a_hold_finds_a_coil(
    demo, module_site, tmp_path, monkeypatch
):
    monkeypatch.setattr(people, "ORDER_EVERY_SEC", 86400)  # the first line stays quiet
    admin = demo.admin

    async def machine(name):
        return await admin.gateway.get(f"{BRACKETS}/machines/{name}")

    async def coil_in(name):
        return [loaded["lot"] for loaded in (await machine(name))["materials"]]

    async def a_reworked_assembly_is_on_a_pallet():
        recall = await admin.rows.get("/api/trace/lots/C-12")
        units = {unit["unitId"]: unit for unit in recall["units"]}
        assert (units["A-1001"]["depth"], units["A-1001"]["packedIn"]) == (2, ["BOX-1", "PALLET-1"])
        assert units.get("A-1004", {}).get("packedIn") == ["BOX-1", "PALLET-1"]
        return True

    async def every_stroke_is_counted():
        with contextlib.closing(store.DemoStore(tmp_path / "plant.sqlite")) as kept:
            for name in "press-01", "press-02":
                press = await machine(name)
                assert (press["mode"], sum(press["count"].values())) == ("idle", kept.get(name)["strokes"])
            assert kept.get("press-01")["good"] < 65_400, "it has wrapped"
        return True

    async with contextlib.AsyncExitStack() as connectors:
        async with demo.running():
            token = (await admin.gateway.post(f"{BRACKETS}/connector/credentials", {}))["token"]
            await connectors.enter_async_context(running_connector(module_site, token, tmp_path / "box"))
            await until(lambda: admin.rows.items("/api/escalations", type="handoff-error", lineId="line-2"))
            await until(a_reworked_assembly_is_on_a_pallet)

        async with demo.running():
            await admin.rows.post("/api/holds", {"lot": "C-12", "reason": "Cracks"})
            held = (await until(lambda: admin.rows.get("/api/trace/lots/C-12")))["units"]
            assert {(unit["depth"], unit["status"]) for unit in held} == {(1, "held"), (2, "held")}

            await admin.gateway.when(f"{BRACKETS}/machines/press-02", online=True)
            assert (await demo.call("/faults", {"machineId": "press-02", "fault": "jam"})).status_code == 202
            jammed = await admin.gateway.when(f"{BRACKETS}/machines/press-02", mode="faulted")
            assert jammed["online"]
            garbled = await demo.call("/faults", {"machineId": "press-02", "fault": "unreadable-lot"})
            assert garbled.json()["detail"] == "fault: press-02 can have a jam, a reject or an outage."

            async def both_have_another_coil():
                return not {"C-12", "C-13"} & {*await coil_in("press-01"), *await coil_in("press-02")}

            await until(both_have_another_coil)
            booked = [e["inputs"] for e in await demo.log("ledger") if e["source"] == "production"]
            assert {1, 200} <= {inputs["Quantity"] for inputs in booked}
            report = await admin.rows.get("/api/oee?siteId=site-1&machineId=press-01")
            assert report["items"][0]["shift"] in ("Early", "Late", "Night")

            own_plex = {"baseUrl": f"{demo.config.url}/other", "username": "u", "password": "p"}
            await admin.outbox.put("/api/plex", own_plex)
            await until(every_stroke_is_counted)


async def test_faults_and_records_are_for_its_own_people_only(demo, module_site):
    operator, packer = await demo.admin.user("ana", "line-operator"), await demo.admin.user("bo", "packer")
    stranger = await module_site.company()
    reject = {"machineId": "bond-01", "fault": "reject"}
    async with demo.running():
        for path, body in ("/ledger", None), ("/webhooks", None), ("/mail", None), ("/faults", reject):
            tokens = ["not-a-token", packer.token, stranger.token]
            assert [(await demo.call(path, body, token)).status_code for token in tokens] == [401, 403, 403]
        for path in "/faults", "/planning", "/api/datasources/21052/execute":
            assert (await demo.http.post(demo.config.url + path, json=reject)).status_code == 401
        for bad in {"machineId": "lathe"}, {"fault": "fire"}:
            assert (await demo.call("/faults", reject | bad)).status_code == 422

        assert (await demo.call("/faults", reject, operator.token)).status_code == 202
        await until(lambda: demo.decisions(facets='{"errorCode": "sender-rejected", "stoppedAt": "bond-01"}'))
        await demo.call("/faults", {"machineId": "cut-01", "fault": "outage"})
        await demo.admin.gateway.when("/api/lines/site-1/line-1/machines/cut-01", online=False)


async def test_it_leaves_a_company_alone_that_somebody_else_set_up(demo):
    await add_workcenter(demo.admin, "press", 7)
    with pytest.raises(CompanyNotEmpty, match="Choose another folder"):
        await run(demo.config)
    await demo.admin.outbox.get("/api/plex", expect=404)


@pytest.fixture
def rounds(monkeypatch):
    """Gains an entry each time that the planner has considered an order."""
    rounds = []
    release_order = people.Planner.release_order

    async def counted(planner):
        await release_order(planner)
        rounds.append(planner)

    monkeypatch.setattr(people.Planner, "release_order", counted)
    return rounds


async def test_an_unattended_plant_rests(demo, rounds, monkeypatch):
    monkeypatch.setattr(people, "ATTENDED_FOR_SEC", 0)
    async with demo.running():
        await until(lambda: len(rounds) > 1)
    assert await demo.admin.gateway.items("/api/routes") == []


async def test_orders_stop_while_rows_wait_or_plex_is_not_the_stand_in(demo, rounds, monkeypatch, caplog):
    monkeypatch.setattr(people, "MAX_PENDING_ESCALATIONS", 1)
    admin = demo.admin
    waiting = {"role": "packer", "type": "chore", "metadata": {"siteId": "site-1", "lineId": "line-1"}}
    row = await admin.rows.post("/api/escalations", waiting)
    async with demo.running():
        await until(lambda: rounds)
        own_plex = {"baseUrl": f"{demo.config.url}/other", "username": "u", "password": "p"}
        await admin.outbox.put("/api/plex", own_plex)
        await admin.rows.post(f"/api/escalations/{row['id']}/cancel", {})
        await until(lambda: "no longer the demo's stand-in" in caplog.text)
    assert await admin.gateway.items("/api/routes") == []


def test_a_log_keeps_only_its_newest_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_LOG_ENTRIES", 3)
    with contextlib.closing(store.DemoStore(tmp_path / "plant.sqlite")) as kept:
        kept.append("mail", "other")
        for number in range(5):
            kept.append("ledger", number)
        assert (kept.newest("ledger"), kept.newest("mail")) == ([4, 3, 2], ["other"])
