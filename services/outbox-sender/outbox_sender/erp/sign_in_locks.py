"""A lock for each company, over all replicas, which is held while it signs in to its ERP."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.runtime import Runtime

_POLL_SEC = 0.05
_SWEEP_SEC = 2


class SignInLocks:
    """`local` excludes this replica's other tasks. `shared`, taken inside it, excludes the other replicas."""

    def __init__(self, runtime: Runtime) -> None:
        self.local = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._leases = runtime.leases
        self._maybe_leased: set[str] = set()
        runtime.workers.every("releasing sign-in leases", _SWEEP_SEC, self._release_leftovers)

    @asynccontextmanager
    async def shared(self, company_id: str) -> AsyncIterator[None]:
        self._maybe_leased.add(company_id)
        while not (leases := await self._leases.acquire([f"sign-in/{company_id}"])):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SEC)
        try:
            yield
        finally:
            with suppress(DatabaseDown):
                await self._leases.release(leases[0])
                self._maybe_leased.discard(company_id)

    async def _release_leftovers(self) -> None:
        """A cancelled or lost statement may have left a lease here, for which the others would wait."""
        for company_id in list(self._maybe_leased):
            if not self.local[company_id].locked():
                async with self.local[company_id], self.shared(company_id):
                    pass
