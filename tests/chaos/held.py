"""Which units a hold binds, and when: worked out from the machines' logs and the answers that quality got."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

#: What is refused from the ack of a unit's report, if it was made from something that was held by then.
#: The other actions are refused by services that learn of such a unit from the production log.
STOPPED_AT_ONCE = ("dispatched", "let in", "started", "packed")


@dataclass(frozen=True)
class Confirmation:
    """An answer that a hold is in force."""

    at: float
    known_by: float  # it speaks for the work that Floorline had been told of by this time


@dataclass(frozen=True)
class Release:
    asked_at: float
    decision: str


NOT_RELEASED = Release(math.inf, "")


@dataclass
class Hold:
    name: str  # a lot, or a unit's id
    of_unit: bool = False
    confirmations: list[Confirmation] = field(default_factory=list)
    unit_releases: dict[str, Release] = field(default_factory=dict)
    ending: Release = NOT_RELEASED

    def release_of(self, unit):
        return self.unit_releases.get(unit, self.ending)

    def confirmed_for(self, known_at):
        """When it was first said to be in force for work that Floorline was told of at `known_at`."""
        return min((each.at for each in self.confirmations if each.known_by >= known_at), default=math.inf)


@dataclass(frozen=True)
class HeldUnit:
    """One unit under one hold."""

    unit: str
    confirmed_at: float
    stopped_at: float  # earlier than `confirmed_at` for a unit that was made from something held
    release: Release
    is_assembly: bool
    made_after_hold: bool

    def forbids(self, action, began, ended):
        since = self.stopped_at if action in STOPPED_AT_ONCE else self.confirmed_at
        return since <= began and ended <= self.release.asked_at


def uses_by_lot(works):
    uses = defaultdict(list)
    for work in works:
        for lot in work.lots:
            uses[lot].append(work)
    return uses


def made_from(lot, uses):
    """The units that consumed a lot or a unit, those that consumed these, and so on."""
    found, parts = set(), [lot]
    while parts:
        new = {work.unit for work in uses.get(parts.pop(), ())} - found
        found |= new
        parts += new
    return found


def held_by(hold, uses, known_at):
    """The units that one hold has bound at some time. `known_at` is as in `Evidence`."""
    known = {hold.name: -math.inf}  # when Floorline had been told of a whole chain from the hold to each
    stopped, assemblies, parts = {}, set(), [hold.name]
    while parts:
        part = parts.pop()
        for work in uses.get(part, ()):
            told = known_at.get((work.machine, work.unit), math.inf)
            if told >= hold.release_of(part).asked_at:
                continue
            if hold.of_unit or part != hold.name:
                assemblies.add(work.unit)
            if work.lots_readable and work.at >= hold.confirmed_for(known[part]):
                stopped[work.unit] = min(told, stopped.get(work.unit, math.inf))
            if (chain := max(told, known[part])) < known.get(work.unit, math.inf):
                known[work.unit] = chain
                parts.append(work.unit)
    for unit in known.keys() - (set() if hold.of_unit else {hold.name}):
        confirmed_at, release = hold.confirmed_for(known[unit]), hold.release_of(unit)
        stopped_at = min(confirmed_at, stopped.get(unit, math.inf))
        if stopped_at < release.asked_at:
            yield HeldUnit(unit, confirmed_at, stopped_at, release, unit in assemblies, unit in stopped)


def held_units(evidence, holds=None):
    uses = uses_by_lot(evidence.works)
    return [held for hold in holds or evidence.holds for held in held_by(hold, uses, evidence.known_at)]


def actions_on_held_units(evidence):
    """What was done or tried to a unit while a hold forbade it."""
    by_unit = defaultdict(list)
    for held in held_units(evidence):
        by_unit[held.unit].append(held)
    return [
        action
        for action in evidence.actions
        if any(held.forbids(action.kind, action.began, action.ended) for held in by_unit[action.unit])
    ]
