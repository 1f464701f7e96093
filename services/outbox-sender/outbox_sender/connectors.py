"""Creates the connector for a company's stored connection."""

import asyncio

from prometheus_client import Histogram

from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from outbox_sender.erp import ErpConnector
from outbox_sender.plex.client import PlexClient
from outbox_sender.plex.connector import PlexConnector
from outbox_sender.plex.models import StoredConnection


class ConnectorFactory:
    """A company's connectors share slots, so a change of configuration keeps its limit."""

    def __init__(self, runtime: Runtime, outbound: Outbound) -> None:
        self._outbound = outbound
        self._vault = runtime.vault
        self._slots: dict[tuple[str, int], asyncio.Semaphore] = {}
        self._latency = Histogram(
            "floorline_plex_call_seconds",
            "Calls to Plex",
            ["source", "outcome"],
            registry=runtime.health.registry,
        )

    def create(self, stored: StoredConnection) -> ErpConnector:
        slots = self._slots.setdefault(
            (stored.company_id, stored.concurrency), asyncio.Semaphore(stored.concurrency)
        )
        password = self._vault.open(stored.sealed_password)
        return PlexConnector(PlexClient(stored, password, self._outbound, self._latency), slots)
