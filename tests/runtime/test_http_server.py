"""These fail if uvicorn changes the undocumented parts that HttpServer relies on."""

import asyncio
import signal

import httpx
import uvicorn
from starlette.responses import PlainTextResponse

from floorline_cli.stack.process import free_port, is_listening
from floorline_runtime.http.server import HttpServer
from tests.support.waiting import until


def signal_handlers():
    return [signal.getsignal(stop) for stop in (signal.SIGTERM, signal.SIGINT)]


async def test_the_server_leaves_signals_alone_and_stops_when_told():
    port, before = free_port(), signal_handlers()
    app = PlainTextResponse("hello")
    server = HttpServer(uvicorn.Config(app, "127.0.0.1", port, lifespan="off", ws="none", log_config=None))
    serving = asyncio.create_task(server.serve())
    try:
        await until(lambda: is_listening(port))
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            assert (await http.get(f"http://127.0.0.1:{port}/")).text == "hello"
        assert signal_handlers() == before
        server.stop()
        await until(serving.done)
        assert serving.exception() is None
    finally:
        serving.cancel()
