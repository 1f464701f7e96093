"""Runs one service as a process, from start to drained stop."""

import asyncio
import gc
import signal
import sys

import uvicorn
import uvloop

from floorline_runtime import logs
from floorline_runtime.http.app import build_app
from floorline_runtime.http.server import BoundedHttpProtocol, HttpServer
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service, SettingsT
from floorline_runtime.settings import BadSetting, load

# Streams and `wait=` calls never end by themselves, so they are cut after this long.
_REQUESTS_DRAIN_SEC = 3


def serve(service: Service[SettingsT]) -> None:
    try:
        settings = load(service.settings)
        logs.configure(service.name, settings.log_level)
        uvloop.run(_run(service, settings))
    except BadSetting as error:
        sys.exit(f"{service.name} cannot run.\n{error}")


async def _run(service: Service[SettingsT], settings: SettingsT) -> None:
    runtime = Runtime(service.name, settings)
    routers = [*service.wire(runtime, settings), *runtime.routers()]
    http = HttpServer(
        uvicorn.Config(
            build_app(service.name, service.summary, routers, runtime.tokens, settings.max_body_bytes),
            host=settings.host,
            port=settings.port,
            http=BoundedHttpProtocol,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_REQUESTS_DRAIN_SEC,
        )
    )
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, runtime.workers.stopping.set)

    # HTTP comes first, so that /readyz can say what the service is waiting for.
    serving = asyncio.create_task(http.serve())
    try:
        await runtime.start(service.migration_sets())
        gc.freeze()  # what was built so far stays, and need not be walked by every collection
        await runtime.workers.stopping.wait()
    finally:
        http.stop()
        await asyncio.gather(serving, runtime.workers.drain(settings.drain_sec))
        await runtime.close()
    if runtime.workers.fatal:
        raise runtime.workers.fatal
    logs.log.info("stopped")
