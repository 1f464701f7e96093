"""Reads holds and their units, as far as the caller may see them."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, any_, bindparam, case, exists, func, or_, select, true
from sqlalchemy.dialects.postgresql import ARRAY

from escalations_api.domain.holds import StoredHold, listed
from escalations_api.holds.models import Hold, HoldCounts, HoldFilters, HoldUnit, HoldUnitFilters
from escalations_api.log import genealogy, packing
from escalations_api.tables import hold_units, holds, unit_places
from escalations_api.trace import locations
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.db.database import Queries, Record
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Invalid, NotFound

_COUNTS = """
SELECT hold_id, count(*) AS units, count(*) FILTER (WHERE decision IS NULL) AS held,
    count(found_at) FILTER (WHERE decision IS NULL) AS found, count(decision) AS released
FROM hold_units WHERE hold_id = ANY ($1) GROUP BY hold_id
"""
_NO_UNITS = HoldCounts(units=0, held=0, found=0, released=0)

_unit = hold_units.c
_route = (
    select(unit_places)
    .where(unit_places.c.company_id == _unit.company_id, unit_places.c.unit_id == _unit.unit_id)
    .order_by(unit_places.c.started_at.desc())
    .limit(1)
    .correlate(hold_units)
    .lateral("route")
)
_PLACED_UNITS = hold_units.outerjoin(_route, true())
_SITE, _LINE, _STATION = (
    case((_route.c.route_id.is_(None), _unit[name]), else_=_route.c[name]).label(name)
    for name in ("site_id", "line_id", "station")
)


def _is_at_callers_place(caller: Caller) -> ColumnElement[bool]:
    return access.to_see_work(caller).covers_sql(_SITE, _LINE)


def _visible_holds(caller: Caller) -> Select[*tuple[Any, ...]]:
    """A lot belongs to no line, so anybody with a role sees its hold. Others are seen where a unit is."""
    scope = access.to_see_work(caller).require_anywhere()
    query = select(holds).where(holds.c.company_id == caller.company_id)
    if scope.covers():
        return query
    has_unit_there = (
        exists().select_from(_PLACED_UNITS).where(_unit.hold_id == holds.c.id, _is_at_callers_place(caller))
    )
    return query.where(or_(holds.c.lot.is_not(None), holds.c.by == caller.name, has_unit_there))


async def require(db: Queries, caller: Caller, hold_id: str) -> StoredHold:
    if hold := await db.first(StoredHold, _visible_holds(caller).where(holds.c.id == hold_id)):
        return hold
    raise NotFound(phrase("There is no hold {hold_id} at your sites and lines.", hold_id=hold_id))


async def with_counts(db: Queries, stored: Sequence[StoredHold]) -> list[Hold]:
    counts = {row["hold_id"]: dict(row) for row in await db.rows(_COUNTS, [hold.id for hold in stored])}
    return [
        Hold.model_validate(
            dict(hold)
            | {
                "status": "released" if hold.ended_at else "open",
                "in_force": not (hold.ended_at or hold.waiting_for),
                "waiting_for": hold.waiting_for,
                "counts": counts.get(hold.id, _NO_UNITS),
            }
        )
        for hold in stored
    ]


async def search(db: Queries, caller: Caller, filters: HoldFilters) -> Page[Hold]:
    is_open = None if filters.status is None else filters.status == "open"
    wanted = matching((holds.c.lot, filters.lot), (holds.c.ended_at.is_(None), is_open))
    found = await page(db, StoredHold, _visible_holds(caller).where(*wanted), filters)
    return Page(items=await with_counts(db, found.items), next_cursor=found.next_cursor)


async def units_by_place(
    db: Queries, caller: Caller, hold: StoredHold, filters: HoldUnitFilters
) -> Page[HoldUnit]:
    """Units in the same package come together, as do the packages on one pallet."""
    release = {
        "decision": _unit.decision,
        "note": _unit.note,
        "by": _unit.released_by,
        "at": _unit.released_at,
    }
    query = (
        select(
            *_unit["unit_id", "held_at"],
            *(_SITE, _LINE, _STATION),
            _route.c.correlation_id,
            _object_or_null({"by": _unit.found_by, "at": _unit.found_at}).label("found"),
            _object_or_null(release).label("release"),
        )
        .select_from(_PLACED_UNITS)
        .where(_unit.hold_id == hold.id, _is_at_callers_place(caller))
        .where(
            *matching(
                (_unit.found_at.is_not(None), filters.found), (_unit.decision.is_not(None), filters.released)
            )
        )
    )
    outermost = _unit.packages[func.cardinality(_unit.packages)]
    place = [
        func.coalesce(each, "", type_=Text) for each in (_SITE, _LINE, _STATION, outermost, _unit.packages[1])
    ]
    found = await page(db, HoldUnit, query, filters, by=[*place, _unit.unit_id], ascending=True)
    current = await locations.of_units(db, hold.company_id, [unit.unit_id for unit in found.items])
    units = [
        HoldUnit(**current[unit.unit_id] | unit.model_dump(by_alias=False, exclude_unset=True))
        for unit in found.items
    ]
    return Page(items=units, next_cursor=found.next_cursor)


def _object_or_null(fields: dict[str, Any]) -> ColumnElement[Any]:
    return case(
        (fields["at"].is_not(None), func.json_build_object(*(x for pair in fields.items() for x in pair)))
    )


async def placed_units(
    db: Queries, hold: StoredHold, unit_ids: Collection[str] | None = None
) -> list[Record]:
    """Those of the units that the hold has covered, by default all, each with its place and its decision."""
    query = select(*_unit["unit_id", "decision", "released_by"], _SITE, _LINE).select_from(_PLACED_UNITS)
    if unit_ids is not None:
        query = query.where(_unit.unit_id == any_(bindparam("unit_ids", list(unit_ids), ARRAY(Text))))
    return await db.rows(query.where(_unit.hold_id == hold.id).order_by(_unit.unit_id))


async def units_named(db: Queries, company_id: str, names: Collection[str]) -> dict[str, list[str]]:
    """The units that each id, container number or package stands for. Unknown names are left out."""
    units = await genealogy.resolve_units(db, company_id, names)
    for package_id, contents in (await packing.contents(db, company_id, names)).items():
        units[package_id] = [*units.get(package_id, []), *contents]
    return units


async def covered_units(db: Queries, hold: StoredHold, names: Collection[str]) -> list[Record]:
    """`placed_units` for what a person has scanned. Refuses a name that stands for none of the hold's."""
    named = await units_named(db, hold.company_id, names)
    rows = await placed_units(db, hold, {unit_id for each in named.values() for unit_id in each})
    covered = {row["unit_id"] for row in rows}
    if strangers := {name for name in names if covered.isdisjoint(named.get(name, ()))}:
        raise Invalid(
            phrase("This hold does not cover {names_list}.", names_list=listed(strangers)),
            code="unit-not-held",
            field="units",
        )
    return rows
