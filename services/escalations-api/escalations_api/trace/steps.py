"""Makes a unit's timeline from its facts."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from escalations_api.domain.facts import FactKind, LoggedFact, fact_id_of
from escalations_api.domain.work import WorkState
from escalations_api.trace.models import EscalationStep, HoldStep, PackingStep, TraceStep, WorkStep
from floorline_contracts.base import JsonObject
from floorline_contracts.facets import EscalationType

_KINDS = {EscalationType.HANDOFF: "hop", EscalationType.HANDOFF_ERROR: "decision"}
_HOLD_KINDS: dict[str, str] = {FactKind.HELD: "hold", FactKind.HOLD_RELEASED: "release"}

#: A report that came sooner than this is placed by Floorline's clock, since machines' clocks differ a little.
_PROMPT = timedelta(seconds=30)


def work_step(state: WorkState) -> WorkStep:
    origin = state.origin
    corrections = [
        {
            "by": fact.by,
            "at": fact.recorded_at,
            "reason": fact.body["reason"],
            "withdrawn": fact.kind == FactKind.WITHDRAWN,
            "before": before,
        }
        for fact, before in state.corrections
    ]
    return WorkStep.model_validate(
        state.details
        | state.values()
        | {
            "at": origin.occurred_at,
            "recorded_at": origin.recorded_at,
            "clock_wrong": origin.clock_wrong,
            "machine": origin.station,
            "site_id": origin.site_id,
            "line_id": origin.line_id,
            "by": state.by,
            "correlation_id": origin.correlation_id,
            "fact_id": fact_id_of(state.id),
            "revision": state.revision,
            "measurements": state.measurements or None,
            "withdrawn": state.withdrawn,
            "corrections": corrections,
        }
    )


def steps_of(
    facts: Sequence[LoggedFact], states: Iterable[WorkState]
) -> list[WorkStep | EscalationStep | PackingStep | HoldStep]:
    """A hop opens while the station before is still working, so it is placed where it ended."""
    work, others = list(map(work_step, states)), list(_escalation_steps(facts))
    hops = {step.job_id: step for step in others if step.kind == "hop" and step.job_id}
    placed: dict[int, datetime] = {id(step): step.at for step in others}
    worked_jobs = set()
    for step in work:
        hop = hops.get(step.job_id or "")
        is_prompt = step.recorded_at - step.at < _PROMPT
        moment = step.recorded_at if is_prompt else step.at
        placed[id(step)] = moment = max(moment, hop.opened_at) if hop else moment
        if hop and step.job_id not in worked_jobs:
            worked_jobs.add(step.job_id)
            step.escalation_id = step.escalation_id or hop.escalation_id
            # A hop of several units ends with the last arrival, when the first may be finished already.
            is_open, worked_at = hop.status == "pending", max(step.at, hop.opened_at)
            placed[id(hop)] = moment if is_open else min(hop.at, moment)
            hop.at = worked_at if is_open else min(hop.at, worked_at)

    def is_ahead(step: TraceStep) -> bool:
        is_open_hop = isinstance(step, EscalationStep) and (step.kind, step.status) == ("hop", "pending")
        return is_open_hop and step.job_id not in worked_jobs

    packings = [_packing_step(fact) for fact in facts if fact.kind in (FactKind.PACKED, FactKind.UNPACKED)]
    holds = [_hold_step(fact) for fact in facts if fact.kind in _HOLD_KINDS]
    placed |= {id(step): step.at for step in (*packings, *holds)}
    steps: list[WorkStep | EscalationStep | PackingStep | HoldStep] = [*others, *work, *packings, *holds]
    # Of one moment's steps, a hop comes before its work, and a decision after the work that led to it.
    steps.sort(key=lambda step: (is_ahead(step), placed[id(step)], step.kind == "decision"))
    for earlier, later in pairwise(steps):
        if is_ahead(later):
            later.at = max(earlier.at, later.at)
    return steps


def _packing_step(fact: LoggedFact) -> PackingStep:
    times = {"at": fact.occurred_at, "recorded_at": fact.recorded_at}
    return PackingStep.model_validate(
        fact.body | times | {"kind": fact.kind, "by": fact.by, "machine": None, "correlation_id": None}
    )


def _hold_step(fact: LoggedFact) -> HoldStep:
    times = {"at": fact.occurred_at, "recorded_at": fact.recorded_at}
    about = {"by": fact.by, "machine": None, "correlation_id": fact.correlation_id}
    return HoldStep.model_validate(fact.body | times | about | {"kind": _HOLD_KINDS[fact.kind]})


def _escalation_steps(facts: Sequence[LoggedFact]) -> Iterator[EscalationStep]:
    """An escalation's first fact has all of its fields, and each later one those that changed."""
    steps: dict[str, JsonObject] = {}
    for fact in facts:
        if fact.kind != FactKind.ESCALATION:
            continue
        if fact.body.get("removed"):
            steps.pop(fact.body["rowId"], None)
            continue
        step = steps.setdefault(fact.body["rowId"], {"by": None, "correlation_id": fact.correlation_id})
        has_ended = fact.body.get("status", "pending") != "pending"
        step |= fact.body | {"machine": fact.station or step.get("machine")}
        if has_ended:
            step |= {"at": fact.occurred_at, "recorded_at": fact.recorded_at}
            step["by"] = fact.by if step["status"] == "resolved" else None
    for step in steps.values():
        defaults = {
            "at": step["openedAt"],
            "recorded_at": step["openedAt"],
            "kind": _KINDS.get(step["type"], "row"),
        }
        yield EscalationStep.model_validate(
            defaults | step | ({"errorCode": None} if step.get("received") else {})
        )
