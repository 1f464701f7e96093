"""Every event that can be subscribed to, read off the `PublicEvent` classes in the contracts."""

import difflib
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Collection, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

import floorline_contracts
from floorline_contracts.base import JsonObject, Model
from floorline_contracts.bus import PublicEvent
from floorline_contracts.catalog import event_classes
from floorline_contracts.floor import FloorEvent
from webhook_dispatcher.entities.models import KINDS, Kind

_SAMPLES = {"integer": 1, "number": 1, "boolean": True, "date-time": "2026-01-15T06:30:00Z"}
_OPENS = {name: kind for kind in KINDS for name in (kind, f"{kind}Id")}


class Variable(Model):
    name: str
    type: str = Field(
        description="`string`, `date-time`, `integer`, `number`, `boolean`, `object` or `array`"
    )
    description: str | None = None
    opens: Kind | None = Field(None, description="`stationId` opens `station`, as in `station.name`")


class EventType(Model):
    type: str
    description: str
    postable: bool = Field(description="Whether POST /api/events takes it")
    variables: list[Variable]
    sample: JsonObject = Field(description="An example of its `data`")


@functools.cache
def classes() -> dict[str, type[PublicEvent]]:
    for module in pkgutil.iter_modules(floorline_contracts.__path__, "floorline_contracts."):
        importlib.import_module(module.name)
    return {kind.type: kind for kind in event_classes(PublicEvent)}


@functools.cache
def entry(event_type: str) -> EventType:
    kind = classes()[event_type]
    data = kind.model_fields["data"].annotation
    assert data is not None
    document = data.model_json_schema()
    schema = _Schema(document.get("$defs", {}), outcome=event_type.rpartition(".")[2])
    of_every_event = [
        Variable(name="event.id", type="string"),
        Variable(name="event.type", type="string"),
        Variable(name="event.timestamp", type="date-time"),
        Variable(name="event.correlationId", type="string"),
        Variable(name="event.data", type="object"),
    ]
    return EventType(
        type=event_type,
        description=inspect.cleandoc(kind.__doc__ or ""),
        postable=issubclass(kind, FloorEvent),
        variables=[*of_every_event, *schema.variables(document)],
        sample=schema.sample(document, "data"),
    )


class _Schema:
    def __init__(self, definitions: JsonObject, outcome: str) -> None:
        self._definitions = definitions
        self._outcome = outcome

    def variables(self, node: JsonObject, prefix: str = "") -> Iterator[Variable]:
        for name, written in node.get("properties", {}).items():
            field = self._plain(written)
            yield Variable(
                name=prefix + name,
                type=_type_of(field),
                description=written.get("description"),
                opens=_OPENS.get(name),
            )
            yield from self.variables(field, f"{prefix}{name}.")

    def sample(self, written: JsonObject, name: str) -> Any:
        field = self._plain(written)
        if options := field.get("examples") or field.get("enum"):
            return self._outcome if self._outcome in options else options[0]  # write.sent is `sent`
        match _type_of(field):
            case "object":
                return {key: self.sample(inner, key) for key, inner in field.get("properties", {}).items()}
            case "array":
                return [self.sample(field.get("items", {}), name)]
            case other:
                return _SAMPLES.get(other, f"sample-{name}")

    def _plain(self, field: JsonObject) -> JsonObject:
        """Looks through `X | None` and references."""
        inner: JsonObject = field.get("anyOf", [field])[0]
        if "$ref" in inner:
            inner = self._definitions[inner["$ref"].rpartition("/")[2]]
        return inner | field


def _type_of(field: JsonObject) -> str:
    return "date-time" if field.get("format") == "date-time" else str(field.get("type", "string"))


def _among(names: Collection[str], given: str) -> str:
    if given not in names:
        [nearest] = difflib.get_close_matches(given.lower(), names, n=1, cutoff=0)
        raise ValueError(
            f'"{given}" is not an event type. Did you mean "{nearest}"? GET /api/event-types lists them all'
        )
    return given


def _is_postable(given: str) -> str:
    if not issubclass(classes()[given], FloorEvent):
        raise ValueError(f'only Floorline itself emits "{given}". The eight floor events can be posted')
    return given


KnownType = Annotated[
    str,
    StringConstraints(max_length=200),
    AfterValidator(lambda given: _among(classes(), given)),
    Field(examples=["operation.completed"]),
]
PostableType = Annotated[KnownType, AfterValidator(_is_postable)]
