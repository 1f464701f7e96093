"""Authenticates connectors, and records when each was last heard from."""

import hmac
from dataclasses import dataclass

from pydantic import SecretStr

from floorline_contracts.connector_link import SyncRequest
from floorline_runtime.db.database import Queries
from floorline_runtime.identity.tokens import hash_of
from floorline_runtime.problems import Unauthenticated
from line_gateway.domain.connectors import Claimant

BUILT_IN = "built-in"

_HEARD = """
INSERT INTO connectors (id, run_id, host, problems) VALUES ($1, $2, $3, $4)
ON CONFLICT (id) DO UPDATE SET host = excluded.host, problems = excluded.problems, seen_at = now()
RETURNING run_id, past_run_ids
"""
_SUCCEED = """
UPDATE connectors SET run_id = $2, past_run_ids = (run_id || past_run_ids)[:20]
WHERE id = $1 AND run_id = $3 RETURNING run_id
"""


@dataclass(frozen=True)
class ConnectorAccess:
    """What a connector's token reaches: one line for a box, or every line for the built-in connector."""

    line_key: str | None = None
    token_id: str | None = None

    @property
    def id_prefix(self) -> str:
        """A connector chooses its own id, so this keeps it from posing as one with other access."""
        return f"{self.line_key or BUILT_IN}/"

    def claimant(self, connector_id: str) -> Claimant:
        return Claimant(self.id_prefix + connector_id, self.token_id)


async def authenticate(db: Queries, built_in_key: SecretStr | None, token: str) -> ConnectorAccess:
    digest = hash_of(token)
    if built_in_key and hmac.compare_digest(digest, hash_of(built_in_key.get_secret_value())):
        return ConnectorAccess()
    if row := await db.row("SELECT line, token_id FROM connector_lines WHERE token_hash = $1", digest):
        return ConnectorAccess(*row)
    raise Unauthenticated(
        "This connector's token is unknown, replaced or revoked. An admin makes one for the line in Setup."
    )


async def record_heartbeat(db: Queries, connector_id: str, sync: SyncRequest) -> str | None:
    """Returns the id of the connector's latest process, or None if two are running.

    A call can be handled long after its process died, so the order of calls proves nothing. One that
    repeats the latest process's id does: its own process was alive after that one had started. It then
    becomes the latest itself, unless it has been so before, which means that both were alive at once.
    """
    [(latest, earlier)] = await db.rows(_HEARD, connector_id, sync.run_id, sync.host, sync.problems)
    if sync.run_id == latest or sync.latest_run_id != latest:
        return str(latest)
    if sync.run_id in earlier:
        return None
    return str(await db.value(_SUCCEED, connector_id, sync.run_id, latest) or latest)
