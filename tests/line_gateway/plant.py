"""A company with a declared line and simulated machines, against the real services."""

import json
from contextlib import asynccontextmanager

from floorline_sim.line import SimLine
from tests.line_gateway.lines import LINE, route
from tests.support.waiting import until

PATH = "/api/lines/site-1/line-1"
PLACE = {"siteId": "site-1", "lineId": "line-1"}


class Plant:
    def __init__(self, admin, sim, credentials):
        self.admin, self.sim, self.credentials = admin, sim, credentials
        self.gateway = admin.gateway

    async def start(self, key, *units, **fields):
        return await self.gateway.post("/api/routes", route(key, *units, **fields))

    async def rows(self, row_type, facets=None, **params):
        """Oldest first."""
        params = {"type": row_type, "facets": json.dumps(PLACE | (facets or {})), **params}
        return (await self.admin.rows.items("/api/escalations", **params))[::-1]

    async def open_row(self, row_type, facets=None, **params):
        return (await until(lambda: self.rows(row_type, facets, status="pending", **params)))[0]

    async def resolve(self, row, **resolution):
        return await self.admin.rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": resolution})

    async def decide(self, decision):
        return await self.resolve(await self.open_row("handoff-error"), decision=decision)

    async def receive(self, role="packer", **resolution):
        return await self.resolve(await self.open_row("handoff", role=role), received=True, **resolution)

    async def ended(self, row):
        async def has_ended():
            now = await self.admin.rows.get(f"/api/escalations/{row['id']}")
            return now["status"] != "pending" and now

        return await until(has_ended)

    async def finished(self, started):
        done = await self.gateway.when(f"/api/routes/{started['id']}", status="finished")
        return {unit["unitId"]: unit["status"] for unit in done["units"]}

    async def park(self, role, row_type, timeout=None, **metadata):
        row = {"role": role, "type": row_type, "metadata": PLACE | metadata, "timeout": timeout}
        return await self.admin.rows.post("/api/escalations", row)

    async def remove_line(self):
        await self.gateway.delete(PATH)
        await self.until_line_is_let_go()

    async def until_line_is_let_go(self):
        database = await self.admin.site.database("line-gateway")
        query = "SELECT state = 'removed' FROM lines WHERE company_id = $1"
        await until(lambda: database.value(query, self.admin.company_id))

    async def board(self):
        return await self.gateway.get(f"{PATH}/board")


async def declare(admin, file=LINE):
    await admin.gateway.put(PATH, file)
    names = [spec["machineId"] for spec in file["machines"]]
    return {name: await admin.gateway.post(f"{PATH}/machines/{name}/credentials", {}) for name in names}


@asynccontextmanager
async def running(site, file=LINE, **options):
    admin = await site.company()
    credentials = await declare(admin, file)
    async with SimLine(file, "127.0.0.1", site.mosquitto.port, credentials, **options) as sim:
        yield Plant(admin, sim, credentials)
