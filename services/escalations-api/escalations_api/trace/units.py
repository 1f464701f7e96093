"""A unit's path, and what a scanned text stands for."""

from typing import Any

from sqlalchemy import ColumnElement, Select, exists, or_, select

from escalations_api.domain.facts import FactKind, LoggedFact
from escalations_api.domain.holds import awaiting_rework
from escalations_api.domain.labels import contents_of
from escalations_api.domain.pruning import pruned_until
from escalations_api.domain.work import work_steps
from escalations_api.log import container_levels, holds, names, store
from escalations_api.tables import facts, unit_places
from escalations_api.trace import locations, lots, pruned
from escalations_api.trace.completeness import (
    Completeness,
    check_scope,
    refuse_unless_whole,
    unknown_lots,
)
from escalations_api.trace.models import Clearing, LookupResult, TracedUnit, UnitLocation, UnitReport
from escalations_api.trace.steps import steps_of
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, NotFound

MAX_FOUND = 200

_ROUTES = "SELECT * FROM unit_places WHERE company_id = $1 AND unit_id = $2 ORDER BY started_at"
_IS_KNOWN = """
SELECT EXISTS (SELECT FROM unit_places WHERE company_id = $1 AND unit_id = $2)
    OR EXISTS (SELECT FROM facts WHERE company_id = $1 AND unit_id = $2)
"""


def unknown_unit(unit_id: str) -> NotFound:
    return NotFound(
        phrase("Nothing is known of a unit {unit}. Check its id: case and spaces count.", unit=unit_id)
    )


async def find_unit_id(db: Database, company_id: str, id_or_name: str) -> str | None:
    if await db.value(_IS_KNOWN, company_id, id_or_name):
        return id_or_name
    named = await names.units_named(db, company_id, id_or_name, 2)
    if len(named) > 1:
        raise Conflict(
            phrase(
                "Several units are in the container {id_or_name}. Look it up, and ask for one by its id.",
                id_or_name=id_or_name,
            ),
            code="name-shared",
        )
    return named[0] if named else None


async def report(
    db: Database, completeness: Completeness, caller: Caller, id_or_name: str, *, partial: bool
) -> UnitReport:
    """The unit's own unknown lots are a doubt, but no cause for refusal: its steps show which they are."""
    access.to_trace(caller).require_anywhere()
    head = await completeness.catch_up()
    dead_letters = await completeness.read_dead_letters(caller.company_id)
    unit_id = await find_unit_id(db, caller.company_id, id_or_name)
    subject = unit_id or id_or_name
    head.doubts += [each.doubt(subject) for each in dead_letters if each.may_add_origins({subject})]
    if not partial:
        refuse_unless_whole(head)
    if unit_id is None:
        await pruned.refuse_if_any(db, caller.company_id, [id_or_name])
        raise unknown_unit(id_or_name)

    level = await container_levels.of_unit(db, caller.company_id, unit_id)
    logged = await store.facts_of_units(db, caller.company_id, [unit_id])
    routes = await db.all(UnitLocation, _ROUTES, caller.company_id, unit_id)
    [current] = (await locations.of_units(db, caller.company_id, [unit_id])).values()
    # A hold belongs to no line, nor need a name. A name counts only if nothing else places the unit.
    own = [fact for fact in logged if fact.kind not in (FactKind.HELD, FactKind.HOLD_RELEASED)]
    placed: list[UnitLocation | LoggedFact] = [*routes, *(f for f in own if f.kind != FactKind.NAMED)]
    check_scope(caller, id_or_name, ((each.site_id, each.line_id) for each in placed or own))
    work = work_steps(logged).values()
    for step in work:
        if level and step.origin.body.get("counted"):
            step.quantity = level
    head.doubts += [
        unknown_lots(unit_id, step.origin.station, step.origin.occurred_at) for step in work if step.in_doubt
    ]
    if until := pruned_until(logged):
        head.doubts.append(pruned.of_unit(unit_id, until))
    head.doubts += await pruned.of_origins(db, caller.company_id, [unit_id])
    return UnitReport(
        **dict(head),
        unit_id=unit_id,
        names=current["names"],
        filling=level is not None,
        packed_in=current.get("packed_in", []),
        rejected=any(step.rejects for step in work) or bool(awaiting_rework(logged)),
        clearings=[
            Clearing(by=fact.by, at=fact.recorded_at, note=fact.body["reason"])
            for fact in logged
            if fact.kind == FactKind.REJECT_CLEARED
        ],
        place=UnitLocation.model_validate(current),
        routes=routes,
        steps=steps_of(logged, work),
        lots=list(dict.fromkeys(used.lot for step in work for used in step.consumed)),
        correlation_ids=list(dict.fromkeys(each.correlation_id for each in placed if each.correlation_id)),
    )


async def look_up(db: Database, caller: Caller, text: str) -> LookupResult:
    async def places_where(condition: ColumnElement[bool]) -> list[UnitLocation]:
        return await db.all(UnitLocation, _current_places(caller).where(condition))

    async def traced(found: list[UnitLocation]) -> list[TracedUnit]:
        current = await locations.of_units(db, caller.company_id, [each.unit_id for each in found])
        return [TracedUnit(**fields) for fields in current.values()]

    place, named = unit_places.c, await names.units_named(db, caller.company_id, text, MAX_FOUND)
    in_container = or_(place.container == text, place.replaced_container == text)
    units = await places_where(place.unit_id == text) or await places_where(
        or_(in_container, place.unit_id.in_(named)) if named else in_container
    )
    if not units:
        unit_ids = await db.values(_traced_without_route(caller, [text, *named]))
        units = [UnitLocation(unit_id=unit_id) for unit_id in unit_ids]
    # A lot belongs to no line, so a role at any place is enough to recognize its name.
    has_role = access.to_see_work(caller)
    is_lot, similar = await lots.spellings(db, caller.company_id, text) if has_role else (False, [])
    carried = await places_where(place.carrier_id == text)
    own_facts = (
        await store.facts_of_units(db, caller.company_id, [units[0].unit_id]) if len(units) == 1 else []
    )
    return LookupResult(
        text=text,
        units=await traced(units),
        carried=await traced(carried),
        holds=await holds.touching(db, caller.company_id, text, [each.unit_id for each in carried])
        if has_role
        else [],
        package=await locations.package_summary(db, caller.company_id, text) if has_role else None,
        has_label=contents_of(own_facts) is not None,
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


def _traced_without_route(caller: Caller, unit_ids: list[str]) -> Select[*tuple[Any, ...]]:
    fact, place = facts.c, unit_places.c
    in_scope = access.to_trace(caller).covers_sql(fact.site_id, fact.line_id)
    has_route = exists().where(place.company_id == caller.company_id, place.unit_id == fact.unit_id)
    query = select(fact.unit_id).where(fact.company_id == caller.company_id, fact.unit_id.in_(unit_ids))
    return query.where(in_scope, ~has_route).distinct().order_by(fact.unit_id)
