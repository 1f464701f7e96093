"""How an urgent escalation climbs its line's ladder.

One trouble can have several escalations in turn: an acknowledged alarm gets a follow-up, and a decision is
asked again. Each takes over its predecessor's progress, so that no step is repeated or put off.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from escalations_api.domain.escalation import StoredEscalation
from escalations_api.domain.facets import text_of
from floorline_contracts.base import duration
from floorline_contracts.escalations import Escalation, LadderProgress
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.keys import DecisionKey
from floorline_contracts.ladders import LadderStep
from floorline_contracts.lines import LadderRules
from floorline_runtime.identity.caller import BUILT_IN

URGENT = 1


class Lineage(NamedTuple):
    """Describes the escalations whose ladder a new one goes on with."""

    prefix: str  # of their `trouble`
    since: datetime | None  # those that ended before this were about an earlier occurrence


def is_help(escalation: StoredEscalation) -> bool:
    return escalation.type == EscalationType.HELP and escalation.creator_id is None


def may_climb(escalation: StoredEscalation) -> bool:
    """A step lets a further role answer, so what only a built-in role may decide does not climb."""
    is_follow_up = escalation.creator_id is None and Facet.ACKNOWLEDGED_BY in escalation.metadata
    return (
        bool(escalation.site_id and escalation.line_id)
        and (escalation.priority == URGENT or is_follow_up)
        and (escalation.role not in BUILT_IN or is_help(escalation))
    )


def trouble_of(escalation: Escalation) -> str | None:
    """The same for each escalation that a service creates about one stop, alarm, fault or kind of call."""
    match escalation.type:
        case EscalationType.HANDOFF_ERROR:
            detail = DecisionKey.parse(escalation.key).stop_id
        case EscalationType.LINE_ALARM if Facet.ALARM_ID in escalation.metadata:
            detail = escalation.metadata[Facet.ALARM_ID]
        case EscalationType.HELP | EscalationType.MACHINE_OFFLINE | EscalationType.MACHINE_FAULTED:
            detail = escalation.subtype or ""
        case _:
            return None
    return f"{_station_prefix(escalation)}{escalation.type}\t{detail}\t"


def lineages_of(escalation: StoredEscalation) -> list[Lineage]:
    """While a machine stays in one fault, its earlier stops and alarms count as the same trouble."""
    if escalation.trouble is None or is_help(escalation):
        return []
    if not (faulted_since := _time_of(escalation, Facet.FAULTED_SINCE)):
        return [Lineage(escalation.trouble, _time_of(escalation, Facet.SINCE))]
    same_stop = [Lineage(escalation.trouble, None)] if escalation.type == EscalationType.HANDOFF_ERROR else []
    return [*same_stop, Lineage(_station_prefix(escalation), faulted_since)]


def start(
    escalation: StoredEscalation, rules: LadderRules, others: Collection[StoredEscalation], now: datetime
) -> StoredEscalation:
    """Puts a new escalation on the ladder, as far up as its predecessors among `others` had come."""
    earlier = [
        each for lineage in lineages_of(escalation) for each in others if _precedes(each, escalation, lineage)
    ]
    if furthest := max(earlier, key=lambda each: (len(_reached(each)), now - _began(each)), default=None):
        return _planned(escalation, rules, _began(furthest), _reached(furthest))
    is_fault = escalation.trouble and escalation.type == EscalationType.MACHINE_FAULTED
    if is_fault and (faulted_since := _time_of(escalation, Facet.FAULTED_SINCE)):
        return _planned(escalation, rules, now - (escalation.created_at - faulted_since), [])
    return _planned(escalation, rules, now, [])


def replan(escalation: StoredEscalation, rules: LadderRules) -> StoredEscalation:
    """Applies a changed ladder. The steps that have been reached stay."""
    return _planned(escalation, rules, _began(escalation), _reached(escalation))


def take_step(escalation: StoredEscalation, now: datetime) -> tuple[StoredEscalation, dict[str, object]]:
    """Returns the escalation at its next step, and the detail for its history."""
    steps, index = list(escalation.ladder or ()), len(_reached(escalation))
    steps[index] = steps[index].model_copy(update={"reached_at": now})
    waited_sec = int((now - _began(escalation)).total_seconds())
    detail: dict[str, object] = {"step": index + 1, "to": steps[index].role, "waitedSec": waited_sec}
    return _with_steps(escalation, steps, _began(escalation)), detail


def _planned(
    escalation: StoredEscalation, rules: LadderRules, began_at: datetime, reached: list[LadderProgress]
) -> StoredEscalation:
    if not may_climb(escalation) or escalation.role in rules.machine_roles:
        return escalation
    steps = [*reached, *_remaining(rules.steps, reached)]
    return escalation if steps == (escalation.ladder or []) else _with_steps(escalation, steps, began_at)


def _remaining(steps: Sequence[LadderStep], reached: Sequence[LadderProgress]) -> Iterable[LadderProgress]:
    """Steps are matched by role, so that changing a step's time does not call that role again."""
    called = Counter(step.role for step in reached)
    for step in steps:
        called[step.role] -= 1
        if called[step.role] < 0:
            yield LadderProgress(after=step.after, role=step.role)


def _with_steps(
    escalation: StoredEscalation, steps: list[LadderProgress], began_at: datetime
) -> StoredEscalation:
    upcoming = (began_at + duration(step.after) for step in steps if not step.reached_at)
    return escalation.model_copy(
        update={
            "ladder": steps or None,
            "ladder_began_at": began_at,
            "escalated_to": list(dict.fromkeys(step.role for step in steps if step.reached_at)),
            "next_step_at": next(upcoming, None),
        }
    )


def _precedes(other: StoredEscalation, new: StoredEscalation, lineage: Lineage) -> bool:
    if other.company_id != new.company_id or not other.ladder or is_help(other):
        return False
    if other.ended_at is None:
        return other.trouble == new.trouble
    is_recent = lineage.since is None or other.ended_at >= lineage.since
    return is_recent and (other.trouble or "").startswith(lineage.prefix)


def _reached(escalation: StoredEscalation) -> list[LadderProgress]:
    return [step for step in escalation.ladder or () if step.reached_at]


def _began(escalation: StoredEscalation) -> datetime:
    return escalation.ladder_began_at or escalation.created_at


def _station_prefix(escalation: Escalation) -> str:
    """Names are printable text, so a tab cannot be part of one."""
    facets = (Facet.SITE_ID, Facet.LINE_ID, Facet.MACHINE_ID, Facet.STOPPED_AT, Facet.STATION_ID)
    return "".join(f"{name}\t" for facet in facets if (name := text_of(escalation.metadata, facet)))


def _time_of(escalation: Escalation, facet: Facet) -> datetime | None:
    text = text_of(escalation.metadata, facet)
    return datetime.fromisoformat(text) if text else None
