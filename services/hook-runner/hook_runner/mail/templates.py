"""Fills a template in. A value is only ever text: it can add no markup, header or variable."""

import html
import re
from collections.abc import Callable
from typing import Any

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from hook_runner.mail.models import VARIABLE, Letter, Template

MOST_VALUE_CHARACTERS = 250_000
LONGEST_SUBJECT = 500

_MISSING = object()


def fill(template: Template, data: JsonObject, to: list[str]) -> tuple[Letter, list[str]]:
    """The letter, and the variables that `data` lacks."""
    missing: set[str] = set()
    room = MOST_VALUE_CHARACTERS

    def filled(text: str, escape: Callable[[str], str]) -> str:
        def value_of(variable: re.Match[str]) -> str:
            nonlocal room
            value = _look_up(data, variable[1])
            if value is _MISSING:
                missing.add(variable[1])
            if value is _MISSING or value is None:
                return ""
            shown = escape(value if isinstance(value, str) else dumps(value).decode())
            room -= len(shown)
            if room < 0:
                raise ValueError(f"the values come to more than {MOST_VALUE_CHARACTERS:,} characters")
            return shown

        return VARIABLE.sub(value_of, text)

    letter = Letter(
        template=template.name,
        to=list(dict.fromkeys(to)),
        subject=_one_line(filled(template.subject, str))[:LONGEST_SUBJECT],
        text=template.text and filled(template.text, str),
        html=template.html and filled(template.html, html.escape),
    )
    return letter, sorted(missing)


def _one_line(text: str) -> str:
    # The email library would decode `=?utf-8?q?…?=` in a header, and that can spell a line break.
    return " ".join(re.sub(r"[\x00-\x1f]", " ", text).replace("=?", "= ?").split())


def _look_up(value: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
        else:
            return _MISSING
    return value
