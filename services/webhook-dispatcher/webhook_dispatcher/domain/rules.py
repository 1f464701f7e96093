"""Rules: the conditions that an event must meet for a webhook to get it.

Values are normalized before they are compared, so "1001" equals 1001, and a time equals itself in any zone.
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


class Rule(Input):
    variable: Path
    comparer: Literal["=", "!=", "<", ">", "in", "not in"]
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
        return value


class Condition:
    """A rule with its values normalized once, to be evaluated against many events."""

    def __init__(self, rule: Rule) -> None:
        self.variable = rule.variable
        self.is_equality = rule.comparer in ("=", "in")
        self.options = frozenset(map(normalize, rule.value if isinstance(rule.value, list) else [rule.value]))
        self._comparer = rule.comparer

    def matches(self, value: object) -> bool:
        actual: Any = normalize(value)
        if self._comparer not in ("<", ">"):
            return (actual in self.options) == self.is_equality
        bound: Any = next(iter(self.options))
        if type(actual) is not type(bound):
            return False
        return bool(actual < bound if self._comparer == "<" else actual > bound)
