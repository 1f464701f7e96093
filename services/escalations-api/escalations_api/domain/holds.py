"""The rules of quality holds that need no storage."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from escalations_api.domain.facts import FactKind, LoggedFact
from escalations_api.domain.work import work_steps
from floorline_contracts.base import Model
from floorline_runtime.problems import Conflict

_MAX_UNITS_IN_TEXT = 10


class HoldRef(Model):
    id: str
    reason: str


def listed(names: Collection[str]) -> str:
    """For a message: the first few, and how many more there are."""
    more = len(names) - _MAX_UNITS_IN_TEXT
    return ", ".join(sorted(names)[:_MAX_UNITS_IN_TEXT]) + (f" and {more:,} more" if more > 0 else "")


def held_refusal(held: Mapping[str, Sequence[HoldRef]]) -> Conflict:
    reasons = dict.fromkeys(hold.reason for holds in held.values() for hold in holds)
    return Conflict(
        f"Quality has put {listed(held)} on hold ({'; '.join(list(reasons)[:3])})."
        f" Set {'it' if len(held) == 1 else 'them'} aside, and answer for any other units alone.",
        code="unit-not-available",
    )


def awaiting_rework(facts: Sequence[LoggedFact]) -> dict[str, LoggedFact]:
    """The units that a hold released for rework and that have not passed or been cleared since.

    Each has the fact of its release. The facts must be in the log's order, and may be of several units.
    A unit passes at a machine, or at a station that had worked it before: the rework itself is not a test.
    """
    if not any(fact.kind == FactKind.HOLD_RELEASED for fact in facts):
        return {}
    steps, seen_steps = work_steps(facts), set[int]()
    stations: dict[str, set[str | None]] = defaultdict(set)
    awaiting: dict[str, LoggedFact] = {}
    for fact in facts:
        unit_id = fact.unit_id
        if fact.kind == FactKind.HOLD_RELEASED and fact.body["decision"] == "rework":
            awaiting[unit_id] = fact
        elif fact.kind == FactKind.REJECT_CLEARED:
            awaiting.pop(unit_id, None)
        elif fact.step_id is not None and fact.step_id not in seen_steps:
            seen_steps.add(fact.step_id)
            step = steps[fact.step_id]
            if unit_id not in awaiting:
                stations[unit_id].add(fact.station)
            elif (
                (step.result, step.withdrawn) == ("ok", False)
                and (step.by == fact.station or fact.station in stations[unit_id])
                and fact.occurred_at >= awaiting[unit_id].occurred_at
            ):
                del awaiting[unit_id]
    return awaiting
