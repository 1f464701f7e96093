"""Reads a company's stored connection, and creates the connector of its kind."""

import asyncio

from prometheus_client import Histogram

from floorline_runtime.db.database import Queries
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from outbox_sender.erp.connector import ErpConnector
from outbox_sender.erp.gate import BeginOutage, CallGate
from outbox_sender.erp.sign_in_locks import SignInLocks
from outbox_sender.plex.client import PlexClient
from outbox_sender.plex.connector import PlexConnector
from outbox_sender.plex.models import StoredPlexConnection
from outbox_sender.script.connector import ScriptConnector
from outbox_sender.script.models import StoredScriptConnection

AnyConnection = StoredPlexConnection | StoredScriptConnection


async def read_stored_connection(db: Queries, company_id: str) -> AnyConnection | None:
    row = await db.row("SELECT * FROM connections WHERE company_id = $1", company_id)
    if row is None:
        return None
    return (StoredScriptConnection if row["script_id"] else StoredPlexConnection).model_validate(dict(row))


class ConnectorFactory:
    """A company's connectors share slots, so a change of configuration keeps its limit."""

    def __init__(self, runtime: Runtime, outbound: Outbound, begin_outage: BeginOutage) -> None:
        self._runtime = runtime
        self._outbound = outbound
        self._begin_outage = begin_outage
        self._slots: dict[tuple[str, int], asyncio.Semaphore] = {}
        self._locks = SignInLocks(runtime)
        self._latest: dict[str, tuple[int, ErpConnector]] = {}
        self._latency = Histogram(
            "floorline_plex_call_seconds",
            "Calls to the ERP",
            ["source", "outcome"],
            registry=runtime.health.registry,
        )

    def get(self, stored: AnyConnection, revision: int) -> ErpConnector:
        """Lanes that load one revision at the same time get one connector, and so sign in once."""
        latest = self._latest.get(stored.company_id)
        if not latest or latest[0] != revision:
            latest = self._latest[stored.company_id] = revision, self._create(stored, revision)
        return latest[1]

    def _create(self, stored: AnyConnection, revision: int) -> ErpConnector:
        company_id = stored.company_id
        slots = self._slots.setdefault(
            (company_id, stored.concurrency), asyncio.Semaphore(stored.concurrency)
        )
        gate = CallGate(
            self._runtime.db,
            self._begin_outage,
            self._locks,
            slots,
            company_id,
            revision,
            sign_in_stored=stored.signed_in,
        )
        if isinstance(stored, StoredScriptConnection):
            return ScriptConnector(stored, gate, self._runtime.calls, self._latency)
        password = self._runtime.vault.open(stored.sealed_password)
        return PlexConnector(stored, gate, PlexClient(stored, password, gate, self._outbound, self._latency))
