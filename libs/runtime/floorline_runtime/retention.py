"""Deletes old records in small batches, so that pruning holds up neither the work nor another replica."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import (
    ARRAY,
    Column,
    ColumnElement,
    TableClause,
    Text,
    any_,
    delete,
    func,
    literal_column,
    select,
    true,
)

from floorline_runtime.db.database import Database, Statement
from floorline_runtime.workers import Workers

BATCH = 1000
EVERY_SEC = 600


class Retention:
    def __init__(self, db: Database, workers: Workers) -> None:
        self._db = db
        self._workers = workers
        #: Each deletes one batch, by the time in its column.
        self.statements: list[tuple[Column[datetime], Statement]] = []

    def prune(self, since: Column[datetime], keep: timedelta, *conditions: ColumnElement[bool]) -> None:
        """Keeps deleting the rows of `since`'s table that are older than `keep` and meet every condition.

        `since` needs an index.
        """
        statement = _delete_batch(since.table, since < func.now() - keep, *conditions)
        self.statements.append((since, statement))
        self._workers.every(f"pruning {since.table.name}", EVERY_SEC, partial(_repeat, self._db, statement))


async def delete_where(db: Database, table: TableClause, *conditions: ColumnElement[bool]) -> None:
    """Deletes the rows that meet every condition, once. The conditions need an index."""
    await _repeat(db.queues, _delete_batch(table, *conditions))


def _delete_batch(table: TableClause, *conditions: ColumnElement[bool]) -> Statement:
    ctid: ColumnElement[Any] = literal_column("ctid")
    batch = select(ctid).select_from(table).where(*conditions).limit(BATCH)
    locked = batch.with_for_update(skip_locked=True).correlate(None).scalar_subquery()
    return delete(table).where(ctid == any_(func.array(locked, type_=ARRAY(Text)))).returning(true())


async def _repeat(db: Database, delete_batch: Statement) -> None:
    while len(await db.rows(delete_batch)) == BATCH:
        pass
