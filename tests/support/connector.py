"""Connectors for a site's line-gateway: `floorline connect` as a process, and one that a test plays."""

import secrets
import sys
from contextlib import asynccontextmanager

from floorline_cli.stack.process import ChildProcess
from floorline_contracts.connector_link import ANSWERS_PATH, SYNC_PATH
from tests.support.api import Api
from tests.support.site import as_environment
from tests.support.waiting import until


@asynccontextmanager
async def running_connector(site, token, folder):
    url = site.replica("line-gateway").url
    child = ChildProcess(
        "connector",
        [sys.executable, "-m", "floorline_cli", "connect", "--url", url, "--state", folder],
        as_environment({"token": token, "allow_loopback": True}),
        site.folder / f"connector-{folder.name}.log",
    )
    try:
        await child.start()
        yield child
    finally:
        await child.kill()


class PlayedConnector:
    def __init__(self, admin, token, connector_id=None):
        self.admin, self.token = admin, token
        self.id, self.run_id = connector_id or secrets.token_hex(8), secrets.token_hex(8)
        self.latest_run_id = None

    async def call(self, path, body, **options):
        return await Api(self.admin.site, "line-gateway", self.token).post(path, body, **options)

    async def sync(self, expect=200, **fields):
        body = {
            "connectorId": self.id,
            "runId": self.run_id,
            "latestRunId": self.latest_run_id,
            "host": "box-1",
            "connectedSec": 0,
            "revision": None,
        }
        answer = await self.call(SYNC_PATH, body | fields, expect=expect)
        self.latest_run_id = answer.get("latestRunId", self.latest_run_id)
        return answer

    async def settle(self):
        """Syncs until the gateway knows this process as the latest."""
        while self.latest_run_id != self.run_id:
            await self.sync()

    async def machines(self, **fields):
        machines = (await self.sync(**fields))["assignment"]["machines"]
        return [each for each in machines if self.admin.company_id in each["topic"]]

    async def press(self, **fields):
        [machine] = await until(lambda: self.machines(**fields))
        return machine

    async def answer(self, **answer):
        """Waits for a request from Setup, answers it, and returns it."""

        async def requests():
            return (await self.sync())["requests"]

        [request] = await until(requests)
        await self.call(ANSWERS_PATH, {"id": request["id"], **answer})
        return request
