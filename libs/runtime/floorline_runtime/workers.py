"""Supervises a service's background tasks: restarts them when they fail, and drains them at shutdown."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import TypeVar

from floorline_runtime.logs import log
from floorline_runtime.problems import Unavailable
from floorline_runtime.settings import BadSetting

Work = Callable[[], Awaitable[object]]
ResourceT = TypeVar("ResourceT", bound=AbstractAsyncContextManager[object])

RETRY_SEC = 1.0
CANCEL_AGAIN_SEC = 5.0


class Wakeup:
    """An auto-resetting event for one waiter. If set while the waiter is busy, the next wait returns."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def set(self) -> None:
        self._event.set()

    def is_set(self) -> bool:
        return self._event.is_set()

    async def wait(self, seconds: float | None = None) -> bool:
        """True if it was woken, False if the time ran out."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._event.wait()
        woken = self._event.is_set()
        self._event.clear()
        return woken


def _underlying(error: Exception) -> dict[str, str]:
    """The class of the exception behind an outage. It belongs in the log, and not in what people read."""
    return {"error": type(error.__cause__).__name__} if error.__cause__ else {}


def log_failure(duty: str, error: Exception) -> None:
    """Logs an outage as a one-line warning. Anything else is a bug, and is logged with its traceback."""
    if isinstance(error, Unavailable):
        log.warning("waiting", duty=duty, cause=error.detail, **_underlying(error))
    else:
        log.error("failed", duty=duty, exc_info=error)


class Workers:
    def __init__(self) -> None:
        self.stopping = asyncio.Event()
        self.fatal: BadSetting | None = None
        self._duties: list[tuple[str, Work, bool]] = []
        self._resources: list[AbstractAsyncContextManager[object]] = []
        self._opened = AsyncExitStack()
        self._draining: list[asyncio.Task[None]] = []
        self._others: list[asyncio.Task[None]] = []

    def run_forever(self, duty: str, work: Work, *, drains: bool = False) -> None:
        """Runs `work` for as long as the service does, again after each failure.

        At shutdown it is cancelled, unless it `drains`: then it must notice `stopping` and return,
        and the bus and the database stay open for it.
        """
        self._duties.append((duty, work, drains))

    def every(self, duty: str, seconds: float, work: Work) -> Wakeup:
        """Runs `work` at the start, whenever the returned wake-up is set, and at least every `seconds`."""
        wakeup = Wakeup()

        async def repeat() -> None:
            while True:
                await work()
                await wakeup.wait(seconds)

        self.run_forever(duty, repeat)
        return wakeup

    def add_resource(self, resource: ResourceT) -> ResourceT:
        """Enters the resource before any task starts, and leaves it after the last has ended."""
        self._resources.append(resource)
        return resource

    async def start(self) -> None:
        for resource in self._resources:
            await self._opened.enter_async_context(resource)
        for duty, work, drains in self._duties:
            task = asyncio.create_task(self._supervise(duty, work, drains), name=duty)
            (self._draining if drains else self._others).append(task)

    def stop_with(self, error: BadSetting) -> None:
        """Shuts the service down, and makes it exit with this error."""
        self.fatal = error
        self.stopping.set()

    async def drain(self, seconds: float) -> None:
        self.stopping.set()
        if self._draining:
            await asyncio.wait(self._draining, timeout=seconds)

    async def close(self) -> None:
        # A cancellation can be lost: asyncpg replaces it with the error that it was cleaning up after.
        tasks = {*self._draining, *self._others}
        while tasks:
            for task in tasks:
                task.cancel()
            _, tasks = await asyncio.wait(tasks, timeout=CANCEL_AGAIN_SEC)
        await self._opened.aclose()

    async def _supervise(self, duty: str, work: Work, drains: bool) -> None:
        while True:
            try:
                await work()
            except BadSetting as error:
                self.stop_with(error)
                return
            except Exception as error:
                log_failure(duty, error)
            if drains and self.stopping.is_set():
                return
            await asyncio.sleep(RETRY_SEC)
