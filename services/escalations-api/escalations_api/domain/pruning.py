"""Which units' facts may be pruned. A unit loses all of its facts or none."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from escalations_api.domain.facts import FactKind, LoggedFact
from escalations_api.domain.work import work_steps
from floorline_contracts.escalations import SYSTEM


def may_prune(facts: Sequence[LoggedFact], since: datetime, until: datetime) -> bool:
    """Whether all of a unit's facts are from this range, and no refusal or open work rests on them."""
    return (
        all(since <= fact.recorded_at < until and fact.kind != FactKind.SCRAPPED for fact in facts)
        and not any(step.rejects or step.in_doubt for step in work_steps(facts).values())
        and not _has_open_escalation(facts)
    )


def _has_open_escalation(facts: Sequence[LoggedFact]) -> bool:
    is_open: dict[str, bool] = {}
    for body in (fact.body for fact in facts if fact.kind == FactKind.ESCALATION):
        if body.get("removed") or "status" in body:
            is_open[body["rowId"]] = not body.get("removed") and body["status"] == "pending"
    return any(is_open.values())


def marker_for(facts: Sequence[LoggedFact]) -> LoggedFact:
    """The fact that replaces a unit's. It keeps the unit known, at the place where it was last worked."""
    place = max(reversed(facts), key=lambda fact: (fact.site_id is not None, fact.kind == FactKind.WORKED))
    at = max(fact.recorded_at for fact in facts)
    return replace(
        place,
        kind=FactKind.PRUNED,
        by=SYSTEM,
        correlation_id=None,
        occurred_at=at,
        recorded_at=at,
        step_id=None,
        body={},
    )


def pruned_until(facts: Sequence[LoggedFact]) -> datetime | None:
    """The time of the last fact that a unit has lost, if it has lost any."""
    return next((fact.recorded_at for fact in facts if fact.kind == FactKind.PRUNED), None)
