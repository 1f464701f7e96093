"""Finds out whether people's facts have changed a unit's reject, which line-gateway must then be told."""

from collections.abc import Sequence

from escalations_api.domain.facts import LoggedFact
from escalations_api.domain.holds import awaiting_rework
from escalations_api.domain.work import work_steps
from escalations_api.log import store
from floorline_contracts.facts import UnitRejectChanged
from floorline_runtime.db.database import Tx

#: A company's id and a unit's.
UnitKey = tuple[str, str]

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('rejects'), hashtext($1))"


async def lock(tx: Tx, company_id: str) -> None:
    """Corrections and people's rejects are rare, so a company's take turns. It comes before a step's lock."""
    await tx.execute(_LOCK, company_id)


async def lock_and_read(tx: Tx, facts: Sequence[LoggedFact]) -> set[UnitKey]:
    """Those of the facts' units that are rejected, or that a hold has released for rework."""
    rejected: set[UnitKey] = set()
    for company_id in sorted({fact.company_id for fact in facts}):
        await lock(tx, company_id)
        unit_ids = {fact.unit_id for fact in facts if fact.company_id == company_id}
        logged = await store.facts_of_units(tx, company_id, unit_ids)
        steps = work_steps(logged)
        rejected |= {(company_id, unit_id) for unit_id in awaiting_rework(logged)}
        rejected |= {(company_id, step.origin.unit_id) for step in steps.values() if step.rejects}
    return rejected


async def changes_since(tx: Tx, before: set[UnitKey], facts: Sequence[LoggedFact]) -> list[UnitRejectChanged]:
    after = await lock_and_read(tx, facts)
    return [
        UnitRejectChanged(
            company_id=fact.company_id,
            correlation_id=fact.correlation_id,
            unit_id=fact.unit_id,
            rejected=unit in after,
            by=fact.by,
            reason=fact.body.get("reason"),
        )
        for unit, fact in {(fact.company_id, fact.unit_id): fact for fact in facts}.items()
        if (unit in before) != (unit in after)
    ]
