"""Sets the demo plant up through the public APIs. Each step runs once, so a user's changes are kept."""

import secrets
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial

from floorline import Client
from floorline_contracts.base import JsonObject
from floorline_contracts.bus import ServiceName
from floorline_contracts.line_file import LineFile
from floorline_sim import provisioning
from floorline_sim.demo import plant
from floorline_sim.demo.config import DemoConfig
from floorline_sim.demo.store import DemoStore
from floorline_sim.line import MachineHistory, SimLine
from floorline_sim.plex import PlexStandIn

WEBHOOK_PATH = "/planning"


class CompanyNotEmpty(Exception):
    """The company has settings that this demo did not make."""


class DemoSetup:
    def __init__(self, admin: Client, store: DemoStore, config: DemoConfig) -> None:
        self.admin, self.store, self.url = admin, store, config.url
        self._config = config

    async def claim_company(self) -> str:
        """Returns the company's id, and records it as the demo's.

        Refuses a company that is already in use, since its real writes would go to the Plex stand-in.
        """
        company_id: str = (await self.admin.request("escalations-api", "GET", "/api/me"))["company"]["id"]
        if self.store.get("companyId") != company_id:
            if self.store.get("companyId") or await self._is_in_use():
                raise CompanyNotEmpty(
                    "This company has been set up already, and not by this demo. "
                    "Choose another folder: floorline up --demo --dir demo"
                )
            self.store.set("plexPassword", secrets.token_urlsafe(24))
            self.store.set("companyId", company_id)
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
        return bool(await provisioning.get_or_none(self.admin, "outbox-sender", "/api/plex"))

    async def run(self, plex: PlexStandIn) -> LineFile:
        """Runs the steps that are not done yet. Returns the first line's file."""
        await self.once(f"plex at {self.url}", partial(self._connect_plex, plex))
        await self.once("workcenters", partial(self.create_workcenters, plant.WORKCENTERS))
        await self.once("hooks", self._create_hooks)
        await self.once("staff", self._create_staff)
        await self.once(f"webhook at {self.url}", self._create_webhook)
        return await self.ensure_line(plant.LINE)

    async def ensure_line(self, default: LineFile) -> LineFile:
        """Declares the line unless it exists. Returns its file, with any changes by the user."""
        line = await provisioning.get_or_none(self.admin, "line-gateway", provisioning.line_path(default))
        return LineFile.model_validate((line or await provisioning.apply_line(self.admin, default))["file"])

    async def simulate(self, line_file: LineFile, machine_ids: Iterable[str]) -> SimLine:
        """Makes simulators with new credentials. A machine that is gone, or has a source, gets none."""
        simulated = [name for name in machine_ids if (spec := line_file.machine(name)) and not spec.source]
        return SimLine(
            line_file,
            self._config.mqtt.host,
            self._config.mqtt.port,
            await provisioning.issue_credentials(self.admin, line_file, simulated),
            speed=self._config.speed,
            history=MachineHistory(max_entries=0),
        )

    async def issue_token(self, name: str, role: str) -> str:
        """Issues a token for a simulated person, and revokes those of earlier starts."""
        user = await self._find_or_create("escalations-api", "/api/users", {"name": name}, {"roles": [role]})
        tokens = f"/api/users/{user['id']}/tokens"
        for old in [token async for token in self.admin.items("escalations-api", tokens)]:
            await self.admin.request("escalations-api", "DELETE", f"{tokens}/{old['id']}")
        token: str = (await self.admin.request("escalations-api", "POST", tokens, {}))["token"]
        return token

    async def once(self, name: str, step: Callable[[], Awaitable[None]]) -> None:
        # A crash before the step is recorded repeats it, so every step must be idempotent.
        if not self.store.get(name):
            await step()
            self.store.set(name, True)

    async def _connect_plex(self, plex: PlexStandIn) -> None:
        await self.admin.request("outbox-sender", "PUT", "/api/plex", plex.settings | {"baseUrl": self.url})

    async def create_workcenters(self, workcenters: Mapping[str, JsonObject]) -> None:
        for name, workcenter in workcenters.items():
            await self.admin.request("outbox-sender", "PUT", f"/api/workcenters/{name}", workcenter)

    async def _create_staff(self) -> None:
        for name, account in plant.STAFF.items():
            await self._find_or_create("escalations-api", "/api/users", {"name": name}, account)

    async def _create_hooks(self) -> None:
        await self.admin.request("hook-runner", "PUT", "/api/email-templates/scrap-booked", plant.SCRAP_MAIL)
        for when, (name, source) in plant.SCRIPTS.items():
            script = await self._find_or_create(
                "hook-runner", "/api/scripts", {"name": name}, {"source": source}
            )
            hook = {"transaction": "shop_floor.scrap", "when": when, "scriptId": script["id"]}
            await self._find_or_create("hook-runner", "/api/hooks", hook, {"note": name})

    async def _create_webhook(self) -> None:
        # Replace a webhook left by an interrupted start: its secret was shown once, and is lost.
        if old := await self._find("webhook-dispatcher", "/api/webhooks", name="Planning"):
            await self.admin.request("webhook-dispatcher", "DELETE", f"/api/webhooks/{old['id']}")
        webhook = {"name": "Planning", "url": self.url + WEBHOOK_PATH, "events": ["write.sent"]}
        saved = await self.admin.request("webhook-dispatcher", "POST", "/api/webhooks", webhook)
        self.store.set("webhookSecret", saved["secret"])

    async def _find(self, service: ServiceName, path: str, **fields: object) -> JsonObject | None:
        async for record in self.admin.items(service, path):
            if all(record[name] == value for name, value in fields.items()):
                return record
        return None

    async def _find_or_create(
        self, service: ServiceName, path: str, identifying_fields: JsonObject, other_fields: JsonObject
    ) -> JsonObject:
        found = await self._find(service, path, **identifying_fields)
        record: JsonObject = found or await self.admin.request(
            service, "POST", path, identifying_fields | other_fields
        )
        return record
