"""A variable is a dotted path into an event's data, on which an id opens onto its entity."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from floorline_contracts.base import JsonObject, Name
from floorline_contracts.exact_json import dumps, loads
from webhook_dispatcher.entities.links import Linked, id_of
from webhook_dispatcher.entities.models import KINDS
from webhook_dispatcher.events.models import Arrival, StoredEvent

_STEP = r'[^\s.{}"](?:[^.{}"]*[^\s.{}"])?'
_PATH = re.compile(rf"{_STEP}(?:\.{_STEP})*")


def checked_path(text: str) -> str:
    if len(text) > 200 or not _PATH.fullmatch(text):
        raise ValueError(f'"{text[:60]}" is not a variable. Write a dotted path, such as station.name')
    return text


Path = Annotated[Name, AfterValidator(checked_path), Field(examples=["station.name"])]


def freeze(arrival: Arrival, linked: Linked) -> "Variables":
    event = StoredEvent(
        arrival.id,
        arrival.type,
        arrival.timestamp,
        arrival.source,
        arrival.correlation_id,
        dumps(arrival.data).decode(),
        dumps(linked).decode(),
    )
    return Variables(event, arrival.data, linked)


class Variables:
    def __init__(self, event: StoredEvent, data: JsonObject, linked: Linked) -> None:
        self.event = event
        self.data = data
        self._linked = linked

    @classmethod
    def of(cls, event: StoredEvent) -> Self:
        return cls(event, loads(event.data), loads(event.linked))

    def get(self, path: str) -> Any:
        """None if it is missing."""
        steps = path.split(".")
        node: Any = self._root() if steps[0] == "event" else self.data
        for step in steps:
            if isinstance(node, dict):
                node = self._open(node, step) if step in KINDS else node.get(step)
            elif isinstance(node, list) and step.isdecimal() and int(step) < len(node):
                node = node[int(step)]
            else:
                return None
        return node

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        """Every variable that is not an object, nearest first. No path opens the same kind twice."""
        waiting: deque[tuple[list[str], Any]] = deque([([], self._root())])
        while waiting:
            path, node = waiting.popleft()
            if not isinstance(node, dict):
                yield ".".join(path), node
            elif path != ["event", "data"]:
                opened = {kind: self._open(node, kind) for kind in KINDS if kind not in path}
                members = node | {kind: entity for kind, entity in opened.items() if entity is not None}
                waiting += (([*path, name], value) for name, value in members.items())

    def _root(self) -> JsonObject:
        event = self.event
        own = self.data.get("event")
        return self.data | {
            "event": {
                **(own if isinstance(own, dict) else {}),
                "id": event.id,
                "type": event.type,
                "timestamp": loads(dumps(event.timestamp)),
                "correlationId": event.correlation_id,
                "data": self.data,
            }
        }

    def _open(self, node: JsonObject, kind: str) -> Any:
        inline = node.get(kind)
        entity_id = id_of(kind, node)
        if entity_id is None or not isinstance(inline, dict | None):
            return inline
        stored = self._linked.get(kind, {}).get(entity_id, {})
        # A sender's own words outrank what we hold. The line only fills in what nobody has told us.
        weaker, stronger = (inline, stored) if self.event.source == "floorline" else (stored, inline)
        return {"id": node.get(f"{kind}Id"), **(weaker or {}), **(stronger or {})}
