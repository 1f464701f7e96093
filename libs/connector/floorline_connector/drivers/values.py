"""Turns a value from any protocol into a reading, and checks a value that is to be written."""

import math
import struct
from decimal import Decimal

from floorline_connector.drivers.base import WriteRefused
from floorline_connector.readings import Reading, TagFailure
from floorline_contracts.source_tags import BITS, Tag, TagType, kind_of

MAX_STRING_LENGTH = 1000

_FLOAT32 = struct.Struct("<f")


def to_reading(
    tag: Tag, value: bool | int | float | str, tag_type: TagType, raw: str, age_sec: float = 0.0
) -> Reading | TagFailure:
    if mistake := tag.type_mistake(tag_type):
        return TagFailure("wrong-type", f"{tag.address} {mistake}.")
    if isinstance(value, float):
        if not math.isfinite(value):
            return TagFailure("bad-quality", f"{tag.address} holds {raw}, which is not a finite number.")
        return Reading(_shortest_decimal(value, tag_type), tag_type, raw, age_sec)
    if isinstance(value, str):
        # PLCs pad a string with spaces or NULs, and leave old characters behind the first NUL.
        value = value.partition("\0")[0].strip()
        if len(value) > MAX_STRING_LENGTH:
            return TagFailure("wrong-type", f"{tag.address} has more than {MAX_STRING_LENGTH:,} characters.")
        raw = raw[:MAX_STRING_LENGTH]
    return Reading(value, tag_type, raw, age_sec)


def _shortest_decimal(value: float, tag_type: TagType) -> Decimal:
    """A float32 of 0.1 arrives as 0.10000000149, which would be outside an inclusive limit of 0.1."""
    if value.is_integer():
        return Decimal(int(value))
    if tag_type == "float32":
        for digits in range(6, 10):
            text = f"{value:.{digits}g}"
            if _FLOAT32.unpack(_FLOAT32.pack(float(text)))[0] == value:
                return Decimal(text)
    return Decimal(repr(value))


def decode_text(data: bytes) -> str:
    """PLCs declare no encoding. Text that is not UTF-8 is read as Latin-1, which older ones use."""
    data = data.partition(b"\0")[0]
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def integer_range(tag_type: TagType) -> range:
    size = 1 << BITS[tag_type]
    return range(size) if tag_type.startswith("u") else range(-size // 2, size // 2)


def refuse_unless_fits(tag: Tag, value: int, tag_type: TagType) -> WriteRefused | None:
    if kind_of(tag_type) != "integer":
        return WriteRefused(f"{tag.address} {tag.type_mistake(tag_type)}.")
    if value not in integer_range(tag_type):
        return WriteRefused(f"{value} does not fit {tag.address}, whose type is {tag_type}.")
    return None
