"""Turns an event into a request's body."""

import re
from typing import Literal, Self

import msgspec
from pydantic import Field, ValidationInfo, field_validator

from floorline_contracts.base import Input
from floorline_contracts.exact_json import dumps
from webhook_dispatcher.domain.events import StoredEvent
from webhook_dispatcher.domain.payloads import contexts
from webhook_dispatcher.domain.variables import Variables, checked_path

Formatter = Literal["json", "xml", "csv"]

MAX_BODY_CHARACTERS = 4_000_000

CONTENT_TYPES: dict[Formatter, str] = {
    "json": "application/json",
    "xml": "application/xml; charset=utf-8",
    "csv": "text/csv; charset=utf-8",
}
_SCANNERS = {"json": contexts.scan_json, "xml": contexts.scan_xml, "csv": contexts.scan_csv}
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
    def _check_template(cls, template: str, info: ValidationInfo) -> str:
        if formatter := info.data.get("formatter"):
            PayloadTemplate(formatter, template)
        return template


class PayloadTemplate:
    """A parsed template. Values are inserted after parsing, so `{{…}}` in a value is never expanded."""

    def __init__(self, formatter: Formatter, template: str) -> None:
        self.paths = [checked_path(path.strip()) for path in _VARIABLE.findall(template)]
        # An editor's byte order mark would come before the XML declaration, or inside the first field.
        marked = _VARIABLE.sub(contexts.MARK, template.removeprefix("\ufeff"))
        if "{{" in marked:
            raise ValueError("a variable is opened and never closed. Write it as {{station.name}}")
        marked, self._escapers = _SCANNERS[formatter](marked)
        self._first, *self._following = marked.split(contexts.MARK)

    @classmethod
    def of(cls, payload: Payload | None) -> Self | None:
        return cls(payload.formatter, payload.template) if payload else None

    def render(self, variables: Variables) -> str:
        parts, size = [self._first], 0
        for path, escape, following in zip(self.paths, self._escapers, self._following, strict=True):
            value = escape(variables.get(path))
            if (size := size + len(value)) > MAX_BODY_CHARACTERS:
                raise BodyTooLarge
            parts += value, following
        return "".join(parts)


def body_of(event: StoredEvent, template: PayloadTemplate | None) -> bytes:
    if template:
        return template.render(Variables.of(event)).encode()
    data = msgspec.Raw(event.data)
    return dumps({"id": event.id, "type": event.type, "timestamp": event.timestamp, "data": data})


def content_type_of(payload: Payload | None) -> str:
    return CONTENT_TYPES[payload.formatter if payload else "json"]
