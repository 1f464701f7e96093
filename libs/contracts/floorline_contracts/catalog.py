"""Every type of event that this release knows."""

from collections.abc import Iterator
from typing import TypeVar

from floorline_contracts import (  # noqa: F401  (they define the events)
    erp_scripts,
    escalations,
    facts,
    floor,
    holds,
    hooks,
    lines,
    mail,
    sites,
    writes,
)
from floorline_contracts.bus import Event

EventT = TypeVar("EventT", bound=Event)


def event_classes(base: type[EventT]) -> Iterator[type[EventT]]:
    """The class and its subclasses, leaving out those that have no `type` of their own."""
    if "type" in vars(base):
        yield base
    for subclass in base.__subclasses__():
        yield from event_classes(subclass)


EVENT_TYPES = frozenset(event.type for event in event_classes(Event))
