"""Lets concurrent callers share one transaction, and answers each after its commit."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from floorline_runtime.db.database import Database, DatabaseDown, Deadlock, Tx

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


class SharedCommit(Generic[ItemT, ResultT]):
    """Whatever is submitted while one commit is under way goes into the next. Nobody waits for company.

    `apply` gives one result for each item, in order. To refuse one item and commit the others, it
    gives an exception as that result. If it raises, each item is tried again by itself.

    Where nobody is in a hurry, `rest_sec` after each commit makes for fewer and larger ones.
    """

    def __init__(
        self,
        db: Database,
        apply: Callable[[Tx, list[ItemT]], Awaitable[Sequence[ResultT | Exception]]],
        *,
        most: int = 256,
        rest_sec: float = 0,
    ) -> None:
        self._db = db
        self._apply = apply
        self._most = most
        self._rest_sec = rest_sec
        self._waiting: deque[tuple[ItemT, asyncio.Future[ResultT]]] = deque()
        self._committer: asyncio.Task[None] | None = None

    def submit(self, item: ItemT) -> asyncio.Future[ResultT]:
        """Items are applied in the order of these calls, even if their callers stop waiting."""
        answer: asyncio.Future[ResultT] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_all())
        return answer

    async def _commit_all(self) -> None:
        while self._waiting:
            await self._commit([self._waiting.popleft() for _ in range(min(len(self._waiting), self._most))])
            if self._rest_sec and len(self._waiting) < self._most:
                await asyncio.sleep(self._rest_sec)

    async def _commit(self, batch: list[tuple[ItemT, asyncio.Future[ResultT]]]) -> None:
        answers: list[tuple[tuple[ItemT, asyncio.Future[ResultT]], ResultT | Exception]]
        try:
            async with self._db.transaction() as tx:
                answers = list(zip(batch, await self._apply(tx, [item for item, _ in batch]), strict=True))
        except Exception as error:
            outage = isinstance(error, DatabaseDown) and not isinstance(error, Deadlock)
            if len(batch) > 1 and not outage:
                for member in batch:
                    await self._commit([member])
                return
            answers = [(member, error) for member in batch]
        for (_, answer), result in answers:
            if answer.cancelled():
                continue
            if isinstance(result, Exception):
                answer.set_exception(result)
            else:
                answer.set_result(result)
