"""Lets concurrent callers share one statement or one transaction, and answers each after it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from floorline_runtime.db.database import Database, DatabaseDown, Deadlock, Tx

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


class Shared(Generic[ItemT, ResultT]):
    """Whatever is submitted while one round is under way goes into the next.

    `run` gives one result for each item, in order. To refuse one item and keep the others, it
    gives an exception as that result. If it raises, each item is tried again by itself.

    `rest_sec` after a round that was shared makes for fewer and larger ones when it is busy.
    """

    def __init__(
        self,
        run: Callable[[list[ItemT]], Awaitable[Sequence[ResultT | Exception]]],
        *,
        most: int = 256,
        rest_sec: float = 0,
    ) -> None:
        self._run = run
        self._most = most
        self._rest_sec = rest_sec
        self._waiting: deque[tuple[ItemT, asyncio.Future[ResultT]]] = deque()
        self._rounds: asyncio.Task[None] | None = None

    def submit(self, item: ItemT) -> asyncio.Future[ResultT]:
        """Items are run in the order of these calls, even if their callers stop waiting."""
        answer: asyncio.Future[ResultT] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._run_all())
        return answer

    async def _run_all(self) -> None:
        while self._waiting:
            batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._most))]
            await self._round(batch)
            if self._rest_sec and len(batch) > 1 and len(self._waiting) < self._most:
                await asyncio.sleep(self._rest_sec)

    async def _round(self, batch: list[tuple[ItemT, asyncio.Future[ResultT]]]) -> None:
        answers: list[tuple[tuple[ItemT, asyncio.Future[ResultT]], ResultT | Exception]]
        try:
            answers = list(zip(batch, await self._run([item for item, _ in batch]), strict=True))
        except Exception as error:
            outage = isinstance(error, DatabaseDown) and not isinstance(error, Deadlock)
            if len(batch) > 1 and not outage:
                for member in batch:
                    await self._round([member])
                return
            answers = [(member, error) for member in batch]
        for (_, answer), result in answers:
            if answer.cancelled():
                continue
            if isinstance(result, Exception):
                answer.set_exception(result)
            else:
                answer.set_result(result)


class SharedCommit(Shared[ItemT, ResultT]):
    """Each round is one transaction, so a caller is answered only after the commit."""

    def __init__(
        self,
        db: Database,
        apply: Callable[[Tx, list[ItemT]], Awaitable[Sequence[ResultT | Exception]]],
        *,
        most: int = 256,
        rest_sec: float = 0,
    ) -> None:
        async def commit(items: list[ItemT]) -> Sequence[ResultT | Exception]:
            async with db.transaction() as tx:
                results = await apply(tx, items)
                assert len(results) == len(items)
                return results

        super().__init__(commit, most=most, rest_sec=rest_sec)
