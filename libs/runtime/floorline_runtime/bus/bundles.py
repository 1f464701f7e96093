"""Small documents that are ready for one address at the same moment go in one message, a line each.

A message costs the broker and both ends more than a quick call does. Nothing waits for company.
"""

import asyncio
from contextlib import suppress

from aio_pika import Message

from floorline_contracts.exact_json import dumps
from floorline_runtime.bus.connection import Bus, BusDown

_SMALL_BYTES = 8 * 1024

#: A routing key, and the seconds for which the broker keeps the message if nobody takes it.
_Address = tuple[str, int | None]


class Bundles:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._open: dict[_Address, tuple[list[bytes], asyncio.Task[None]]] = {}

    async def send(self, to: str, document: object, *, lasts_sec: int | None = None) -> None:
        """It is lost if the broker is away."""
        line, address = dumps(document), (to, lasts_sec)
        if len(line) > _SMALL_BYTES:
            await self._publish(address, [line])
            return
        if address not in self._open:
            self._open[address] = ([], asyncio.create_task(self._close(address)))
        lines, sending = self._open[address]
        lines.append(line)
        await asyncio.shield(sending)

    async def _close(self, address: _Address) -> None:
        lines, _ = self._open.pop(address)
        await self._publish(address, lines)

    async def _publish(self, address: _Address, lines: list[bytes]) -> None:
        to, lasts_sec = address
        if link := self._bus.link:
            with suppress(BusDown):
                await link.send(to, Message(b"\n".join(lines), reply_to=link.address, expiration=lasts_sec))
