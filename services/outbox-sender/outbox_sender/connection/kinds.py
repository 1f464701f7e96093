"""The two kinds of connection, Plex and a script, as their endpoints tell them apart."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from floorline_runtime.db.database import Queries
from floorline_runtime.problems import NotFound
from outbox_sender.connectors import read_stored_connection
from outbox_sender.erp.connector import ErpConnector
from outbox_sender.plex.connector import PlexConnector
from outbox_sender.plex.models import StoredPlexConnection
from outbox_sender.script.connector import ScriptConnector
from outbox_sender.script.models import StoredScriptConnection

StoredT = TypeVar("StoredT", bound=StoredPlexConnection | StoredScriptConnection)
ConnectorT = TypeVar("ConnectorT", bound=ErpConnector)


@dataclass(frozen=True)
class ConnectionKind(Generic[StoredT, ConnectorT]):
    name: str  # in audit records and error codes
    stored_class: type[StoredT]
    connector_class: type[ConnectorT]
    how_to_set_up: str

    def not_set_up(self) -> NotFound:
        return NotFound(self.how_to_set_up, code=f"{self.name}-not-set-up")

    async def read(self, db: Queries, company_id: str) -> StoredT:
        """Raises `NotFound` if the company has no connection, or one of the other kind."""
        stored = await read_stored_connection(db, company_id)
        if not isinstance(stored, self.stored_class):
            raise self.not_set_up()
        return stored


PLEX = ConnectionKind(
    "plex",
    StoredPlexConnection,
    PlexConnector,
    "Plex is not set up yet. Save the connection with PUT /api/plex.",
)
SCRIPT = ConnectionKind(
    "erp-script",
    StoredScriptConnection,
    ScriptConnector,
    "No script is connected. Save one with PUT /api/erp-script.",
)
