"""A subscriber's cursors: for each topic, the number of the last event that it has applied.

A cursor commits together with the events' effects, so an event that is delivered again is skipped.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from floorline_contracts.bus import Batch
from floorline_runtime.bus.dead_letters import DeadLetters
from floorline_runtime.bus.handlers import Handlers
from floorline_runtime.bus.relay import BATCH_EVENTS
from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import Deadlock, StatementTimeout, is_transient
from floorline_runtime.logs import log

# A stall of Postgres's machine can time out any event once. Only one that always does is a dead letter.
_TRIES_WHEN_SLOW = 3

# Returns the cursor as it was, and moves it to the range's end unless there is a gap before the range.
_ADVANCE = """
WITH seen AS (SELECT seq FROM stream_cursors WHERE topic = $1 FOR UPDATE), moved AS (
    UPDATE stream_cursors SET seq = $3 FROM seen
    WHERE topic = $1 AND seen.seq + 1 >= $2 AND seen.seq < $3
)
SELECT seq FROM seen
"""


@dataclass
class _Range:
    """Consecutive events of one topic, which are applied in one transaction."""

    topic: str
    first: int
    lines: list[str]

    @property
    def last(self) -> int:
        return self.first + len(self.lines) - 1


def _join_consecutive(batches: list[Batch]) -> Iterator[_Range]:
    """Joins batches that follow each other, so that a backlog takes fewer commits."""
    joined: _Range | None = None
    for batch in sorted(batches, key=lambda batch: (batch.topic, batch.first)):
        lines = batch.lines.split("\n")
        follows = joined and (joined.topic, joined.last + 1) == (batch.topic, batch.first)
        if joined and follows and len(joined.lines) < BATCH_EVENTS:
            joined.lines += lines
            continue
        if joined:
            yield joined
        joined = _Range(batch.topic, batch.first, lines)
    if joined:
        yield joined


class Cursors:
    def __init__(self, db: Database, handlers: Handlers, dead_letters: DeadLetters) -> None:
        self._db = db.queues
        self._handlers = handlers
        self._dead_letters = dead_letters

    async def create(self, topics: list[str]) -> None:
        await self._db.execute(
            "INSERT INTO stream_cursors (topic) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING", topics
        )

    async def read(self, topics: list[str]) -> dict[str, int]:
        rows = await self._db.rows("SELECT topic, seq FROM stream_cursors WHERE topic = ANY($1)", topics)
        return {row["topic"]: row["seq"] for row in rows}

    async def skip_to(self, topic: str, start: int) -> None:
        """Moves a new subscription's cursor to where its source says that it starts."""
        if await self._db.value(
            "UPDATE stream_cursors SET seq = $2 WHERE topic = $1 AND seq < $2 RETURNING true", topic, start
        ):
            log.info("subscription started", topic=topic, after=start)

    async def apply(self, batches: list[Batch]) -> list[Batch]:
        """Applies the events that the cursors have not passed. Returns those that lie after a gap."""
        return [
            Batch(topic=events.topic, first=events.first, lines="\n".join(events.lines))
            for events in _join_consecutive(batches)
            if not await self._apply_range(events)
        ]

    async def _apply_range(self, events: _Range, tries: int = 1) -> bool:
        """If the range fails, its events are tried singly, and one that fails alone is a dead letter."""
        try:
            return await self._commit(events)
        except Deadlock:
            return await self._apply_range(events, tries)
        except Exception as error:
            if is_transient(error):
                raise
            if len(events.lines) == 1:
                if isinstance(error, StatementTimeout) and tries < _TRIES_WHEN_SLOW:
                    return await self._apply_range(events, tries + 1)
                return await self._commit(events, failure=error)
        for seq, line in enumerate(events.lines, events.first):
            if not await self._apply_range(_Range(events.topic, seq, [line])):
                return False
        return True

    async def _commit(self, events: _Range, failure: Exception | None = None) -> bool:
        """Returns False if there is a gap before the range."""
        async with self._db.transaction() as tx:
            cursor = await tx.value(_ADVANCE, events.topic, events.first, events.last)
            if events.first > cursor + 1:
                return False
            if unseen := events.lines[cursor + 1 - events.first :]:
                if failure:
                    await self._dead_letters.add(tx, events.topic, events.first, unseen[0], failure)
                else:
                    await self._handlers.apply(tx, unseen)
        return True
