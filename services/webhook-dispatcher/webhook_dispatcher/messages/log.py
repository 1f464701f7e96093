"""The communication log: every message that has left a queue, and how."""

from sqlalchemy import insert

from floorline_contracts.base import new_id
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.db.paging import Page, matching, page
from webhook_dispatcher.domain.retries import AttemptResult
from webhook_dispatcher.domain.webhooks import StoredWebhook
from webhook_dispatcher.messages import store
from webhook_dispatcher.messages.models import LogEntry, LogFilter, MessageFilter, Replay
from webhook_dispatcher.tables import attempts, log

_TO_REPLAY = """
SELECT id FROM log
WHERE webhook_id = $1 AND outcome = ANY ($2) AND ($3::timestamptz IS NULL OR ended_at >= $3)
  AND replayed_at IS NULL AND sequence IS NOT NULL
ORDER BY sequence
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


async def to_replay(tx: Tx, webhook_id: str, request: Replay) -> list[str]:
    return await tx.values(_TO_REPLAY, webhook_id, request.outcomes, request.since)
