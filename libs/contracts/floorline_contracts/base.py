"""The base models and field types that every message and HTTP body shares."""

import os
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, InitErrorDetails, PydanticCustomError

from floorline_contracts.exact_json import decimals_as_numbers

JsonObject = dict[str, Any]
#: The path of a field inside a model.
Place = tuple[str | int, ...]

_MAX_UNKNOWN_FIELDS = 20


class Model(BaseModel):
    """camelCase on the wire. Unknown fields are ignored, so that a newer sender can add some."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False
    )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler, /) -> JsonObject:
        return handler(decimals_as_numbers(schema) if handler.mode == "serialization" else schema)


class Input(Model):
    """A model for what users write. An unknown field is probably a typing error, so it is refused."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _keep_few_unknown_fields(cls, given: object) -> object:
        """Each unknown field becomes an error, and a great many of those would exhaust memory."""
        if type(given) is not dict or len(given) <= _MAX_UNKNOWN_FIELDS:
            return given
        known = {spelling for name, field in cls.model_fields.items() for spelling in (name, field.alias)}
        unknown = set(islice((name for name in given if name not in known), _MAX_UNKNOWN_FIELDS))
        return {name: value for name, value in given.items() if name in known or name in unknown}


class Changes(Input):
    """The body of a PATCH: a field that is left out stays as it is."""

    clearable: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _has_no_stray_null(self) -> Self:
        for name, value in self.given().items():
            if value is None and name not in self.clearable:
                raise ValueError(f"{to_camel(name)} cannot be null. To keep it as it is, leave it out")
        return self

    def given(self) -> JsonObject:
        return {name: getattr(self, name) for name in self.model_fields_set}


def explain(error: ValidationError) -> str:
    """Describes the first few errors, each with its field: `machines[1].queueDepth: Input should be…`."""
    mistakes = [
        f"{place(mistake['loc'])}: {mistake['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        for mistake in error.errors()[:5]
    ]
    return "; ".join(mistakes)


def raise_mistakes(model: BaseModel, mistakes: Iterable[tuple[Place, str]]) -> None:
    """Lets a model's validator report several errors, each at the field that causes it."""
    errors = [
        InitErrorDetails(
            type=PydanticCustomError("inconsistent", "{text}", {"text": text}), loc=at, input=None
        )
        for at, text in mistakes
    ]
    if errors:
        raise ValidationError.from_exception_data(type(model).__name__, errors)


def place(path: Place) -> str:
    """A field's path as users read it, such as `machines[1].queueDepth`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def now() -> datetime:
    return datetime.now(UTC)


def time_in_text(moment: datetime) -> str:
    """The one form of a time in a sentence. The dashboard finds it, and shows it in the viewer's zone."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def with_times_in(zone: tzinfo, text: str) -> str:
    """The text with each result of `time_in_text` in that zone, for a reader who has no dashboard."""

    def local(found: re.Match[str]) -> str:
        try:
            return f"{datetime.fromisoformat(found[1] + 'Z').astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"
        except (ValueError, OverflowError):  # somebody's own text, which only looks like a time
            return found[0]

    return re.sub(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC", local, text)


def new_id(prefix: str) -> str:
    """An id that sorts by the time it was made, such as `row_18f3…`."""
    return f"{prefix}_{time.time_ns():016x}{os.urandom(5).hex()}"


_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST = timedelta(days=3650)


@lru_cache(maxsize=256)
def duration(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,3})?)(ms|s|m|h|d)", text, re.ASCII)
    if not match:
        raise ValueError('write a duration as a number and a unit, such as "90s", "30m", "12h" or "7d"')
    length = timedelta(seconds=float(match[1]) * _UNIT_SECONDS[match[2]])
    if not timedelta(0) < length <= _LONGEST:
        raise ValueError(f'a duration must be above zero and at most "{_LONGEST.days}d"')
    return length


def _is_duration(text: str) -> str:
    duration(text)
    return text


def _is_one_line(text: str) -> str:
    if not text.isprintable() or text != text.strip():
        raise ValueError("must be one line of printable text, with no space at either end")
    return text


def _is_plain(number: object) -> object:
    # Python would read true as one, and "1_0" as ten.
    if isinstance(number, bool) or (isinstance(number, str) and "_" in number):
        raise ValueError("write a number with digits only, and a point before any decimals")
    return number


_STARTS_WITH_DATE = re.compile(r"\d{4}-\d\d-\d\d[Tt _]")


def _is_written_out(moment: object) -> object:
    # pydantic would read a number, or digits such as "20260308023000", as seconds or milliseconds since 1970.
    if isinstance(moment, datetime) or (isinstance(moment, str) and _STARTS_WITH_DATE.match(moment)):
        return moment
    raise ValueError('write a time with its date and its zone, such as "2026-03-08T02:30:00Z"')


#: A time that a caller gives, in RFC 3339. Neither its unit nor its zone is ever guessed.
ZonedTime = Annotated[AwareDatetime, BeforeValidator(_is_written_out)]

#: A duration as text, kept as it was written; `duration()` gives its length.
Duration = Annotated[str, AfterValidator(_is_duration), Field(examples=["30m"])]

#: A name that people type or scan: a role, a unit, a lot. Short enough for any index.
Name = Annotated[str, StringConstraints(min_length=1, max_length=200), AfterValidator(_is_one_line)]

#: An idempotency key, which is often built from a few names.
Key = Annotated[str, StringConstraints(min_length=1, max_length=500), AfterValidator(_is_one_line)]

#: A name that is also a level of an MQTT topic or a URL.
Slug = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]

Text = Annotated[str, StringConstraints(max_length=4000)]

#: Plex's own number for a workcenter, a status or a reason.
PlexKey = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_is_plain)]

#: A `PlexKey` in outbox-sender's API, where it must be a JSON number and not text.
StrictPlexKey = Annotated[PlexKey, Field(strict=True)]

Quantity = Annotated[Decimal, Field(gt=0, max_digits=24, decimal_places=9), BeforeValidator(_is_plain)]

#: A quantity that was counted, which may be nothing.
Counted = Annotated[Decimal, Field(ge=0, max_digits=24, decimal_places=9), BeforeValidator(_is_plain)]

#: A number of either sign, such as the bound of a measurement.
Number = Annotated[Decimal, Field(max_digits=36, decimal_places=18), BeforeValidator(_is_plain)]
