"""The statements on a webhook's queue. New messages are numbered without gaps, and commit in that order."""

from collections.abc import Mapping

from floorline_runtime.db.database import Database, Queries, Tx
from webhook_dispatcher.domain.messages import WebhookMessage
from webhook_dispatcher.domain.webhooks import StoredWebhook
from webhook_dispatcher.events import store as event_store

#: The most messages that one statement adds or purges.
BATCH = 5000

# `followers` is the number of later messages for the same webhook in this batch.
_ADD = """
WITH counted AS (
    UPDATE queues SET last_sequence = last_sequence + ($3::int[])[array_position($2::text[], webhook_id)]
    WHERE webhook_id = ANY ($2)
    RETURNING webhook_id, last_sequence
)
INSERT INTO messages (company_id, id, webhook_id, sequence, event_id, order_key, size)
SELECT $1, id, webhook_id, last_sequence - followers, event_id, order_key, size
FROM unnest($4::text[], $5::text[], $6::int[], $7::text[], $8::text[], $9::int[])
    AS new (id, webhook_id, followers, event_id, order_key, size)
JOIN counted USING (webhook_id)
RETURNING id, sequence
"""

_RESTORE = """
INSERT INTO messages (company_id, webhook_id, id, sequence, event_id, order_key, size)
SELECT $1, $2, * FROM unnest($3::text[], $4::bigint[], $5::text[], $6::text[], $7::int[])
ON CONFLICT DO NOTHING
RETURNING id
"""

_RENUMBER = """
WITH queued AS (
    SELECT id, row_number() OVER (ORDER BY sequence DESC) - 1 AS followers FROM messages WHERE webhook_id = $1
), counted AS (
    UPDATE queues SET last_sequence = last_sequence + (SELECT count(*) FROM queued) WHERE webhook_id = $1
    RETURNING last_sequence
)
UPDATE messages SET sequence = last_sequence - followers FROM queued, counted WHERE messages.id = queued.id
"""

_LONGER_THAN = "SELECT true FROM messages WHERE webhook_id = $1 OFFSET $2 LIMIT 1"

# If that lies in the future, the clock has been stepped back, and the wait for the retry starts again.
_LAST_TRIED = "(SELECT at FROM attempts WHERE message_id = next.id AND number = next.attempt_count)"

_READ_AHEAD = f"""
SELECT next.id, order_key, next.created_at, sequence, attempt_count, refusals,
       CASE WHEN tried_revision >= $4 THEN due_at - greatest({_LAST_TRIED} - now(), '0') END,
       {event_store.COLUMNS}
FROM (
    SELECT *, sum(size) OVER (ORDER BY sequence ROWS UNBOUNDED PRECEDING) - size AS size_before
    FROM messages WHERE webhook_id = $1 AND sequence > $2 AND sequence <= $3 {{key_filter}}
    ORDER BY sequence LIMIT $5
) AS next,
LATERAL (SELECT * FROM events WHERE (company_id, id) = (next.company_id, next.event_id) LIMIT 1) AS event
WHERE size_before < $6
ORDER BY sequence
"""
_READ_ALL_KEYS = _READ_AHEAD.format(key_filter="")
_READ_ONE_KEY = _READ_AHEAD.format(key_filter="AND order_key = $7")

_KEYS_AHEAD = """
SELECT order_key, max(sequence) FROM (
    SELECT order_key, sequence FROM messages WHERE webhook_id = $1 AND sequence > $2 AND sequence <= $3
    ORDER BY sequence LIMIT $4
) AS next
GROUP BY order_key ORDER BY min(sequence)
"""

_DEQUEUE_TO_LOG = """
WITH taken AS (
    DELETE FROM messages WHERE id = ANY (ARRAY(SELECT id FROM messages WHERE webhook_id = $1 AND {which}))
    RETURNING *
)
INSERT INTO log (id, company_id, webhook_id, sequence, event_id, attempt_count, created_at, outcome, ended_by)
SELECT id, company_id, webhook_id, sequence, event_id, attempt_count, created_at, $2, $3 FROM taken
RETURNING id
"""
_SKIP = _DEQUEUE_TO_LOG.format(which="($4::text IS NULL OR id = $4) ORDER BY sequence LIMIT 1")
_PURGE = _DEQUEUE_TO_LOG.format(which=f"sequence <= $4 ORDER BY sequence DESC LIMIT {BATCH}")
_OVER_ONE_BATCH = f"SELECT true FROM messages WHERE webhook_id = $1 AND sequence <= $2 OFFSET {BATCH} LIMIT 1"


async def add(tx: Tx, company_id: str, by_webhook: Mapping[str, list[WebhookMessage]]) -> None:
    """Queues the messages and sets their `sequence`. The caller must have locked the company's revision."""
    pairs = [(webhook_id, message) for webhook_id, messages in by_webhook.items() for message in messages]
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


async def restore(tx: Tx, webhook: StoredWebhook, messages: list[WebhookMessage]) -> list[str]:
    """Queues messages under the numbers that they have. Returns the ids of those whose number was free."""
    rows = [(m.id, m.sequence, m.event.id, m.order_key, m.event.size) for m in messages]
    return await tx.values(_RESTORE, webhook.company_id, webhook.id, *zip(*rows, strict=True)) if rows else []


async def renumber(tx: Tx, webhook_id: str) -> None:
    """Gives every queued message a new number. The caller must have locked the company's revision."""
    await tx.execute(_RENUMBER, webhook_id)


async def is_longer_than(db: Queries, webhook_id: str, count: int) -> bool:
    return bool(await db.value(_LONGER_THAN, webhook_id, count))


async def read_ahead(
    db: Queries, webhook: StoredWebhook, key: str | None, after: int, through: int, *, limit: int, size: int
) -> list[WebhookMessage]:
    """The next messages of one order key, or of all if it is None. The first is read whatever its size."""
    limits = (webhook.id, after, through, webhook.retry_revision, limit, size)
    rows = await (db.rows(_READ_ALL_KEYS, *limits) if key is None else db.rows(_READ_ONE_KEY, *limits, key))
    return [WebhookMessage(row[0], row[1], row[2], event_store.from_row(row), *row[3:7]) for row in rows]


async def keys_ahead(
    db: Queries, webhook_id: str, after: int, through: int, *, limit: int
) -> dict[str | None, int]:
    """The order keys of the next `limit` messages, oldest first, each with its highest sequence number."""
    return {row[0]: row[1] for row in await db.rows(_KEYS_AHEAD, webhook_id, after, through, limit)}


async def skip(tx: Tx, webhook_id: str, message_id: str | None, by: str) -> str | None:
    skipped: str | None = await tx.value(_SKIP, webhook_id, "skipped", by, message_id)
    return skipped


async def purge_in_batches(db: Database, webhook: StoredWebhook, by: str) -> int:
    """Purges all but the oldest batch, one commit at a time, so that a long queue does not block ingest."""
    count = 0
    while await db.queues.value(_OVER_ONE_BATCH, webhook.id, webhook.last_sequence):
        count += len(await db.queues.rows(_PURGE, webhook.id, "purged", by, webhook.last_sequence))
    return count


async def purge_rest(tx: Tx, webhook: StoredWebhook, by: str) -> int:
    count = 0
    while purged := await tx.rows(_PURGE, webhook.id, "purged", by, webhook.last_sequence):
        count += len(purged)
    return count
