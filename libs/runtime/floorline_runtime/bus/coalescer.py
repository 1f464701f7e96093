"""Sends the small calls or replies that are ready for one address at the same moment as one message.

A message costs the broker and both ends more than a quick call does. A lone call is sent at once:
coalescing never adds delay.
"""

import asyncio
from contextlib import suppress

from aio_pika import Message

from floorline_runtime.bus.connection import Bus, BusDown

_SMALL_BYTES = 8 * 1024

#: A routing key, and the seconds for which the broker keeps the message if nobody takes it.
_Address = tuple[str, int | None]


class Coalescer:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._unsent: dict[_Address, tuple[list[bytes], asyncio.Task[None]]] = {}

    async def send(self, to: str, line: bytes, *, ttl_sec: int | None = None) -> None:
        """`line` is one JSON document. It is lost if the broker is down."""
        address = (to, ttl_sec)
        if len(line) > _SMALL_BYTES:
            await self._publish(address, [line])
            return
        if address not in self._unsent:
            self._unsent[address] = ([], asyncio.create_task(self._flush(address)))
        lines, flushing = self._unsent[address]
        lines.append(line)
        await asyncio.shield(flushing)

    async def _flush(self, address: _Address) -> None:
        lines, _ = self._unsent.pop(address)
        await self._publish(address, lines)

    async def _publish(self, address: _Address, lines: list[bytes]) -> None:
        to, ttl_sec = address
        if link := self._bus.link:
            with suppress(BusDown):
                await link.send(to, Message(b"\n".join(lines), reply_to=link.address, expiration=ttl_sec))
