"""Renders email templates. A value is inserted as text, and cannot add markup, a header or a variable."""

import html
import re
from collections.abc import Callable
from typing import Any

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from hook_runner.domain.config import Template
from hook_runner.domain.email import RenderedEmail

#: `{{quantity}}`, or a dotted path such as `{{details.workcenter}}` or `{{lots.0}}`.
VARIABLE = re.compile(r"\{\{\s*([\w-]+(?:\.[\w-]+)*)\s*\}\}")

MAX_VALUE_CHARACTERS = 250_000
MAX_SUBJECT_CHARACTERS = 500

_MISSING = object()


def render(template: Template, data: JsonObject, to: list[str]) -> tuple[RenderedEmail, list[str]]:
    """Returns the email, and the names of the variables that `data` lacks."""
    missing: set[str] = set()
    characters_left = MAX_VALUE_CHARACTERS

    def substitute(text: str, escape: Callable[[str], str]) -> str:
        def value_of(variable: re.Match[str]) -> str:
            nonlocal characters_left
            value = _look_up(data, variable[1])
            if value is _MISSING:
                missing.add(variable[1])
            if value is _MISSING or value is None:
                return ""
            shown = escape(value if isinstance(value, str) else dumps(value).decode())
            characters_left -= len(shown)
            if characters_left < 0:
                raise ValueError(f"the values come to more than {MAX_VALUE_CHARACTERS:,} characters")
            return shown

        return VARIABLE.sub(value_of, text)

    rendered = RenderedEmail(
        template=template.name,
        to=list(dict.fromkeys(to)),
        subject=_one_line(substitute(template.subject, str))[:MAX_SUBJECT_CHARACTERS],
        text=template.text and substitute(template.text, str),
        html=template.html and substitute(template.html, html.escape),
    )
    return rendered, sorted(missing)


def _one_line(text: str) -> str:
    # The email library would decode `=?utf-8?q?…?=` in a header, which can encode a line break.
    return " ".join(re.sub(r"[\x00-\x1f]", " ", text).replace("=?", "= ?").split())


def _look_up(value: Any, path: str) -> Any:
    for part in path.split("."):
        if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, dict) and part in value:
            value = value[part]
        else:
            return _MISSING
    return value
