"""A document is a record's JSON as its file gives it, with attached texts and secrets read in."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from floorline_contracts.base import JsonObject, Place
from floorline_contracts.exact_json import dumps


@dataclass(frozen=True)
class Secret:
    """Stands where a document has a secret. One that was read from an install has no variable or value."""

    variable: str | None = None
    value: str | None = field(default=None, repr=False)


def value_at(document: JsonObject, place: Place) -> Any:
    """Returns None if the place, or anything on the way to it, is missing."""
    value: Any = document
    for step in place:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def with_value(document: JsonObject, place: Place, value: object) -> JsonObject:
    """A copy with `value` at a place that exists."""
    name = str(place[0])
    return document | {name: with_value(document[name], place[1:], value) if place[1:] else value}


def secrets_in(document: JsonObject, at: Place = ()) -> Iterator[tuple[Place, Secret]]:
    for name, value in document.items():
        if isinstance(value, Secret):
            yield (*at, name), value
        elif isinstance(value, dict):
            yield from secrets_in(value, (*at, name))


def revealed(document: JsonObject) -> JsonObject:
    """A request's body. It leaves out each secret that has no value, so the stored one is kept."""
    return {
        name: value.value
        if isinstance(value, Secret)
        else revealed(value)
        if isinstance(value, dict)
        else value
        for name, value in document.items()
        if not (isinstance(value, Secret) and value.value is None)
    }


def is_same(one: JsonObject, other: JsonObject) -> bool:
    """Ignores the order of fields and the values of secrets. Unlike `==`, it tells `1.10` from `1.1`."""
    return dumps(_canonical(one)) == dumps(_canonical(other))


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {name: _canonical(value[name]) for name in sorted(value)}
    if isinstance(value, list):
        return list(map(_canonical, value))
    return ["secret"] if isinstance(value, Secret) else value


def plain_text(text: str) -> str:
    """Without a byte order mark or CRLF, which editors and Git add and remove as they please."""
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
