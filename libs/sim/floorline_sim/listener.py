"""The life cycle that the HTTP and SMTP stand-ins share."""

import socket
from abc import ABC, abstractmethod
from typing import Self

LOOPBACK = "127.0.0.1"


class Listener(ABC):
    """A TCP server that can be taken down and brought up again, and an async context manager.

    `port` 0 takes a free port, which stays reserved through `down` and `up` until the context ends.
    """

    def __init__(self, port: int = 0, *, host: str = LOOPBACK) -> None:
        self.host, self.port = host, port
        self._reservation: socket.socket | None = None

    async def up(self) -> None:
        if not self.port:
            # This socket never listens. It stops the kernel from reusing the port while the server is down.
            self._reservation = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
            self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._reservation.bind((self.host, 0))
            self.port = self._reservation.getsockname()[1]
        await self._listen()

    @abstractmethod
    async def _listen(self) -> None:
        """Starts accepting connections on `host` and `port`, unless it already does."""

    @abstractmethod
    async def down(self) -> None:
        """Refuses new connections, and drops the open ones with their requests."""

    async def __aenter__(self) -> Self:
        await self.up()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.down()
        if self._reservation:
            self._reservation.close()
