"""The HTTP server under each stand-in."""

import asyncio
import socket
from abc import ABC, abstractmethod
from typing import Self

from aiohttp import web

from floorline_contracts import exact_json

LOOPBACK = "127.0.0.1"


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(body=exact_json.dumps(body), status=status, content_type="application/json")


def hang_up(request: web.BaseRequest) -> web.Response:
    """Drops the connection. The response that aiohttp insists on goes nowhere."""
    if request.transport:
        request.transport.abort()
    return web.Response(status=500)


class Server(ABC):
    """An async context manager. `port` 0 takes a free one, which it keeps through `down` and `up`."""

    def __init__(self, port: int = 0, *, bind: str = LOOPBACK) -> None:
        self.bind, self.port = bind, port
        self._runner: web.ServerRunner | None = None
        self._reservation: socket.socket | None = None
        self._handlers: set[asyncio.Task[object]] = set()

    @property
    def url(self) -> str:
        return f"http://{self.bind}:{self.port}"

    @abstractmethod
    async def handle(self, request: web.BaseRequest) -> web.StreamResponse: ...

    async def up(self) -> None:
        if not self.port:
            # It never listens. It only keeps the kernel from giving the port away while the server is down.
            self._reservation = socket.socket()
            self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._reservation.bind((self.bind, 0))
            self.port = self._reservation.getsockname()[1]
        if not self._runner:
            runner = web.ServerRunner(web.Server(self._serve, access_log=None), shutdown_timeout=1)
            await runner.setup()
            await web.TCPSite(runner, self.bind, self.port, backlog=1024).start()
            self._runner = runner

    async def down(self) -> None:
        """Refuses new connections, and drops those that are open along with their calls."""
        if runner := self._runner:
            self._runner = None
            for handler in self._handlers:
                handler.cancel()
            await runner.cleanup()

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self._handlers.add(task)
        try:
            return await self.handle(request)
        finally:
            self._handlers.discard(task)

    async def __aenter__(self) -> Self:
        await self.up()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.down()
        if self._reservation:
            self._reservation.close()
