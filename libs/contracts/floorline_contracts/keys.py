"""Keys that are built from parts, stored or sent as text, and taken apart again by another service.

Their text is stored, so its format must not change.
"""

import re
from typing import Literal, NamedTuple, Self

ROUTE_ID_PREFIX = "route"
_STARTS_WITH_ROUTE_ID = re.compile(rf"({ROUTE_ID_PREFIX}_[0-9a-f]{{26}})-")


class LineKey(NamedTuple):
    """A line's `id`, which is also its part of its machines' MQTT topics."""

    company_id: str
    site_id: str
    line_id: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split("/"))


class AlertKey(NamedTuple):
    """What an alert is about: a kind of problem, and the thing that has it if there can be several."""

    kind: str
    subject: str = ""


class WriteKey(NamedTuple):
    """The idempotency key of a write that a line submits. The write's events bring it back to that line."""

    site_id: str
    line_id: str
    machine_id: str
    owner: str  # a route's id, or "machine" for a write that belongs to no route
    name: str  # unique among the owner's writes

    def __str__(self) -> str:
        return "/".join(("line", *self))

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        """None for any other key, such as one that a user chose."""
        first, *parts = (text or "").split("/", 5)
        return cls(*parts) if first == "line" and len(parts) == 5 else None


class EntryRef(NamedTuple):
    """How hooks and their executions refer to a write or a move: `write:ID` or `plex_move:ID`."""

    noun: Literal["write", "move"]
    entry_id: str

    def __str__(self) -> str:
        return f"{'write' if self.noun == 'write' else 'plex_move'}:{self.entry_id}"

    @classmethod
    def parse(cls, text: str) -> Self:
        prefix, _, entry_id = text.partition(":")
        return cls("write" if prefix == "write" else "move", entry_id)


class DecisionKey(NamedTuple):
    """The key of a `handoff-error`. A stop that is asked about again keeps its `stop_id`."""

    stop_id: str
    ask: int

    def __str__(self) -> str:
        return f"{self.stop_id}-ask-{self.ask}"

    @classmethod
    def parse(cls, key: str) -> Self:
        """Any key that a user chose is a stop of its own."""
        stop_id, _, ask = key.rpartition("-ask-")
        return cls(stop_id, int(ask)) if route_id_in(key) and stop_id and ask.isdecimal() else cls(key, 1)


def is_alert_key(escalation_key: str, escalation_type: str) -> bool:
    """Whether a service's escalation is an alert's, whose key is an id with its type as the prefix."""
    return escalation_key.startswith(f"{escalation_type}_")


def route_id_in(text: str) -> str | None:
    """The id of the route that a job's id or an escalation's key belongs to. Both begin with it."""
    match = _STARTS_WITH_ROUTE_ID.match(text)
    return match[1] if match else None
