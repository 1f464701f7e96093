"""Makes one call to Plex, and never repeats it."""

import asyncio
import base64
import time
from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Histogram

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from floorline_runtime.vault import Vault
from outbox_sender.plex.models import StoredConnection
from outbox_sender.plex.outcomes import Down, Outcome, Refused, Unknown, outcome_of, read
from outbox_sender.plex.sources import SourceName, resolve

_LONGEST_ANSWER = 4 * 1024 * 1024
_NOT_IMPLEMENTED = 501


class Plex:
    """One company's tenant. Whoever calls it holds one of its `slots` meanwhile."""

    def __init__(
        self,
        stored: StoredConnection,
        password: str,
        slots: asyncio.Semaphore,
        outbound: Outbound,
        latency: Histogram,
    ) -> None:
        self.sources = resolve(stored.data_sources)
        self.timeout_sec = float(stored.timeout_sec)
        self.slots = slots
        self.unknown_in_a_row = 0
        self._base_url = stored.base_url
        self._outbound = outbound
        self._latency = latency
        self._headers = {
            "Authorization": f"Basic {base64.b64encode(f'{stored.username}:{password}'.encode()).decode()}",
            "Content-Type": "application/json; charset=utf-8",
            "Accept": "application/json",
        }

    async def execute(self, name: SourceName, variables: Mapping[str, object]) -> Outcome:
        source, started = self.sources[name], time.monotonic()
        reply = await self._request("POST", f"{source.id}/execute?format=2", dumps(source.body(variables)))
        outcome = outcome_of(reply, source)
        self._latency.labels(name, type(outcome).__name__.lower()).observe(time.monotonic() - started)
        self.unknown_in_a_row = self.unknown_in_a_row + 1 if isinstance(outcome, Unknown) else 0
        return outcome

    async def describe(self, name: SourceName) -> JsonObject | Refused | Unknown | Down:
        return read(await self._request("GET", str(self.sources[name].id)))

    async def probe(self) -> Down | None:
        """Asks for a description, which books nothing. Even a refusal shows that Plex is there."""
        reply = await self._request("GET", str(self.sources["scrap"].id))
        match read(reply):
            case Down() as down:
                return down
            case Unknown(reason) if isinstance(reply, NoReply) or reply.status != _NOT_IMPLEMENTED:
                return Down(reason)
        return None

    async def _request(self, method: str, path: str, body: bytes | None = None) -> Reply | NoReply:
        return await self._outbound.request(
            method,
            f"{self._base_url}/api/datasources/{path}",
            timeout=self.timeout_sec,
            max_body=_LONGEST_ANSWER,
            headers=self._headers,
            body=body,
        )


class Plexes:
    """Keeps each company's slots, so that its limit also holds across a change of its set-up."""

    def __init__(self, outbound: Outbound, vault: Vault, registry: CollectorRegistry) -> None:
        self._outbound = outbound
        self._vault = vault
        self._slots: dict[tuple[str, int], asyncio.Semaphore] = {}
        self._latency = Histogram(
            "floorline_plex_call_seconds", "Calls to Plex", ["source", "outcome"], registry=registry
        )

    def connect(self, stored: StoredConnection) -> Plex:
        slots = self._slots.setdefault(
            (stored.company_id, stored.concurrency), asyncio.Semaphore(stored.concurrency)
        )
        return Plex(stored, self._vault.open(stored.sealed_password), slots, self._outbound, self._latency)
