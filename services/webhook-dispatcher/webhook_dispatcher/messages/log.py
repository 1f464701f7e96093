"""The communication log: every message that has left a queue, and how."""

from sqlalchemy import insert

from floorline_contracts.base import new_id
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.db.paging import Page, matching, page
from webhook_dispatcher.delivery.policy import Answer
from webhook_dispatcher.events import store as events
from webhook_dispatcher.events.variables import Variables
from webhook_dispatcher.messages import queue, records
from webhook_dispatcher.messages.models import LogEntry, LogFilter, Message, MessageFilter, Replay
from webhook_dispatcher.tables import attempts, log
from webhook_dispatcher.webhooks.roster import Subscriber
from webhook_dispatcher.webhooks.store import StoredWebhook

_REPLAY_BATCH = 200

# Marking the entry locks it, so that pruning cannot take it, and then its event, from under the replay.
_MARK_REPLAYED = f"""
WITH marked AS (UPDATE log SET replayed_at = now() WHERE id = ANY ($1) RETURNING *)
SELECT {events.COLUMNS}
FROM marked,
LATERAL (SELECT * FROM events WHERE (company_id, id) = (marked.company_id, marked.event_id) LIMIT 1) AS event
ORDER BY marked.sequence
"""

_TO_REPLAY = f"""
SELECT id FROM log
WHERE webhook_id = $1 AND id > $2 AND sequence <= $3 AND ended_at >= $4 AND outcome = ANY ($5)
  AND replayed_at IS NULL
ORDER BY id LIMIT {_REPLAY_BATCH}
"""


async def find(db: Queries, company_id: str, webhook_id: str | None, wanted: LogFilter) -> Page[LogEntry]:
    query = records.select_from(log, company_id, wanted).where(
        *matching((log.c.webhook_id, webhook_id), (log.c.outcome, wanted.outcome))
    )
    if wanted.since:
        query = query.where(log.c.ended_at >= wanted.since)
    return await page(db, LogEntry, query, wanted)


async def read(db: Queries, company_id: str, message_id: str) -> LogEntry:
    query = records.select_from(log, company_id, MessageFilter()).where(log.c.id == message_id)
    entry = await db.first(LogEntry, query)
    if entry is None:
        raise records.not_found(message_id)
    return entry


async def add_test(tx: Tx, webhook: StoredWebhook, event_id: str, answer: Answer) -> str:
    message_id = new_id("msg")
    await tx.execute(
        insert(log).values(
            id=message_id,
            company_id=webhook.company_id,
            webhook_id=webhook.id,
            event_id=event_id,
            outcome="given_up" if answer.error else "delivered",
            attempt_count=1,
            created_at=answer.at,
        )
    )
    await tx.execute(
        insert(attempts).values(
            message_id=message_id,
            number=1,
            company_id=webhook.company_id,
            at=answer.at,
            duration_ms=answer.duration_ms,
            status=answer.status,
            error=answer.error,
            excerpt=answer.excerpt,
        )
    )
    return message_id


async def to_replay(tx: Tx, webhook_id: str, wanted: Replay, *, after: str, through: int) -> list[str]:
    """`through` leaves out the replays themselves, should they fail while this is still going on."""
    return await tx.values(_TO_REPLAY, webhook_id, after, through, wanted.since, wanted.outcomes)


async def replay(tx: Tx, webhook: StoredWebhook, entry_ids: list[str]) -> list[Message]:
    """Queues the entries' events again, at the tail, with the values that they were accepted with."""
    subscriber = Subscriber(webhook.id, webhook.revision, webhook.setup)
    rows = await tx.rows(_MARK_REPLAYED, entry_ids)
    again = [subscriber.message_for(Variables.of(events.at_the_end_of(row))) for row in rows]
    await queue.add(tx, webhook.company_id, {webhook.id: again})
    return again
