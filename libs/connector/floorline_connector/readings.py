"""What reading a tag gives: a value, or a named failure."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from floorline_contracts.source_tags import TagType

Value = bool | int | Decimal | str


@dataclass(frozen=True, slots=True)
class Reading:
    #: A float is the shortest Decimal that gives the same bits. A measurement's `scale` is not applied.
    value: Value
    #: The PLC's own type, or for Modbus the line file's. It gives the width at which a counter wraps.
    type: TagType
    #: What came over the wire, for people, such as `0x0001 0x86A0` or `DINT 100000`.
    raw: str
    #: How long ago the PLC last vouched for the value. Only Sparkplug, which is not polled, has an age.
    age_sec: float = 0.0


@dataclass(frozen=True, slots=True)
class TagFailure:
    code: Literal["not-found", "denied", "bad-quality", "wrong-type", "device-error"]
    cause: str


Readings = dict[str, Reading | TagFailure]
