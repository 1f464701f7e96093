"""Sets the plant up through the public APIs. A step is done once, so what a person changes stays changed."""

import secrets
from collections.abc import Awaitable, Callable
from functools import partial

from floorline import Client
from floorline_contracts.base import JsonObject
from floorline_contracts.bus import ServiceName
from floorline_contracts.line_file import LineFile
from floorline_sim import commission
from floorline_sim.demo import plant
from floorline_sim.demo.records import Records
from floorline_sim.plex import PlexStandIn

WEBHOOK_PATH = "/planning"


class NotEmpty(Exception):
    pass


class Setup:
    def __init__(self, admin: Client, records: Records, url: str) -> None:
        self.admin, self.records, self.url = admin, records, url

    async def claim_company(self) -> str:
        """Gives the company's id. In a company that is in real use, real writes would go to the stand-in."""
        company_id: str = (await self.admin.request("escalations-api", "GET", "/api/me"))["company"]["id"]
        if self.records.get("companyId") != company_id:
            if self.records.get("companyId") or await self._is_in_use():
                raise NotEmpty(
                    "This company has been set up already, and not by this demo. "
                    "Choose another folder: floorline up --demo --dir demo"
                )
            self.records.set("plexPassword", secrets.token_urlsafe(24))
            self.records.set("companyId", company_id)
        return company_id

    async def _is_in_use(self) -> bool:
        lists: list[tuple[ServiceName, str]] = [
            ("line-gateway", "/api/lines"),
            ("webhook-dispatcher", "/api/webhooks"),
            ("outbox-sender", "/api/workcenters"),
            ("outbox-sender", "/api/moves"),
            ("hook-runner", "/api/hooks"),
        ]
        for service, path in lists:
            if await self._find(service, path):
                return True
        return bool(await commission.read(self.admin, "outbox-sender", "/api/plex"))

    async def run(self, plex: PlexStandIn) -> LineFile:
        """Gives the line as it now is."""
        await self._once(f"plex at {self.url}", partial(self._plex, plex))
        await self._once("workcenters", self._workcenters)
        await self._once("hooks", self._hooks)
        await self._once(f"webhook at {self.url}", self._webhook)
        line = await commission.read(self.admin, "line-gateway", commission.path_of(plant.LINE))
        return LineFile.model_validate((line or await commission.declare(self.admin, plant.LINE))["file"])

    async def crew_token(self, name: str, role: str) -> str:
        """A new token for a simulated person, in place of those of earlier starts."""
        user = await self._ensure("escalations-api", "/api/users", {"name": name}, {"roles": [role]})
        tokens = f"/api/users/{user['id']}/tokens"
        for old in [token async for token in self.admin.items("escalations-api", tokens)]:
            await self.admin.request("escalations-api", "DELETE", f"{tokens}/{old['id']}")
        token: str = (await self.admin.request("escalations-api", "POST", tokens, {}))["token"]
        return token

    async def _once(self, name: str, step: Callable[[], Awaitable[None]]) -> None:
        # A crash between the two repeats the step, so each can be run twice.
        if not self.records.get(name):
            await step()
            self.records.set(name, True)

    async def _plex(self, plex: PlexStandIn) -> None:
        await self.admin.request("outbox-sender", "PUT", "/api/plex", plex.settings | {"baseUrl": self.url})

    async def _workcenters(self) -> None:
        for name, workcenter in plant.WORKCENTERS.items():
            await self.admin.request("outbox-sender", "PUT", f"/api/workcenters/{name}", workcenter)

    async def _hooks(self) -> None:
        await self.admin.request("hook-runner", "PUT", "/api/email-templates/scrap-booked", plant.SCRAP_MAIL)
        for when, (name, source) in plant.SCRIPTS.items():
            script = await self._ensure("hook-runner", "/api/scripts", {"name": name}, {"source": source})
            hook = {"transaction": "shop_floor.scrap", "when": when, "scriptId": script["id"]}
            await self._ensure("hook-runner", "/api/hooks", hook, {"note": name})

    async def _webhook(self) -> None:
        # Its secret is shown only once, so one that an interrupted start made is of no use.
        if old := await self._find("webhook-dispatcher", "/api/webhooks", name="Planning"):
            await self.admin.request("webhook-dispatcher", "DELETE", f"/api/webhooks/{old['id']}")
        webhook = {"name": "Planning", "url": self.url + WEBHOOK_PATH, "events": ["write.sent"]}
        saved = await self.admin.request("webhook-dispatcher", "POST", "/api/webhooks", webhook)
        self.records.set("webhookSecret", saved["secret"])

    async def _find(self, service: ServiceName, path: str, **fields: object) -> JsonObject | None:
        async for record in self.admin.items(service, path):
            if all(record[name] == value for name, value in fields.items()):
                return record
        return None

    async def _ensure(
        self, service: ServiceName, path: str, known_by: JsonObject, rest: JsonObject
    ) -> JsonObject:
        found = await self._find(service, path, **known_by)
        record: JsonObject = found or await self.admin.request(service, "POST", path, known_by | rest)
        return record
