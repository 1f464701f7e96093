"""The base class of the stand-ins that speak HTTP."""

import asyncio
from abc import abstractmethod

from aiohttp import web

from floorline_contracts import exact_json
from floorline_sim.listener import LOOPBACK, Listener


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(body=exact_json.dumps(body), status=status, content_type="application/json")


def hang_up(request: web.BaseRequest) -> web.Response:
    """Drops the connection. aiohttp requires a response, but this one is never sent."""
    if request.transport:
        request.transport.abort()
    return web.Response(status=500)


class HttpServer(Listener):
    """Passes every request to `handle`."""

    def __init__(self, port: int = 0, *, host: str = LOOPBACK) -> None:
        super().__init__(port, host=host)
        self._runner: web.ServerRunner | None = None
        self._handlers: set[asyncio.Task[object]] = set()

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"

    @abstractmethod
    async def handle(self, request: web.BaseRequest) -> web.StreamResponse: ...

    async def _listen(self) -> None:
        if not self._runner:
            runner = web.ServerRunner(web.Server(self._serve, access_log=None), shutdown_timeout=1)
            await runner.setup()
            await web.TCPSite(runner, self.host, self.port, backlog=1024).start()
            self._runner = runner

    async def down(self) -> None:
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
