"""Wakes the calls, on any replica, that wait for a change to what connectors must do or have answered."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from floorline_runtime.bus.signals import Signals
from floorline_runtime.db.database import Tx
from floorline_runtime.problems import Unavailable
from floorline_runtime.workers import Wakeup

_SIGNAL = "sources"


class SourceChanges:
    """A change's key is the id of a company, a line, a connector or a request."""

    def __init__(self, signals: Signals, stopping: asyncio.Event) -> None:
        self._signals = signals
        self._stopping = stopping
        self._watchers: dict[Wakeup, Callable[[str], bool]] = {}
        signals.on(_SIGNAL, self._wake)

    def announce(self, tx: Tx, key: str) -> None:
        tx.on_commit(lambda: self._signals.send(_SIGNAL, key))

    @contextmanager
    def watch(self, concerns: Callable[[str], bool]) -> Iterator[Wakeup]:
        """Enter it before reading, so that a change made meanwhile is not missed."""
        if self._stopping.is_set():
            raise Unavailable("The service is stopping. Try again.")
        wakeup = Wakeup()
        self._watchers[wakeup] = concerns
        try:
            yield wakeup
        finally:
            del self._watchers[wakeup]

    async def wake_all_at_shutdown(self) -> None:
        """A waiting call would otherwise delay the service's stop."""
        await self._stopping.wait()
        for wakeup in self._watchers:
            wakeup.set()

    def _wake(self, keys: Collection[str]) -> None:
        for wakeup, concerns in self._watchers.items():
            if any(map(concerns, keys)):
                wakeup.set()
