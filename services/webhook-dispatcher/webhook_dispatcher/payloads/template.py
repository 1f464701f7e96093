"""Turns an event into a request's body. A template is read once, so a value is never read as one."""

import re
from typing import Literal, Self

import msgspec
from pydantic import Field, ValidationInfo, field_validator

from floorline_contracts.base import Input
from floorline_contracts.exact_json import dumps
from webhook_dispatcher.events.models import StoredEvent
from webhook_dispatcher.events.variables import Variables, checked_path
from webhook_dispatcher.payloads import places

Formatter = Literal["json", "xml", "csv"]

MAX_BODY_CHARACTERS = 4_000_000

CONTENT_TYPES: dict[Formatter, str] = {
    "json": "application/json",
    "xml": "application/xml; charset=utf-8",
    "csv": "text/csv; charset=utf-8",
}
_READERS = {"json": places.in_json, "xml": places.in_xml, "csv": places.in_csv}
_VARIABLE = re.compile(r"\{\{([^{}]*)\}\}")


class BodyTooLarge(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"the payload would be over {MAX_BODY_CHARACTERS:,} characters. Shorten the template"
        )


class Payload(Input):
    formatter: Formatter
    template: str = Field(max_length=65_536, examples=['{"station": {{station.name}}}'])

    @field_validator("template")
    @classmethod
    def _can_be_filled_in(cls, template: str, info: ValidationInfo) -> str:
        if formatter := info.data.get("formatter"):
            Template(formatter, template)
        return template


class Template:
    def __init__(self, formatter: Formatter, template: str) -> None:
        self.paths = [checked_path(path.strip()) for path in _VARIABLE.findall(template)]
        # An editor's byte order mark would come before the XML declaration, or inside the first field.
        marked = _VARIABLE.sub(places.MARK, template.removeprefix("\ufeff"))
        if "{{" in marked:
            raise ValueError("a variable is opened and never closed. Write it as {{station.name}}")
        marked, self._writers = _READERS[formatter](marked)
        self._first, *self._following = marked.split(places.MARK)

    @classmethod
    def of(cls, payload: Payload | None) -> Self | None:
        return cls(payload.formatter, payload.template) if payload else None

    def fill(self, variables: Variables) -> str:
        parts, size = [self._first], 0
        for path, write, following in zip(self.paths, self._writers, self._following, strict=True):
            value = write(variables.get(path))
            if (size := size + len(value)) > MAX_BODY_CHARACTERS:
                raise BodyTooLarge
            parts += value, following
        return "".join(parts)


def body_of(event: StoredEvent, template: Template | None) -> bytes:
    if template:
        return template.fill(Variables.of(event)).encode()
    data = msgspec.Raw(event.data)
    return dumps({"id": event.id, "type": event.type, "timestamp": event.timestamp, "data": data})


def content_type_of(payload: Payload | None) -> str:
    return CONTENT_TYPES[payload.formatter if payload else "json"]
