"""Stores and searches the bundles of events that no webhook wanted."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.byte_limit import MAX_BYTES
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.db.paging import Page, write_cursor
from webhook_dispatcher.domain.bundles import BusEvent, label_for, labels_of, pack, unpack
from webhook_dispatcher.events.models import EventFilter, EventRecord

#: A list's sort key: when the event was accepted, and its id.
Position = tuple[datetime, str]

_RECENT_BUNDLES = 2000

_ADD = """
INSERT INTO event_bundles (company_id, created_at, first_id, last_id, labels, events)
VALUES ($1, clock_timestamp(), $2, $3, $4, $5)
"""
_READ = "SELECT events FROM event_bundles WHERE company_id = $1 AND created_at = $2"
# Ids sort by the time at which they were made, so few bundles span any one.
_SPANNING = """
SELECT created_at FROM event_bundles WHERE company_id = $1 AND last_id >= $2 AND first_id <= $2
"""

# A common label is found soonest by time, and a rare one by the index of labels. The planner cannot tell
# which it has been given, so each way is a statement of its own.
_RECENT = """
SELECT created_at, labels @> $3 FROM event_bundles WHERE company_id = $1 AND created_at <= $2
ORDER BY created_at DESC LIMIT $4
"""
_OLDER = """
WITH labelled AS MATERIALIZED (SELECT company_id, created_at FROM event_bundles WHERE labels @> $3)
SELECT created_at FROM labelled WHERE company_id = $1 AND created_at < $2 ORDER BY created_at DESC
"""


async def add(tx: Tx, company_id: str, events: Sequence[BusEvent]) -> None:
    """Call it under the company's lock, which keeps its bundles' times apart."""
    if events:
        ids = [event.id for event in events]
        await tx.execute(_ADD, company_id, min(ids), max(ids), labels_of(events), pack(events))


async def read(db: Queries, company_id: str, event_id: str) -> EventRecord | None:
    for created_at in await db.values(_SPANNING, company_id, event_id):
        for event in await _events_in(db, company_id, created_at):
            if event["id"] == event_id:
                return EventRecord.model_validate(event)
    return None


async def find(db: Queries, company_id: str, filters: EventFilter, before: Position) -> Page[EventRecord]:
    """Newest first, and within the same limit of bytes as any page."""
    wanted = filters.model_dump(include={"type", "correlation_id"}, exclude_none=True, by_alias=False)
    found: list[EventRecord] = []
    size = 0
    async for created_at in _labelled(db, company_id, list(map(label_for, wanted.values())), before[0]):
        for event in reversed(await _events_in(db, company_id, created_at)):
            if (event["created_at"], event["id"]) < before and wanted.items() <= event.items():
                if len(found) == filters.limit or size > MAX_BYTES:
                    return Page(items=found, next_cursor=write_cursor(position_of(found[-1])))
                found.append(EventRecord.model_validate(event))
                size += len(dumps(event))
    return Page(items=found, next_cursor=None)


def position_of(event: EventRecord) -> Position:
    return event.created_at, event.id


async def _labelled(
    db: Queries, company_id: str, labels: list[int], until: datetime
) -> AsyncIterator[datetime]:
    """The times of the bundles that have all of the labels, newest first."""
    recent = await db.rows(_RECENT, company_id, until, labels, _RECENT_BUNDLES)
    for created_at, is_labelled in recent:
        if is_labelled:
            yield created_at
    if len(recent) == _RECENT_BUNDLES:
        for created_at in await db.values(_OLDER, company_id, recent[-1]["created_at"], labels):
            yield created_at


async def _events_in(db: Queries, company_id: str, created_at: datetime) -> list[JsonObject]:
    """Empty if it has just been pruned."""
    packed = await db.value(_READ, company_id, created_at)
    return unpack(packed, created_at) if packed else []
