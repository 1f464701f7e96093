"""Stores and reads events."""

from collections.abc import Container, Sequence

from sqlalchemy import select

from floorline_runtime.db.database import Queries, Record
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.problems import NotFound
from webhook_dispatcher.domain.events import StoredEvent
from webhook_dispatcher.events.models import EventFilter, EventRecord
from webhook_dispatcher.tables import events

#: A `StoredEvent`'s fields, in their order, from a table with the alias `event`.
COLUMNS = """
event.id, event.type, event.timestamp, event.source, event.correlation_id,
event.data::text, event.linked::text
"""

_ADD = """
INSERT INTO events (
    company_id, id, type, timestamp, source, correlation_id, data, linked, unwanted, created_at
)
SELECT $1, id, type, timestamp, source, correlation_id, data::json, linked::json,
       source = 'floorline' AND NOT matched, clock_timestamp()
FROM unnest(
    $2::text[], $3::text[], $4::timestamptz[], $5::text[], $6::text[], $7::text[], $8::text[], $9::bool[]
) AS new (id, type, timestamp, source, correlation_id, data, linked, matched)
ON CONFLICT DO NOTHING
RETURNING id
"""


def from_row(row: Record) -> StoredEvent:
    """The event in a row that ends with `COLUMNS`."""
    return StoredEvent(*row[-7:])


async def add(
    db: Queries, company_id: str, new_events: Sequence[StoredEvent], matched: Container[str]
) -> set[str]:
    """Returns the ids that were new. `matched` has the ids of the events that some webhook matches."""
    rows = (
        (e.id, e.type, e.timestamp, e.source, e.correlation_id, e.data, e.linked, e.id in matched)
        for e in new_events
    )
    return set(await db.values(_ADD, company_id, *zip(*rows, strict=True)))


async def read(db: Queries, company_id: str, event_id: str) -> EventRecord:
    event = await db.first(EventRecord, select(events).filter_by(company_id=company_id, id=event_id))
    if event is None:
        raise NotFound(f"There is no event {event_id}. GET /api/events lists those that are still kept.")
    return event


async def find(db: Queries, company_id: str, filters: EventFilter) -> Page[EventRecord]:
    query = select(events).where(
        events.c.company_id == company_id, events.c.source != "test", *matching((events.c.type, filters.type))
    )
    return await page(db, EventRecord, query, filters, by=(events.c.created_at, events.c.id))
