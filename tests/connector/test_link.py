"""Connectors as processes: they follow line-gateway, work without it, and never both count a machine."""

import asyncio
import os
import secrets
import signal

from floorline_contracts.connector_link import SYNCED_FILE
from tests.connector.peers.modbus import ModbusPeer
from tests.connector.peers.plc_peer import Variable
from tests.line_gateway.plant import PATH
from tests.support.connector import running_connector
from tests.support.waiting import until

KEY = secrets.token_hex(24)
PRESS = f"{PATH}/machines/press-01"


async def test_a_line_passes_from_the_built_in_connector_to_a_box_and_back(site, tmp_path):
    [gateway], _ = await asyncio.gather(
        site.start("line-gateway", connector_key=KEY), site.start("escalations-api")
    )
    admin = await site.company()

    async def until_counted(quantity):
        async def has_it():
            assert ((await admin.gateway.get(PRESS))["container"] or {}).get("quantity") == quantity
            return True

        await until(has_it)

    async def until_served_anew(last_boot_id):
        async def new_boot():
            press = await admin.gateway.get(PRESS)
            return press["online"] and press["bootId"] != last_boot_id and press["bootId"]

        return await until(new_boot)

    async def until_polled():
        before = await plc.requests()

        async def has_been():
            return await plc.requests() >= before + 6

        await until(has_been)

    async with (
        ModbusPeer(tmp_path, {"Count": Variable("uint16")}) as plc,
        running_connector(site, KEY, tmp_path / "built-in") as built_in,
    ):
        await plc.set(Count=100)
        await until((tmp_path / "built-in" / SYNCED_FILE).exists)
        source = plc.source(good=plc.tag("Count"), settings={"pollSec": 0.05})
        [tag] = (await admin.gateway.post("/api/sources/test", {"source": source}))["tags"]
        assert (tag["name"], tag["value"]) == ("good", "100")

        press = {"machineId": "press-01", "process": "stamp", "containerSize": 1000, "source": source}
        roles = {"operator": "line-operator", "exit": "packer"}
        await admin.gateway.put(
            PATH, {"siteId": "site-1", "lineId": "line-1", "roles": roles, "machines": [press]}
        )
        boot_id = await until_served_anew(None)
        await plc.set(Count=110)
        await until_counted(10)

        # The built-in connector sleeps through the handover, and wakes to a counter that has risen.
        token = (await admin.gateway.post(f"{PATH}/connector/credentials"))["token"]
        os.kill(built_in.pid, signal.SIGSTOP)
        async with running_connector(site, token, tmp_path / "box") as box:
            boot_id = await until_served_anew(boot_id)
            await plc.set(Count=115)
            await until_counted(15)
            os.kill(built_in.pid, signal.SIGCONT)
            await until(lambda: "standing by" in built_in.log.read_text())

            # The box starts while the gateway is away. Only a connector that is reading sees both resets.
            await asyncio.gather(gateway.stop(), box.kill())
            assert gateway.errors == []
            await box.start()
            for count in (120, 0, 7, 0, 3):
                await plc.set(Count=count)
                await until_polled()
            await gateway.start()
            await until_counted(30)

            await admin.gateway.delete(f"{PATH}/connector/credentials")
            assert await box.wait() == 1
            assert "token is unknown, replaced or revoked" in box.log.read_text()

        await until_served_anew(boot_id)
        await plc.set(Count=4)
        await until_counted(31)
        await built_in.stop()
        assert await built_in.wait() == 0
