"""A unit's path, and what a scanned text stands for."""

from sqlalchemy import or_, select

from escalations_api.rows.models import StoredRow
from escalations_api.rows.search import planned_afresh
from escalations_api.tables import rows
from escalations_api.trace import access, lots
from escalations_api.trace.models import Fact, Found, Place, UnitReport
from escalations_api.trace.steps import steps_of
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import QUALITY, Caller
from floorline_runtime.problems import NotFound

MOST_FOUND = 200

_FACTS = "SELECT * FROM trace_facts WHERE company_id = $1 AND unit_id = $2 ORDER BY at, entry::text"
_ROUTES = "SELECT * FROM unit_places WHERE company_id = $1 AND unit_id = $2 ORDER BY started_at"

_PRESENT_PLACES = f"""
SELECT * FROM unit_places AS place WHERE company_id = $1 AND {{column}} = $2 AND NOT EXISTS (
    SELECT FROM unit_places
    WHERE company_id = $1 AND unit_id = place.unit_id AND started_at > place.started_at
)
ORDER BY started_at DESC, unit_id LIMIT {MOST_FOUND}
"""

_IS_TRACED = "SELECT EXISTS (SELECT FROM trace_facts WHERE company_id = $1 AND unit_id = $2)"


async def report(db: Database, caller: Caller, unit_id: str) -> UnitReport:
    access.check_role(caller)
    await access.check_nothing_is_parked(db, caller.company_id, "unitId", unit_id)
    names_it = or_(*(rows.c.metadata.contains({"units": [unit]}) for unit in ({"unitId": unit_id}, unit_id)))
    async with planned_afresh(db) as tx:
        its_rows = await tx.all(
            StoredRow, select(rows).where(rows.c.company_id == caller.company_id, names_it)
        )
        facts = await tx.all(Fact, _FACTS, caller.company_id, unit_id)
        routes = await tx.all(Place, _ROUTES, caller.company_id, unit_id)
    known: list[StoredRow | Fact | Place] = [*routes, *its_rows, *facts]
    if not known:
        raise NotFound(f"Nothing is known of a unit {unit_id}. Check its id: case and spaces count.")
    access.check_reach(caller, unit_id, ((each.site_id, each.line_id) for each in known))
    return UnitReport(
        unit_id=unit_id,
        place=routes[-1] if routes else Place(unit_id=unit_id),
        routes=routes,
        steps=steps_of(unit_id, its_rows, facts),
        lots=list(dict.fromkeys(material.lot for fact in facts for material in fact.entry.materials)),
        correlation_ids=list(dict.fromkeys(each.correlation_id for each in known if each.correlation_id)),
    )


async def look_up(db: Database, caller: Caller, text: str) -> Found:
    async def places_by(column: str) -> list[Place]:
        places = await db.all(Place, _PRESENT_PLACES.format(column=column), caller.company_id, text)
        return [p for p in places if any(grant.covers(p.site_id, p.line_id) for grant in caller.grants)]

    units = await places_by("unit_id") or await places_by("container")
    if not units and caller.may(QUALITY) and await db.value(_IS_TRACED, caller.company_id, text):
        units = [Place(unit_id=text)]
    is_lot, similar = await lots.spellings(db, caller.company_id, text)
    return Found(
        text=text,
        units=units,
        carried=await places_by("carrier_id"),
        lot=is_lot,
        similar_lots=similar,
        may_trace=access.may_trace(caller),
    )
