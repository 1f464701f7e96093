"""Reads an escalation's history and items: first from its journal, then from the tables that follow it."""

from sqlalchemy import select

from escalations_api.domain import journal
from escalations_api.domain.escalation import StoredEscalation
from escalations_api.escalations.models import HistoryEntry, Item
from escalations_api.tables import history
from floorline_runtime.db.byte_limit import read_portion
from floorline_runtime.db.database import Queries
from floorline_runtime.db.paging import Page, Paging, page, read_cursor, write_cursor

#: In a cursor, a journal's entries are numbered from here, so that they come before the table's.
_FIRST_POSITION = -journal.MAX_BYTES

_READ_ITEMS = (
    "SELECT * FROM items WHERE escalation_id = $1 AND position > $2 AND position <= $3 ORDER BY position"
)


async def read_page(db: Queries, escalation: StoredEscalation, paging: Paging) -> Page[HistoryEntry]:
    keys = [history.c.position]
    [after] = read_cursor(paging.cursor, keys) if paging.cursor is not None else [_FIRST_POSITION - 1]
    unread = [
        (position, HistoryEntry.model_validate(entry._asdict()))
        for position, entry in enumerate(journal.entries(escalation.journal), _FIRST_POSITION)
        if position > after
    ]
    shown = [entry for _, entry in unread[: paging.limit]]
    if len(unread) <= paging.limit and not escalation.journal_full:
        return Page(items=shown, next_cursor=None)
    if len(shown) == paging.limit:
        return Page(items=shown, next_cursor=write_cursor([unread[paging.limit - 1][0]]))
    query = select(history).where(history.c.escalation_id == escalation.id)
    remaining = Paging(limit=paging.limit - len(shown), cursor=paging.cursor)
    rest = await page(db, HistoryEntry, query, remaining, by=keys, ascending=True)
    return Page(items=shown + rest.items, next_cursor=rest.next_cursor)


async def read_items(db: Queries, escalation: StoredEscalation) -> list[Item]:
    """Its first items. If they are fewer than `item_count`, `read_items_after` gives the next."""
    if not escalation.item_count:
        return []
    items = [
        Item.model_validate(
            {"key": detail["key"], "payload": item[0], "metadata": item[1], "by": by, "created_at": at}
        )
        for _, by, at, detail, item in journal.entries(escalation.journal)
        if item
    ]
    if len(items) < escalation.item_count:
        items += await read_items_after(db, escalation, len(items))
    return items


async def read_items_after(db: Queries, escalation: StoredEscalation, count: int) -> list[Item]:
    """A portion of those up to `item_count`, so that they match its facets even if more have been added."""
    rows, _ = await read_portion(db, _READ_ITEMS, escalation.id, count, escalation.item_count)
    return [Item.model_validate(dict(row)) for row in rows]
