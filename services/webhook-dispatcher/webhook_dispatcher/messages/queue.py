"""A webhook's queue. Its messages are numbered without gaps, and commit in that order."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Select, case

from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.db.paging import Page, page
from webhook_dispatcher.events import store as events
from webhook_dispatcher.messages import records
from webhook_dispatcher.messages.models import Message, MessageFilter, QueuedMessage
from webhook_dispatcher.tables import messages
from webhook_dispatcher.webhooks.store import StoredWebhook

#: The most messages that one statement adds or purges.
BATCH = 5000

_ADD = """
WITH counted AS (
    UPDATE queues SET last_sequence = last_sequence + ($3::int[])[array_position($2::text[], webhook_id)]
    WHERE webhook_id = ANY ($2)
    RETURNING webhook_id, last_sequence
)
INSERT INTO messages (company_id, id, webhook_id, sequence, event_id, order_key, size)
SELECT $1, id, webhook_id, last_sequence - followers, event_id, order_key, size
FROM unnest($4::text[], $5::text[], $6::int[], $7::text[], $8::text[], $9::int[])
    AS given (id, webhook_id, followers, event_id, order_key, size)
JOIN counted USING (webhook_id)
RETURNING id, sequence
"""

_READ_AHEAD = f"""
SELECT next.id, order_key, next.created_at, sequence, attempt_count, refusals,
       CASE WHEN tried_revision >= $4 THEN due_at END, {events.COLUMNS}
FROM (
    SELECT *, sum(size) OVER (ORDER BY sequence ROWS UNBOUNDED PRECEDING) - size AS size_before
    FROM messages WHERE webhook_id = $1 AND sequence > $2 AND sequence <= $3 {{of_the_key}}
    ORDER BY sequence LIMIT $5
) AS next,
LATERAL (SELECT * FROM events WHERE (company_id, id) = (next.company_id, next.event_id) LIMIT 1) AS event
WHERE size_before < $6
ORDER BY sequence
"""
_READ_ALL_KEYS = _READ_AHEAD.format(of_the_key="")
_READ_ONE_KEY = _READ_AHEAD.format(of_the_key="AND order_key = $7")

_KEYS_AHEAD = """
SELECT order_key, max(sequence) FROM (
    SELECT order_key, sequence FROM messages WHERE webhook_id = $1 AND sequence > $2 AND sequence <= $3
    ORDER BY sequence LIMIT $4
) AS next
GROUP BY order_key ORDER BY min(sequence)
"""

_TAKE_OUT = """
WITH taken AS (
    DELETE FROM messages WHERE id = ANY (ARRAY(SELECT id FROM messages WHERE webhook_id = $1 AND {which}))
    RETURNING *
)
INSERT INTO log (id, company_id, webhook_id, sequence, event_id, attempt_count, created_at, outcome, ended_by)
SELECT id, company_id, webhook_id, sequence, event_id, attempt_count, created_at, $2, $3 FROM taken
RETURNING id
"""
_SKIP = _TAKE_OUT.format(which="($4::text IS NULL OR id = $4) ORDER BY sequence LIMIT 1")
_PURGE = _TAKE_OUT.format(which=f"sequence <= $4 ORDER BY sequence DESC LIMIT {BATCH}")


async def add(tx: Tx, company_id: str, by_webhook: Mapping[str, list[Message]]) -> None:
    """Gives each message its `sequence`. The caller must hold the company's roster."""
    pairs = [(webhook_id, message) for webhook_id, own in by_webhook.items() for message in own]
    for start in range(0, len(pairs), BATCH):
        batch = pairs[start : start + BATCH]
        counts: dict[str, int] = {}
        rows = []
        for webhook_id, message in reversed(batch):
            followers = counts.get(webhook_id, 0)
            counts[webhook_id] = followers + 1
            event = message.event
            rows.append((message.id, webhook_id, followers, event.id, message.order_key, event.size))
        columns = zip(*reversed(rows), strict=True)
        added = await tx.rows(_ADD, company_id, list(counts), list(counts.values()), *columns)
        sequences = {row[0]: row[1] for row in added}
        for _, message in batch:
            message.sequence = sequences[message.id]


async def read_ahead(
    db: Queries, webhook: StoredWebhook, key: str | None, after: int, through: int, *, most: int, size: int
) -> list[Message]:
    """The next messages of one key, or of all if it is None: at least one, and no more than fit."""
    limits = (webhook.id, after, through, webhook.retry_revision, most, size)
    rows = await (db.rows(_READ_ALL_KEYS, *limits) if key is None else db.rows(_READ_ONE_KEY, *limits, key))
    return [Message(row[0], row[1], row[2], events.at_the_end_of(row), *row[3:7]) for row in rows]


async def keys_ahead(
    db: Queries, webhook_id: str, after: int, through: int, *, most: int
) -> dict[str | None, int]:
    """The keys of the next `most` messages, oldest first, each with its last number among them."""
    return {row[0]: row[1] for row in await db.rows(_KEYS_AHEAD, webhook_id, after, through, most)}


async def skip(tx: Tx, webhook_id: str, message_id: str | None, by: str) -> str | None:
    skipped: str | None = await tx.value(_SKIP, webhook_id, "skipped", by, message_id)
    return skipped


async def purge_most(db: Database, webhook: StoredWebhook, by: str) -> int:
    """Works back from the tail, a commit at a time, so that a long queue holds up no intake."""
    count = 0
    while await db.value(
        f"SELECT true FROM messages WHERE webhook_id = $1 AND sequence <= $2 OFFSET {BATCH} LIMIT 1",
        webhook.id,
        webhook.last_sequence,
    ):
        count += len(await db.rows(_PURGE, webhook.id, "purged", by, webhook.last_sequence))
    return count


async def purge_rest(tx: Tx, webhook: StoredWebhook, by: str) -> int:
    count = 0
    while purged := await tx.rows(_PURGE, webhook.id, "purged", by, webhook.last_sequence):
        count += len(purged)
    return count


async def find(db: Queries, webhook: StoredWebhook, wanted: MessageFilter) -> Page[QueuedMessage]:
    query = _records(webhook, wanted)
    return await page(db, QueuedMessage, query, wanted, by=[messages.c.sequence], ascending=True)


async def read(tx: Tx, webhook: StoredWebhook, message_id: str) -> QueuedMessage:
    return await tx.one(QueuedMessage, _records(webhook, MessageFilter()).where(messages.c.id == message_id))


def _records(webhook: StoredWebhook, wanted: MessageFilter) -> Select[*tuple[Any, ...]]:
    waits = case((messages.c.tried_revision >= webhook.retry_revision, messages.c.due_at))
    return (
        records.select_from(messages, webhook.company_id, wanted)
        .add_columns(waits.label("next_attempt_at"))
        .where(messages.c.webhook_id == webhook.id)
    )
