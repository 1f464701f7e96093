"""Keeps the table of where each unit is, from line-gateway's `unit.moved`."""

from floorline_contracts.lines import UnitMoved
from floorline_runtime.db.database import Tx

_UPSERT_PLACES = """
INSERT INTO unit_places AS old SELECT * FROM json_populate_recordset(NULL::unit_places, $1)
ON CONFLICT (company_id, unit_id, route_id) DO UPDATE SET
    carrier_id = excluded.carrier_id, container = excluded.container, status = excluded.status,
    station = excluded.station, next_station = excluded.next_station, booking = excluded.booking,
    replaced_container = coalesce(
        old.replaced_container, nullif(old.container, excluded.container), excluded.replaced_container
    ),
    since = CASE WHEN (old.status, old.station) IS DISTINCT FROM (excluded.status, excluded.station)
        THEN excluded.since ELSE old.since END
"""


async def record(tx: Tx, events: list[UnitMoved]) -> None:
    places: dict[tuple[str, str, str], dict[str, object]] = {}
    for event in events:
        unit = event.data
        place = places.setdefault(
            (event.company_id, unit.unit_id, unit.route_id),
            {"company_id": event.company_id, "correlation_id": event.correlation_id, "started_at": event.at},
        )
        if (place.get("status"), place.get("station")) != (unit.status, unit.station):
            place["since"] = event.at
        if place.get("container") not in (None, unit.container):
            place.setdefault("replaced_container", place["container"])
        place.update(vars(unit))
    await tx.execute(_UPSERT_PLACES, list(places.values()))
