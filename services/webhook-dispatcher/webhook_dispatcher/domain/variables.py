"""Variables: dotted paths into an event's data, which follow ids such as `stationId` into entities."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from floorline_contracts.base import JsonObject, Name
from floorline_contracts.exact_json import dumps, loads
from webhook_dispatcher.domain.entities import KINDS, LinkedEntities, id_of
from webhook_dispatcher.domain.events import IncomingEvent, StoredEvent

_SEGMENT = r'[^\s.{}"](?:[^.{}"]*[^\s.{}"])?'
_PATH = re.compile(rf"{_SEGMENT}(?:\.{_SEGMENT})*")


def checked_path(text: str) -> str:
    if len(text) > 200 or not _PATH.fullmatch(text):
        raise ValueError(f'"{text[:60]}" is not a variable. Write a dotted path, such as station.name')
    return text


Path = Annotated[Name, AfterValidator(checked_path), Field(examples=["station.name"])]


def snapshot(incoming: IncomingEvent, linked: LinkedEntities) -> "Variables":
    """Fixes the event's values with its entities as they are, so that retries and replays send the same."""
    event = StoredEvent(
        incoming.id,
        incoming.type,
        incoming.timestamp,
        incoming.source,
        incoming.correlation_id,
        dumps(incoming.data).decode(),
        dumps(linked).decode(),
    )
    return Variables(event, incoming.data, linked)


class Variables:
    """Looks up variables in one event and its linked entities."""

    def __init__(self, event: StoredEvent, data: JsonObject, linked: LinkedEntities) -> None:
        self.event = event
        self.data = data
        self._linked = linked

    @classmethod
    def of(cls, event: StoredEvent) -> Self:
        return cls(event, loads(event.data), loads(event.linked))

    def get(self, path: str) -> Any:
        """The variable's value, or None if it is missing."""
        segments = path.split(".")
        node: Any = self._root() if segments[0] == "event" else self.data
        for segment in segments:
            if isinstance(node, dict):
                node = self._follow_link(node, segment) if segment in KINDS else node.get(segment)
            elif isinstance(node, list) and segment.isdecimal() and int(segment) < len(node):
                node = node[int(segment)]
            else:
                return None
        return node

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        """Every variable that is not an object, breadth first. No path follows one kind of link twice."""
        pending: deque[tuple[list[str], Any]] = deque([([], self._root())])
        while pending:
            path, node = pending.popleft()
            if not isinstance(node, dict):
                yield ".".join(path), node
            elif path != ["event", "data"]:
                entities = {kind: self._follow_link(node, kind) for kind in KINDS if kind not in path}
                members = node | {kind: entity for kind, entity in entities.items() if entity is not None}
                pending += (([*path, name], value) for name, value in members.items())

    def _root(self) -> JsonObject:
        event = self.event
        inline = self.data.get("event")
        return self.data | {
            "event": {
                **(inline if isinstance(inline, dict) else {}),
                "id": event.id,
                "type": event.type,
                "timestamp": loads(dumps(event.timestamp)),
                "correlationId": event.correlation_id,
                "data": self.data,
            }
        }

    def _follow_link(self, node: JsonObject, kind: str) -> Any:
        """The entity of this kind that `node` links to, merged with any fields that `node` has inline."""
        inline = node.get(kind)
        entity_id = id_of(kind, node)
        if entity_id is None or not isinstance(inline, dict | None):
            return inline
        stored = self._linked.get(kind, {}).get(entity_id, {})
        # A posted event's inline fields override the stored entity's. In Floorline's own events they
        # are only defaults, so the stored entity wins.
        defaults, overrides = (inline, stored) if self.event.source == "floorline" else (stored, inline)
        return {"id": node.get(f"{kind}Id"), **(defaults or {}), **(overrides or {})}
