"""Limits each company and script to a proportion of the free workers, so that none can starve the others."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class QuotaKey:
    """Decides which quotas a run counts towards."""

    company_id: str
    script_id: str | None
    background: bool  # no write is waiting for it: an after hook, a test, a trial

    def groups(self) -> dict[tuple[str | None, ...], float]:
        """Each group that the run is in, and how many workers the group may use for each free one."""
        if self.background:
            return {
                ("background",): 1 / 2,
                ("background company", self.company_id): 1 / 3,
                ("background script", self.company_id, self.script_id): 1 / 10,
            }
        return {("company", self.company_id): 7, ("script", self.company_id, self.script_id): 1}


class WorkerQuotas:
    """A semaphore with quotas. Of 64 workers, one hung script gets 32, the next 16, and so on."""

    def __init__(self, workers: int) -> None:
        self._free = workers
        self._in_use: Counter[tuple[str | None, ...]] = Counter()
        self._waiting: dict[asyncio.Future[None], QuotaKey] = {}

    @asynccontextmanager
    async def acquire(self, key: QuotaKey) -> AsyncIterator[None]:
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if not self._try_grant(granted, key):
            self._waiting[granted] = key
        try:
            await granted
            yield
        finally:
            if granted.cancelled():
                self._waiting.pop(granted, None)
            else:
                self._free += 1
                self._in_use -= Counter(key.groups().keys())
                self._waiting = {
                    future: waiter
                    for future, waiter in self._waiting.items()
                    if not self._try_grant(future, waiter)
                }

    def _try_grant(self, granted: asyncio.Future[None], key: QuotaKey) -> bool:
        groups = key.groups()
        if granted.cancelled() or any(
            self._in_use[group] >= ratio * self._free for group, ratio in groups.items()
        ):
            return False
        self._free -= 1
        self._in_use.update(groups.keys())
        granted.set_result(None)
        return True
