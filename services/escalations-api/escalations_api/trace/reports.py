"""A lot's recall report and a unit's path. Each is whole, or refused."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import or_, select

from escalations_api.rows.models import StoredRow
from escalations_api.rows.search import planned_afresh
from escalations_api.tables import rows
from escalations_api.trace.models import Fact, Found, LotReport, LotUnit, Place, UnitReport
from escalations_api.trace.steps import steps_of
from floorline_runtime.db.database import Database, Record
from floorline_runtime.identity.caller import QUALITY, Caller
from floorline_runtime.problems import Forbidden, NotFound

MOST_FOUND = 200

_LOT = """
SELECT used.unit_id, uses, used_at, coalesce(status, 'unknown') AS status, station, next_station, site_id,
    line_id, route_id, order_ref, carrier_id, container, booking, correlation_id, since
FROM (
    SELECT unit_id, json_agg(json_build_array(site_id, line_id)) AS used_at,
        json_agg(json_build_object('materials', materials, 'machine', machine, 'at', at) ORDER BY at) AS uses
    FROM (
        SELECT unit_id, site_id, line_id, entry ->> 'machine' AS machine, min(at) AS at,
            array_agg(DISTINCT material) AS materials
        FROM lot_uses JOIN trace_facts USING (company_id, unit_id, digest), unnest(materials) AS material
        WHERE company_id = $1 AND lot = $2
        GROUP BY 1, 2, 3, 4, coalesce(entry ->> 'jobId', row_id)
    ) AS jobs GROUP BY unit_id
) AS used LEFT JOIN LATERAL (
    SELECT * FROM unit_places WHERE company_id = $1 AND unit_id = used.unit_id
    ORDER BY started_at DESC LIMIT 1
) AS place ON true
ORDER BY used.unit_id
"""

_FACTS = "SELECT * FROM trace_facts WHERE company_id = $1 AND unit_id = $2 ORDER BY at, entry::text"
_ROUTES = "SELECT * FROM unit_places WHERE company_id = $1 AND unit_id = $2 ORDER BY started_at"

_PRESENT_PLACES = f"""
SELECT * FROM unit_places AS place WHERE company_id = $1 AND {{column}} = $2 AND NOT EXISTS (
    SELECT FROM unit_places
    WHERE company_id = $1 AND unit_id = place.unit_id AND started_at > place.started_at
)
ORDER BY started_at DESC, unit_id LIMIT {MOST_FOUND}
"""

_TRACED = """
SELECT EXISTS (SELECT FROM lot_uses WHERE company_id = $1 AND lot = $2),
    EXISTS (SELECT FROM trace_facts WHERE company_id = $1 AND unit_id = $2)
"""


def _may_trace(caller: Caller) -> bool:
    return caller.is_admin or any(grant.role == QUALITY and grant.access == "work" for grant in caller.grants)


def _check_role(caller: Caller) -> None:
    if not _may_trace(caller):
        raise Forbidden(f"This needs the role {QUALITY}. Ask an admin to grant it.")


def _check_reach(caller: Caller, subject: str, places: Iterable[tuple[str | None, str | None]]) -> None:
    if not all(caller.may(QUALITY, *place) for place in set(places)):
        raise Forbidden(
            f"The trace of {subject} goes beyond your sites and lines, and part of one would mislead."
            f" Ask somebody whose {QUALITY} role covers the whole company.",
            code="report-not-whole",
        )


async def read_lot(db: Database, caller: Caller, lot: str) -> list[Record]:
    _check_role(caller)
    async with planned_afresh(db) as tx:
        return await tx.rows(_LOT, caller.company_id, lot)


def lot_report(caller: Caller, lot: str, records: list[Record]) -> LotReport:
    used_at = [(site_id, line_id) for record in records for site_id, line_id in record["used_at"]]
    units = [LotUnit.model_validate(dict(record)) for record in records]
    _check_reach(caller, lot, [*used_at, *((unit.site_id, unit.line_id) for unit in units if unit.route_id)])
    return LotReport(lot=lot, count=len(units), statuses=Counter(unit.status for unit in units), units=units)


async def unit_report(db: Database, caller: Caller, unit_id: str) -> UnitReport:
    _check_role(caller)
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
    _check_reach(caller, unit_id, ((each.site_id, each.line_id) for each in known))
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
    [(is_lot, is_traced)] = await db.rows(_TRACED, caller.company_id, text)
    if is_traced and not units and caller.may(QUALITY):
        units = [Place(unit_id=text)]
    carried = await places_by("carrier_id")
    return Found(text=text, units=units, carried=carried, lot=is_lot, may_trace=_may_trace(caller))
