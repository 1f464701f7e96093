"""Lists of rows, cut to what the caller may see."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, and_, exists, false, func, literal_column, or_, select, true

from escalations_api.rows.access import may_park
from escalations_api.rows.facets import MAX_BYTES
from escalations_api.tables import rows
from floorline_contracts.base import JsonObject, Key, Name
from floorline_contracts.escalations import Escalation, EscalationStatus
from floorline_contracts.exact_json import BadJson, parse
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.paging import Correlated, Page, matching, page
from floorline_runtime.identity.caller import QUALITY, Caller, Grant
from floorline_runtime.identity.tables import users
from floorline_runtime.problems import Invalid

#: Spelled out, since Postgres can use a partial index only for a value that it sees when it plans.
PENDING = rows.c.status == literal_column("'pending'")

_FOR_A_MACHINE = exists().where(
    users.c.company_id == rows.c.company_id,
    users.c.machine_of == func.concat(rows.c.site_id, "/", rows.c.line_id),
    literal_column("users.roles -> 0 ->> 'role'") == rows.c.role,
    ~users.c.disabled,
)


class RowFilter(Correlated):
    facets: str | None = Field(
        None,
        max_length=MAX_BYTES,
        description="A JSON object that `metadata` must contain",
        examples=['{"lots":["LOT-7"]}'],
    )
    role: list[Name] = Field([], max_length=100, description="Repeat it for any of several")
    type: Name | None = None
    subtype: Name | None = None
    status: EscalationStatus | None = None
    key: Key | None = None
    priority: int | None = Field(None, ge=1, le=4)
    site_id: Name | None = None
    line_id: Name | None = None
    workable: bool = Field(False, description="Only pending rows that you may answer")
    available: bool = Field(False, description="Only pending rows that you may answer and nobody holds")
    mine: bool = Field(False, description="Only pending rows that you hold")
    for_people: bool = Field(False, description="Leave out rows on a machine's role")
    order: Literal["newest", "urgent"] = Field(
        "newest", description="`urgent` is by priority, then oldest first"
    )


@asynccontextmanager
async def planned_afresh(db: Database) -> AsyncIterator[Tx]:
    """A lot is on a few rows and a site on most. A plan kept from one would be a full scan for the other."""
    async with db.transaction() as tx:
        await tx.execute("SET LOCAL plan_cache_mode = force_custom_plan")
        yield tx


async def search(db: Database, caller: Caller, wanted: RowFilter) -> Page[Escalation]:
    query = select(rows).where(*_conditions(caller, wanted))
    async with planned_afresh(db) as tx:
        if wanted.order == "urgent":
            return await page(tx, Escalation, query, wanted, by=(rows.c.priority, rows.c.id), ascending=True)
        return await page(tx, Escalation, query, wanted)


def readable(caller: Caller) -> ColumnElement[bool]:
    """Rows that one of the caller's grants lets them read."""
    quality = [_at(grant) for grant in caller.grants if grant.role == QUALITY and grant.access == "work"]
    parked = [rows.c.parker_id == caller.user_id] if may_park(caller) else []
    return and_(rows.c.company_id == caller.company_id, or_(_workable(caller), *quality, *parked))


def _workable(caller: Caller) -> ColumnElement[bool]:
    if caller.is_admin:
        return true()
    return or_(false(), *(and_(rows.c.role == g.role, _at(g)) for g in caller.grants if g.access == "work"))


def _at(grant: Grant) -> ColumnElement[bool]:
    return and_(true(), *matching((rows.c.site_id, grant.site_id), (rows.c.line_id, grant.line_id)))


def _conditions(caller: Caller, wanted: RowFilter) -> list[ColumnElement[Any]]:
    if wanted.workable or wanted.available or wanted.mine:
        conditions = [rows.c.company_id == caller.company_id, PENDING, _workable(caller)]
    else:
        conditions = [readable(caller)]
    conditions += matching(
        (rows.c.type, wanted.type),
        (rows.c.subtype, wanted.subtype),
        (rows.c.status, wanted.status),
        (rows.c.key, wanted.key),
        (rows.c.priority, wanted.priority),
        (rows.c.site_id, wanted.site_id),
        (rows.c.line_id, wanted.line_id),
    )
    if wanted.role:
        conditions.append(rows.c.role.in_(wanted.role))
    if wanted.facets is not None:
        conditions.append(rows.c.metadata.contains(read_facets(wanted.facets)))
    if wanted.available:
        conditions.append(or_(rows.c.claimed_until.is_(None), rows.c.claimed_until <= func.now()))
    if wanted.mine:
        by_gateway = [and_(rows.c.claimant_id.is_(None), rows.c.claimed_by == caller.name)]
        holds = or_(rows.c.claimant_id == caller.user_id, *(by_gateway if caller.is_machine else []))
        conditions += [holds, rows.c.claimed_until > func.now()]
    if wanted.for_people:
        conditions.append(~_FOR_A_MACHINE)
    return conditions


def read_facets(text: str) -> JsonObject:
    """A recall must neither fall back to everything, nor find nothing because of how it was written."""
    try:
        facets = parse(text.encode())
    except BadJson as error:
        raise _bad_facets(str(error)) from None
    if not isinstance(facets, dict) or _has_a_hole(facets):
        raise _bad_facets("must be an object with no empty object or list in it.")
    lots = facets.get("lots", [])
    if not isinstance(lots, list) or not all(isinstance(lot, str) for lot in lots):
        raise _bad_facets("lots is always a list of text.")
    return facets


def _bad_facets(cause: str) -> Invalid:
    example = 'Write an object such as {"lots":["LOT-7"]}.'
    return Invalid(f"facets: {cause} {example}", code="bad-facets", field="facets")


def _has_a_hole(value: object) -> bool:
    if not isinstance(value, dict | list):
        return False
    return not value or any(map(_has_a_hole, value.values() if isinstance(value, dict) else value))
