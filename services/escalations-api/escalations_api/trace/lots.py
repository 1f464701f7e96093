"""A lot's recall report."""

from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator

import msgspec

from escalations_api.domain import spelling
from escalations_api.trace import completeness
from escalations_api.trace.models import LotReport, LotUnit, Report
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import NotFound

#: A report is read and encoded in chunks, so that a huge lot neither blocks the event loop nor fills memory.
UNITS_PER_READ = 500
MAX_SIMILAR = 50

_UNITS = f"""
SELECT used.unit_id, uses, used_at, coalesce(status, 'unknown') AS status, station, next_station, site_id,
    line_id, route_id, order_ref, carrier_id, container, booking, correlation_id, since,
    ARRAY(SELECT name FROM unit_names WHERE company_id = $1 AND unit_id = used.unit_id ORDER BY name) AS names
FROM (
    SELECT unit_id, json_agg(json_build_array(site_id, line_id)) AS used_at,
        json_agg(json_build_object(
            'materials', materials, 'machine', station, 'at', occurred_at, 'recordedAt', recorded_at,
            'clockWrong', clock_wrong
        ) ORDER BY occurred_at, recorded_at, step_id) AS uses
    FROM lot_uses WHERE company_id = $1 AND lot = $2 AND unit_id > $3
    GROUP BY unit_id ORDER BY unit_id LIMIT {UNITS_PER_READ}
) AS used LEFT JOIN LATERAL (
    SELECT * FROM unit_places WHERE company_id = $1 AND unit_id = used.unit_id
    ORDER BY started_at DESC LIMIT 1
) AS place ON true
ORDER BY used.unit_id
"""

# The lot itself comes first. One whose uses were all corrected away is still in `lots`, and is left out.
_SIMILAR = f"""
SELECT lot FROM (SELECT DISTINCT lot FROM lots WHERE company_id = $1 AND normalized = ANY ($2)) AS alike,
    LATERAL (SELECT FROM lot_uses WHERE company_id = $1 AND lot = alike.lot LIMIT 1) AS used
ORDER BY lot <> $3, lot LIMIT {MAX_SIMILAR}
"""


async def spellings(db: Database, company_id: str, lot: str) -> tuple[bool, list[str]]:
    """Whether a unit consumed this very lot, and the other consumed lots whose names are like it."""
    alike = await db.values(_SIMILAR, company_id, list(spelling.search_keys(lot)), lot)
    return lot in alike, [name for name in alike if name != lot]


async def check_spelling(db: Database, company_id: str, lot: str) -> list[str]:
    """Gives the similar lots. An empty report for a mistyped name would clear units that must be recalled."""
    is_used, similar = await spellings(db, company_id, lot)
    if similar and not is_used:
        names = " or ".join(f'"{name}"' for name in similar)
        raise NotFound(
            f'No lot is recorded as "{lot}", but units did consume {names}. Ask for it by that name.',
            code="lot-spelled-otherwise",
        )
    return similar


async def units_of(db: Database, caller: Caller, lot: str) -> AsyncIterator[LotUnit]:
    """By id. It can refuse after any of them, so nothing may be sent before the last."""
    after = ""
    while records := await db.rows(_UNITS, caller.company_id, lot, after):
        used_at = [(site_id, line_id) for record in records for site_id, line_id in record["used_at"]]
        now_at = [(record["site_id"], record["line_id"]) for record in records if record["route_id"]]
        completeness.check_scope(caller, lot, used_at + now_at)
        for record in records:
            yield LotUnit.model_validate(dict(record))
        if len(records) < UNITS_PER_READ:
            return
        after = records[-1]["unit_id"]


async def as_json(head: Report, lot: str, similar: list[str], units: AsyncIterable[LotUnit]) -> bytes:
    statuses: Counter[str] = Counter()
    written = []
    async for unit in units:
        statuses[unit.status] += 1
        written.append(msgspec.Raw(dumps(unit)))
    report = LotReport(
        **dict(head), lot=lot, similar_lots=similar, count=len(written), statuses=statuses, units=[]
    )
    return dumps(report.model_dump() | {"units": written})
