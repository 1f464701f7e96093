"""Stores which connector serves each line, and fences off the one that served it before.

A change of connector begins a new term. The line's leader refuses messages of any other term, and the
machines' MQTT logins are replaced as well.
"""

import secrets
from datetime import datetime, timedelta

from floorline_contracts.base import Model, new_id
from floorline_contracts.keys import LineKey
from floorline_contracts.line_file import LineFile
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.tokens import IssuedToken, hash_of
from floorline_runtime.logs import log
from floorline_runtime.runtime import Runtime
from line_gateway.broker import logins
from line_gateway.domain.connectors import Claimant, LineClaim, may_serve
from line_gateway.domain.inputs import LineChanged
from line_gateway.input_queue import InputQueue, latest_id
from line_gateway.lines.store import Lines
from line_gateway.sources import alerts, source_secrets
from line_gateway.sources.changes import SourceChanges

_READ = """
SELECT served.*, host, seen_at, coalesce(now() - seen_at, '1 day') AS silent_for,
    now() - served.updated_at AS unchanged_for, problems ->> served.line AS problem,
    EXISTS (SELECT FROM inputs WHERE id = fence_input) AS fence_pending
FROM connector_lines AS served LEFT JOIN connectors ON connectors.id = connector
"""
_READ_ONE = f"{_READ} WHERE line = $1"
_READ_IN_USE = f"{_READ} WHERE has_sources OR trouble IS NOT NULL ORDER BY line"

_NOTE_SOURCES = """
INSERT INTO connector_lines AS served (line, company_id, has_sources)
VALUES ($1, split_part($1, '/', 1), $2)
ON CONFLICT (line) DO UPDATE SET has_sources = $2, updated_at = now() WHERE served.has_sources <> $2
"""


class ConnectorLine(Model):
    """A row of `connector_lines`, with what is known of its connector."""

    line: str
    has_sources: bool
    token_id: str | None
    connector: str | None
    connector_token_id: str | None
    term: str | None
    fence_pending: bool
    trouble: str | None
    unchanged_for: timedelta
    host: str | None
    seen_at: datetime | None
    silent_for: timedelta
    problem: str | None

    @property
    def claim(self) -> LineClaim:
        holder = Claimant(self.connector, self.connector_token_id) if self.connector else None
        return LineClaim(holder, self.silent_for, self.token_id)


async def read(db: Queries, line_key: str) -> ConnectorLine | None:
    return await db.first(ConnectorLine, _READ_ONE, line_key)


async def read_in_use(db: Queries) -> list[ConnectorLine]:
    """Every company's lines that have a source, or still have a trouble."""
    return await db.all(ConnectorLine, _READ_IN_USE)


async def current_term(db: Queries, line_key: str) -> str | None:
    term: str | None = await db.value("SELECT term FROM connector_lines WHERE line = $1", line_key)
    return term


class Claims:
    """Each change first locks the line's row in `lines`, as a change of its file does."""

    def __init__(
        self,
        runtime: Runtime,
        lines: Lines,
        input_queue: InputQueue,
        changes: SourceChanges,
        silence: timedelta,
    ) -> None:
        self.silence = silence
        self._db = runtime.db
        self._vault = runtime.vault
        self._alerts = runtime.alerts
        self._lines = lines
        self._input_queue = input_queue
        self._changes = changes

    async def on_line_changed(self, tx: Tx, line_key: str, file: LineFile | None) -> None:
        """`file` is None if the line was removed."""
        sources = file.sources if file else {}
        await tx.execute(_NOTE_SOURCES, line_key, bool(sources))
        if file is None:
            await self._set_token(tx, line_key, None)
        if await current_term(tx, line_key):
            await logins.keep_for_connector(tx, self._vault, line_key, list(sources))
        await source_secrets.drop_unused_passwords(tx, line_key, sources.values())
        self._changes.announce(tx, line_key)

    async def claim(self, found: ConnectorLine, asking: Claimant, connected_for: timedelta) -> ConnectorLine:
        """Gives the line to `asking` if it may have it. Returns the line as it is afterwards."""
        if found.claim.holder == asking or not may_serve(found.claim, asking, connected_for, self.silence):
            return found
        async with self._db.transaction() as tx:
            found = await self._lock(tx, found.line)
            still_valid = asking.token_id in (None, found.token_id)
            if still_valid and may_serve(found.claim, asking, connected_for, self.silence):
                await tx.execute(
                    "UPDATE connector_lines SET connector = $2, connector_token_id = $3 WHERE line = $1",
                    *(found.line, asking.id, asking.token_id),
                )
                if found.connector != asking.id:
                    await self._begin_term(tx, found)
            return await tx.one(ConnectorLine, _READ_ONE, found.line)

    async def restart_terms(self, connector_id: str) -> None:
        """For two processes that have shared one id, so that neither's stored counts can be trusted."""
        held = await self._db.values("SELECT line FROM connector_lines WHERE connector = $1", connector_id)
        for line_key in held:
            async with self._db.transaction() as tx:
                await self._begin_term(tx, await self._lock(tx, line_key))

    async def issue_token(self, tx: Tx, line_key: str) -> IssuedToken:
        issued = IssuedToken(id=new_id("tok"), token=f"flc_{secrets.token_urlsafe(32)}")
        await self.replace_token(tx, line_key, issued)
        return issued

    async def replace_token(self, tx: Tx, line_key: str, token: IssuedToken | None) -> None:
        """A box that served the line knows its machines' logins, so those are replaced too."""
        before = await self._lock(tx, line_key)
        await self._set_token(tx, line_key, token)
        if before.connector_token_id:
            await self._replace_logins(tx, line_key)
        self._changes.announce(tx, line_key)

    async def _lock(self, tx: Tx, line_key: str) -> ConnectorLine:
        await tx.execute("SELECT FROM lines WHERE id = $1 FOR NO KEY UPDATE", line_key)
        if not await read(tx, line_key):  # the line was declared before lines could have sources
            await tx.execute(_NOTE_SOURCES, line_key, False)
        return await tx.one(ConnectorLine, _READ_ONE, line_key)

    async def _set_token(self, tx: Tx, line_key: str, token: IssuedToken | None) -> None:
        await tx.execute(
            "UPDATE connector_lines SET token_id = $2, token_hash = $3 WHERE line = $1",
            *(line_key, token and token.id, token and hash_of(token.token)),
        )

    async def _begin_term(self, tx: Tx, before: ConnectorLine) -> None:
        await self._replace_logins(tx, before.line)
        await tx.execute(
            "UPDATE connector_lines SET term = $2, fence_input = $3, updated_at = now() WHERE line = $1",
            *(before.line, secrets.token_hex(4), await latest_id(tx, before.line)),
        )
        if before.connector and before.has_sources:
            file = (await self._lines.by_id(tx, before.line)).file
            company_id = LineKey.parse(before.line).company_id
            await alerts.report_change(self._alerts, tx, company_id, file, before.seen_at)
        log.info("connector changed", line=before.line)
        self._changes.announce(tx, before.line)

    async def _replace_logins(self, tx: Tx, line_key: str) -> None:
        await logins.keep_for_connector(tx, self._vault, line_key, [])
        if await tx.value("SELECT has_sources FROM connector_lines WHERE line = $1", line_key):
            file = (await self._lines.by_id(tx, line_key)).file
            await logins.keep_for_connector(tx, self._vault, line_key, list(file.sources))
        await self._input_queue.add(tx, (line_key, LineChanged()))
