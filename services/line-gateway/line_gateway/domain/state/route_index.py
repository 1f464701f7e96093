"""In-memory indexes of a route, so that an event costs the same however many units the route has.

They are not stored. `Route` builds them as it loads, and updates them whenever one of its parts changes.
"""

from dataclasses import dataclass, field
from typing import TypeVar

KeyT = TypeVar("KeyT")

#: A set that keeps its members in the order in which they were added.
OrderedSet = dict[KeyT, None]


def set_membership(members: OrderedSet[KeyT], key: KeyT, is_member: bool) -> None:
    if is_member:
        members[key] = None
    else:
        members.pop(key, None)


@dataclass
class HopUnitSets:
    """The ids of a hop's units, by what the hop still waits for."""

    due: OrderedSet[str] = field(default_factory=dict)
    owed_cancels: OrderedSet[str] = field(default_factory=dict)
    unfinished: OrderedSet[str] = field(default_factory=dict)  # due or arrived, with no result
    in_job: OrderedSet[str] = field(default_factory=dict)  # neither released nor cancelled before it came


@dataclass
class ChangedParts:
    """The parts of a route that have changed."""

    units: set[str] = field(default_factory=set)  # including each unit that changed in a hop or a stop
    hops: set[int] = field(default_factory=set)
    hop_units: set[tuple[int, str]] = field(default_factory=set)
    stops: set[int] = field(default_factory=set)  # by number, including those that have ended


@dataclass
class Snapshot:
    """What a leader knows of the document that it last stored whole."""

    status: str
    live: bool
    room: int  # for how many more changed parts it may be patched


@dataclass
class RouteIndex:
    positions: dict[str, int] = field(default_factory=dict)  # of each unit in `Route.units`
    hops_by_unit: dict[str, list[int]] = field(default_factory=dict)
    hop_by_key: dict[str, int] = field(default_factory=dict)  # the latest hop that has each escalation
    stop_by_unit: dict[str, int] = field(default_factory=dict)  # a stop's number
    unended_units: OrderedSet[str] = field(default_factory=dict)
    unended_jobs: OrderedSet[int] = field(default_factory=dict)
    unrecorded_results: OrderedSet[tuple[int, str]] = field(default_factory=dict)
    snapshot: Snapshot | None = None
    #: What has changed since the last turn ended.
    unsaved: ChangedParts = field(default_factory=ChangedParts)
    #: What `progress.advance` has yet to look at.
    units_to_advance: set[str] = field(default_factory=set)
    hops_to_advance: set[int] = field(default_factory=set)

    def touch_unit(self, unit_id: str) -> None:
        self.unsaved.units.add(unit_id)
        self.units_to_advance.add(unit_id)

    def touch_hop(self, index: int) -> None:
        self.unsaved.hops.add(index)
        self.hops_to_advance.add(index)
