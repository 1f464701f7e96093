"""JSON that keeps every digit: a number with a fraction or an exponent is a Decimal, never a float."""

import codecs
import json
import re
from decimal import Decimal
from typing import Any, Self

import msgspec
from pydantic import BaseModel

MAX_DEPTH = 32
MAX_EXPONENT = 400
MAX_NUMBER_LENGTH = 400

_LONE_SURROGATE = re.compile(r"\\ud[89ab]\w\w(?!\\ud[c-f])", re.IGNORECASE)


class BadJson(ValueError):
    """Its message names the cause, and is fit to show to whoever sent the document."""


class _VerbatimDecimal(Decimal):
    """A Decimal that remembers its text, where Decimal would write it differently: 0.0000001, 1e5."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def _number(text: str) -> Decimal:
    number = Decimal(text)
    return number if str(number) == text else _VerbatimDecimal(text)


def bounded_number(text: str) -> Decimal:
    # Turning 1e999999999 into an integer would take minutes, and Postgres would refuse it.
    _, _, exponent = text.lower().partition("e")
    if len(text) > MAX_NUMBER_LENGTH or abs(int(exponent or 0)) > MAX_EXPONENT:
        raise ValueError(f"the number {text[:24]} is out of range")
    return _number(text)


def _encode_unsupported(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, _VerbatimDecimal):
        return msgspec.Raw(value.text)
    raise TypeError(f"{type(value).__name__} has no JSON form")


_encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=_encode_unsupported)
_decoder = msgspec.json.Decoder(float_hook=_number)
_bounded_decoder = msgspec.json.Decoder(float_hook=bounded_number)


def dumps(value: object) -> bytes:
    """Takes models, times and Decimals too. A `msgspec.Raw` is spliced in as it is."""
    return _encoder.encode(value)


def loads(document: bytes | str) -> Any:
    """Reads what Floorline itself wrote."""
    return _decoder.decode(document)


def text_of(document: bytes) -> str:
    """Decodes UTF-8 and drops a byte order mark, several times as fast as the `utf-8-sig` codec does."""
    return document.removeprefix(codecs.BOM_UTF8).decode()


def parse(document: bytes) -> Any:
    """Reads a document from outside, refusing what Postgres could not store whole."""
    try:
        text = text_of(document)
        value = _bounded_decoder.decode(text)
    except UnicodeDecodeError as error:
        raise BadJson(f"The JSON is not UTF-8 (byte {error.start}). Save or send it as UTF-8.") from None
    except msgspec.DecodeError as error:
        if half := _LONE_SURROGATE.search(text):
            raise BadJson(f"The JSON holds {half[0]}, half of a surrogate pair, which is not text.") from None
        raise BadJson(f"The JSON cannot be read: {str(error).removeprefix('JSON is malformed: ')}.") from None
    except RecursionError:
        raise _too_deep() from None
    if "\\u0000" in text or text.count("{") + text.count("[") > MAX_DEPTH:
        _check(value, depth=1)
    return value


def parse_file(content: bytes, **number_hooks: Any) -> Any:
    """Reads a file as an editor saved it: UTF-8 or UTF-16, with or without a byte order mark.

    A mistake is named with its line. `number_hooks` are those of `json.loads`, which by default gives floats.
    """
    try:
        return json.loads(content, object_pairs_hook=_without_repeats, **number_hooks)
    except json.JSONDecodeError as error:
        rest = error.doc[error.pos :][:30].splitlines()
        found = repr(rest[0]) if rest else "the end of the file"
        raise BadJson(f"line {error.lineno}, column {error.colno}: {error.msg}; found {found}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadJson(f"line {line}: not UTF-8. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise BadJson(str(error)) from None


def _without_repeats(fields: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, value in fields:
        if name in found:
            raise ValueError(f'"{name}" is given twice in one object: {found[name]!r:.60} and {value!r:.60}')
        found[name] = value
    return found


def decimals_as_numbers(schema: Any) -> Any:
    """Copies a pydantic core schema so that it describes what `dumps` writes. It is for JSON Schema alone.

    pydantic describes a Decimal as a string, because its own serializer writes one.
    """
    if type(schema) is dict:
        if schema.get("type") == "decimal":
            return {"type": "float", "metadata": schema.get("metadata", {})}
        return {key: decimals_as_numbers(member) for key, member in schema.items()}
    if type(schema) is list:
        return [decimals_as_numbers(member) for member in schema]
    return float(schema) if isinstance(schema, Decimal) else schema  # a field's default


def _too_deep() -> BadJson:
    return BadJson(f"The JSON is nested more than {MAX_DEPTH} levels deep.")


def _check(value: object, depth: int) -> None:
    if isinstance(value, str):
        if "\0" in value:
            raise BadJson("The JSON holds a NUL character (\\u0000), which cannot be stored. Remove it.")
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise _too_deep()
        for member in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(member, depth + 1)
