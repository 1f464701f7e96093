"""Serves the presses' registers over Modbus TCP, as a gateway does: one port, and a unit id for each."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from floorline_sim.demo.brackets.press import Press


def _device(press: Press) -> SimDevice:
    async def refresh(
        _function: int, _first: int, _address: int, _count: int, registers: list[int], _written: object
    ) -> ExcCodes | None:
        if not press.is_reachable:
            return ExcCodes.GATEWAY_NO_RESPONSE
        registers[: len(press.registers)] = press.registers
        return None

    block = SimData(0, values=press.registers, datatype=DataType.REGISTERS, readonly=True)
    return SimDevice(press.spec.modbus_unit, block, use_bit_addressing=True, action=refresh)


@asynccontextmanager
async def serving(presses: Iterable[Press], host: str, port: int) -> AsyncIterator[None]:
    server = ModbusTcpServer([_device(press) for press in presses], address=(host, port))
    if not await server.listen():
        raise OSError(f"The presses' Modbus server cannot listen on {host}:{port}.")
    try:
        yield
    finally:
        server.close()
