"""The pool of asyncpg connections, and the session settings that each of them has."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, cast

import asyncpg

from floorline_contracts.exact_json import dumps, loads
from floorline_contracts.phrases import phrase
from floorline_runtime.db.errors import DatabaseDown, ReadOnlyDatabase, WritesRefused, translate_outages
from floorline_runtime.db.watchdog import Watchdog
from floorline_runtime.faults import DependencyFault

POOL_WAIT_SEC = 10
STATEMENT_SEC = 30
# Shorter than a statement's limit, so that waiting for a lock is not mistaken for being too slow.
LOCK_WAIT_SEC = 25
# A replica that freezes inside a transaction must not keep its row locks from its successor.
IDLE_IN_TRANSACTION_SEC = 12
# Longer than the pauses between retries, so that a lasting fault is reported without gaps.
_REMEMBER_REFUSAL_SEC = 8
_RENEW_READ_ONLY_EVERY_SEC = 5

if TYPE_CHECKING:
    _BaseConnection = asyncpg.Connection[asyncpg.Record]
else:
    _BaseConnection = asyncpg.Connection  # only the type stubs make it generic


class Connection(_BaseConnection):
    _seqscan: bool | None = True  # None while a change is under way, which a cancellation may cut short

    async def set_seqscan(self, enabled: bool) -> None:
        """Costs a round trip only if the connection's last user wanted the opposite."""
        if self._seqscan != enabled:
            self._seqscan = None
            await self.execute("SET enable_seqscan = on" if enabled else "SET enable_seqscan = off")
            self._seqscan = enabled


def session_settings(schema: str) -> dict[str, str]:
    return {
        "application_name": f"floorline {schema}",
        "search_path": f"{schema}, identity",
        "statement_timeout": f"{STATEMENT_SEC}s",
        "lock_timeout": f"{LOCK_WAIT_SEC}s",
        "idle_in_transaction_session_timeout": f"{IDLE_IN_TRANSACTION_SEC}s",
        "timezone": "UTC",
        "jit": "off",
    }


class Pool:
    def __init__(
        self, url: str, schema: str, size: int, check: Callable[[Connection], Awaitable[None]]
    ) -> None:
        self._check = check
        self._url = url
        self._schema = schema
        self._size = size
        self._pool: asyncpg.Pool[asyncpg.Record] | None = None
        self._watchdog = Watchdog(url)
        self._write_fault: DependencyFault | None = None
        self._refused_at = self._renew_at = 0.0

    @property
    def recent_write_fault(self) -> DependencyFault | None:
        return self._write_fault if time.monotonic() < self._refused_at + _REMEMBER_REFUSAL_SEC else None

    async def open(self) -> None:
        self._pool = await asyncpg.create_pool(
            self._url,
            min_size=0,
            max_size=self._size,
            connect=partial(self._watchdog.connect, session=session_settings(self._schema)),
            connection_class=Connection,
            init=self._prepare,
            reset=_skip_reset,
            command_timeout=STATEMENT_SEC + 2,
        )
        self._watching = asyncio.create_task(self._watchdog.watch())

    async def _prepare(self, connection: "asyncpg.Connection[asyncpg.Record]") -> None:
        await _use_exact_json(connection)
        await self._check(cast(Connection, connection))

    def close(self) -> None:
        if self._pool:
            self._watching.cancel()
            self._pool.terminate()
            self._pool = None

    @asynccontextmanager
    async def acquire(self, *, seqscan: bool) -> AsyncIterator[Connection]:
        if self._pool is None:
            raise DatabaseDown(phrase("Postgres is not ready yet. Try again soon."))
        try:
            with translate_outages(), self._watchdog:
                async with self._pool.acquire(timeout=POOL_WAIT_SEC) as proxy:
                    connection = cast(Connection, proxy)
                    await connection.set_seqscan(seqscan)
                    yield connection
        except WritesRefused as refusal:
            await self._note(refusal)
            raise

    async def _note(self, refusal: WritesRefused) -> None:
        self._write_fault, self._refused_at = refusal.fault, time.monotonic()
        # A session that began while its database or role was set to read-only stays so after that is undone.
        if self._pool and isinstance(refusal, ReadOnlyDatabase) and self._refused_at >= self._renew_at:
            self._renew_at = self._refused_at + _RENEW_READ_ONLY_EVERY_SEC
            await self._pool.expire_connections()


async def _use_exact_json(connection: "asyncpg.Connection[asyncpg.Record]") -> None:
    await connection.set_type_codec(
        "json", schema="pg_catalog", format="binary", encoder=dumps, decoder=loads
    )
    await connection.set_type_codec(
        "jsonb",
        schema="pg_catalog",
        format="binary",
        encoder=lambda value: b"\x01" + dumps(value),  # the byte is jsonb's wire version
        decoder=lambda wire: loads(wire[1:]),
    )


async def _skip_reset(_connection: "asyncpg.Connection[asyncpg.Record]") -> None:
    """Saves a round trip on each release. The only session state is what `set_seqscan` keeps track of."""
