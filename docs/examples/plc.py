"""Simulates the PLC of a press that stamps ten brackets a second, on Modbus TCP.

python docs/examples/plc.py
"""

import asyncio
import sys
from contextlib import suppress

from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

PORT = 15020
STROKE_SEC = 0.1
DIE_JAM = 12


class Press:
    def __init__(self) -> None:
        self.running, self.count, self.fault = False, 0, 0

    def on_enter(self) -> None:
        if not sys.stdin.readline():
            asyncio.get_running_loop().remove_reader(sys.stdin)
            return
        self.running = not self.running
        self.fault = 0 if self.running else DIE_JAM
        print("Running. Enter jams it." if self.running else "Die jam. Enter clears it.", flush=True)

    async def on_read(
        self, _function: int, _first: int, _address: int, _count: int, registers: list[int], _written: object
    ) -> None:
        # The lowest bit of the first register is also coil 0.
        registers[:3] = [int(self.running), self.count, self.fault]


async def main() -> None:
    press = Press()
    registers = SimData(0, values=[0, 0, 0], datatype=DataType.REGISTERS, readonly=True)
    device = SimDevice(1, registers, use_bit_addressing=True, action=press.on_read)
    await ModbusTcpServer(device, address=("127.0.0.1", PORT)).serve_forever(background=True)
    asyncio.get_running_loop().add_reader(sys.stdin, press.on_enter)
    print(f"The press is at modbus://127.0.0.1:{PORT}/1. Enter starts it.", flush=True)
    while True:
        await asyncio.sleep(STROKE_SEC)
        if press.running:
            press.count = (press.count + 1) % 2**16


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
