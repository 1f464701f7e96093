"""The API's reads of entries, limited to the caller's company, sites and lines."""

from sqlalchemy import ColumnElement, func, select

from floorline_contracts.writes import Move, State, Write
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Correlated, ItemT, Page, matching, page
from floorline_runtime.identity.caller import Caller
from outbox_sender.domain.entry import Noun
from outbox_sender.domain.states import FINAL, REJECTED, TRANSITIONS
from outbox_sender.entries import store
from outbox_sender.entries.models import EntryFilter, EntryPeriod, EntryStep, WriteFilter
from outbox_sender.tables import entries, steps
from outbox_sender.workcenters.lines import may_approve, visible_to


def _has_noun(noun: Noun) -> ColumnElement[bool]:
    """Tests the id's prefix, so that an index finds a few moves among many writes."""
    return (entries.c.id > f"{noun}_") & (entries.c.id < f"{noun}_~")


async def read_entry(db: Database, caller: Caller, noun: Noun, entry_id: str) -> Write | Move:
    scope = access.to_see_work(caller).require_anywhere()
    found = await store.by_id(db, caller.company_id, entry_id)
    if not found or found.entry.noun != noun:
        raise store.not_found(noun, entry_id)
    scope.require_workcenter(found.entry.site_id, found.line_ids)
    return found.entry.to_public()


async def list_entries(
    db: Database, caller: Caller, noun: Noun, model: type[ItemT], filters: EntryFilter
) -> Page[ItemT]:
    columns = type(filters).model_fields.keys() - Correlated.model_fields.keys() - {"state", "approvable"}
    query = visible_to(caller, select(entries), entries.c.workcenter).where(
        _has_noun(noun), *matching(*((entries.c[name], getattr(filters, name)) for name in sorted(columns)))
    )
    if states := [s for state in filters.state for s in (REJECTED if state == "rejected" else [state])]:
        query = query.where(entries.c.state.in_(states))
    if isinstance(filters, WriteFilter) and filters.approvable:
        query = query.where(entries.c.state == "awaiting_approval", may_approve(caller, entries.c.workcenter))
    return await page(db, model, query, filters)


async def count_by_state(db: Database, caller: Caller, noun: Noun, period: EntryPeriod) -> dict[State, int]:
    query = visible_to(caller, select(entries.c.state, func.count()), entries.c.workcenter).where(
        _has_noun(noun)
    )
    if period.since:
        query = query.where((entries.c.updated_at >= period.since) | entries.c.state.not_in(FINAL))
    counts = {row[0]: row[1] for row in await db.rows(query.group_by(entries.c.state))}
    return dict.fromkeys(TRANSITIONS, 0) | counts


async def list_steps(
    db: Database, caller: Caller, condition: ColumnElement[bool], paging: Correlated
) -> Page[EntryStep]:
    """The history of every entry that meets the condition."""
    query = (
        select(steps, entries.c.kind, entries.c.container, entries.c.master_unit, entries.c.correlation_id)
        .join_from(steps, entries)
        .where(condition)
    )
    return await page(db, EntryStep, visible_to(caller, query, entries.c.workcenter), paging)
