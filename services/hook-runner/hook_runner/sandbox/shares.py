"""Who may have a worker now. Nobody gets the last ones, so whoever comes next finds one free."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    company_id: str
    script_id: str | None
    background: bool  # no write is waiting for it: an after hook, a test, a trial

    def groups(self) -> dict[tuple[str | None, ...], float]:
        """Each group that the run counts towards, and how many workers it may hold for each free one."""
        if self.background:
            return {
                ("background",): 1 / 2,
                ("background company", self.company_id): 1 / 3,
                ("background script", self.company_id, self.script_id): 1 / 10,
            }
        return {("company", self.company_id): 7, ("script", self.company_id, self.script_id): 1}


class Shares:
    """Of 64 workers, one hung script gets 32, the next 16, and so on down."""

    def __init__(self, workers: int) -> None:
        self._free = workers
        self._held: Counter[tuple[str | None, ...]] = Counter()
        self._waiting: dict[asyncio.Future[None], Claim] = {}

    @asynccontextmanager
    async def one(self, claim: Claim) -> AsyncIterator[None]:
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if not self._grant(granted, claim):
            self._waiting[granted] = claim
        try:
            await granted
            yield
        finally:
            if granted.cancelled():
                self._waiting.pop(granted, None)
            else:
                self._free += 1
                self._held -= Counter(claim.groups().keys())
                self._waiting = {next_: c for next_, c in self._waiting.items() if not self._grant(next_, c)}

    def _grant(self, granted: asyncio.Future[None], claim: Claim) -> bool:
        groups = claim.groups()
        if granted.cancelled() or any(self._held[g] >= share * self._free for g, share in groups.items()):
            return False
        self._free -= 1
        self._held.update(groups.keys())
        granted.set_result(None)
        return True
