"""Merges a unit's escalations and trace facts into one timeline."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Literal

from escalations_api.domain.facets import list_of, text_of
from escalations_api.trace.models import EscalationStep, TraceFact, WorkStep
from floorline_contracts.escalations import Escalation
from floorline_contracts.facets import EscalationType

_KINDS: dict[str, Literal["hop", "decision"]] = {
    EscalationType.HANDOFF: "hop",
    EscalationType.HANDOFF_ERROR: "decision",
}


def steps_of(
    unit_id: str, escalations: Sequence[Escalation], facts: Sequence[TraceFact]
) -> list[WorkStep | EscalationStep]:
    """A hop opens while the station before is still working, so it is placed where it ended."""
    work = _work(facts)
    others = [_escalation_step(unit_id, escalation) for escalation in escalations]
    worked_at = {step.job_id: step.at for step in reversed(work) if step.job_id}
    for step in others:
        # A hop of several units ends with the last arrival, when the first unit may be finished already.
        if step.kind == "hop" and step.job_id in worked_at:
            step.at = (
                worked_at[step.job_id] if step.status == "pending" else min(step.at, worked_at[step.job_id])
            )

    def order(step: WorkStep | EscalationStep) -> tuple[bool, datetime, bool]:
        ahead = isinstance(step, EscalationStep) and step.status == "pending" and step.kind == "hop"
        return ahead and step.job_id not in worked_at, step.at, step.kind == "work"

    steps: list[WorkStep | EscalationStep] = [*others, *work]
    steps.sort(key=order)
    for earlier, later in pairwise(steps):
        later.at = max(earlier.at, later.at)  # only a hop that is still ahead of the unit moves
    return steps


def _work(facts: Sequence[TraceFact]) -> list[WorkStep]:
    """One step for each job, which may have been reported in parts, or by both its worker and the line."""
    steps: dict[object, WorkStep] = {}
    for number, fact in enumerate(facts):
        reported = WorkStep.model_validate(dict(fact.entry) | dict(fact))
        step = steps.setdefault((reported.machine, reported.job_id or number), reported)
        step.materials = list({(m.material, m.lot): m for m in step.materials + reported.materials}.values())
        step.measurements = (step.measurements or {}) | (reported.measurements or {}) or None
        step.result = "reject" if reported.result == "reject" else step.result
        step.recipe, step.reason = step.recipe or reported.recipe, step.reason or reported.reason
    return list(steps.values())


def _escalation_step(unit_id: str, escalation: Escalation) -> EscalationStep:
    facets, resolution = escalation.metadata, escalation.resolution or {}
    kind: Literal["hop", "decision", "row"] = _KINDS.get(escalation.type, "row")
    received = _received(unit_id, escalation) if kind == "hop" else None
    recipe = (
        {"id": facets["recipeId"], "version": facets.get("recipeVersion")} if facets.get("recipeId") else None
    )
    return EscalationStep(
        kind=kind,
        at=escalation.ended_at or escalation.created_at,
        machine=text_of(facets, "toMachine" if kind == "hop" else "stoppedAt") or escalation.role,
        by=escalation.resolved_by,
        escalation_id=escalation.id,
        correlation_id=escalation.correlation_id,
        job_id=text_of(facets, "jobId"),
        process=text_of(facets, "process"),
        recipe=recipe,
        type=escalation.type,
        role=escalation.role,
        status=escalation.status,
        description=escalation.description,
        opened_at=escalation.created_at,
        from_machine=text_of(facets, "fromMachine"),
        received=received,
        error_code=None if received else text_of(resolution, "errorCode") or text_of(facets, "errorCode"),
        decision=text_of(resolution, "decision"),
        note=text_of(resolution, "note"),
    )


def _received(unit_id: str, hop: Escalation) -> bool | None:
    if hop.status == "pending":
        return None
    resolution = hop.resolution or {}
    return (
        unit_id in list_of(resolution, "units")
        if "units" in resolution
        else resolution.get("received") is True
    )
