"""Tells a Postgres that is frozen or cut off from one that is only slow.

Such a server refuses nothing, so each statement would wait out its whole timeout.
"""

import asyncio
from typing import Any
from weakref import WeakSet

import asyncpg

CONNECT_SEC = 3
_LOOK_EVERY_SEC = 0.5


class Watchdog:
    """Statements run inside `with watchdog:`, on connections from `connect`."""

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
        connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(*args, **options)
        self._connections.add(connection)
        return connection

    async def watch(self) -> None:
        """While statements wait and none ends, a new connection decides. If it fails, so do they."""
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
            connection = await asyncpg.connect(self._url, timeout=CONNECT_SEC)
            await connection.close(timeout=CONNECT_SEC)
        except Exception as error:
            return not isinstance(error, OSError)  # "too many clients" is an answer too
        return True
