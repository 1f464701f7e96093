"""Stores units' records."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from msgspec import structs

from floorline_contracts.holds import ReworkChanged
from floorline_runtime.db.database import Queries, Tx
from line_gateway.domain.units import UnitRecord

# The update changes nothing. It lets one statement lock new and existing rows alike, in a fixed order.
_LOCK = """
INSERT INTO units AS unit (company_id, unit_id)
SELECT * FROM unnest($1::text[], $2::text[])
ON CONFLICT (company_id, unit_id) DO UPDATE SET rejected = unit.rejected
RETURNING *
"""

_SAVE = """
INSERT INTO units SELECT * FROM json_populate_recordset(NULL::units, $1)
ON CONFLICT (company_id, unit_id) DO UPDATE
SET line = excluded.line, route_id = excluded.route_id, status = excluded.status,
    rejected = excluded.rejected, awaits_rework = excluded.awaits_rework, quantity = excluded.quantity,
    container = excluded.container, named_by = excluded.named_by,
    replaced_containers = excluded.replaced_containers,
    last_machine = excluded.last_machine, last_workcenter = excluded.last_workcenter,
    booked = excluded.booked, in_flight = excluded.in_flight, scrap_waits = excluded.scrap_waits
"""

_PLEX_CONTAINERS = """
SELECT unit_id, container FROM units WHERE company_id = $1 AND unit_id = ANY($2) AND named_by IS NOT NULL
"""

_SCRAPPED = "SELECT unit_id FROM units WHERE company_id = $1 AND unit_id = ANY($2) AND status = 'scrapped'"

_AWAITING_REWORK = "SELECT unit_id FROM units WHERE company_id = $1 AND unit_id = ANY($2) AND awaits_rework"

_REJECTED_OR_SCRAPPED = """
SELECT unit_id, rejected OR status IS NOT DISTINCT FROM 'scrapped' FROM units
WHERE company_id = $1 AND unit_id = ANY($2)
"""

_CALLED = """
SELECT * FROM units WHERE company_id = $1 AND unit_id = $2
UNION SELECT * FROM units WHERE company_id = $1 AND container = $2
UNION SELECT * FROM units
WHERE company_id = $1 AND replaced_containers <> '{}' AND replaced_containers @> ARRAY[$2]
"""


@asynccontextmanager
async def locked(tx: Tx, keys: Iterable[tuple[str, str]]) -> AsyncIterator[dict[str, dict[str, UnitRecord]]]:
    """Locks the records of these (company, unit) pairs, making any that is missing, and saves their changes.

    Gives them by company and then by unit.
    """
    ordered = sorted(set(keys))
    rows = await tx.rows(_LOCK, *map(list, zip(*ordered, strict=True))) if ordered else []
    originals = [UnitRecord(**dict(row)) for row in rows]
    records: dict[str, dict[str, UnitRecord]] = defaultdict(dict)
    for original in originals:
        records[original.company_id][original.unit_id] = structs.replace(original)
    yield records
    if changed := [
        record for each in originals if (record := records[each.company_id][each.unit_id]) != each
    ]:
        await tx.execute(_SAVE, changed)


async def on_rework_changed(tx: Tx, changes: list[ReworkChanged]) -> None:
    for change in changes:
        company_id, awaits = change.company_id, change.awaits_rework
        marked = set(await tx.values(_AWAITING_REWORK, company_id, list(awaits)))
        changed = [(company_id, unit_id) for unit_id in awaits if awaits[unit_id] != (unit_id in marked)]
        async with locked(tx, changed) as records:
            for unit_id, record in records[company_id].items():
                record.awaits_rework = awaits[unit_id]


async def scrapped(db: Queries, company_id: str, unit_ids: Collection[str]) -> set[str]:
    return set(await db.values(_SCRAPPED, company_id, list(unit_ids))) if unit_ids else set()


async def rejected_or_scrapped(db: Queries, company_id: str, unit_ids: Collection[str]) -> dict[str, bool]:
    """Leaves out the units that have no record."""
    rows = await db.rows(_REJECTED_OR_SCRAPPED, company_id, list(unit_ids)) if unit_ids else []
    return {row[0]: row[1] for row in rows}


async def called(db: Queries, company_id: str, name: str) -> list[UnitRecord]:
    """The unit with this id, or else those that have this container number, or had it before Plex's."""
    records = [UnitRecord(**dict(row)) for row in await db.rows(_CALLED, company_id, name)]
    return [record for record in records if record.unit_id == name] or records


async def plex_containers(db: Queries, company_id: str, unit_ids: Collection[str]) -> dict[str, str]:
    """By unit: its container, where that is one which Plex made for its production."""
    return {row[0]: row[1] for row in await db.rows(_PLEX_CONTAINERS, company_id, list(unit_ids))}
