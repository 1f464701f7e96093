"""A message reads the same in the queue and in the log: with its webhook, its event and its attempts."""

from typing import Any

from sqlalchemy import JSON, Select, Table, exists, func, literal_column, or_, select
from sqlalchemy.dialects.postgresql import aggregate_order_by

from floorline_runtime.db.database import Queries
from floorline_runtime.db.paging import Page, Paging, matching, page
from floorline_runtime.problems import NotFound
from webhook_dispatcher.messages.models import ATTEMPTS_SHOWN, Attempt, MessageFilter
from webhook_dispatcher.tables import attempts, events, log, messages, webhooks


def select_from(table: Table, company_id: str, wanted: MessageFilter) -> Select[*tuple[Any, ...]]:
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
            *matching((table.c.event_id, wanted.event_id), (events.c.type, wanted.event_type)),
        )
    )


async def attempts_of(db: Queries, company_id: str, message_id: str, paging: Paging) -> Page[Attempt]:
    places = (exists().where(t.c.id == message_id, t.c.company_id == company_id) for t in (messages, log))
    if not await db.value(select(or_(*places))):
        raise not_found(message_id)
    query = select(attempts).filter_by(message_id=message_id)
    return await page(db, Attempt, query, paging, by=[attempts.c.number])


def not_found(message_id: str) -> NotFound:
    return NotFound(f"There is no message {message_id} here. It may have been pruned.")
