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
INSERT INTO connectors AS known (id, run_id, host, problems) VALUES ($1, $2, $3, $4)
ON CONFLICT (id) DO UPDATE
SET run_id = excluded.run_id, host = excluded.host, problems = excluded.problems,
    seen_at = now(), past_run_ids = CASE known.run_id WHEN excluded.run_id THEN known.past_run_ids
        ELSE (known.run_id || known.past_run_ids)[:20] END
WHERE excluded.run_id <> ALL (known.past_run_ids)
RETURNING true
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


async def record_heartbeat(db: Queries, connector_id: str, sync: SyncRequest) -> bool:
    """Returns False if a later process has called with this id, so that two are running."""
    return bool(await db.value(_HEARD, connector_id, sync.run_id, sync.host, sync.problems))
