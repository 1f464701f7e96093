"""Tells whether a subscriber has applied every event that its sources had committed at some moment.

It reads the sources' `outbox` and `stream_heads` in Postgres, and does not ask them over the bus. So a
source that is stopped, with nothing left to send, is no obstacle.
"""

import asyncio
import functools
import time
from collections.abc import Sequence

from sqlalchemy import BigInteger, Select, column, func, literal, select, table, union_all

from floorline_contracts.bus import TOPICS, ServiceName, snake_name, topics_of
from floorline_runtime.db.database import Database, Record, as_sql
from floorline_runtime.tables import stream_cursors

_FIRST_PAUSE_SEC = 0.005
_MAX_PAUSE_SEC = 0.1

_STARTED = "SELECT name FROM unnest($1::text[]) AS name WHERE to_regclass(name || '.outbox') IS NOT NULL"


def _position(source: ServiceName, topic: str) -> Select[str, str, int, int, int, int]:
    """The range of a topic's events that have no number yet, its last number, and our cursor."""
    outbox = table("outbox", column("id", BigInteger), column("topic"), schema=snake_name(source))
    heads = table("stream_heads", column("seq", BigInteger), column("topic"), schema=snake_name(source))
    head = select(heads.c.seq).where(heads.c.topic == topic).scalar_subquery()
    cursor = select(stream_cursors.c.seq).where(stream_cursors.c.topic == topic).scalar_subquery()
    return select(
        literal(source).label("source"),
        literal(topic).label("topic"),
        func.min(outbox.c.id).label("first_unnumbered"),
        func.max(outbox.c.id).label("last_unnumbered"),
        func.coalesce(head, 0).label("head"),
        func.coalesce(cursor, 0).label("cursor"),
    ).where(outbox.c.topic == topic)


@functools.cache
def _positions(subscriber: ServiceName, sources: tuple[ServiceName, ...]) -> tuple[str, tuple[object, ...]]:
    """One statement, so that no event passes from an outbox to a head between the two being read."""
    topics = [
        (source, topic) for source in sources for topic in topics_of(source) if subscriber in TOPICS[topic]
    ]
    return as_sql(union_all(*(_position(source, topic) for source, topic in topics)))


class StreamLag:
    def __init__(self, db: Database, subscriber: ServiceName, sources: Sequence[ServiceName]) -> None:
        self._db = db
        self._subscriber = subscriber
        self._sources = tuple(sources)
        self._started: tuple[ServiceName, ...] = ()  # a source that never ran has no tables, and no events

    async def wait_until_applied(self, seconds: float) -> list[ServiceName]:
        """Returns the sources that had committed an event before this call which is still not applied.

        Later events are not waited for, so it returns however busy the sources are.
        """
        deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE_SEC
        positions = await self._read()
        awaited = {row["topic"]: row["last_unnumbered"] or 0 for row in positions}
        targets: dict[str, int] = {}
        while True:
            behind = set()
            for row in positions:
                topic, first = row["topic"], row["first_unnumbered"]
                if first is None or first > awaited.get(topic, 0):
                    targets.setdefault(topic, row["head"])
                if topic not in targets or row["cursor"] < targets[topic]:
                    behind.add(row["source"])
            if not behind or time.monotonic() >= deadline:
                return sorted(behind)
            await asyncio.sleep(pause)
            positions, pause = await self._read(), min(2 * pause, _MAX_PAUSE_SEC)

    async def _read(self) -> list[Record]:
        if self._started != self._sources:
            schemas = await self._db.values(_STARTED, list(map(snake_name, self._sources)))
            self._started = tuple(source for source in self._sources if snake_name(source) in schemas)
        if not self._started:
            return []
        sql, args = _positions(self._subscriber, self._started)
        return await self._db.rows(sql, *args)
