"""Keeps plants at work, then lets them come to rest and has them judged."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, suppress

import httpx

log = logging.getLogger(__name__)

WIND_DOWN_SEC = 90
SETTLE_SEC = 120


class Shift(AsyncExitStack):
    """A plant's `submitters` bring new work until the end. Its `attendants` stay until that work is done."""

    def __init__(self):
        super().__init__()
        self._plants = {}
        self._submitters, self._attendants = [], []

    async def begin(self, name, plant):
        await plant.open(self)
        self._plants[name] = plant
        tasks = await self.enter_async_context(asyncio.TaskGroup())
        self.callback(self._send_home)
        self._attendants += map(tasks.create_task, plant.attendants())
        self._submitters += map(tasks.create_task, plant.submitters())

    def _send_home(self):
        for task in (*self._submitters, *self._attendants):
            task.cancel()

    async def end(self, crashes):
        """Gives the promises that are still broken after time to settle."""
        for plant in self._plants.values():
            plant.winding_down.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(asyncio.gather(*self._submitters)), WIND_DOWN_SEC)
        stuck = [task for task in self._submitters if not task.done()]
        final = [
            *(f"{name} ended by itself" for name in crashes),
            *(f"{task.get_coro().__qualname__} never got its answer" for task in stuck),
        ]
        deadline = time.monotonic() + SETTLE_SEC
        while True:
            is_last = time.monotonic() > deadline
            broken = [promise for name in self._plants for promise in await self._broken_promises(name)]
            if is_last or not broken:
                return final + broken
            log.info("%d promises are not kept yet, such as %s", len(broken), [*final, *broken][:10])
            await asyncio.sleep(1)

    async def _broken_promises(self, name):
        try:
            return [f"{name}: {promise}" for promise in await self._plants[name].broken_promises()]
        except (AssertionError, httpx.TransportError) as error:  # a service may still be recovering
            return [f"{name}: Floorline could not be read: {error!r}"]

    def summary(self):
        return "\n".join(
            line for name, plant in self._plants.items() for line in (f"\n{name}", *plant.summary())
        )
