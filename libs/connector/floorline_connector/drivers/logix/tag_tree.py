"""Presents a Logix controller's tag list as folders: programs, structures and arrays."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from floorline_connector.drivers.base import MAX_BROWSE_ITEMS, BrowseItem
from floorline_contracts.source_tags import TagType

TAG_TYPES: dict[str, TagType] = {
    "BOOL": "bool",
    "SINT": "int8",
    "USINT": "uint8",
    "BYTE": "uint8",
    "INT": "int16",
    "UINT": "uint16",
    "DINT": "int32",
    "UDINT": "uint32",
    "LINT": "int64",
    "LWORD": "uint64",  # pylogix's name for ULINT
    "REAL": "float32",
    "LREAL": "float64",
    "STRING": "string",
    "O_STRING": "string",
}

_HIDDEN_MEMBER = "ZZZZZZZZZZ"  # the prefix of the bytes that hold a structure's BOOL members


def list_folder(folder: str, tags: list[Any], structures: Mapping[int, Any]) -> list[BrowseItem]:
    """`tags` and `structures` are pylogix's Tag and UDT objects. The top folder is the empty string."""

    def walk(parent: str, address: str, tag: Any, dimensions: int) -> Iterator[BrowseItem]:
        structure = structures.get(tag.DataTypeValue) if tag.Struct else None
        fields = structure.Fields if structure else []
        members = [each for each in fields if not each.TagName.startswith(_HIDDEN_MEMBER)]
        is_string = [each.TagName for each in members] == ["LEN", "DATA"]
        is_bit = tag.DataType == "DWORD"  # a BOOL array is stored as 32-bit words
        if parent == folder:
            is_program = address.startswith("Program:") and "." not in address
            is_folder = is_program or bool(dimensions) or bool(members and not is_string)
            tag_type = "string" if is_string else "bool" if is_bit else TAG_TYPES.get(tag.DataType)
            name = address.removeprefix(parent).removeprefix(".")
            yield BrowseItem(name, address, None if is_folder else tag_type, is_folder)
        elif dimensions and (folder == address or folder.startswith(f"{address}[")):
            for index in range(tag.Size * (32 if is_bit else 1)):
                yield from walk(address, f"{address}[{index}{',0' * (dimensions - 1)}]", tag, 0)
        elif folder == address or folder.startswith(f"{address}."):
            for member in members:
                yield from walk(address, f"{address}.{member.TagName}", member, member.Array)

    items = (
        item for tag in tags for item in walk(tag.TagName.rpartition(".")[0], tag.TagName, tag, tag.Array)
    )
    return list(islice(items, MAX_BROWSE_ITEMS + 1))
