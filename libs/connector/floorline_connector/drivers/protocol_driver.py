"""The part of a driver that is the same for every protocol."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from typing import ClassVar, TypeVar

from floorline_connector.drivers import network
from floorline_connector.drivers.base import (
    MAX_BROWSE_ITEMS,
    BrowseItem,
    BrowseResult,
    DriverOptions,
    SourceError,
    WriteOutcome,
    WriteRefused,
    WriteUnknown,
)
from floorline_connector.readings import Readings
from floorline_contracts.source import Source
from floorline_contracts.source_tags import OutputTag

T = TypeVar("T")

#: How long `close` waits for the other side.
GOODBYE_SEC = 1
#: The time limit for listing a folder, which can take many requests.
BROWSE_SEC = 30


class ProtocolDriver(ABC):
    """Implements `Driver`. It turns a library's errors into causes, and allows only the declared writes.

    After a call has failed or was cancelled, every later one fails too. Otherwise the late answer to one
    request could be taken for the answer to the next.
    """

    protocol_name: ClassVar[str]

    def __init__(self, source: Source, options: DriverOptions) -> None:
        self._source = source
        self._options = options
        self._tags = source.named_tags()
        self._endpoint = source.endpoint
        self._timeout = source.timeout_sec
        self._not_connected = SourceError("disconnected", f"The connection to {self._endpoint} is not open.")
        self._failure: SourceError | None = self._not_connected

    async def connect(self) -> None:
        self._failure = None
        await self._call(self._connect)

    async def read(self) -> Readings:
        return await self._call(self._read)

    async def write(self, name: str, value: int) -> WriteOutcome:
        if not isinstance(self._tags.get(name), OutputTag):
            return WriteRefused(f"The line file does not name {name} as a tag that the connector writes.")
        if self._failure:
            return WriteRefused(self._failure.cause)
        try:
            return await self._call(lambda: self._write(name, value))
        except SourceError as error:
            return WriteUnknown(error.cause)

    async def browse(self, folder: str | None = None) -> BrowseResult:
        found = await self._call(lambda: self._browse_in_time(folder or None))
        items = list(islice(found, MAX_BROWSE_ITEMS + 1))
        return BrowseResult(items[:MAX_BROWSE_ITEMS], truncated=len(items) > MAX_BROWSE_ITEMS)

    async def close(self) -> None:
        healthy, self._failure = self._failure is None, self._not_connected
        await self._close(healthy=healthy)

    async def _browse_in_time(self, folder: str | None) -> Iterable[BrowseItem]:
        async with asyncio.timeout(BROWSE_SEC):
            return await self._browse(folder)

    async def _dial(self, connect: Callable[[str], Awaitable[T]]) -> T:
        return await network.dial(
            self._endpoint,
            connect,
            allow_loopback=self._options.allow_loopback,
            own=self._options.own,
            timeout=self._timeout,
        )

    async def _call(self, operation: Callable[[], Awaitable[T]]) -> T:
        if self._failure:
            raise self._failure.with_traceback(None)
        try:
            return await operation()
        except SourceError as error:
            self._failure = error
            raise
        except Exception as error:  # the libraries raise many kinds of error on data that they cannot parse
            self._failure = self._explain(error)
            raise self._failure from error
        except BaseException:
            self._failure = self._not_connected
            raise

    def _explain(self, error: Exception) -> SourceError:
        if isinstance(error, TimeoutError):
            return SourceError("timeout", self._timeout_cause())
        if isinstance(error, OSError | EOFError):
            return SourceError(
                "disconnected",
                f"{self._endpoint} closed the connection. It may have restarted, or have too many open.",
            )
        return SourceError(
            "protocol", f"The answer from {self._endpoint} is not valid {self.protocol_name}. Check the port."
        )

    def _timeout_cause(self) -> str:
        return (
            f"{self._endpoint} did not answer in time (timeoutSec is {self._timeout:g})."
            " It may be switched off, unplugged or overloaded."
        )

    @abstractmethod
    async def _connect(self) -> None: ...

    @abstractmethod
    async def _read(self) -> Readings: ...

    @abstractmethod
    async def _write(self, name: str, value: int) -> WriteOutcome: ...

    @abstractmethod
    async def _browse(self, folder: str | None) -> Iterable[BrowseItem]: ...

    @abstractmethod
    async def _close(self, *, healthy: bool) -> None:
        """Frees everything. Only a `healthy` connection is worth ending with the protocol's own goodbye."""
