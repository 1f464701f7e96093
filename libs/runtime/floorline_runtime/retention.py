"""Deletes old records in small batches, so that pruning holds up neither the work nor another replica."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ARRAY, Column, ColumnElement, Text, any_, delete, func, literal_column, select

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
        ctid: ColumnElement[Any] = literal_column("ctid")
        old = (
            select(ctid)
            .select_from(since.table)
            .where(since < func.now() - keep, *conditions)
            .limit(BATCH)
            .with_for_update(skip_locked=True)
            .correlate(None)
        )
        delete_batch = (
            delete(since.table)
            .where(ctid == any_(func.array(old.scalar_subquery(), type_=ARRAY(Text))))
            .returning(since)
        )

        async def prune_all() -> None:
            while len(await self._db.rows(delete_batch)) == BATCH:
                pass

        self.statements.append((since, delete_batch))
        self._workers.every(f"pruning {since.table.name}", EVERY_SEC, prune_all)
