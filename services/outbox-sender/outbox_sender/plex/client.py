"""The HTTP client for Plex. It never retries, because a repeated call could book twice."""

import base64
import functools
import ssl
import time
from collections.abc import Mapping

from prometheus_client import Histogram

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from floorline_runtime.outbound.tls import client_context
from outbox_sender.domain.outcomes import CallOutcome, Down, Refused, Unknown, Up
from outbox_sender.erp.gate import CallGate
from outbox_sender.plex.models import StoredPlexConnection
from outbox_sender.plex.replies import outcome_of, ping_outcome_of, read_reply
from outbox_sender.plex.sources import SourceName, resolve_sources

_MAX_ANSWER_BYTES = 4 * 1024 * 1024
_OP_LEGACY_SERVER_CONNECT = 0x4  # OpenSSL's option, which the ssl module names only from Python 3.12


@functools.cache
def _tls_context() -> ssl.SSLContext:
    """Accepts a server without secure renegotiation (RFC 5746), as Plex's production server is said to be."""
    context = client_context()
    context.options |= _OP_LEGACY_SERVER_CONNECT
    return context


class PlexClient:
    def __init__(
        self,
        stored: StoredPlexConnection,
        password: str,
        gate: CallGate,
        outbound: Outbound,
        latency: Histogram,
    ) -> None:
        self.sources = resolve_sources(stored.data_sources)
        self._gate = gate
        self._timeout_sec = float(stored.timeout_sec)
        self._base_url = stored.base_url
        self._outbound = outbound
        self._latency = latency
        self._headers = {
            "Authorization": f"Basic {base64.b64encode(f'{stored.username}:{password}'.encode()).decode()}",
            "Content-Type": "application/json; charset=utf-8",
            "Accept": "application/json",
        }

    async def execute(self, name: SourceName, variables: Mapping[str, object]) -> CallOutcome:
        source, started = self.sources[name], time.monotonic()
        reply = await self._request("POST", f"{source.id}/execute?format=2", dumps(source.body(variables)))
        outcome = outcome_of(reply, source)
        self._latency.labels(name, type(outcome).__name__.lower()).observe(time.monotonic() - started)
        return self._gate.note(outcome)

    async def describe(self, name: SourceName) -> JsonObject | Refused | Unknown | Down:
        return self._gate.note(read_reply(await self._request("GET", str(self.sources[name].id))))

    async def ping(self) -> Up | Unknown | Down:
        """Asks Plex to describe a data source. A refusal also counts as up."""
        return self._gate.note(ping_outcome_of(await self._request("GET", str(self.sources["scrap"].id))))

    async def _request(self, method: str, path: str, body: bytes | None = None) -> Reply | NoReply:
        return await self._outbound.request(
            method,
            f"{self._base_url}/api/datasources/{path}",
            timeout=self._timeout_sec,
            max_body=_MAX_ANSWER_BYTES,
            headers=self._headers,
            body=body,
            tls=_tls_context() if self._base_url.lower().startswith("https") else None,
        )
