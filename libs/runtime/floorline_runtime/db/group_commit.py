"""Group commit: concurrent callers share one statement or transaction, and each is answered after it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.errors import Deadlock, is_transient
from floorline_runtime.db.leases import Lease, LeaseLost, still_current

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

MAX_BATCH = 256


class Batcher(Generic[ItemT, ResultT]):
    """Collects the items that are submitted while one batch runs, and runs them as the next batch.

    `run` returns one result for each item, in order. To fail one item alone, it returns an exception
    as that item's result. If `run` raises, each item is tried again by itself, so that one bad or
    slow item does not fail the others.

    A lone item is run at once. After a batch of several, `pause_sec` lets the next one grow.
    """

    def __init__(
        self,
        run: Callable[[list[ItemT]], Awaitable[Sequence[ResultT | Exception]]],
        *,
        max_batch: int = MAX_BATCH,
        pause_sec: float = 0,
    ) -> None:
        self._run = run
        self._max_batch = max_batch
        self._pause_sec = pause_sec
        self._waiting: deque[tuple[ItemT, asyncio.Future[ResultT]]] = deque()
        self._task: asyncio.Task[None] | None = None

    def submit(self, item: ItemT) -> asyncio.Future[ResultT]:
        """Items are run in the order of these calls, even if their callers stop waiting."""
        future: asyncio.Future[ResultT] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run_waiting())
        return future

    async def _run_waiting(self) -> None:
        while self._waiting:
            batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._max_batch))]
            await self._run_batch(batch)
            if self._pause_sec and len(batch) > 1 and len(self._waiting) < self._max_batch:
                await asyncio.sleep(self._pause_sec)

    async def _run_batch(self, batch: list[tuple[ItemT, asyncio.Future[ResultT]]]) -> None:
        results: list[tuple[tuple[ItemT, asyncio.Future[ResultT]], ResultT | Exception]]
        try:
            results = list(zip(batch, await self._run([item for item, _ in batch]), strict=True))
        except Exception as error:
            is_outage = is_transient(error) and not isinstance(error, Deadlock)
            if len(batch) > 1 and not is_outage:
                for member in batch:
                    await self._run_batch([member])
                return
            results = [(member, error) for member in batch]
        for (_, future), result in results:
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)


class GroupCommit(Batcher[ItemT, ResultT]):
    """Runs each batch in one transaction, so a caller is answered only after the commit."""

    def __init__(
        self,
        db: Database,
        apply: Callable[[Tx, list[ItemT]], Awaitable[Sequence[ResultT | Exception]]],
        *,
        max_batch: int = MAX_BATCH,
        pause_sec: float = 0,
    ) -> None:
        async def commit(items: list[ItemT]) -> Sequence[ResultT | Exception]:
            async with db.queues.transaction() as tx:
                results = await apply(tx, items)
                assert len(results) == len(items)
                return results

        super().__init__(commit, max_batch=max_batch, pause_sec=pause_sec)


class FencedCommit(Generic[ItemT, ResultT]):
    """A group commit for lease holders: an item is stored only while its lease's term is still current.

    `apply` gets only those items, and is not called if there are none. It returns one result for
    each, or None if it has no results to give.
    """

    def __init__(
        self,
        db: Database,
        apply: Callable[[Tx, list[ItemT]], Awaitable[Sequence[ResultT] | None]],
        *,
        pause_sec: float = 0,
    ) -> None:
        self._apply = apply
        self._commit = GroupCommit(db, self._apply_fenced, pause_sec=pause_sec)

    def submit(self, lease: Lease | None, item: ItemT) -> asyncio.Future[ResultT | None]:
        """Fails with `LeaseLost` if another replica has taken over. With no lease the item is not fenced."""
        return self._commit.submit((lease, item))

    async def _apply_fenced(
        self, tx: Tx, batch: list[tuple[Lease | None, ItemT]]
    ) -> list[ResultT | LeaseLost | None]:
        leases = {lease for lease, _ in batch if lease}
        lost = leases - await still_current(tx, leases) if leases else set()
        items = [item for lease, item in batch if lease not in lost]
        results = iter((await self._apply(tx, items) if items else None) or ())
        return [LeaseLost(lease.name) if lease in lost else next(results, None) for lease, _ in batch]
