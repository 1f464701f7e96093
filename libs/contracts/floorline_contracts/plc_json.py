"""Parses JSON as PLCs write it, and converts its values to the types that the protocol wants.

A PLC builds a message by joining fixed-length strings and C-formatted numbers in a buffer that it reuses.
"""

import json
import re
import struct
from contextlib import suppress
from decimal import Decimal
from typing import Any

from floorline_contracts import exact_json
from floorline_contracts.base import JsonObject

#: What an undecodable byte becomes.
REPLACEMENT = "\ufffd"

_PADDING = " \t\r\n\0"
# The closing quote is optional, so that a failed match never backtracks.
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'
_STRING_OR_NUL = re.compile(rf"{_STRING}|\0", re.DOTALL)
_STRING_OR_WORD = re.compile(rf'{_STRING}|[^\s,:\[\]{{}}"]+', re.DOTALL)
_NOT_FINITE = re.compile(r"[+-]?(?:[qs]?nan(?:\(\w*\))?|inf(?:inity)?|1\.#(?:inf|ind|[qs]nan)\d*)", re.I)
_ZERO_PADDED = re.compile(r"0[0-9]+")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]{1,40}\.?[0-9]{0,160}|\.[0-9]{1,160})(?:[eE][+-]?[0-9]{1,2})?")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_PUNCTUATION = re.compile(r"[ \t\r\n]*([{:,}])[ \t\r\n]*")

_QUANTITY_PLACES = 9
_DOUBLE_DIGITS = 15
#: A number that only so many more digits tell from a shorter one is that one, printed from a REAL.
_MIN_NOISE_DIGITS = 3


class Unreadable(ValueError):
    """A value has no unambiguous meaning."""


class _NotANumber:
    """NaN, an infinity, or a number that is out of range. Unlike null, it says that a value was meant."""

    def __repr__(self) -> str:
        return "NaN"


NOT_A_NUMBER = _NotANumber()


def _integer(text: str) -> int | _NotANumber:
    return int(text) if len(text) <= exact_json.MAX_NUMBER_LENGTH else NOT_A_NUMBER


def _fraction(text: str) -> Decimal | _NotANumber:
    try:
        return exact_json.bounded_number(text)
    except ValueError:
        return NOT_A_NUMBER


_decoder = json.JSONDecoder(
    parse_int=_integer, parse_float=_fraction, parse_constant=lambda _: NOT_A_NUMBER, strict=False
)


def document_text(payload: bytes) -> str:
    """The payload up to its terminating NUL, as text that Postgres can store and that parses the same."""
    text = payload.decode("utf-8-sig", "replace").lstrip("\0").rstrip(_PADDING)
    if "\0" not in text:
        return text
    end = next((token.start() for token in _STRING_OR_NUL.finditer(text) if token[0] == "\0"), None)
    return text[:end].replace("\0", "\\u0000")


def parse(text: str) -> JsonObject:
    try:
        document = _decoder.decode(_STRING_OR_WORD.sub(_as_json, text))
    except (ValueError, RecursionError):
        raise Unreadable from None
    if not isinstance(document, dict):
        raise Unreadable
    return document


def leading_members(text: str) -> JsonObject:
    """The members of an object up to its first syntax error, such as the place where it was cut short."""
    text, members = _STRING_OR_WORD.sub(_as_json, text), {}
    before = _PUNCTUATION.match(text)
    with suppress(ValueError, RecursionError):
        while before and before[1] in "{,":
            key, end = _decoder.raw_decode(text, before.end())
            if not isinstance(key, str) or not (colon := _PUNCTUATION.match(text, end)) or colon[1] != ":":
                break
            value, end = _decoder.raw_decode(text, colon.end())
            # Without the punctuation after it, a number might be the beginning of a longer one.
            if (before := _PUNCTUATION.match(text, end)) and before[1] in ",}":
                members[key] = value
    return members


def _as_json(token: re.Match[str]) -> str:
    word = token[0]
    if word[0] == '"':
        return word
    if word in ("TRUE", "FALSE"):
        return word.lower()
    if _ZERO_PADDED.fullmatch(word):
        return f'"{word}"'
    return "NaN" if _NOT_FINITE.fullmatch(word) else word


def unpadded(text: str) -> str:
    return text.strip(_PADDING).strip()


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not unpadded(value))


def is_number(value: object) -> bool:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)


def as_text(value: object) -> str:
    """Free text, in which a character that is lost does no harm. A number keeps its digits."""
    if is_number(value):
        return exact_json.dumps(value).decode()
    if not isinstance(value, str):
        raise Unreadable
    return _UNSTORABLE.sub(REPLACEMENT, unpadded(value))


def as_name(value: object) -> str:
    """An id or a lot, which is useless unless every character is right. 4711.0 is `4711`."""
    if isinstance(value, Decimal):
        if value == int(value) and int(value.as_tuple().exponent) <= 0:
            return str(int(value))
        if "e" in as_text(value).lower():  # 1.23457E+11 has lost digits
            raise Unreadable
    text = as_text(value)
    if not text or REPLACEMENT in text:
        raise Unreadable
    return text


def as_quantity(value: object) -> Decimal:
    if isinstance(value, str) and _DECIMAL.fullmatch(unpadded(value)):
        return without_float_noise(Decimal(unpadded(value)))
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        raise Unreadable
    return without_float_noise(value if isinstance(value, Decimal) else Decimal(value))


def without_float_noise(number: Decimal) -> Decimal:
    """The number that a REAL (a 32-bit float) or an LREAL stood for: 0.300000012 is 0.3.

    Any other number is returned as it is.
    """
    if abs(number) >= 10**_DOUBLE_DIGITS or number == int(number):
        return number
    _, digits, exponent = number.normalize().as_tuple()
    real = _nearest_real(float(number))
    if float(number) == real or abs(number - Decimal(real)) * 2 <= Decimal(1).scaleb(int(exponent)):
        for length in range(1, min(len(digits) - _MIN_NOISE_DIGITS, 9) + 1):
            if _nearest_real(float(shorter := f"{real:.{length}g}")) == real:
                return Decimal(f"{Decimal(shorter):f}")
    if len(digits) >= _DOUBLE_DIGITS and -int(exponent) > _QUANTITY_PLACES:
        return Decimal(f"{round(number, _QUANTITY_PLACES).normalize():f}")
    return number


def _nearest_real(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def as_storable(value: Any, depth: int = 2) -> Any:
    """A member of a message with its text unpadded, and null for what is not a number."""
    if isinstance(value, dict | list):
        if depth > exact_json.MAX_DEPTH:
            raise Unreadable
        if isinstance(value, list):
            return [as_storable(member, depth + 1) for member in value]
        return {as_text(key): as_storable(member, depth + 1) for key, member in value.items()}
    if isinstance(value, str):
        return as_text(value)
    return None if value is NOT_A_NUMBER else value
