"""The communication log: every message that has left a queue, and how."""

from sqlalchemy import insert

from floorline_contracts.base import new_id
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.db.paging import Page, matching, page
from webhook_dispatcher.domain.matching import WebhookMatcher
from webhook_dispatcher.domain.messages import WebhookMessage
from webhook_dispatcher.domain.retries import AttemptResult
from webhook_dispatcher.domain.variables import Variables
from webhook_dispatcher.domain.webhooks import StoredWebhook
from webhook_dispatcher.events import store as event_store
from webhook_dispatcher.messages import store
from webhook_dispatcher.messages.models import LogEntry, LogFilter, MessageFilter, Replay
from webhook_dispatcher.queues import store as queue_store
from webhook_dispatcher.tables import attempts, log

_REPLAY_BATCH = 200

# Marking the entry locks it, so that pruning cannot delete it, and then its event, during the replay.
_MARK_REPLAYED = f"""
WITH marked AS (UPDATE log SET replayed_at = now() WHERE id = ANY ($1) RETURNING *)
SELECT {event_store.COLUMNS}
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


async def find(db: Queries, company_id: str, webhook_id: str | None, filters: LogFilter) -> Page[LogEntry]:
    query = store.select_from(log, company_id, filters).where(
        *matching((log.c.webhook_id, webhook_id), (log.c.outcome, filters.outcome))
    )
    if filters.since:
        query = query.where(log.c.ended_at >= filters.since)
    return await page(db, LogEntry, query, filters)


async def read(db: Queries, company_id: str, message_id: str) -> LogEntry:
    query = store.select_from(log, company_id, MessageFilter()).where(log.c.id == message_id)
    entry = await db.first(LogEntry, query)
    if entry is None:
        raise store.not_found(message_id)
    return entry


async def add_test(tx: Tx, webhook: StoredWebhook, event_id: str, result: AttemptResult) -> str:
    message_id = new_id("msg")
    await tx.execute(
        insert(log).values(
            id=message_id,
            company_id=webhook.company_id,
            webhook_id=webhook.id,
            event_id=event_id,
            outcome="given_up" if result.error else "delivered",
            attempt_count=1,
            created_at=result.at,
        )
    )
    await tx.execute(
        insert(attempts).values(
            message_id=message_id,
            number=1,
            company_id=webhook.company_id,
            at=result.at,
            duration_ms=result.duration_ms,
            status=result.status,
            error=result.error,
            excerpt=result.excerpt,
        )
    )
    return message_id


async def to_replay(tx: Tx, webhook_id: str, request: Replay, *, after: str, through: int) -> list[str]:
    """The next batch of entries to replay. `through` excludes replays that have already failed again."""
    return await tx.values(_TO_REPLAY, webhook_id, after, through, request.since, request.outcomes)


async def replay(tx: Tx, webhook: StoredWebhook, entry_ids: list[str]) -> list[WebhookMessage]:
    """Queues the entries' events again, at the tail, with the values that they were accepted with."""
    matcher = WebhookMatcher(webhook.id, webhook.revision, webhook.config)
    rows = await tx.rows(_MARK_REPLAYED, entry_ids)
    messages = [matcher.message_for(Variables.of(event_store.from_row(row))) for row in rows]
    await queue_store.add(tx, webhook.company_id, {webhook.id: messages})
    return messages
