"""Detects a Postgres that is frozen or cut off, as opposed to one that is only slow.

Such a server refuses nothing, so each statement would wait out its whole timeout.
"""

import asyncio
from typing import Any
from weakref import WeakSet

import asyncpg

from floorline_runtime.db.connecting import connect

_LOOK_EVERY_SEC = 0.5


class Watchdog:
    """Statements run inside `with watchdog:`, on connections from its `connect`."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._connections: WeakSet[asyncpg.Connection[asyncpg.Record]] = WeakSet()
        self._waiting = 0
        self._answered = 0
        self._silent = False

    def __enter__(self) -> None:
        self._waiting += 1

    def __exit__(self, failure: object, *_: object) -> None:
        self._waiting -= 1
        self._answered += failure is None

    async def connect(self, *args: Any, **options: Any) -> "asyncpg.Connection[asyncpg.Record]":
        if self._silent:
            raise TimeoutError
        connection = await connect(*args, **options)
        self._connections.add(connection)
        return connection

    async def watch(self) -> None:
        """If statements are waiting and none finishes, tries a new connection. If that fails, aborts them."""
        while True:
            was_waiting, answered = self._waiting, self._answered
            await asyncio.sleep(_LOOK_EVERY_SEC)
            if self._silent or (was_waiting and self._waiting and answered == self._answered):
                self._silent = not await self._is_reachable() and answered == self._answered
                if self._silent:
                    for connection in list(self._connections):
                        connection.terminate()

    async def _is_reachable(self) -> bool:
        try:
            (await connect(self._url)).terminate()
        except Exception as error:
            return not isinstance(error, OSError)  # "too many clients" is an answer too
        return True
