"""The sending end of the numbered streams.

The relay takes committed events from the outbox, numbers them without gaps in each topic, stores them
in batches and publishes those. A batch is kept until every subscriber has passed it, so nothing
depends on what the broker remembers.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aio_pika import DeliveryMode, Message

from floorline_contracts.bus import TOPICS, Batch, CatchUp, CatchUpReply, Start, topics_of
from floorline_runtime.bus.connection import MAX_MESSAGE_BYTES, Bus, BusDown
from floorline_runtime.bus.window import Traffic
from floorline_runtime.db.database import Database
from floorline_runtime.db.leases import Lease
from floorline_runtime.lanes import Lane

BATCH_EVENTS = 500
BATCH_BYTES = 1_000_000
_POLL_SEC = 2.0

# Fenced by the lease that is given: under a term that has ended, it takes nothing from the outbox.
_NUMBER = f"""
WITH oldest AS (
    SELECT id, sum(octet_length(line)) OVER (ORDER BY id) - octet_length(line) AS bytes_before,
        sum(size) OVER (ORDER BY id) - size AS events_before
    FROM (SELECT id, size, line FROM outbox ORDER BY id LIMIT {BATCH_EVENTS}) AS limited
    WHERE EXISTS (SELECT FROM leases WHERE name = $1 AND term = $2 FOR SHARE)
), taken AS (
    DELETE FROM outbox WHERE id = ANY (ARRAY(
        SELECT id FROM oldest WHERE bytes_before < {BATCH_BYTES} AND events_before < {BATCH_EVENTS}
    ))
    RETURNING *
), batches AS (
    SELECT topic, sum(size) AS size, string_agg(line, E'\\n' ORDER BY id) AS lines FROM taken GROUP BY topic
), heads AS (
    INSERT INTO stream_heads AS head (topic, seq) SELECT topic, size FROM batches
    ON CONFLICT (topic) DO UPDATE SET seq = head.seq + excluded.seq
    RETURNING topic, seq
)
INSERT INTO stream_batches (topic, first, last, lines)
SELECT topic, seq - size + 1, seq, lines FROM batches JOIN heads USING (topic)
RETURNING topic, first, lines
"""

# A new subscription starts before the oldest stored batch, or at the head. Ended ones are removed.
_REGISTER = """
WITH wanted AS (
    SELECT * FROM unnest($1::text[], $2::text[], $3::bool[]) AS wanted (topic, subscriber, earliest)
), ended AS (
    DELETE FROM stream_readers WHERE (topic, subscriber) NOT IN (SELECT topic, subscriber FROM wanted)
)
INSERT INTO stream_readers (topic, subscriber, seq)
SELECT topic, subscriber, coalesce(
    (SELECT first - 1 FROM stream_batches WHERE topic = wanted.topic AND earliest ORDER BY last LIMIT 1),
    (SELECT seq FROM stream_heads WHERE topic = wanted.topic),
    0
)
FROM wanted ORDER BY topic, subscriber
ON CONFLICT DO NOTHING
"""

# Records the subscriber's cursors, and returns for each of its topics the number to replay after.
_RECORD_CURSORS = """
WITH given AS (SELECT * FROM unnest($2::text[], $3::bigint[]) AS given (topic, seq)), recorded AS (
    UPDATE stream_readers AS reader SET seq = given.seq FROM given
    WHERE (reader.topic, subscriber) = (given.topic, $1) AND reader.seq < given.seq
)
SELECT topic, greatest(reader.seq, given.seq)
FROM given JOIN stream_readers AS reader USING (topic) WHERE subscriber = $1
"""

_REPLAY = f"""
SELECT topic, first, lines FROM unnest($1::text[], $2::bigint[]) AS passed (topic, seq), LATERAL (
    SELECT first, lines, sum(octet_length(lines)) OVER (ORDER BY last) - octet_length(lines) AS bytes_before
    FROM stream_batches WHERE topic = passed.topic AND last > passed.seq
    ORDER BY last LIMIT {BATCH_EVENTS}
) AS missed
WHERE bytes_before < {BATCH_BYTES}
"""

_PRUNE = """
DELETE FROM stream_batches WHERE topic = $1 AND last = ANY (ARRAY(
    SELECT last FROM stream_batches
    WHERE topic = $1 AND last <= (SELECT min(seq) FROM stream_readers WHERE topic = $1)
    ORDER BY last LIMIT 1000 FOR UPDATE SKIP LOCKED
))
RETURNING 1
"""


class Relay:
    def __init__(self, db: Database, bus: Bus, traffic: Traffic, epoch: Callable[[], str]) -> None:
        self._traffic = traffic
        self._db = db.queues
        self._bus = bus
        self._epoch = epoch

    async def register_subscriptions(self, db: Database) -> None:
        """Fixes where each new subscription starts. It must run before anything is relayed or pruned."""
        subscriptions = [
            (topic, subscriber, start is Start.EARLIEST)
            for topic in topics_of(self._bus.service)
            for subscriber, start in TOPICS[topic].items()
        ]
        await db.execute(_REGISTER, *zip(*subscriptions, strict=True))

    async def work(self, lane: Lane) -> None:
        while lane.active:
            batches = await self.number(lane.lease)
            await asyncio.gather(*map(self._publish, batches))
            if not may_be_truncated(batches):
                # A busy service's window makes its batches large, and a pause would only delay decisions.
                if not self._traffic.is_busy():
                    await asyncio.sleep(_pause_sec(batches))
                await self._wait_for_events(lane)

    async def number(self, lease: Lease) -> list[Batch]:
        """Moves the oldest events from the outbox into numbered batches."""
        return await self._db.all(Batch, _NUMBER, lease.name, lease.term)

    async def replay(self, call: CatchUp) -> CatchUpReply:
        """Answers a catch-up call with the batches that follow its cursors."""
        # A call can wait in the broker through a restore. Its cursors are then ahead of the restored
        # streams, and recording them would make the subscriber skip the events that reuse those numbers.
        passed = await self._record_cursors(call) if call.epoch == self._epoch() else call.cursors
        return CatchUpReply(
            batches=await self._db.all(Batch, _REPLAY, list(passed), list(passed.values())),
            starts={topic: seq for topic, seq in passed.items() if seq > call.cursors[topic]},
        )

    async def prune(self) -> None:
        for topic in topics_of(self._bus.service):
            while await self._db.rows(_PRUNE, topic):
                pass

    async def _record_cursors(self, call: CatchUp) -> dict[str, int]:
        """A topic that this release does not give that subscriber is left out, until it is upgraded."""
        rows = await self._db.rows(
            _RECORD_CURSORS, call.subscriber, list(call.cursors), list(call.cursors.values())
        )
        return {row[0]: row[1] for row in rows}

    async def _wait_for_events(self, lane: Lane) -> None:
        while lane.active and not await lane.pause(_POLL_SEC):
            if await self._db.value("SELECT id FROM outbox ORDER BY id LIMIT 1"):
                return

    async def _publish(self, batch: Batch) -> None:
        """A batch that does not get through is not sent again: its subscribers will ask for it.

        In place of one that is too large for the broker goes an empty notice, so that they ask at once.
        """
        body = batch.lines.encode()
        fits = len(body) <= MAX_MESSAGE_BYTES
        message = Message(
            body if fits else b"",
            content_type="application/x-ndjson",
            delivery_mode=DeliveryMode.PERSISTENT,
            headers={"first": batch.first if fits else None, "epoch": self._epoch()},
        )
        if self._bus.link:
            with suppress(BusDown):
                await self._bus.link.publish(batch.topic, message)


def _count_events(batches: list[Batch]) -> int:
    return sum(batch.lines.count("\n") + 1 for batch in batches)


def may_be_truncated(batches: list[Batch]) -> bool:
    """Whether numbering or a replay reached its limits, so that more events may be waiting."""
    size = sum(len(batch.lines.encode()) for batch in batches)
    return _count_events(batches) >= BATCH_EVENTS or size >= BATCH_BYTES


def _pause_sec(batches: list[Batch]) -> float:
    """Each batch costs the broker and every subscriber a commit, so a busier relay makes larger ones."""
    return min(0.004 + 0.001 * _count_events(batches), 0.03) if batches else 0
