"""Finds the parts of Floorline that do not work, so that a page can say that it may be missing news."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from floorline_contracts.bus import SERVICES, Probe, ProbeReply, ServiceName
from floorline_runtime.bus.calls import CallFailed, Calls, NoAnswer
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.leases import Leases
from floorline_runtime.faults import outage_report
from floorline_runtime.health import Health
from floorline_runtime.workers import Wakeup

# Together these bound how long an outage goes unseen.
_CHECK_EVERY_SEC = 2.5
_TIMEOUT_SEC = 5.0
#: Checking goes on for this long after the last reader, so that the next page starts with what is known.
_LINGER_SEC = 15.0

_Check = Callable[[], Awaitable[list[ProbeReply]]]


def _merge(reports: list[ProbeReply]) -> dict[str, list[str]]:
    down = sorted({part for report in reports for part in report.down})
    causes = sorted({cause for report in reports for cause in report.causes})
    return ({"down": down} if down else {}) | ({"causes": causes} if causes else {})


class OutageMonitor:
    """With no reader it does nothing.

    It probes every service over the bus, which is the way that news comes. A probe reaches only one replica,
    so it also looks in Postgres for any that is frozen. This replica's own checks find a server that
    answers and takes no work.
    """

    def __init__(self, calls: Calls, leases: Leases, health: Health) -> None:
        self._leases = leases
        self._health = health
        self._calls = calls
        self._checks: list[_Check] = [self._probe_all, self._find_frozen, self._find_refusals]
        self._found: dict[_Check, list[ProbeReply]] = {}
        self._outages: dict[str, list[str]] = {}
        self._wanted_until = 0.0
        self._wanted = Wakeup()
        self.listeners: list[Callable[[], object]] = []

    def current(self) -> dict[str, list[str]]:
        """The fields `down` and `causes` as of the last checks, each left out if it is empty."""
        self._wanted_until = time.monotonic() + _LINGER_SEC
        self._wanted.set()
        return self._outages

    async def run(self) -> None:
        while await self._wanted.wait():
            async with asyncio.TaskGroup() as tasks:
                for check in self._checks:
                    tasks.create_task(self._repeat(check))
            self._found, self._outages = {}, {}

    async def _repeat(self, check: _Check) -> None:
        while (started := time.monotonic()) < self._wanted_until:
            with suppress(DatabaseDown):  # that ends every stream, which tells its page
                self._found[check] = await check()
            outages = _merge([report for reports in self._found.values() for report in reports])
            if outages != self._outages:
                self._outages = outages
                for listener in self.listeners:
                    listener()
            await asyncio.sleep(started + _CHECK_EVERY_SEC - time.monotonic())

    async def _find_frozen(self) -> list[ProbeReply]:
        return [outage_report(await self._leases.services_with_a_frozen_replica(), [])]

    async def _find_refusals(self) -> list[ProbeReply]:
        return [outage_report([], [fault for fault in await self._health.faults() if fault.cause])]

    async def _probe_all(self) -> list[ProbeReply]:
        replies = dict(zip(SERVICES, await asyncio.gather(*map(self._probe, SERVICES)), strict=True))
        if all(reply is None for reply in replies.values()):  # not even this service's own call came back
            return [ProbeReply(down=["rabbitmq"])]
        return [reply or ProbeReply(down=[name]) for name, reply in replies.items()]

    async def _probe(self, service: ServiceName) -> ProbeReply | None:
        try:
            return await self._calls.ask(service, Probe(), timeout=_TIMEOUT_SEC)
        except CallFailed:  # it is running, in a release that has no probe
            return ProbeReply(down=[])
        except NoAnswer:
            return None
