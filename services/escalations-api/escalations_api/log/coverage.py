"""Keeps the units of each open hold in step with the log, and tells the services that enforce holds.

Only quality takes a unit out of a hold: one that a correction takes out of the recall stays held. A released
unit is held again if it goes on to consume something that the hold covers.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from escalations_api.domain.facts import FactKind, LoggedFact
from escalations_api.domain.holds import StoredHold, hold_fact, passes_hold_on
from escalations_api.log import genealogy, holds, packing, store
from floorline_contracts.base import now
from floorline_contracts.holds import MAX_UNITS_PER_EVENT, HeldUnit, UnitsHeld
from floorline_contracts.lines import UnitMoved
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx

#: Besides work steps, the kinds that change what a hold covers, or what its enforcers know of a unit.
_CONCERN_COVERAGE = frozenset(
    [FactKind.NAMED, FactKind.PACKED, FactKind.UNPACKED, FactKind.REJECT_CLEARED, FactKind.REWORKED]
)
#: Besides work steps, the kinds of fact that `awaiting_rework` begins or ends a rework on.
_CONCERN_REWORK = frozenset([FactKind.HOLD_RELEASED, FactKind.REJECT_CLEARED, FactKind.REWORKED])

# Whether a hold is open, and whether any of the units has ever been held. Mostly neither is so.
_ANY_HOLDS = """
SELECT EXISTS (SELECT FROM holds WHERE company_id = $1 AND ended_at IS NULL),
    EXISTS (SELECT FROM hold_units WHERE company_id = $1 AND unit_id = ANY ($2))
"""
_OPEN_HOLDS = "SELECT * FROM holds WHERE company_id = $1 AND ended_at IS NULL ORDER BY id"
_COVERED = """
SELECT hold_id, unit_id, decision, released_at, release_applied_at FROM hold_units
WHERE company_id = $1 AND unit_id = ANY ($2) AND hold_id = ANY ($3)
"""
_USES = """
SELECT unit_id, lot, occurred_at, recorded_at FROM lot_uses WHERE company_id = $1 AND unit_id = ANY ($2)
"""
_RELEASED = """
SELECT unit_id FROM hold_units WHERE hold_id = $1 AND unit_id = ANY ($2) AND decision IS NOT NULL
"""
_ADD = """
INSERT INTO hold_units AS old (company_id, hold_id, unit_id, held_at, site_id, line_id, station)
SELECT $1, $2, key, $4, last.* FROM unnest($3::text[]) AS key LEFT JOIN LATERAL (
    SELECT site_id, line_id, station FROM facts
    WHERE company_id = $1 AND unit_id = key AND site_id IS NOT NULL
    ORDER BY kind = 'worked' DESC, position DESC LIMIT 1
) AS last ON true
ON CONFLICT (hold_id, unit_id) DO UPDATE SET
    held_at = excluded.held_at, found_by = NULL, found_at = NULL, decision = NULL, note = NULL,
    released_by = NULL, released_at = NULL, release_revision = NULL, release_applied_at = NULL
WHERE old.decision IN ('use', 'rework')
RETURNING unit_id
"""
_PRESENT_CONTAINERS = """
SELECT key, name FROM unnest($2::text[]) AS key, LATERAL (
    SELECT body->>'name' AS name, recorded_at AS at FROM facts
    WHERE company_id = $1 AND unit_id = key AND kind = 'named'
    UNION ALL SELECT container, started_at FROM unit_places
    WHERE company_id = $1 AND unit_id = key AND container IS NOT NULL
    ORDER BY at DESC LIMIT 1
) AS latest
"""
# Returns the units whose names or packages have changed.
_RENAME = """
UPDATE hold_units AS held SET containers = given.containers, packages = given.packages
FROM json_populate_recordset(NULL::hold_units, $2) AS given
WHERE held.hold_id = $1 AND held.unit_id = given.unit_id
    AND (held.containers, held.packages) <> (given.containers, given.packages)
RETURNING held.unit_id
"""


class HoldCoverage:
    def __init__(self, events: Events) -> None:
        self._events = events

    async def start(self, tx: Tx, hold: StoredHold, unit_ids: Collection[str]) -> list[str]:
        """Covers the units, the consumers of the lot, and all their descendants. Call it under the lock."""
        lots = [hold.lot] if hold.lot else []
        first = await genealogy.descendants(tx, hold.company_id, lots=lots, max_depth=1)
        added = await self._add_with_descendants(tx, hold, {*unit_ids, *first.roots, *first.units})
        await self._announce(tx, hold, await _describe(tx, hold, added, ()))
        return added

    async def follow_facts(self, tx: Tx, facts: Sequence[LoggedFact]) -> None:
        """Call it once the facts are in the log."""
        covering = [fact for fact in facts if fact.step_id is not None or fact.kind in _CONCERN_COVERAGE]
        reworking = [fact for fact in facts if fact.step_id is not None or fact.kind in _CONCERN_REWORK]
        for company_id in sorted({fact.company_id for fact in (*covering, *reworking)}):
            own = [fact for fact in covering if fact.company_id == company_id]
            await self._follow(
                tx,
                company_id,
                {fact.unit_id for fact in own},
                {fact.unit_id for fact in own if fact.kind == FactKind.NAMED},
                [fact for fact in reworking if fact.company_id == company_id],
            )

    async def follow_moves(self, tx: Tx, events: Sequence[UnitMoved]) -> None:
        """Call it once the units' places are stored."""
        for company_id in sorted({event.company_id for event in events}):
            units = [event.data for event in events if event.company_id == company_id]
            named_ids = {unit.unit_id for unit in units if unit.container}
            await self._follow(tx, company_id, {unit.unit_id for unit in units}, named_ids, [])

    async def _follow(
        self, tx: Tx, company_id: str, unit_ids: set[str], named_ids: set[str], reworking: list[LoggedFact]
    ) -> None:
        """Those in `named_ids` may have new numbers, and the facts in `reworking` may begin or end a rework.

        It takes the lock even if there is no hold. So of two transactions that add a hold and a link, or
        two links of one chain, the later always sees the earlier.
        """
        await holds.lock(tx, company_id)
        [(any_open, any_held)] = await tx.rows(_ANY_HOLDS, company_id, [fact.unit_id for fact in reworking])
        if any_open and unit_ids:
            await self._extend(tx, company_id, unit_ids, named_ids)
        if any_held and (change := await holds.rework_change(tx, company_id, reworking)):
            await self._events.add(tx, change)

    async def _extend(self, tx: Tx, company_id: str, unit_ids: set[str], named_ids: set[str]) -> None:
        open_holds = await tx.all(StoredHold, _OPEN_HOLDS, company_id)
        covered = await tx.rows(_COVERED, company_id, list(unit_ids), [hold.id for hold in open_holds])
        consumers = set(unit_ids)
        if renamed := {row["unit_id"] for row in covered}.intersection(named_ids):
            consumers.update(
                (await genealogy.descendants(tx, company_id, unit_ids=renamed, max_depth=1)).units
            )
        reached = await _reached_by(tx, company_id, open_holds, consumers)
        for hold in open_holds:
            added = await self._add_with_descendants(tx, hold, reached[hold.id])
            held = [row["unit_id"] for row in covered if (row["hold_id"], row["decision"]) == (hold.id, None)]
            if changed := await _describe(tx, hold, added, held):
                await self._announce(tx, hold, changed)

    async def _add_with_descendants(self, tx: Tx, hold: StoredHold, unit_ids: Iterable[str]) -> list[str]:
        """Stops at a unit that is held already, or that was released with the held part in it."""
        added: list[str] = []
        level, at = sorted(unit_ids), now()
        while level and (new := await tx.values(_ADD, hold.company_id, hold.id, level, at)):
            added += new
            consumers = (await genealogy.descendants(tx, hold.company_id, unit_ids=new, max_depth=1)).units
            released = set(await tx.values(_RELEASED, hold.id, list(consumers)))
            if released:
                released -= (await _reached_by(tx, hold.company_id, [hold], released))[hold.id]
            level = [unit_id for unit_id in consumers if unit_id not in released]
        for chunk in genealogy.chunks(added, MAX_UNITS_PER_EVENT):
            await store.insert(tx, [hold_fact(hold, FactKind.HELD, each, hold.by, at) for each in chunk])
        return added

    async def _announce(self, tx: Tx, hold: StoredHold, units: list[HeldUnit]) -> None:
        """With no units, it announces the lot alone."""
        chunks = list(genealogy.chunks(units, MAX_UNITS_PER_EVENT)) or [[]]
        for revision, chunk in zip(await holds.take_revisions(tx, hold.id, len(chunks)), chunks, strict=True):
            event = UnitsHeld(
                company_id=hold.company_id,
                correlation_id=hold.id,
                hold_id=hold.id,
                revision=revision,
                by=hold.by,
                lot=hold.lot,
                reason=hold.reason,
                units=chunk,
            )
            await self._events.add(tx, event)


async def _reached_by(
    tx: Tx, company_id: str, open_holds: list[StoredHold], unit_ids: set[str]
) -> dict[str, set[str]]:
    """For each hold, those of the units that are its lot, or that consumed its lot or one of its units.

    For a unit that the hold has released, only what it consumed after that counts.
    """
    uses = await tx.rows(_USES, company_id, list(unit_ids))
    lots = {hold.lot for hold in open_holds if hold.lot}
    called = await genealogy.units_called(tx, company_id, lots.union(use["lot"] for use in uses))
    parts = {unit_id for each in called.values() for unit_id in each}
    rows = await tx.rows(_COVERED, company_id, list(parts | unit_ids), [hold.id for hold in open_holds])
    covering, release_times = defaultdict(list), {}
    for row in rows:
        covering[row["unit_id"]].append(row)
        if row["decision"]:
            release_times[row["hold_id"], row["unit_id"]] = row["released_at"]

    reached = {
        hold.id: {
            u for u in called.get(hold.lot or "", ()) if u in unit_ids and (hold.id, u) not in release_times
        }
        for hold in open_holds
    }
    for unit_id, lot, occurred_at, recorded_at in uses:
        hold_ids = {hold.id for hold in open_holds if hold.lot == lot}
        for part in called.get(lot, ()):
            for hold_id, _, decision, released_at, applied_at in covering.get(part, ()):
                if passes_hold_on(decision, released_at, applied_at, occurred_at, recorded_at):
                    hold_ids.add(hold_id)
        for hold_id in hold_ids:
            release_time = release_times.get((hold_id, unit_id))
            if release_time is None or recorded_at > release_time:
                reached[hold_id].add(unit_id)
    return reached


async def _describe(
    tx: Tx, hold: StoredHold, added: Collection[str], others: Collection[str]
) -> list[HeldUnit]:
    """Stores the units' numbers and packages. Returns the added units, and any others that changed."""
    units: list[HeldUnit] = []
    is_added = set(added)
    for unit_ids in genealogy.chunks([*added, *others], MAX_UNITS_PER_EVENT):
        containers = await genealogy.containers_of(tx, hold.company_id, unit_ids)
        if several := [unit_id for unit_id, names in containers.items() if len(names) > 1]:
            for unit_id, present in await tx.rows(_PRESENT_CONTAINERS, hold.company_id, several):
                containers[unit_id].sort(key=present.__eq__)
        packages = await packing.around_units(tx, hold.company_id, unit_ids)
        chunk = [
            HeldUnit(unit_id=each, containers=containers.get(each, []), packages=packages.get(each, []))
            for each in unit_ids
        ]
        changed = set(await tx.values(_RENAME, hold.id, [vars(unit) for unit in chunk]))
        units += [unit for unit in chunk if unit.unit_id in changed or unit.unit_id in is_added]
    return units
