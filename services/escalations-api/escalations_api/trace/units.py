"""A unit's path, and what a scanned text stands for."""

from typing import Any

from sqlalchemy import Column, Select, exists, or_, select

from escalations_api.domain.escalation import StoredEscalation
from escalations_api.planning import custom_plan_transaction
from escalations_api.tables import escalations, trace_facts, unit_places
from escalations_api.trace import completeness, lots
from escalations_api.trace.models import LookupResult, TraceFact, UnitLocation, UnitReport
from escalations_api.trace.steps import steps_of
from floorline_contracts.facets import Facet
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import NotFound

MAX_FOUND = 200

_FACTS = "SELECT * FROM trace_facts WHERE company_id = $1 AND unit_id = $2 ORDER BY at, entry::text"
_ROUTES = "SELECT * FROM unit_places WHERE company_id = $1 AND unit_id = $2 ORDER BY started_at"


async def report(db: Database, caller: Caller, unit_id: str) -> UnitReport:
    access.to_trace(caller).require_anywhere()
    await completeness.check_no_dead_letters(db, caller.company_id, "unitId", unit_id)
    lists_unit = or_(
        *(escalations.c.metadata.contains({Facet.UNITS: [unit]}) for unit in ({"unitId": unit_id}, unit_id))
    )
    async with custom_plan_transaction(db) as tx:
        unit_escalations = await tx.all(
            StoredEscalation,
            select(escalations).where(escalations.c.company_id == caller.company_id, lists_unit),
        )
        facts = await tx.all(TraceFact, _FACTS, caller.company_id, unit_id)
        routes = await tx.all(UnitLocation, _ROUTES, caller.company_id, unit_id)
    known: list[StoredEscalation | TraceFact | UnitLocation] = [*routes, *unit_escalations, *facts]
    if not known:
        raise NotFound(f"Nothing is known of a unit {unit_id}. Check its id: case and spaces count.")
    completeness.check_scope(caller, unit_id, ((each.site_id, each.line_id) for each in known))
    return UnitReport(
        unit_id=unit_id,
        place=routes[-1] if routes else UnitLocation(unit_id=unit_id),
        routes=routes,
        steps=steps_of(unit_id, unit_escalations, facts),
        lots=list(dict.fromkeys(material.lot for fact in facts for material in fact.entry.materials)),
        correlation_ids=list(dict.fromkeys(each.correlation_id for each in known if each.correlation_id)),
    )


async def look_up(db: Database, caller: Caller, text: str) -> LookupResult:
    async def places_by(column: Column[str]) -> list[UnitLocation]:
        return await db.all(UnitLocation, _current_places(caller).where(column == text))

    units = await places_by(unit_places.c.unit_id) or await places_by(unit_places.c.container)
    if not units and await db.value(_is_traced_without_route(caller, text)):
        units = [UnitLocation(unit_id=text)]
    # A lot belongs to no line, so a role at any place is enough to recognize its name.
    has_role = access.to_see_work(caller)
    is_lot, similar = await lots.spellings(db, caller.company_id, text) if has_role else (False, [])
    return LookupResult(
        text=text,
        units=units,
        carried=await places_by(unit_places.c.carrier_id),
        lot=is_lot,
        similar_lots=similar,
        may_trace=bool(access.to_trace(caller)),
    )


def _current_places(caller: Caller) -> Select[*tuple[Any, ...]]:
    """Each unit's place on its latest route, if the caller has a role there."""
    place, other = unit_places.c, unit_places.alias().c
    has_later_route = exists().where(
        other.company_id == place.company_id,
        other.unit_id == place.unit_id,
        other.started_at > place.started_at,
    )
    in_scope = access.to_see_work(caller).covers_sql(place.site_id, place.line_id)
    query = select(unit_places).where(place.company_id == caller.company_id, in_scope, ~has_later_route)
    return query.order_by(place.started_at.desc(), place.unit_id).limit(MAX_FOUND)


def _is_traced_without_route(caller: Caller, unit_id: str) -> Select[*tuple[Any, ...]]:
    fact, place = trace_facts.c, unit_places.c
    in_scope = access.to_trace(caller).covers_sql(fact.site_id, fact.line_id)
    return select(
        exists().where(fact.company_id == caller.company_id, fact.unit_id == unit_id, in_scope)
        & ~exists().where(place.company_id == caller.company_id, place.unit_id == unit_id)
    )
