"""The catalog of event types that a webhook can subscribe to, derived from the `PublicEvent` classes."""

import difflib
import functools
import inspect
from collections.abc import Collection, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.bus import PublicEvent
from floorline_contracts.catalog import event_classes
from floorline_contracts.floor import FloorEvent
from webhook_dispatcher.domain.entities import KINDS, Kind
from webhook_dispatcher.domain.samples import OPEN_OBJECTS, SAMPLE_TIME

_SAMPLES = {"integer": 1, "number": 1, "boolean": True, "date-time": SAMPLE_TIME}
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", list: "array", dict: "object"}
_LINKED_KINDS = {name: kind for kind in KINDS for name in (kind, f"{kind}Id")}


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
    return {event_class.type: event_class for event_class in event_classes(PublicEvent)}


@functools.cache
def entry(event_type: str) -> EventType:
    event_class = classes()[event_type]
    data = event_class.model_fields["data"].annotation
    assert data is not None
    document = data.model_json_schema()
    schema = _Schema(document.get("$defs", {}), outcome=event_type.rpartition(".")[2])
    common = [
        Variable(name="event.id", type="string"),
        Variable(name="event.type", type="string"),
        Variable(name="event.timestamp", type="date-time"),
        Variable(name="event.correlationId", type="string"),
        Variable(name="event.data", type="object"),
    ]
    return EventType(
        type=event_type,
        description=inspect.cleandoc(event_class.__doc__ or ""),
        postable=issubclass(event_class, FloorEvent),
        variables=[*common, *schema.variables(document)],
        sample=schema.sample(document, "data"),
    )


class _Schema:
    """Derives variables and a sample from the JSON Schema of an event's data."""

    def __init__(self, definitions: JsonObject, outcome: str) -> None:
        self._definitions = definitions
        self._outcome = outcome

    def variables(self, node: JsonObject, prefix: str = "") -> Iterator[Variable]:
        for name, declared in node.get("properties", {}).items():
            field = self._resolve(declared)
            yield Variable(
                name=prefix + name,
                type=_type_of(field),
                description=declared.get("description"),
                opens=_LINKED_KINDS.get(name),
            )
            yield from self.variables(field, f"{prefix}{name}.")
            for member, value in OPEN_OBJECTS.get((node["title"], name), {}).items():
                yield Variable(
                    name=f"{prefix}{name}.{member}",
                    type="date-time" if value == SAMPLE_TIME else _JSON_TYPES[type(value)],
                )

    def sample(self, declared: JsonObject, name: str) -> Any:
        field = self._resolve(declared)
        if options := field.get("examples") or field.get("enum"):
            return self._outcome if self._outcome in options else options[0]  # `sent` for write.sent
        match _type_of(field):
            case "object":
                return {
                    key: OPEN_OBJECTS.get((field["title"], key)) or self.sample(inner, key)
                    for key, inner in field.get("properties", {}).items()
                }
            case "array":
                return [self.sample(field.get("items", {}), name)]
            case other:
                return _SAMPLES.get(other, f"sample-{name}")

    def _resolve(self, field: JsonObject) -> JsonObject:
        """The field's own schema, with `X | None` unwrapped and `$ref` resolved."""
        inner: JsonObject = field.get("anyOf", [field])[0]
        if "$ref" in inner:
            inner = self._definitions[inner["$ref"].rpartition("/")[2]]
        return inner | field


def _type_of(field: JsonObject) -> str:
    return "date-time" if field.get("format") == "date-time" else str(field.get("type", "string"))


def _check_known(names: Collection[str], event_type: str) -> str:
    if event_type not in names:
        [nearest] = difflib.get_close_matches(event_type.lower(), names, n=1, cutoff=0)
        raise ValueError(
            f'"{event_type}" is not an event type. Did you mean "{nearest}"?'
            " GET /api/event-types lists them all"
        )
    return event_type


def _check_postable(event_type: str) -> str:
    if not issubclass(classes()[event_type], FloorEvent):
        raise ValueError(f'only Floorline itself emits "{event_type}". The eight floor events can be posted')
    return event_type


KnownType = Annotated[
    str,
    StringConstraints(max_length=200),
    AfterValidator(lambda event_type: _check_known(classes(), event_type)),
    Field(examples=["operation.completed"]),
]
PostableType = Annotated[KnownType, AfterValidator(_check_postable)]
