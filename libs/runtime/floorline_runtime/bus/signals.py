"""Signals: wake-ups that are broadcast to a service's replicas. They can be lost, so they carry no work."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress

from aio_pika import Message

from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.bus.connection import Bus, BusDown, Incoming
from floorline_runtime.workers import Wakeup

Listener = Callable[[Collection[str]], object]

_HELLO = "hello"
_SPACING_SEC = 0.01


class Signals:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._listeners: dict[str, list[Listener]] = defaultdict(list)
        self._unsent: dict[str, set[str]] = defaultdict(set)
        self._wakeup = Wakeup()
        # Signals stay off the broker until another replica is heard from. Each says hello on connecting.
        self._alone = True
        bus.on_connect.append(lambda: self._broadcast(_HELLO, ["please reply"]))

    def on(self, name: str, listener: Listener) -> None:
        """The listener gets the keys that were sent. It must be quick, and must not raise."""
        self._listeners[name].append(listener)

    def send(self, name: str, *keys: str) -> None:
        """This replica's listeners run at once, the others' a moment later."""
        self._deliver(name, keys)
        if not self._alone and self._bus.link:
            self._broadcast(name, keys)

    async def receive(self, message: Incoming) -> None:
        if self._bus.link and message.reply_to == self._bus.link.address:
            return
        self._alone = False
        for name, keys in loads(message.body).items():
            if name == _HELLO and keys:
                self._broadcast(_HELLO, [])
            self._deliver(name, keys)

    async def keep_broadcasting(self) -> None:
        while await self._wakeup.wait():
            link = await self._bus.connected()
            unsent, self._unsent = self._unsent, defaultdict(set)
            with suppress(BusDown):
                await link.send(f"signals.{self._bus.service}", Message(dumps(unsent), reply_to=link.address))
            await asyncio.sleep(_SPACING_SEC)

    def _deliver(self, name: str, keys: Collection[str]) -> None:
        for listener in self._listeners.get(name, ()):
            listener(keys)

    def _broadcast(self, name: str, keys: Collection[str]) -> None:
        self._unsent[name].update(keys)
        self._wakeup.set()
