"""Reads messages for the API, from a queue or from the log, each with its webhook, event and attempts."""

from typing import Any

from sqlalchemy import JSON, Select, Table, case, exists, func, literal_column, or_, select
from sqlalchemy.dialects.postgresql import aggregate_order_by

from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.db.paging import Page, Paging, matching, page
from floorline_runtime.problems import NotFound
from webhook_dispatcher.domain.webhooks import StoredWebhook
from webhook_dispatcher.messages.models import ATTEMPTS_SHOWN, Attempt, MessageFilter, QueuedMessage
from webhook_dispatcher.tables import attempts, events, log, messages, webhooks


def select_from(table: Table, company_id: str, filters: MessageFilter) -> Select[*tuple[Any, ...]]:
    latest = select(
        func.coalesce(
            func.json_agg(aggregate_order_by(attempts.table_valued(), attempts.c.number)),
            literal_column("'[]'", JSON),
        )
    ).where(attempts.c.message_id == table.c.id, attempts.c.number > table.c.attempt_count - ATTEMPTS_SHOWN)
    name = select(func.json_extract_path_text(webhooks.c.setup, "name")).where(
        webhooks.c.id == table.c.webhook_id
    )
    return (
        select(
            table,
            events.c.type.label("event_type"),
            events.c.correlation_id,
            func.json_extract_path_text(events.c.data, "unitId").label("unit_id"),
            name.label("webhook_name"),
            latest.label("attempts"),
        )
        .join_from(table, events, (events.c.company_id == company_id) & (events.c.id == table.c.event_id))
        .where(
            table.c.company_id == company_id,
            *matching((table.c.event_id, filters.event_id), (events.c.type, filters.event_type)),
        )
    )


async def attempts_of(db: Queries, company_id: str, message_id: str, paging: Paging) -> Page[Attempt]:
    lookups = (exists().where(t.c.id == message_id, t.c.company_id == company_id) for t in (messages, log))
    if not await db.value(select(or_(*lookups))):
        raise not_found(message_id)
    query = select(attempts).filter_by(message_id=message_id)
    return await page(db, Attempt, query, paging, by=[attempts.c.number])


def not_found(message_id: str) -> NotFound:
    return NotFound(f"There is no message {message_id} here. It may have been pruned.")


async def find_queued(db: Queries, webhook: StoredWebhook, filters: MessageFilter) -> Page[QueuedMessage]:
    query = _select_queued(webhook, filters)
    return await page(db, QueuedMessage, query, filters, by=[messages.c.sequence], ascending=True)


async def is_queued(tx: Tx, webhook_id: str, event_id: str) -> bool:
    queued = exists().where(messages.c.webhook_id == webhook_id, messages.c.event_id == event_id)
    return bool(await tx.value(select(queued)))


async def read_queued(tx: Tx, webhook: StoredWebhook, message_id: str) -> QueuedMessage:
    return await tx.one(
        QueuedMessage, _select_queued(webhook, MessageFilter()).where(messages.c.id == message_id)
    )


def _select_queued(webhook: StoredWebhook, filters: MessageFilter) -> Select[*tuple[Any, ...]]:
    next_attempt_at = case((messages.c.tried_revision >= webhook.retry_revision, messages.c.due_at))
    return (
        select_from(messages, webhook.company_id, filters)
        .add_columns(next_attempt_at.label("next_attempt_at"))
        .where(messages.c.webhook_id == webhook.id)
    )
