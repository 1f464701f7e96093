"""Builds a connector's assignment: the machines of the lines that it holds, with their logins and secrets."""

from urllib.parse import unquote, urlsplit

from floorline_contracts.connector_link import AssignedMachine, Assignment, BrokerAccess
from floorline_runtime.runtime import Runtime
from line_gateway.broker import logins
from line_gateway.lines.store import Lines
from line_gateway.settings import GatewaySettings
from line_gateway.sources import source_secrets
from line_gateway.sources.claims import ConnectorLine
from line_gateway.sources.connectors import ConnectorAccess


class Assignments:
    def __init__(self, runtime: Runtime, settings: GatewaySettings, lines: Lines) -> None:
        self._db = runtime.db
        self._vault = runtime.vault
        self._settings = settings
        self._lines = lines
        self._ca = settings.mqtt_ca_file.read_text(errors="ignore") if settings.mqtt_ca_file else None

    async def build(
        self, access: ConnectorAccess, connector_id: str, lines: list[ConnectorLine]
    ) -> Assignment:
        """A line is left out until its leader refuses the term before, so that two terms never overlap."""
        held = [line for line in lines if line.connector == connector_id and not line.fence_pending]
        url = self._settings.machines_mqtt_url if access.line_key else self._settings.own_mqtt_url
        return Assignment(
            broker=BrokerAccess(url=url, ca=self._ca),
            machines=[machine for line in held for machine in await self._machines_of(access, line)],
            standing_by=[line.line for line in lines if line.connector != connector_id],
        )

    async def _machines_of(self, access: ConnectorAccess, line: ConnectorLine) -> list[AssignedMachine]:
        file = (await self._lines.by_id(self._db, line.line)).file
        passwords = await logins.connector_passwords(self._db, self._vault, line.line)
        stored = await source_secrets.load(self._db, self._vault, line.line)
        machines = []
        for spec in file.machines:
            if spec.source and line.term and spec.machine_id in passwords:
                address = logins.address_of(line.line, spec.machine_id)
                login: tuple[str | None, str | None] = logins.username_of(address), passwords[spec.machine_id]
                if self._settings.mqtt_logins == "external":
                    login = (None, None) if access.line_key else self._own_login()
                machines.append(
                    AssignedMachine(
                        spec=spec,
                        topic=address.topic,
                        term=line.term,
                        username=login[0],
                        password=login[1],
                        secrets=stored.of(spec.source),
                    )
                )
        return machines

    def _own_login(self) -> tuple[str | None, str | None]:
        url = urlsplit(self._settings.mqtt_url.get_secret_value())
        return url.username and unquote(url.username), url.password and unquote(url.password)
