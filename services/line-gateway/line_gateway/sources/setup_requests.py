"""Passes an admin's request to the connector that serves a line, and its answer back.

They go through a table, because the admin and the connector may be calling different replicas.
"""

import time
from datetime import timedelta

from floorline_contracts.connector_link import SetupAnswer, SetupRequest
from floorline_contracts.exact_json import dumps, loads
from floorline_contracts.keys import LineKey
from floorline_runtime.db.database import Database
from floorline_runtime.problems import Conflict
from floorline_runtime.vault import Vault
from line_gateway.sources import claims
from line_gateway.sources.changes import SourceChanges
from line_gateway.sources.connectors import BUILT_IN, ConnectorAccess

ANSWER_WITHIN = timedelta(seconds=30)
MAX_WAITING = 20  # for each company

_LATEST_BUILT_IN = """
SELECT id FROM connectors WHERE starts_with(id, $1) AND seen_at > now() - $2::interval
ORDER BY seen_at DESC LIMIT 1
"""
_ADD = """
INSERT INTO connector_requests (id, company_id, connector, request) SELECT $1, $2::text, $3, $4
WHERE $6 > (
    SELECT count(*) FROM connector_requests WHERE company_id = $2 AND created_at > now() - $5::interval
)
RETURNING true
"""
_WAITING = """
SELECT request FROM connector_requests
WHERE connector = $1 AND answer IS NULL AND id <> ALL ($2) AND created_at > now() - $3::interval
"""


class SetupRequests:
    def __init__(self, db: Database, vault: Vault, changes: SourceChanges, silence: timedelta) -> None:
        self._db = db
        self._vault = vault
        self._changes = changes
        self._silence = silence

    async def ask(self, line: LineKey, request: SetupRequest) -> SetupAnswer:
        """The line need not have been declared yet. The request is sealed, since it may hold a password."""
        connector_id = await self._connector_of(line)
        async with self._db.transaction() as tx:
            sealed = await self._vault.seal(tx, dumps(request).decode())
            if not await tx.value(
                _ADD, request.id, line.company_id, connector_id, sealed, ANSWER_WITHIN, MAX_WAITING
            ):
                raise Conflict(
                    f"{MAX_WAITING} tests are running already. Try again in a moment.", code="too-many-tests"
                )
            self._changes.announce(tx, connector_id)
        try:
            answer = await self._wait_for_answer(request.id)
        finally:
            await self._db.execute("DELETE FROM connector_requests WHERE id = $1", request.id)
        if answer.error:
            raise Conflict(f"The connector failed: {answer.error}", code="connector-failed")
        return answer

    async def waiting_for(self, connector_id: str, known: list[str]) -> list[SetupRequest]:
        sealed = await self._db.values(_WAITING, connector_id, known, ANSWER_WITHIN)
        return [SetupRequest.model_validate(loads(self._vault.open(each).encode())) for each in sealed]

    async def store_answer(self, access: ConnectorAccess, answer: SetupAnswer) -> None:
        async with self._db.transaction() as tx:
            await tx.execute(
                "UPDATE connector_requests SET answer = $3 WHERE id = $1 AND starts_with(connector, $2)",
                *(answer.id, access.id_prefix, answer.model_dump()),
            )
            self._changes.announce(tx, answer.id)

    async def _connector_of(self, line: LineKey) -> str:
        served = await claims.read(self._db, str(line))
        if served and served.connector:
            is_heard = served.silent_for < self._silence
            if served.claim.is_on_a_box and not is_heard:
                raise Conflict(
                    f"The connector of {line.line_id}, on {served.host}, is not answering. Start it first.",
                    code="no-connector",
                )
            if is_heard and (served.claim.is_on_a_box or not served.connector_token_id):
                return served.connector
        connector_id: str | None = await self._db.value(_LATEST_BUILT_IN, f"{BUILT_IN}/", self._silence)
        if not connector_id:
            raise Conflict(
                "No connector is running. Start the built-in one, or `floorline connect` on a box.",
                code="no-connector",
            )
        return connector_id

    async def _wait_for_answer(self, request_id: str) -> SetupAnswer:
        deadline = time.monotonic() + ANSWER_WITHIN.total_seconds()
        with self._changes.watch(request_id.__eq__) as answered:
            while time.monotonic() < deadline:
                if answer := await self._db.value(
                    "SELECT answer FROM connector_requests WHERE id = $1", request_id
                ):
                    return SetupAnswer.model_validate(answer)
                await answered.wait(1)
        raise Conflict(
            f"The connector did not answer within {ANSWER_WITHIN.seconds} s. Check that it is running.",
            code="no-connector",
        )
