"""These fail if uvicorn changes the undocumented parts that HttpServer relies on."""

import asyncio
import signal

import httpx
import uvicorn
from fastapi import APIRouter
from starlette.responses import PlainTextResponse, StreamingResponse

from floorline_cli.stack.process import free_port, is_listening
from floorline_runtime.http.app import build_app
from floorline_runtime.http.server import BoundedHttpProtocol, HttpServer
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


async def test_a_request_that_a_shutdown_cuts_off_is_told_to_try_again():
    port, router, waiting = free_port(), APIRouter(), asyncio.Event()

    @router.get("/slow")
    async def slow():
        waiting.set()
        await asyncio.Future()

    app = build_app("slow", "Never answers.", [router], tokens=None, max_body_bytes=100)
    options = {"lifespan": "off", "ws": "none", "log_config": None, "timeout_graceful_shutdown": 0}
    server = HttpServer(uvicorn.Config(app, "127.0.0.1", port, **options))
    serving = asyncio.create_task(server.serve())
    try:
        await until(lambda: is_listening(port))
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            request = asyncio.create_task(http.get(f"http://127.0.0.1:{port}/slow"))
            await until(waiting.is_set)
            server.stop()
            answer = await request
        assert (answer.status_code, answer.json()["code"]) == (503, "unavailable")
    finally:
        serving.cancel()


async def test_a_head_is_sent_though_its_body_comes_late_or_never():
    port, may_go_on = free_port(), asyncio.Event()

    async def late_body():
        await may_go_on.wait()
        yield b"HTTP/1.1 is also text"

    app = StreamingResponse(late_body())
    options = {"http": BoundedHttpProtocol, "lifespan": "off", "ws": "none", "log_config": None}
    server = HttpServer(uvicorn.Config(app, "127.0.0.1", port, **options))
    serving = asyncio.create_task(server.serve())
    try:
        await until(lambda: is_listening(port))
        async with httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60
        ) as http:
            async with http.stream("GET", "/") as answer:
                may_go_on.set()
                assert await answer.aread() == b"HTTP/1.1 is also text"
            assert (await http.head("/", headers={"Connection": "close"})).status_code == 200
    finally:
        server.stop()
        await serving
