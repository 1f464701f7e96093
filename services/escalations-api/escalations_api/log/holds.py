"""Reads what quality holds say of units, and has the lock that orders holds against the log."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from escalations_api.domain.facts import FactKind, LoggedFact
from escalations_api.domain.holds import HoldRef, awaiting_rework
from escalations_api.log import store
from floorline_contracts.holds import ReleaseDecision, ReworkChanged
from floorline_contracts.phrases import phrase
from floorline_runtime.db.database import Queries, Tx

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('holds'), hashtext($1))"
_TAKE_REVISIONS = """
UPDATE holds SET revision = revision + $2, unconfirmed_since = coalesce(unconfirmed_since, now())
WHERE id = $1 RETURNING revision
"""
_OF_UNITS = """
SELECT unit_id, hold_id, held.decision, reason FROM hold_units AS held JOIN holds ON holds.id = hold_id
WHERE held.company_id = $1 AND unit_id = ANY ($2) ORDER BY hold_id
"""
_TOUCHING = """
SELECT id, reason FROM holds WHERE company_id = $1 AND ended_at IS NULL AND (lot = $2 OR id IN (
    SELECT hold_id FROM hold_units WHERE company_id = $1 AND decision IS NULL
        AND (unit_id = $2 OR unit_id = ANY ($3) OR $2 = ANY (containers) OR $2 = ANY (packages))
))
ORDER BY id
"""


@dataclass(slots=True)
class UnitHolds:
    open: list[HoldRef] = field(default_factory=list)
    scrapped: bool = False  # a hold released it as scrap
    sent_to_rework: bool = False  # a hold released it for rework, which may be over


async def lock(tx: Tx, company_id: str) -> None:
    """Until the commit, none of the company's holds is placed, extended or released by anybody else.

    `ProductionLog.append` takes it last, so take it after the locks of rejects and of work steps.
    """
    await tx.execute(_LOCK, company_id)


async def take_revisions(tx: Tx, hold_id: str, count: int) -> range:
    """Numbers the hold's next changes. It is not in force until the last of them is confirmed."""
    last = await tx.value(_TAKE_REVISIONS, hold_id, count)
    return range(last - count + 1, last + 1)


async def of_units(db: Queries, company_id: str, unit_ids: Collection[str]) -> dict[str, UnitHolds]:
    """Leaves out the units that no hold has ever covered."""
    found: dict[str, UnitHolds] = defaultdict(UnitHolds)
    for unit_id, hold_id, decision, reason in await db.rows(_OF_UNITS, company_id, list(unit_ids)):
        unit = found[unit_id]
        unit.scrapped |= decision == "scrap"
        unit.sent_to_rework |= decision == "rework"
        if decision is None:
            unit.open.append(HoldRef(id=hold_id, reason=reason))
    return dict(found)


async def touching(db: Queries, company_id: str, name: str, unit_ids: Collection[str]) -> list[HoldRef]:
    """The open holds on the lot, unit, container or package of this name, and on these units."""
    return await db.all(HoldRef, _TOUCHING, company_id, name, list(unit_ids))


async def unavailable(tx: Tx, company_id: str, unit_ids: Collection[str]) -> dict[str, str]:
    """Those of the units that a hold keeps from being packed, each with why: "on hold (Cracks)".

    It takes the lock, so the answer stands until the commit.
    """
    await lock(tx, company_id)
    units = await of_units(tx, company_id, unit_ids)
    causes = {
        unit_id: phrase("scrapped.") if decision == "scrap" else phrase("waiting for rework.")
        for unit_id, decision in (await standing_decisions(tx, company_id, units)).items()
    }
    return causes | {
        unit_id: phrase("on hold ({reason_text}).", reason_text=unit.open[0].reason)
        for unit_id, unit in units.items()
        if unit.open
    }


async def standing_decisions(
    db: Queries, company_id: str, units: Mapping[str, UnitHolds]
) -> dict[str, ReleaseDecision]:
    """The releases that still bind these units: as scrap, or for a rework that is not over."""
    reworked = [unit_id for unit_id, unit in units.items() if unit.sent_to_rework]
    facts = await store.facts_of_units(db, company_id, reworked) if reworked else []
    decisions: dict[str, ReleaseDecision] = dict.fromkeys(awaiting_rework(facts), "rework")
    decisions.update((unit_id, "scrap") for unit_id, unit in units.items() if unit.scrapped)
    return decisions


async def rework_change(tx: Tx, company_id: str, facts: Sequence[LoggedFact]) -> ReworkChanged | None:
    """Tells line-gateway of each rework that these facts may have begun or ended. Call it under the lock."""
    released = {fact.unit_id for fact in facts if fact.kind == FactKind.HOLD_RELEASED}
    units = await of_units(tx, company_id, {fact.unit_id for fact in facts})
    if not (concerned := released.union(unit_id for unit_id, unit in units.items() if unit.sent_to_rework)):
        return None
    standing = await standing_decisions(tx, company_id, units)
    awaits = {unit_id: standing.get(unit_id) == "rework" for unit_id in sorted(concerned)}
    return ReworkChanged(company_id=company_id, correlation_id=facts[0].correlation_id, awaits_rework=awaits)
