"""Runs statements on a pool of asyncpg connections.

A statement is SQLAlchemy Core where it is composed (a filter, a form's fields), and SQL text with
`$1` parameters where it is hot or reads better that way. JSON columns carry exact decimals.
"""

import asyncio
import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, Self, TypeVar

import asyncpg
from pydantic import BaseModel
from sqlalchemy import ClauseElement
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.sql.compiler import SQLCompiler

from floorline_runtime.db.errors import translate_outages
from floorline_runtime.db.pool import Connection, Pool
from floorline_runtime.faults import DependencyFault

Record = asyncpg.Record
Statement = str | ClauseElement
ModelT = TypeVar("ModelT", bound=BaseModel)

_DIALECT = PGDialect_asyncpg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


def as_sql(statement: Statement, args: tuple[object, ...] = ()) -> tuple[str, tuple[object, ...]]:
    if isinstance(statement, str):
        return statement, args
    compiled = statement.compile(dialect=_DIALECT)
    assert isinstance(compiled, SQLCompiler)
    expanded = compiled.construct_expanded_state(escape_names=False)
    return expanded.statement, expanded.positional_parameters


def unsized(array: str) -> str:
    """SQL for an array parameter, such as `$1::text[]`, that hides its length from the planner.

    Postgres plans a prepared statement again on every call while it sees that the array is shorter than
    the 10 elements which a reusable plan assumes. For a small batch that costs more than running it.
    """
    return f"(SELECT {array})::{array.partition('::')[2]}"


class Queries(ABC):
    """The query methods that a transaction and the database have in common."""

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
    """An open transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.after_commit: list[Callable[[], object]] = []

    async def rows(self, statement: Statement, *args: object) -> list[Record]:
        sql, args = as_sql(statement, args)
        with translate_outages():
            return await self._connection.fetch(sql, *args)

    @asynccontextmanager
    async def savepoint(self) -> AsyncIterator[None]:
        """A failure inside undoes only what was done inside, and leaves the transaction usable."""
        with translate_outages():
            async with self._connection.transaction():
                yield

    def on_commit(self, callback: Callable[[], object]) -> None:
        """For wake-ups. A crash can lose the call, so whatever it wakes must also poll."""
        self.after_commit.append(callback)


class Database(Queries):
    """Outside a transaction, each statement commits by itself."""

    def __init__(self, url: str, schema: str, *, connections: int = 2) -> None:
        self.url = url
        self.schema = schema
        #: Each is run on every new connection, before its first use. If it raises, the connection is closed.
        self.connection_checks: list[Callable[[Queries], Awaitable[None]]] = []
        self._pool = Pool(url, schema, connections, self._check_connection)
        self._seqscan = True
        self._rolled_back: dict[object, Connection] = {}  # by task

    async def __aenter__(self) -> Self:
        await self._pool.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pool.close()

    async def _check_connection(self, connection: Connection) -> None:
        for check in self.connection_checks:
            await check(Tx(connection))

    @property
    def recent_write_fault(self) -> DependencyFault | None:
        """Why Postgres refused a write within the last few seconds, if it did."""
        return self._pool.recent_write_fault

    @cached_property
    def queues(self) -> "Database":
        """The same database for the statements that work queues, which are planned without sequential scans.

        A queue's table is usually empty. A prepared statement that was planned then would go on scanning
        all of it after a backlog had built up, until the next ANALYZE.
        """
        view = copy.copy(self)
        view._seqscan = False
        return view

    async def rows(self, statement: Statement, *args: object) -> list[Record]:
        if self._rolled_back and asyncio.current_task() in self._rolled_back:
            async with self.transaction() as tx:
                return await tx.rows(statement, *args)
        sql, args = as_sql(statement, args)
        async with self._pool.acquire(seqscan=self._seqscan) as connection:
            return await connection.fetch(sql, *args)

    @asynccontextmanager
    async def rolled_back(self) -> AsyncIterator[None]:
        """Undoes whatever this task does inside. Its transactions are savepoints, which wake nothing."""
        task = asyncio.current_task()
        async with self._pool.acquire(seqscan=True) as connection:
            outer = connection.transaction()
            await outer.start()
            self._rolled_back[task] = connection
            try:
                yield
            finally:
                del self._rolled_back[task]
                await outer.rollback()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Tx]:
        """Never keep one open across a call to Plex, a script, a machine, a receiver or the bus."""
        if self._rolled_back and (outer := self._rolled_back.get(asyncio.current_task())):
            tx = Tx(outer)
            async with tx.savepoint():
                yield tx
            return
        async with self._pool.acquire(seqscan=self._seqscan) as connection, connection.transaction():
            tx = Tx(connection)
            yield tx
        for callback in tx.after_commit:
            try:
                callback()
            except Exception:
                # If this were raised, the caller would take the commit for failed and repeat the change.
                # The standard logger never raises, not even when it is logging that has failed.
                logging.getLogger(__name__).exception("failed after a commit")
