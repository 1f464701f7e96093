"""A real Tryton server on a copy of the database that install.sh made."""

import asyncio
import json
import shutil
from base64 import urlsafe_b64encode
from contextlib import asynccontextmanager
from pathlib import Path

import httpx

from floorline_cli.stack.process import ChildProcess, free_port, is_listening

INSTALLED = Path(__file__).parents[2] / ".tryton"


def _encoded(value):
    return urlsafe_b64encode(json.dumps(value).encode()).decode()


class Tryton:
    def __init__(self, http):
        self.http = http
        self.key = (INSTALLED / "key").read_text().strip()

    def _headers(self, **context):
        return {
            "Authorization": f"Bearer {self.key}",
            "X-Tryton-Context": _encoded({"company": 1, **context}),
        }

    async def search(self, model, domain, *fields, **context):
        query = {"d": _encoded(domain), "f": fields}
        response = await self.http.get(
            f"/plant/rest/model/{model}", params=query, headers=self._headers(**context)
        )
        return response.raise_for_status().json()

    async def post(self, path, body):
        response = await self.http.post(f"/plant/rest/model/{path}?f=id", json=body, headers=self._headers())
        return response.raise_for_status().json()

    async def stock(self, location_type):
        """The quantity of each lot that is in the locations of that type, as Tryton computes it."""
        locations = await self.search("stock.location", [["type", "=", location_type]], "id")
        lots = await self.search(
            "stock.lot",
            [],
            "number",
            "quantity",
            locations=[each["id"] for each in locations],
            with_childs=False,
        )
        return {lot["number"]: lot["quantity"] for lot in lots if lot["quantity"]}

    async def documents(self, reference):
        """The productions and internal shipments that carry one of Floorline's ids."""
        domain = [["reference", "=", reference]]
        models = ("production", "stock.shipment.internal")
        return [each for model in models for each in await self.search(model, domain, "number", "state")]


@asynccontextmanager
async def running_tryton(folder):
    install = await asyncio.create_subprocess_exec("sh", Path(__file__).with_name("install.sh"))
    assert await install.wait() == 0
    shutil.copy(INSTALLED / "plant.sqlite", folder)
    port = free_port()
    settings = {
        "TRYTOND_DATABASE__URI": "sqlite://",
        "TRYTOND_DATABASE__PATH": str(folder),
        "TRYTOND_WEB__LISTEN": f"127.0.0.1:{port}",
    }
    server = ChildProcess(
        "Tryton", [INSTALLED / "bin/trytond", "-d", "plant"], settings, folder / "tryton.log"
    )
    await server.start()
    try:
        await server.ready(lambda: is_listening(port))
        async with httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
        ) as http:
            yield Tryton(http)
    finally:
        await server.kill()
