"""Where units are now: their place on their latest route, their packages and their holds."""

from collections.abc import Collection

from escalations_api.log import genealogy, holds, packing
from escalations_api.trace.models import PackageSummary
from floorline_contracts.base import JsonObject
from floorline_runtime.access import Place
from floorline_runtime.db.database import Queries

_LOCATIONS = """
SELECT key AS unit_id, coalesce(status, 'unknown') AS status, station, next_station, site_id, line_id,
    route_id, order_ref, carrier_id, container, booking, correlation_id, since,
    ARRAY(SELECT name FROM unit_names WHERE company_id = $1 AND unit_id = key ORDER BY name) AS names
FROM unnest($2::text[]) AS key LEFT JOIN LATERAL (
    SELECT * FROM unit_places WHERE company_id = $1 AND unit_id = key ORDER BY started_at DESC LIMIT 1
) AS place ON true
"""
# A name comes from a write, which may belong to no line. It counts only if nothing else places the unit.
_LAST_PLACES = """
SELECT key, site_id, line_id FROM unnest($2::text[]) AS key LEFT JOIN LATERAL (
    (SELECT site_id, line_id FROM unit_places WHERE company_id = $1 AND unit_id = key
        ORDER BY started_at DESC LIMIT 1)
    UNION ALL
    (SELECT site_id, line_id FROM facts WHERE company_id = $1 AND unit_id = key AND site_id IS NOT NULL
        ORDER BY kind = 'named', position DESC LIMIT 1)
    LIMIT 1
) AS place ON true
"""


async def of_units(db: Queries, company_id: str, unit_ids: list[str]) -> dict[str, JsonObject]:
    """The fields of each one's `TracedUnit`, in the order given."""
    if not unit_ids:
        return {}
    rows = {row["unit_id"]: dict(row) for row in await db.rows(_LOCATIONS, company_id, unit_ids)}
    for unit_id, package_ids in (await packing.around_units(db, company_id, unit_ids)).items():
        rows[unit_id]["packed_in"] = package_ids
    for unit_id, covered in (await holds.of_units(db, company_id, unit_ids)).items():
        if covered.open:
            rows[unit_id] |= {"status": "held", "holds": covered.open}
        elif covered.scrapped:
            rows[unit_id]["status"] = "scrapped"
    return {unit_id: rows[unit_id] for unit_id in unit_ids}


async def last_places(db: Queries, company_id: str, unit_ids: Collection[str]) -> dict[str, Place]:
    """The site and line of each unit's latest route or, if it has had none, of its latest fact."""
    return {
        unit_id: Place(site_id, line_id)
        for chunk in genealogy.chunks(unit_ids)
        for unit_id, site_id, line_id in await db.rows(_LAST_PLACES, company_id, chunk)
    }


async def package_summary(db: Queries, company_id: str, package_id: str) -> PackageSummary | None:
    around = await packing.around_packages(db, company_id, [package_id])
    if not around:
        return None
    unit_ids = (await packing.contents(db, company_id, [package_id]))[package_id]
    return PackageSummary(package_id=package_id, packed_in=around[package_id], unit_count=len(unit_ids))
