"""Records what units consumed and where they are."""

from collections.abc import Sequence

from escalations_api.domain.commands import EscalationChange
from escalations_api.trace.lots import normalize
from floorline_contracts.lines import UnitMoved
from floorline_runtime.db.database import Tx

# A job's entry is the same fact on whichever escalation reports it. One with no job is its escalation's own.
_ADD_FACTS = """
WITH added AS (
    INSERT INTO trace_facts
        (company_id, unit_id, digest, entry, escalation_id, site_id, line_id, correlation_id, by, at)
    SELECT company_id, unit_id,
        sha256(convert_to(entry::jsonb::text || coalesce(entry ->> 'jobId', escalation_id), 'UTF8')),
        entry, escalation_id, site_id, line_id, correlation_id, by, at
    FROM json_populate_recordset(NULL::trace_facts, $1) ORDER BY 1, 2, 3, at
    ON CONFLICT DO NOTHING
    RETURNING company_id, unit_id, digest, entry
), named AS (
    INSERT INTO lots SELECT * FROM json_populate_recordset(NULL::lots, $2) ORDER BY 1, 2, 3
    ON CONFLICT DO NOTHING
)
INSERT INTO lot_uses (company_id, lot, unit_id, digest, materials)
SELECT company_id, used.lot, unit_id, digest, array_agg(DISTINCT used.material)
FROM added, json_to_recordset(entry -> 'materials') AS used (material text, lot text)
GROUP BY 1, 2, 3, 4
"""

_UPSERT_PLACES = """
INSERT INTO unit_places AS old SELECT * FROM json_populate_recordset(NULL::unit_places, $1)
ON CONFLICT (company_id, unit_id, route_id) DO UPDATE SET
    carrier_id = excluded.carrier_id, container = excluded.container, status = excluded.status,
    station = excluded.station, next_station = excluded.next_station, booking = excluded.booking,
    since = CASE WHEN (old.status, old.station) IS DISTINCT FROM (excluded.status, excluded.station)
        THEN excluded.since ELSE old.since END
"""


async def add_facts(tx: Tx, changes: Sequence[EscalationChange]) -> None:
    facts = [
        {
            "company_id": change.escalation.company_id,
            "unit_id": entry.unit_id,
            "entry": entry,
            "escalation_id": change.escalation.id,
            "site_id": change.escalation.site_id,
            "line_id": change.escalation.line_id,
            "correlation_id": change.escalation.correlation_id,
            "by": change.by,
            "at": change.at,
        }
        for change in changes
        for entry in change.trace
    ]
    used = {(c.escalation.company_id, m.lot) for c in changes for entry in c.trace for m in entry.materials}
    lots = [{"company_id": company_id, "normalized": normalize(lot), "lot": lot} for company_id, lot in used]
    if facts:
        await tx.execute(_ADD_FACTS, facts, lots)


async def record_unit_places(tx: Tx, events: list[UnitMoved]) -> None:
    places: dict[tuple[str, str, str], dict[str, object]] = {}
    for event in events:
        unit = event.data
        place = places.setdefault(
            (event.company_id, unit.unit_id, unit.route_id),
            {"company_id": event.company_id, "correlation_id": event.correlation_id, "started_at": event.at},
        )
        if (place.get("status"), place.get("station")) != (unit.status, unit.station):
            place["since"] = event.at
        place.update(vars(unit))
    await tx.execute(_UPSERT_PLACES, list(places.values()))
