"""Converts between Modbus registers and values, by a tag's type, word order and byte order."""

import struct
from collections.abc import Sequence

from floorline_connector.drivers.values import decode_text, to_reading
from floorline_connector.readings import Reading, TagFailure
from floorline_contracts.source_tags import Tag, TagType

_FORMATS: dict[TagType | None, str] = {
    "int16": ">h",
    "uint16": ">H",
    "int32": ">i",
    "uint32": ">I",
    "int64": ">q",
    "uint64": ">Q",
    "float32": ">f",
    "float64": ">d",
}


def _register_format(tag: Tag, count: int) -> str:
    return f"{'<' if tag.byte_order == 'little' else '>'}{count}H"


def _in_word_order(tag: Tag, registers: Sequence[int]) -> Sequence[int]:
    return registers[::-1] if tag.word_order == "little" and tag.type != "string" else registers


def decode_registers(tag: Tag, registers: Sequence[int], bit: int | None) -> Reading | TagFailure:
    raw = " ".join([f"0x{register:04X}" for register in registers])
    if bit is not None:
        return to_reading(tag, bool(registers[0] >> bit & 1), "bool", raw)
    if tag.type is None or tag.type == "bool":
        return to_reading(tag, registers[0] != 0, "bool", raw)
    data = struct.pack(_register_format(tag, len(registers)), *_in_word_order(tag, registers))
    if tag.type == "string":
        return to_reading(tag, decode_text(data[: tag.length]), "string", raw)
    return to_reading(tag, struct.unpack(_FORMATS[tag.type], data)[0], tag.type, raw)


def encode_registers(tag: Tag, value: int) -> list[int]:
    data = struct.pack(_FORMATS[tag.type], value)
    return list(_in_word_order(tag, struct.unpack(_register_format(tag, len(data) // 2), data)))
