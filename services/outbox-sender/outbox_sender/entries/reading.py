"""Lists and histories, cut to the caller's company and sites."""

from sqlalchemy import ColumnElement, func, select

from floorline_contracts.writes import Move, State, Write
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Correlated, ItemT, Page, matching, page
from floorline_runtime.identity.caller import Caller
from outbox_sender import access
from outbox_sender.entries.desk import missing
from outbox_sender.entries.models import Entry, EntryFilter, Noun, Period, Step
from outbox_sender.entries.states import FINAL, NEXT, REJECTED
from outbox_sender.tables import entries, steps


def _visible(caller: Caller) -> ColumnElement[bool]:
    return (entries.c.company_id == caller.company_id) & access.to_read(caller).within(entries.c.site_id)


def _of_noun(noun: Noun) -> ColumnElement[bool]:
    """By the id's prefix, so that an index finds a few moves among many writes."""
    return (entries.c.id > f"{noun}_") & (entries.c.id < f"{noun}_~")


async def one(db: Database, caller: Caller, noun: Noun, entry_id: str) -> Write | Move:
    reach = access.to_read(caller)
    entry = await db.first(
        Entry, "SELECT * FROM entries WHERE id = $1 AND company_id = $2", entry_id, caller.company_id
    )
    if not entry or entry.noun != noun:
        raise missing(noun, entry_id)
    reach.require(entry.site_id)
    return entry.shown()


async def listed(
    db: Database, caller: Caller, noun: Noun, model: type[ItemT], wanted: EntryFilter
) -> Page[ItemT]:
    filters = type(wanted).model_fields.keys() - Correlated.model_fields.keys() - {"state"}
    query = select(entries).where(
        _visible(caller),
        _of_noun(noun),
        *matching(*((entries.c[name], getattr(wanted, name)) for name in sorted(filters))),
    )
    if states := [s for state in wanted.state for s in (REJECTED if state == "rejected" else [state])]:
        query = query.where(entries.c.state.in_(states))
    return await page(db, model, query, wanted)


async def counts(db: Database, caller: Caller, noun: Noun, period: Period) -> dict[State, int]:
    query = select(entries.c.state, func.count()).where(_visible(caller), _of_noun(noun))
    if period.since:
        query = query.where((entries.c.updated_at >= period.since) | entries.c.state.not_in(FINAL))
    return dict.fromkeys(NEXT, 0) | {row[0]: row[1] for row in await db.rows(query.group_by(entries.c.state))}


async def history(db: Database, caller: Caller, which: ColumnElement[bool], wanted: Correlated) -> Page[Step]:
    query = (
        select(steps, entries.c.kind, entries.c.container, entries.c.master_unit, entries.c.correlation_id)
        .join_from(steps, entries)
        .where(_visible(caller), which)
    )
    return await page(db, Step, query, wanted)
