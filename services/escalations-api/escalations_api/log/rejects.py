"""Finds out whether facts have changed a unit's reject, which line-gateway must then be told."""

from collections.abc import Sequence

from escalations_api.domain.facts import FactKind, LoggedFact
from escalations_api.domain.holds import awaiting_rework
from escalations_api.domain.work import WorkState, work_steps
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
    _, rejected = await _lock_and_read_steps(tx, facts)
    return rejected


async def _lock_and_read_steps(
    tx: Tx, facts: Sequence[LoggedFact]
) -> tuple[dict[UnitKey, list[WorkState]], set[UnitKey]]:
    """Each unit's work steps, and the units that count as rejected."""
    steps: dict[UnitKey, list[WorkState]] = {(fact.company_id, fact.unit_id): [] for fact in facts}
    rejected: set[UnitKey] = set()
    for company_id in sorted({fact.company_id for fact in facts}):
        await lock(tx, company_id)
        unit_ids = {fact.unit_id for fact in facts if fact.company_id == company_id}
        logged = await store.facts_of_units(tx, company_id, unit_ids)
        for step in work_steps(logged).values():
            steps[company_id, step.origin.unit_id].append(step)
        rejected |= {(company_id, unit_id) for unit_id in awaiting_rework(logged)}
    return steps, rejected | {
        unit for unit, of_unit in steps.items() if any(step.rejects for step in of_unit)
    }


def ends_rework(fact: LoggedFact) -> bool:
    """Whether line-gateway takes the unit for good again, which holds only if it knew of every reject."""
    return fact.kind == FactKind.REWORKED and not fact.body.get("stillRejected")


async def changes_since(tx: Tx, before: set[UnitKey], facts: Sequence[LoggedFact]) -> list[UnitRejectChanged]:
    steps, after = await _lock_and_read_steps(tx, facts)
    changes = []
    for unit, fact in {(fact.company_id, fact.unit_id): fact for fact in facts}.items():
        rejects = [step for step in steps[unit] if step.rejects]
        known_as_rejected = unit in before and not ends_rework(fact)
        if (unit in after) == known_as_rejected:
            continue
        good = [] if rejects else [step for step in steps[unit] if not step.withdrawn]
        changes.append(
            UnitRejectChanged(
                company_id=fact.company_id,
                correlation_id=fact.correlation_id,
                unit_id=fact.unit_id,
                rejected=unit in after,
                by=fact.by,
                reason=fact.body.get("reason") or (rejects[-1].details.get("reason") if rejects else None),
                cleared_job_ids=[step.details["jobId"] for step in good if "jobId" in step.details],
            )
        )
    return changes
