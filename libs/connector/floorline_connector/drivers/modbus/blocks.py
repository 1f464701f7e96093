"""Coalesces Modbus tags into blocks of neighbouring addresses, each of which one request reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from floorline_contracts.plc_addresses import ModbusAddress, ModbusTable, parse_modbus_address
from floorline_contracts.source_tags import Tag, modbus_size

# The most that the protocol allows in one request.
MAX_REGISTERS = 125
MAX_BITS = 2000
#: The most unused addresses that are read to save a request. Behind a serial gateway each one takes time.
MAX_GAP = 32


class BlockTag(NamedTuple):
    name: str
    tag: Tag
    address: ModbusAddress
    end: int  # the first offset after it


@dataclass(frozen=True)
class Block:
    tags: tuple[BlockTag, ...]  # in order of address

    @property
    def table(self) -> ModbusTable:
        return self.tags[0].address.table

    @cached_property
    def start(self) -> int:
        return self.tags[0].address.offset

    @cached_property
    def count(self) -> int:
        return max(each.end for each in self.tags) - self.start

    def split(self) -> list["Block"]:
        """Two halves, cut at the widest gap, or nothing if all its tags have the same addresses."""
        cuts = [
            (after.address.offset - before.end, -abs(len(self.tags) - 2 * index), index)
            for index, (before, after) in enumerate(zip(self.tags, self.tags[1:], strict=False), start=1)
            if (before.address.offset, before.end) != (after.address.offset, after.end)
        ]
        if not cuts:
            return []
        *_, index = max(cuts)
        return [Block(self.tags[:index]), Block(self.tags[index:])]


def plan_blocks(tags: Mapping[str, Tag]) -> list[Block]:
    placed = []
    for name, tag in tags.items():
        address = parse_modbus_address(tag.address)
        placed.append(BlockTag(name, tag, address, address.offset + modbus_size(tag)))
    blocks: list[Block] = []
    for each in sorted(placed, key=lambda each: (each.address.table, each.address.offset, each.end)):
        if blocks and _can_join(blocks[-1], each):
            blocks[-1] = Block((*blocks[-1].tags, each))
        else:
            blocks.append(Block((each,)))
    return blocks


def _can_join(block: Block, tag: BlockTag) -> bool:
    return (
        tag.address.table == block.table
        and tag.address.offset - (block.start + block.count) <= MAX_GAP
        and tag.end - block.start <= (MAX_REGISTERS if tag.address.is_register else MAX_BITS)
    )
