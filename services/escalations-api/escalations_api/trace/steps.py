"""Puts a unit's rows and trace facts into one story. Nothing here does I/O."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Literal

from escalations_api.rows.facets import list_of, text_of
from escalations_api.trace.models import Fact, RowStep, WorkStep
from floorline_contracts.escalations import Escalation

_KINDS: dict[str, Literal["hop", "decision"]] = {"handoff": "hop", "handoff-error": "decision"}


def steps_of(unit_id: str, rows: Sequence[Escalation], facts: Sequence[Fact]) -> list[WorkStep | RowStep]:
    """A hop opens while the station before is still working, so it is placed where it ended."""
    work = _work(facts)
    others = [_row_step(unit_id, row) for row in rows]
    worked_at = {step.job_id: step.at for step in reversed(work) if step.job_id}
    for step in others:
        # A hop of several units ends with the last arrival, when the first unit may be finished already.
        if step.kind == "hop" and step.job_id in worked_at:
            step.at = (
                worked_at[step.job_id] if step.status == "pending" else min(step.at, worked_at[step.job_id])
            )

    def order(step: WorkStep | RowStep) -> tuple[bool, datetime, bool]:
        ahead = isinstance(step, RowStep) and step.status == "pending" and step.kind == "hop"
        return ahead and step.job_id not in worked_at, step.at, step.kind == "work"

    steps: list[WorkStep | RowStep] = [*others, *work]
    steps.sort(key=order)
    for earlier, later in pairwise(steps):
        later.at = max(earlier.at, later.at)  # only a hop that is still ahead of the unit moves
    return steps


def _work(facts: Sequence[Fact]) -> list[WorkStep]:
    """One step for each job, which may have been reported in parts, or by both its worker and the line."""
    steps: dict[object, WorkStep] = {}
    for number, fact in enumerate(facts):
        told = WorkStep.model_validate(dict(fact.entry) | dict(fact))
        step = steps.setdefault((told.machine, told.job_id or number), told)
        step.materials = list({(m.material, m.lot): m for m in step.materials + told.materials}.values())
        step.measurements = (step.measurements or {}) | (told.measurements or {}) or None
        step.result = "reject" if told.result == "reject" else step.result
        step.recipe, step.reason = step.recipe or told.recipe, step.reason or told.reason
    return list(steps.values())


def _row_step(unit_id: str, row: Escalation) -> RowStep:
    facets, answer = row.metadata, row.resolution or {}
    kind: Literal["hop", "decision", "row"] = _KINDS.get(row.type, "row")
    received = _received(unit_id, row) if kind == "hop" else None
    recipe = (
        {"id": facets["recipeId"], "version": facets.get("recipeVersion")} if facets.get("recipeId") else None
    )
    return RowStep(
        kind=kind,
        at=row.ended_at or row.created_at,
        machine=text_of(facets, "toMachine" if kind == "hop" else "stoppedAt") or row.role,
        by=row.resolved_by,
        row_id=row.id,
        correlation_id=row.correlation_id,
        job_id=text_of(facets, "jobId"),
        process=text_of(facets, "process"),
        recipe=recipe,
        type=row.type,
        role=row.role,
        status=row.status,
        description=row.description,
        opened_at=row.created_at,
        from_machine=text_of(facets, "fromMachine"),
        received=received,
        error_code=None if received else text_of(answer, "errorCode") or text_of(facets, "errorCode"),
        decision=text_of(answer, "decision"),
        note=text_of(answer, "note"),
    )


def _received(unit_id: str, hop: Escalation) -> bool | None:
    if hop.status == "pending":
        return None
    answer = hop.resolution or {}
    return unit_id in list_of(answer, "units") if "units" in answer else answer.get("received") is True
