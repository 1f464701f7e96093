"""Stores and reads events."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import select

from floorline_runtime.db.database import Database, Queries, Record
from floorline_runtime.db.paging import Page, matching, page, read_cursor, write_cursor
from floorline_runtime.problems import NotFound
from webhook_dispatcher.domain.events import StoredEvent
from webhook_dispatcher.events import bundles
from webhook_dispatcher.events.bundles import position_of
from webhook_dispatcher.events.models import EventFilter, EventRecord
from webhook_dispatcher.tables import events

#: A `StoredEvent`'s fields, in their order, from a table with the alias `event`.
COLUMNS = """
event.id, event.type, event.timestamp, event.source, event.correlation_id,
event.data::text, event.linked::text
"""

_END_OF_TIME = datetime.max.replace(tzinfo=UTC)

_ADD = """
INSERT INTO events (company_id, id, type, timestamp, source, correlation_id, data, linked, created_at)
SELECT $1, id, type, timestamp, source, correlation_id, data::json, linked::json, clock_timestamp()
FROM unnest($2::text[], $3::text[], $4::timestamptz[], $5::text[], $6::text[], $7::text[], $8::text[])
    AS new (id, type, timestamp, source, correlation_id, data, linked)
ON CONFLICT DO NOTHING
RETURNING id
"""


def from_row(row: Record) -> StoredEvent:
    """The event in a row that ends with `COLUMNS`."""
    return StoredEvent(*row[-7:])


async def add(db: Queries, company_id: str, new_events: Sequence[StoredEvent]) -> set[str]:
    """Returns the ids that were new."""
    if not new_events:
        return set()
    rows = ((e.id, e.type, e.timestamp, e.source, e.correlation_id, e.data, e.linked) for e in new_events)
    return set(await db.values(_ADD, company_id, *zip(*rows, strict=True)))


async def read(db: Database, company_id: str, event_id: str) -> EventRecord:
    event = await db.first(EventRecord, select(events).filter_by(company_id=company_id, id=event_id))
    event = event or await bundles.read(db.queues, company_id, event_id)
    if event is None:
        raise NotFound(f"There is no event {event_id}. GET /api/events lists those that are still kept.")
    return event


async def find(db: Database, company_id: str, filters: EventFilter) -> Page[EventRecord]:
    """Merges a page of the events that have rows of their own with one of those in bundles."""
    query = select(events).where(
        events.c.company_id == company_id, events.c.source != "test", *matching((events.c.type, filters.type))
    )
    keys = (events.c.created_at, events.c.id)
    single = await page(db, EventRecord, query, filters, by=keys)
    at, event_id = read_cursor(filters.cursor, keys) if filters.cursor else (_END_OF_TIME, "")
    before = (at.replace(tzinfo=at.tzinfo or UTC), event_id)
    return _merged([single, await bundles.find(db.queues, company_id, filters, before)], filters.limit)


def _merged(pages: list[Page[EventRecord]], limit: int) -> Page[EventRecord]:
    """It goes no further back than a page that has a successor, whose events would be skipped."""
    ends = [position_of(each.items[-1]) for each in pages if each.next_cursor]
    found = sorted((event for each in pages for event in each.items), key=position_of, reverse=True)
    shown = [event for event in found[:limit] if all(position_of(event) >= end for end in ends)]
    more = ends or len(found) > limit
    return Page(items=shown, next_cursor=write_cursor(position_of(shown[-1])) if more else None)
