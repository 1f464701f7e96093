"""The sending end of the numbered streams.

An event is added to the outbox in the transaction of its change. The relay takes what has committed,
numbers it without gaps in each topic, stores it in batches and publishes them. A batch is kept until
every subscriber has passed it, so nothing depends on what the broker remembers.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aio_pika import DeliveryMode, Message

from floorline_contracts.bus import TOPICS, Batch, CatchUp, Event, Missed
from floorline_contracts.exact_json import dumps
from floorline_runtime.bus.connection import Bus, BusDown
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.leases import Lease
from floorline_runtime.lanes import Lane

BATCH_EVENTS = 500
BATCH_BYTES = 1_000_000
_POLL_SEC = 2.0

# It is its own fence: under a term that has ended it takes nothing.
_NUMBER = f"""
WITH oldest AS (
    SELECT id, sum(octet_length(line)) OVER (ORDER BY id) - octet_length(line) AS bytes_before
    FROM (SELECT id, line FROM outbox ORDER BY id LIMIT {BATCH_EVENTS}) AS limited
    WHERE EXISTS (SELECT FROM leases WHERE name = $1 AND term = $2 FOR SHARE)
), taken AS (
    DELETE FROM outbox WHERE id = ANY (ARRAY(SELECT id FROM oldest WHERE bytes_before < {BATCH_BYTES}))
    RETURNING *
), batches AS (
    SELECT topic, count(*) AS size, string_agg(line, E'\\n' ORDER BY id) AS lines FROM taken GROUP BY topic
), heads AS (
    INSERT INTO stream_heads AS head (topic, seq) SELECT topic, size FROM batches
    ON CONFLICT (topic) DO UPDATE SET seq = head.seq + excluded.seq
    RETURNING topic, seq
)
INSERT INTO stream_batches (topic, first, last, lines)
SELECT topic, seq - size + 1, seq, lines FROM batches JOIN heads USING (topic)
RETURNING topic, first, lines
"""

_REPLAY = f"""
WITH passed AS (
    SELECT * FROM unnest($2::text[], $3::bigint[]) AS passed (topic, seq)
), noted AS (
    INSERT INTO stream_readers (topic, subscriber, seq)
    SELECT topic, $1, seq FROM passed
    WHERE seq > coalesce((SELECT seq FROM stream_readers WHERE (topic, subscriber) = (passed.topic, $1)), 0)
    ORDER BY topic
    ON CONFLICT (topic, subscriber) DO UPDATE SET seq = greatest(stream_readers.seq, excluded.seq)
)
SELECT topic, first, lines FROM passed, LATERAL (
    SELECT first, lines, sum(octet_length(lines)) OVER (ORDER BY last) - octet_length(lines) AS bytes_before
    FROM stream_batches WHERE topic = passed.topic AND last > passed.seq
    ORDER BY last LIMIT {BATCH_EVENTS}
) AS missed
WHERE bytes_before < {BATCH_BYTES}
"""

_PRUNE = """
DELETE FROM stream_batches WHERE topic = $1 AND last = ANY (ARRAY(
    SELECT last FROM stream_batches
    WHERE topic = $1 AND last <= (
        SELECT min(coalesce(seq, 0)) FROM unnest($2::text[]) AS expected (subscriber)
        LEFT JOIN stream_readers AS reader ON (reader.topic, reader.subscriber) = ($1, expected.subscriber)
    )
    ORDER BY last LIMIT 1000 FOR UPDATE SKIP LOCKED
))
RETURNING 1
"""


class Events:
    def __init__(self, service: str, wake_relay: Callable[[], object]) -> None:
        self._service = service
        self._wake_relay = wake_relay

    async def add(self, tx: Tx, *events: Event) -> None:
        """One statement for any number. Add them after the change, whose row locks then fix their order."""
        if not events:
            return
        topics = [f"{self._service}.{event.subject}" for event in events]
        if unknown := set(topics) - TOPICS.keys():
            raise LookupError(f"{unknown.pop()} is not among the topics in floorline_contracts.bus")
        lines = [dumps({"type": event.type, **event.model_dump()}).decode() for event in events]
        await tx.execute(
            "INSERT INTO outbox (topic, line) SELECT * FROM unnest($1::text[], $2::text[])", topics, lines
        )
        tx.on_commit(self._wake_relay)


class Relay:
    def __init__(self, db: Database, bus: Bus, epoch: Callable[[], str]) -> None:
        self._db = db
        self._bus = bus
        self._epoch = epoch

    async def work(self, lane: Lane) -> None:
        while lane.active:
            batches = await self.number(lane.lease)
            await asyncio.gather(*map(self._publish, batches))
            if not looks_full(batches):
                await asyncio.sleep(_rest_sec(batches))
                await self._wait_for_events(lane)

    async def number(self, lease: Lease) -> list[Batch]:
        return await self._db.all(Batch, _NUMBER, lease.name, lease.term)

    async def replay(self, call: CatchUp) -> Missed:
        topics, cursors = list(call.cursors), list(call.cursors.values())
        return Missed(batches=await self._db.all(Batch, _REPLAY, call.subscriber, topics, cursors))

    async def prune(self) -> None:
        for topic, subscribers in TOPICS.items():
            if topic.startswith(f"{self._bus.service}."):
                while await self._db.rows(_PRUNE, topic, subscribers):
                    pass

    async def _wait_for_events(self, lane: Lane) -> None:
        while lane.active and not await lane.pause(_POLL_SEC):
            if await self._db.value("SELECT id FROM outbox ORDER BY id LIMIT 1"):
                return

    async def _publish(self, batch: Batch) -> None:
        """A batch that does not get through is not sent again: its subscribers will ask for it."""
        message = Message(
            batch.lines.encode(),
            content_type="application/x-ndjson",
            delivery_mode=DeliveryMode.PERSISTENT,
            headers={"first": batch.first, "epoch": self._epoch()},
        )
        if self._bus.link:
            with suppress(BusDown):
                await self._bus.link.publish(batch.topic, message)


def _count(batches: list[Batch]) -> int:
    return sum(batch.lines.count("\n") + 1 for batch in batches)


def looks_full(batches: list[Batch]) -> bool:
    """Whether a round or a replay may have been cut short by its limits."""
    size = sum(len(batch.lines.encode()) for batch in batches)
    return _count(batches) >= BATCH_EVENTS or size >= BATCH_BYTES


def _rest_sec(batches: list[Batch]) -> float:
    """A round costs the broker and each subscriber a commit, so the busier it is, the more it gathers."""
    return min(0.004 + 0.001 * _count(batches), 0.03) if batches else 0
