"""A lot's recall report."""

import unicodedata
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator

import msgspec

from escalations_api.trace import completeness
from escalations_api.trace.models import LotReport, LotUnit
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Database
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import NotFound

#: A report is read and encoded in chunks, so that a huge lot neither blocks the event loop nor fills memory.
UNITS_PER_READ = 500

_UNITS = f"""
SELECT used.unit_id, uses, used_at, coalesce(status, 'unknown') AS status, station, next_station, site_id,
    line_id, route_id, order_ref, carrier_id, container, booking, correlation_id, since
FROM (
    SELECT DISTINCT unit_id FROM lot_uses WHERE company_id = $1 AND lot = $2 AND unit_id > $3
    ORDER BY unit_id LIMIT {UNITS_PER_READ}
) AS used CROSS JOIN LATERAL (
    SELECT json_agg(json_build_array(site_id, line_id)) AS used_at,
        json_agg(json_build_object('materials', materials, 'machine', machine, 'at', at) ORDER BY at) AS uses
    FROM (
        SELECT site_id, line_id, entry ->> 'machine' AS machine, min(at) AS at,
            array_agg(DISTINCT material) AS materials
        FROM lot_uses JOIN trace_facts USING (company_id, unit_id, digest), unnest(materials) AS material
        WHERE company_id = $1 AND lot = $2 AND unit_id = used.unit_id
        GROUP BY 1, 2, 3, coalesce(entry ->> 'jobId', escalation_id)
    ) AS jobs
) AS work LEFT JOIN LATERAL (
    SELECT * FROM unit_places WHERE company_id = $1 AND unit_id = used.unit_id
    ORDER BY started_at DESC LIMIT 1
) AS place ON true
ORDER BY used.unit_id
"""

_SIMILAR = "SELECT lot FROM lots WHERE company_id = $1 AND normalized = $2 ORDER BY lot"


def normalize(lot: str) -> str:
    """The same for names that differ only in case, spaces, dashes, or what pasting leaves at either end."""
    plain = unicodedata.normalize("NFKC", lot).casefold().strip("/.,;'\"")
    return "".join(each for each in plain if unicodedata.category(each) not in ("Zs", "Pd"))[:200]


async def spellings(db: Database, company_id: str, lot: str) -> tuple[bool, list[str]]:
    """Whether a unit consumed this very lot, and the other consumed lots whose names are like it."""
    alike = await db.values(_SIMILAR, company_id, normalize(lot))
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
        after = records[-1]["unit_id"]


async def as_json(lot: str, similar: list[str], units: AsyncIterable[LotUnit]) -> bytes:
    statuses: Counter[str] = Counter()
    written = []
    async for unit in units:
        statuses[unit.status] += 1
        written.append(msgspec.Raw(dumps(unit)))
    report = LotReport(lot=lot, similar_lots=similar, count=len(written), statuses=statuses, units=[])
    return dumps(report.model_dump() | {"units": written})
