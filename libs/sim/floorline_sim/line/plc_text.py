"""Rewrites a well-formed message as a PLC would send it, or with one field that cannot be read."""

import struct
from decimal import Decimal
from typing import Any, Literal

import msgspec

from floorline_contracts import exact_json
from floorline_contracts.base import JsonObject

#: The fields of a `finished` that a machine can garble.
GarbledField = Literal["result", "lot", "quantity"]

STRING_WIDTH = 16
MATERIAL_SLOTS = 4
#: A 32-bit float keeps any decimal number of this many digits.
REAL_DIGITS = 6

_PADDED_FIELDS = ("unitId", "carrierId", "software", "reason")
_NAN = msgspec.Raw(b"NaN")


def as_plc_text(payload: bytes) -> bytes:
    """The same meaning, from fixed-width strings, fixed-size arrays and REALs, in a NUL-terminated buffer."""
    message = exact_json.loads(payload)
    if message.get("event") == "finished":
        slots = [
            {"material": used["material"].ljust(STRING_WIDTH, "\0"), "lot": _lot(used["lot"], message["seq"])}
            for used in message["materials"]
        ]
        message["materials"] = slots + [{"material": "", "lot": ""}] * (MATERIAL_SLOTS - len(slots))
        message["measurements"] = message.get("measurements", {}) | {"spareProbe": _NAN}
        message["result"] = message["result"].upper()
        message.setdefault("reason", "")
    for counted in message, message.get("request", {}):
        if isinstance(counted.get("quantity"), int | Decimal):
            counted["quantity"] = _real(Decimal(counted["quantity"]))
    for name in _PADDED_FIELDS:
        if name in message:
            message[name] = message[name].ljust(STRING_WIDTH)
    return exact_json.dumps(message) + b"\0"


def garble(payload: bytes, field: GarbledField) -> bytes:
    """A `finished` in which that field's value is lost. Of several lots, only the first is."""
    message: JsonObject = exact_json.loads(payload)
    match field:
        case "result":
            message["result"] = "?"
        case "quantity":
            message["quantity"] = -1
        case "lot":
            first, *others = message["materials"] or [{"material": "stock"}]
            message["materials"] = [first | {"lot": ""}, *others]
    return exact_json.dumps(message)


def _lot(lot: str, seq: int) -> Any:
    """A lot of digits is sent as a number in some events and as text in others."""
    is_number = lot.isascii() and lot.isdecimal() and not lot.startswith("0")
    return int(lot) if is_number and seq % 3 else lot.ljust(STRING_WIDTH)


def _real(number: Decimal) -> Decimal | float:
    if len(number.normalize().as_tuple().digits) > REAL_DIGITS:
        return number
    rounded: float = struct.unpack("f", struct.pack("f", number))[0]
    return rounded
