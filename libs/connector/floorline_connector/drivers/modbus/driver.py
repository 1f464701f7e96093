"""The Modbus TCP driver.

It uses pymodbus's messages on a socket of its own. pymodbus's client hides why a connection failed,
reconnects unasked, and leaves a request waiting after its connection has closed.
"""

import asyncio
from collections.abc import Iterable

from pymodbus.framer import FramerSocket
from pymodbus.pdu import DecodePDU, ModbusPDU, bit_message, register_message

from floorline_connector.drivers.base import (
    BrowseItem,
    DriverOptions,
    SourceError,
    WriteOutcome,
    WriteRefused,
    WriteUnknown,
    Written,
)
from floorline_connector.drivers.modbus.blocks import Block, BlockTag, plan_blocks
from floorline_connector.drivers.modbus.registers import decode_registers, encode_registers
from floorline_connector.drivers.protocol_driver import ProtocolDriver
from floorline_connector.drivers.values import refuse_unless_fits, to_reading
from floorline_connector.readings import Reading, Readings, TagFailure
from floorline_contracts.plc_addresses import ModbusTable, modbus_unit, modicon_hint, parse_modbus_address
from floorline_contracts.source import Source

_READ_REQUESTS: dict[ModbusTable, type[ModbusPDU]] = {
    "coil": bit_message.ReadCoilsRequest,
    "discrete": bit_message.ReadDiscreteInputsRequest,
    "holding": register_message.ReadHoldingRegistersRequest,
    "input": register_message.ReadInputRegistersRequest,
}
_EXCEPTION_NAMES = {
    1: "illegal function",
    2: "illegal data address",
    3: "illegal data value",
    4: "device failure",
    5: "acknowledge",
    6: "device busy",
    10: "gateway path unavailable",
    11: "gateway target failed to respond",
}
#: Devices answer a read that spans an unmapped address, or is too long for them, with any of these.
_MAY_BE_A_GAP = (2, 3, 4)
_FROM_A_GATEWAY = (10, 11)
#: These say that a write was not carried out. After any other, it may have been.
_NOT_CARRIED_OUT = (1, 2, 3, 6, 10)

_HEADER_BYTES = 6  # the transaction id, the protocol id and the length of the rest
_MAX_BODY_BYTES = 254


class ModbusDriver(ProtocolDriver):
    protocol_name = "Modbus TCP"

    def __init__(self, source: Source, options: DriverOptions) -> None:
        super().__init__(source, options)
        self._unit = modbus_unit(source.url)
        self._blocks = plan_blocks(self._tags)
        self._framer = FramerSocket(DecodePDU(is_server=False))
        self._transaction_id = 0
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def _connect(self) -> None:
        self._streams = await self._dial(lambda ip: asyncio.open_connection(ip, self._endpoint.port))

    async def _read(self) -> Readings:
        readings: Readings = {}
        self._blocks = [part for block in self._blocks for part in await self._read_block(block, readings)]
        return readings

    async def _read_block(self, block: Block, readings: Readings) -> list[Block]:
        """Adds the block's tags to `readings`, and returns the blocks to read in its place next time."""
        reply = await self._request(_READ_REQUESTS[block.table](address=block.start, count=block.count))
        if not reply.isError():
            readings.update({each.name: _decode(block, each, reply) for each in block.tags})
            return [block]
        code = reply.exception_code
        if code in _FROM_A_GATEWAY:
            raise SourceError(
                "offline",
                f"The gateway at {self._endpoint} cannot reach unit {self._unit} ({_describe(code)})."
                " Check the unit id at the end of the URL, and the serial wiring.",
            )
        if code in _MAY_BE_A_GAP and (halves := block.split()):
            parts = [part for half in halves for part in await self._read_block(half, readings)]
            # If nothing could be read, the cause may pass, and is no reason to keep making more requests.
            return parts if any(isinstance(readings[each.name], Reading) for each in block.tags) else [block]
        readings.update({each.name: _read_failure(each, code) for each in block.tags})
        return [block]

    async def _write(self, name: str, value: int) -> WriteOutcome:
        tag = self._tags[name]
        if refusal := refuse_unless_fits(tag, value, tag.type or "bool"):
            return refusal
        registers = encode_registers(tag, value)
        request = (
            register_message.WriteSingleRegisterRequest
            if len(registers) == 1
            else register_message.WriteMultipleRegistersRequest
        )
        offset = parse_modbus_address(tag.address).offset
        reply = await self._request(request(address=offset, registers=registers))
        if not reply.isError():
            return Written()
        cause = f"The device answered the write to {tag.address} with {_describe(reply.exception_code)}."
        return WriteRefused(cause) if reply.exception_code in _NOT_CARRIED_OUT else WriteUnknown(cause)

    async def _browse(self, folder: str | None) -> Iterable[BrowseItem]:
        raise SourceError(
            "not-browsable", "Modbus has no list of tags. Take the addresses from the device's register map."
        )

    async def _close(self, *, healthy: bool) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None

    async def _request(self, request: ModbusPDU) -> ModbusPDU:
        assert self._streams
        reader, writer = self._streams
        self._transaction_id = self._framer.next_transaction_id(self._transaction_id)
        request.dev_id, request.transaction_id = self._unit, self._transaction_id
        writer.write(self._framer.buildFrame(request))
        async with asyncio.timeout(self._timeout):
            header = await reader.readexactly(_HEADER_BYTES)
            length = int.from_bytes(header[4:])
            if int.from_bytes(header[:2]) != self._transaction_id or length > _MAX_BODY_BYTES:
                raise ValueError("not the header of this request's answer")
            _, reply = self._framer.handleFrame(header + await reader.readexactly(length), 0, 0)
        if reply is None or reply.function_code & 0x7F != request.function_code:
            raise ValueError("not the answer to this request")
        return reply

    def _timeout_cause(self) -> str:
        return (
            f"{super()._timeout_cause()} Many devices are also silent if the unit id ({self._unit}) is wrong."
        )


def _decode(block: Block, placed: BlockTag, reply: ModbusPDU) -> Reading | TagFailure:
    first = placed.address.offset - block.start
    if not placed.address.is_register:
        return to_reading(placed.tag, reply.bits[first], "bool", str(int(reply.bits[first])))
    if len(reply.registers) != block.count:
        raise ValueError("the answer has the wrong number of registers")
    return decode_registers(placed.tag, reply.registers[first : placed.end - block.start], placed.address.bit)


def _describe(code: int) -> str:
    return f"Modbus exception {code}, {_EXCEPTION_NAMES.get(code, 'which is not a standard one')}"


def _read_failure(placed: BlockTag, code: int) -> TagFailure:
    address = placed.tag.address
    if code == 1:
        return TagFailure("not-found", f"The device has no {placed.address.table} table ({_describe(code)}).")
    if code in (2, 3):
        hint = modicon_hint(placed.address) or "Addresses count from 0, while most manuals count from 1"
        return TagFailure("not-found", f"The device has no {address} ({_describe(code)}). {hint}.")
    return TagFailure("device-error", f"The device could not read {address} ({_describe(code)}).")
