"""Runs statements on a pool of asyncpg connections.

A statement is SQLAlchemy Core where it is composed (a filter, a form's fields), and SQL text with
`$1` parameters where it is hot or reads better that way. JSON columns carry exact decimals.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeVar

import asyncpg
from pydantic import BaseModel
from sqlalchemy import ClauseElement
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.sql.compiler import SQLCompiler

from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.db.watchdog import Watchdog
from floorline_runtime.problems import Unavailable

if TYPE_CHECKING:
    from asyncpg.pool import PoolConnectionProxy

Record = asyncpg.Record
Statement = str | ClauseElement
ModelT = TypeVar("ModelT", bound=BaseModel)

POOL_WAIT_SEC = 10
STATEMENT_SEC = 30
# Shorter, so that a statement which only waited for another is not taken for one that is too slow.
LOCK_WAIT_SEC = 25
# A replica that freezes inside a transaction must not keep its row locks from its successor.
IDLE_IN_TRANSACTION_SEC = 12

_DIALECT = PGDialect_asyncpg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
_OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.LockNotAvailableError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.InternalClientError,
)


class DatabaseDown(Unavailable):
    """No fault of the data: the same work can succeed later. A commit may or may not have happened."""

    code = "database-unavailable"


class Deadlock(DatabaseDown):
    """Postgres rolled the transaction back to let another finish."""


class TooSlow(DatabaseDown):
    """A statement ran out of time. If that keeps happening to the same work, the work is at fault."""


def will_pass(error: Exception) -> bool:
    """Whether work that failed with this can simply wait for Postgres, however long that takes."""
    return isinstance(error, DatabaseDown) and not isinstance(error, TooSlow)


@contextmanager
def outages() -> Iterator[None]:
    """Turns the many ways in which Postgres can be away into `DatabaseDown`."""
    try:
        yield
    except asyncpg.TransactionRollbackError as error:
        raise Deadlock("This collided with another change and was not stored. Try again.") from error
    except asyncpg.QueryCanceledError as error:
        raise TooSlow(f"Postgres gave up on this ({error}). Try again soon.") from error
    except (*_OUTAGES, asyncpg.InterfaceError) as error:
        # asyncpg has one class for a dead connection and for a caller's mistake.
        if isinstance(error, asyncpg.InterfaceError) and not any(
            word in str(error) for word in ("closed", "closing", "released")
        ):
            raise
        raise DatabaseDown(f"Postgres is not answering ({type(error).__name__}). Try again soon.") from error


def _as_sql(statement: Statement, args: tuple[object, ...]) -> tuple[str, tuple[object, ...]]:
    if isinstance(statement, str):
        return statement, args
    compiled = statement.compile(dialect=_DIALECT)
    assert isinstance(compiled, SQLCompiler)
    expanded = compiled.construct_expanded_state(escape_names=False)
    return expanded.statement, expanded.positional_parameters


class Queries(ABC):
    """What both a transaction and the database itself can run."""

    @abstractmethod
    async def rows(self, statement: Statement, *args: object) -> list[Record]: ...

    async def execute(self, statement: Statement, *args: object) -> None:
        await self.rows(statement, *args)

    async def row(self, statement: Statement, *args: object) -> Record | None:
        return next(iter(await self.rows(statement, *args)), None)

    async def value(self, statement: Statement, *args: object) -> Any:
        row = await self.row(statement, *args)
        return None if row is None else row[0]

    async def values(self, statement: Statement, *args: object) -> list[Any]:
        return [row[0] for row in await self.rows(statement, *args)]

    async def all(self, model: type[ModelT], statement: Statement, *args: object) -> list[ModelT]:
        return [model.model_validate(dict(row)) for row in await self.rows(statement, *args)]

    async def first(self, model: type[ModelT], statement: Statement, *args: object) -> ModelT | None:
        return next(iter(await self.all(model, statement, *args)), None)

    async def one(self, model: type[ModelT], statement: Statement, *args: object) -> ModelT:
        """For a statement that always gives exactly one row, such as a plain INSERT … RETURNING."""
        [only] = await self.all(model, statement, *args)
        return only


class Tx(Queries):
    def __init__(self, connection: "PoolConnectionProxy[Record]") -> None:
        self._connection = connection
        self.after_commit: list[Callable[[], object]] = []

    async def rows(self, statement: Statement, *args: object) -> list[Record]:
        sql, args = _as_sql(statement, args)
        with outages():
            return await self._connection.fetch(sql, *args)

    @asynccontextmanager
    async def savepoint(self) -> AsyncIterator[None]:
        """A failure inside undoes only what was done inside, and leaves the transaction usable."""
        with outages():
            async with self._connection.transaction():
                yield

    def on_commit(self, callback: Callable[[], object]) -> None:
        """For wake-ups. A crash can lose the call, so a slow poll must stand behind it."""
        self.after_commit.append(callback)


class Database(Queries):
    """Outside a transaction, each statement commits by itself."""

    def __init__(self, url: str, schema: str, *, connections: int = 2) -> None:
        self.url = url
        self.schema = schema
        self._connections = connections
        self._pool: asyncpg.Pool[Record] | None = None
        self._watchdog = Watchdog(url)

    async def __aenter__(self) -> Self:
        self._pool = await asyncpg.create_pool(
            self.url,
            min_size=0,
            max_size=self._connections,
            connect=self._watchdog.connect,
            init=_use_exact_json,
            reset=_keep_session,
            command_timeout=STATEMENT_SEC + 2,
            server_settings=self.session(),
        )
        self._watching = asyncio.create_task(self._watchdog.watch())
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._pool:
            self._watching.cancel()
            self._pool.terminate()
            self._pool = None

    def session(self) -> dict[str, str]:
        return {
            "application_name": f"floorline {self.schema}",
            "search_path": f"{self.schema}, identity",
            "statement_timeout": f"{STATEMENT_SEC}s",
            "lock_timeout": f"{LOCK_WAIT_SEC}s",
            "idle_in_transaction_session_timeout": f"{IDLE_IN_TRANSACTION_SEC}s",
            "timezone": "UTC",
            "jit": "off",
            # A plan made while a table was small would go on scanning all of it until the next ANALYZE.
            "enable_seqscan": "off",
        }

    async def rows(self, statement: Statement, *args: object) -> list[Record]:
        sql, args = _as_sql(statement, args)
        with outages(), self._watchdog:
            async with self._open_pool().acquire(timeout=POOL_WAIT_SEC) as connection:
                return await connection.fetch(sql, *args)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Tx]:
        """Never keep one open across a call to Plex, a script, a machine, a receiver or the bus."""
        with outages(), self._watchdog:
            async with self._open_pool().acquire(timeout=POOL_WAIT_SEC) as connection:
                tx = Tx(connection)
                async with connection.transaction():
                    yield tx
        for callback in tx.after_commit:
            try:
                callback()
            except Exception:
                # Raised, it would pass for a failed commit, and the change would be made again.
                # The standard logger never raises, not even when it is logging that has failed.
                logging.getLogger(__name__).exception("failed after a commit")

    def _open_pool(self) -> "asyncpg.Pool[Record]":
        if self._pool is None:
            raise DatabaseDown("Postgres is not ready yet. Try again soon.")
        return self._pool


async def _use_exact_json(connection: "asyncpg.Connection[Record]") -> None:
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


async def _keep_session(_connection: "asyncpg.Connection[Record]") -> None:
    """Pooled connections hold no session state, so the round trip that would reset it is saved."""
