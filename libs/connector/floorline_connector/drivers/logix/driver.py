"""The Logix driver. pylogix blocks, so each controller has a thread of its own."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from floorline_connector.drivers.base import (
    BrowseItem,
    DriverOptions,
    WriteOutcome,
    WriteRefused,
)
from floorline_connector.drivers.logix.controller import LogixController
from floorline_connector.drivers.protocol_driver import BROWSE_SEC, GOODBYE_SEC, ProtocolDriver
from floorline_connector.readings import Reading, Readings, TagFailure
from floorline_contracts.source import Source

T = TypeVar("T")


class LogixDriver(ProtocolDriver):
    protocol_name = "EtherNet/IP"

    def __init__(self, source: Source, options: DriverOptions) -> None:
        super().__init__(source, options)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="logix")
        self._controller: LogixController | None = None
        self._latest: Readings = {}

    @property
    def _connected(self) -> LogixController:
        assert self._controller
        return self._controller

    async def _connect(self) -> None:
        await self._dial(self._open)

    async def _open(self, ip: str) -> None:
        if self._controller:
            self._controller.abort()  # it tried another of the host's addresses
        self._controller = LogixController(self._source, ip)
        await self._run(self._controller.connect)

    async def _read(self) -> Readings:
        batch = {
            name: self._tags[name]
            for name, reading in self._latest.items()
            if isinstance(reading, Reading) and reading.type != "string"
        }
        readings = await self._run(partial(self._connected.read_together, batch)) if len(batch) > 1 else {}
        for name, tag in self._tags.items():
            if name not in readings:
                readings[name] = await self._run(partial(self._connected.read_one, tag))
        await self._run(self._connected.check_running)
        self._latest = readings
        return dict(readings)

    async def _write(self, name: str, value: int) -> WriteOutcome:
        tag = self._tags[name]
        current = self._latest.get(name) or await self._run(partial(self._connected.read_one, tag))
        if isinstance(current, TagFailure):
            return WriteRefused(current.cause)
        return await self._run(partial(self._connected.write, tag, value, current.type))

    async def _browse(self, folder: str | None) -> Iterable[BrowseItem]:
        self._latest = {}  # listing the tags makes pylogix forget their types
        return await self._run(partial(self._connected.browse, folder), BROWSE_SEC)

    async def _close(self, *, healthy: bool) -> None:
        controller, self._controller = self._controller, None
        try:
            if (
                controller and healthy
            ):  # a controller has few connections, and keeps a dropped one for a minute
                with suppress(TimeoutError):
                    await self._run(controller.close, GOODBYE_SEC)
        finally:
            if controller:
                controller.abort()
            self._thread.shutdown(wait=False, cancel_futures=True)

    async def _run(self, call: Callable[[], T], timeout: float | None = None) -> T:
        async with asyncio.timeout(timeout or self._timeout):
            return await asyncio.wrap_future(self._thread.submit(call))
