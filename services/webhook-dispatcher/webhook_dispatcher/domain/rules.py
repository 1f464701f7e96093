"""Rules: the conditions that an event must meet for a webhook to get it.

Values are normalized before they are compared, so "1001" equals 1001, and a time equals itself in any zone.
Two texts are equal only if they are spelt alike, since the lots "4711.10" and "4711.1" are two lots.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from floorline_contracts.base import Input
from webhook_dispatcher.domain.variables import Path

Normalized = Decimal | datetime | str

MAX_OPTIONS = 10_000

_NUMBER = re.compile(r"[+-]?(?:\d{1,400}(?:\.\d{1,400})?|\.\d{1,400})", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.{0,24})?", re.ASCII)


def normalize(value: object) -> Normalized | None:
    """The value as a number, a time or text. None for null, a list or an object, which equal nothing."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | Decimal):
        return Decimal(value)
    if not isinstance(value, str):
        return None
    if _NUMBER.fullmatch(value):
        return Decimal(value)
    if _DATE.fullmatch(value):
        with suppress(ValueError):
            moment = datetime.fromisoformat(value)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return value


def _spelling(value: object) -> str | None:
    """The value as text, with a number's digits as they were written. None where `normalize` gives None."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | Decimal):
        return format(Decimal(value), "f")
    return value if isinstance(value, str) else None


class Rule(Input):
    variable: Path
    comparer: Literal["=", "!=", "<", ">", "in", "not in"]
    compare_as: Literal["text", "number"] | None = Field(
        None, description="By default it depends on the two values", exclude_if=lambda given: given is None
    )
    value: Any = Field(description="Text, a number, true or false; a list of those for `in` and `not in`")

    @field_validator("value")
    @classmethod
    def _check_value(cls, value: Any, info: ValidationInfo) -> Any:
        if "comparer" not in info.data:
            return value
        if info.data["comparer"] in ("in", "not in"):
            if not isinstance(value, list) or not 0 < len(value) <= MAX_OPTIONS:
                raise ValueError(f'must be a list of 1 to {MAX_OPTIONS:,} options, such as ["1001", "1002"]')
            if None in map(normalize, value):
                raise ValueError("each option must be text, a number, true or false")
        elif normalize(value) is None:
            raise ValueError("must be text, a number, true or false. For several options, use `in`")
        if info.data.get("compare_as") == "number" and not all(
            isinstance(normalize(option), Decimal) for option in _listed(value)
        ):
            raise ValueError("must be a number, such as 12 or 0.5, to be compared as one")
        return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


class Condition:
    """A rule with its values normalized once, to be evaluated against many events."""

    def __init__(self, rule: Rule) -> None:
        self.variable = rule.variable
        self.is_equality = rule.comparer in ("=", "in")
        values = _listed(rule.value)
        #: A value can equal one of the rule's only if it normalizes to one of these.
        self.options = frozenset(map(normalize, values))
        self._spellings = frozenset(map(_spelling, values))
        self._numbers = frozenset(normalize(value) for value in values if not isinstance(value, str))
        self._comparer = rule.comparer
        self._compare_as = rule.compare_as
        self._convert = _spelling if rule.compare_as == "text" else normalize
        self._bound: Any = self._convert(values[0])

    def matches(self, value: object) -> bool:
        actual: Any = self._convert(value)
        if self._comparer not in ("<", ">"):
            return self._is_an_option(value, actual) == self.is_equality
        if type(actual) is not type(self._bound):
            return False
        return bool(actual < self._bound if self._comparer == "<" else actual > self._bound)

    def _is_an_option(self, value: object, converted: Normalized | None) -> bool:
        if self._compare_as == "text":
            return converted in self._spellings
        if self._compare_as is None and isinstance(value, str) and isinstance(converted, Decimal):
            return value in self._spellings or converted in self._numbers
        return converted in self.options
