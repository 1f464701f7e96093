"""A lot's recall report."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass

import msgspec

from escalations_api.domain import spelling
from escalations_api.log import genealogy
from escalations_api.log.horizons import PRUNED_USES
from escalations_api.trace import locations, pruned
from escalations_api.trace.completeness import Completeness, check_scope, refuse_unless_whole
from escalations_api.trace.models import Level, LotReport, LotUnit, PackageSummary, Report, TracedUnit
from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.db.database import Database, Queries
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import NotFound

#: A report is read and encoded in chunks, so that a huge lot neither blocks the event loop nor fills memory.
UNITS_PER_READ = 500
MAX_SIMILAR = 50

_USES = """
SELECT used.* FROM unnest($2::text[], $3::text[]) AS link (unit_id, lot), LATERAL (
    SELECT unit_id, step_id, lot, materials, site_id, line_id, station AS machine, occurred_at AS at,
        recorded_at, clock_wrong
    FROM lot_uses WHERE company_id = $1 AND lot = link.lot AND unit_id = link.unit_id OFFSET 0
) AS used
ORDER BY at, recorded_at, step_id, lot
"""

# The lot itself comes first. One whose uses were all corrected away is still in `lots`, and is left out.
_SIMILAR = f"""
SELECT lot FROM (SELECT DISTINCT lot FROM lots WHERE company_id = $1 AND normalized = ANY ($2)) AS alike,
    LATERAL (SELECT FROM lot_uses WHERE company_id = $1 AND lot = alike.lot LIMIT 1) AS used
ORDER BY lot <> $3, lot LIMIT {MAX_SIMILAR}
"""


async def spellings(db: Queries, company_id: str, lot: str) -> tuple[bool, list[str]]:
    """Whether a unit consumed this very lot, and the other consumed lots whose names are like it."""
    alike = await db.values(_SIMILAR, company_id, list(spelling.search_keys(lot)), lot)
    return lot in alike, [name for name in alike if name != lot]


async def check_spelling(db: Queries, company_id: str, lot: str) -> list[str]:
    """Gives the similar lots. An empty report for a mistyped name would clear units that must be recalled."""
    is_used, similar = await spellings(db, company_id, lot)
    if similar and not is_used and not await PRUNED_USES.among(db, company_id, [lot]):
        names = " or ".join(f'"{name}"' for name in similar)
        raise NotFound(
            phrase(
                'No lot is recorded as "{lot}", but units did consume {names}. Ask for it by that name.',
                lot=lot,
                names=names,
            ),
            code="lot-spelled-otherwise",
        )
    return similar


@dataclass(slots=True)
class Recall:
    db: Database
    caller: Caller
    lot: str
    head: Report
    similar: list[str]
    found: genealogy.Descendants

    async def units(self) -> AsyncIterator[LotUnit]:
        """By depth, then id. It can refuse after any of them, so nothing may be sent before the last."""
        company_id, relatives = self.caller.company_id, self.found.units
        for unit_ids in genealogy.chunks(relatives, UNITS_PER_READ):
            links = [(unit_id, lot) for unit_id in unit_ids for lot in relatives[unit_id].lots]
            rows = await self.db.rows(_USES, company_id, *zip(*links, strict=True))
            current = await locations.of_units(self.db, company_id, unit_ids)
            used_at = [(row["site_id"], row["line_id"]) for row in rows]
            now_at = [(each["site_id"], each["line_id"]) for each in current.values() if each["route_id"]]
            check_scope(self.caller, self.lot, used_at + now_at)
            uses: dict[str, list[JsonObject]] = defaultdict(list)
            for row in rows:
                uses[row["unit_id"]].append(dict(row))
            for unit_id, fields in current.items():
                relative = relatives[unit_id]
                fields |= {"depth": relative.depth, "via": relative.via, "uses": uses[unit_id]}
                yield LotUnit.model_validate(fields)

    async def stands_for(self) -> list[TracedUnit]:
        """They were not made from the lot, so those beyond the caller's lines are only left out."""
        company_id, scope = self.caller.company_id, access.to_trace(self.caller)
        places = await locations.last_places(self.db, company_id, self.found.roots)
        visible = [unit_id for unit_id in self.found.roots if scope.covers(*places[unit_id])]
        current = await locations.of_units(self.db, company_id, visible)
        return [TracedUnit(**fields) for fields in current.values()]


async def recall(
    db: Database, completeness: Completeness, caller: Caller, lot: str, *, depth: int | None, partial: bool
) -> Recall:
    access.to_trace(caller).require_anywhere()
    doubts = await completeness.before_recall(caller)
    found = await genealogy.descendants(db, caller.company_id, lots=[lot], max_depth=depth)
    head = doubts.report(lot, found.names)
    lost = await pruned.of_recall(db, caller.company_id, found.names)
    if not (lost or found.units or found.roots):
        lost = await pruned.of_unused_lot(db, caller.company_id, lot)
    head.doubts += lost
    if not partial:
        refuse_unless_whole(head)
    if found.roots:
        _, similar = await spellings(db, caller.company_id, lot)
    else:
        similar = await check_spelling(db, caller.company_id, lot)
    return Recall(db, caller, lot, head, similar, found)


async def as_json(recall: Recall) -> bytes:
    levels: dict[int, Counter[str]] = defaultdict(Counter)
    packages: dict[str, PackageSummary] = {}
    written = []
    async for unit in recall.units():
        levels[unit.depth][unit.status] += 1
        for index, package_id in enumerate(unit.packed_in):
            if package_id not in packages:
                around = unit.packed_in[index + 1 :]
                packages[package_id] = PackageSummary(package_id=package_id, packed_in=around, unit_count=0)
            packages[package_id].unit_count += 1
        written.append(msgspec.Raw(dumps(unit)))
    report = LotReport(
        **dict(recall.head),
        lot=recall.lot,
        similar_lots=recall.similar,
        count=len(written),
        statuses=sum(levels.values(), Counter[str]()),
        levels=[Level(depth=depth, count=each.total(), statuses=each) for depth, each in levels.items()],
        packages=[packages[package_id] for package_id in sorted(packages)],
        stands_for=await recall.stands_for(),
        units=[],
    )
    return dumps(report.model_dump() | {"units": written})
