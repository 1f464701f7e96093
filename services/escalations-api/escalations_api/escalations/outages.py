"""Finds the parts of Floorline that do not answer, so that a page can say that it may be missing news."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from floorline_contracts.bus import SERVICES, Probe, ServiceName
from floorline_runtime.bus.calls import CallFailed, Calls, NoAnswer
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.leases import Leases
from floorline_runtime.workers import Wakeup

# Together these bound how long an outage goes unseen.
_CHECK_EVERY_SEC = 2.5
_TIMEOUT_SEC = 5.0
#: Checking goes on for this long after the last reader, so that the next page starts with what is known.
_LINGER_SEC = 15.0

_Check = Callable[[], Awaitable[Sequence[str]]]


class OutageMonitor:
    """With no reader it does nothing.

    It probes every service over the bus, which is the way that news comes. A probe reaches only one replica,
    so it also looks in Postgres for any that is frozen.
    """

    def __init__(self, calls: Calls, leases: Leases) -> None:
        self._calls = calls
        self._checks: list[_Check] = [self._probe_all, leases.services_with_a_frozen_replica]
        self._found: dict[_Check, Sequence[str]] = {}
        self._down: list[str] = []
        self._wanted_until = 0.0
        self._wanted = Wakeup()
        self.listeners: list[Callable[[], object]] = []

    def parts_down(self) -> list[str]:
        """Names of services, `rabbitmq` and `mqtt`, as of the last checks."""
        self._wanted_until = time.monotonic() + _LINGER_SEC
        self._wanted.set()
        return self._down

    async def run(self) -> None:
        while await self._wanted.wait():
            async with asyncio.TaskGroup() as tasks:
                for check in self._checks:
                    tasks.create_task(self._repeat(check))
            self._found, self._down = {}, []

    async def _repeat(self, check: _Check) -> None:
        while (started := time.monotonic()) < self._wanted_until:
            with suppress(DatabaseDown):  # that ends every stream, which tells its page
                self._found[check] = await check()
            if (down := sorted(set[str]().union(*self._found.values()))) != self._down:
                self._down = down
                for listener in self.listeners:
                    listener()
            await asyncio.sleep(started + _CHECK_EVERY_SEC - time.monotonic())

    async def _probe_all(self) -> list[str]:
        replies = dict(zip(SERVICES, await asyncio.gather(*map(self._probe, SERVICES)), strict=True))
        if all(reply is None for reply in replies.values()):  # not even this service's own call came back
            return ["rabbitmq"]
        return [part for name, down in replies.items() for part in ([name] if down is None else down)]

    async def _probe(self, service: ServiceName) -> list[str] | None:
        try:
            return (await self._calls.ask(service, Probe(), timeout=_TIMEOUT_SEC)).down
        except CallFailed:  # it is running, in a release that has no probe
            return []
        except NoAnswer:
            return None
