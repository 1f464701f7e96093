"""The worker processes. There are as many as the runs under way need, and at rest one or none."""

import asyncio
import time
from contextlib import suppress
from typing import Self

from floorline_contracts.base import JsonObject
from floorline_runtime.problems import Invalid, Unavailable
from hook_runner.sandbox.endings import Ending, lacks_its_line, mistake_in_source
from hook_runner.sandbox.process import Host, Interrupted, Job, Worker
from hook_runner.sandbox.shares import Claim, Shares

# Most runs take under a millisecond, so waiting this long for a busy worker beats starting another.
_PATIENCE_SEC = 0.03
_WATCH_EVERY_SEC = 0.1
_SLOW_CPU_SEC = 0.03
_SLOW_AT_FULL_PRIORITY = 2
_SPARE_IDLE_SEC = 3
_LAST_IDLE_SEC = 300
_CHECK_SEC = 5


class Pool:
    def __init__(self, most: int) -> None:
        self._shares = Shares(most)
        self._idle: asyncio.LifoQueue[Worker] = asyncio.LifoQueue()
        self._watches: dict[Worker, asyncio.TimerHandle] = {}
        self._slow: set[Worker] = set()
        self.workers: set[Worker] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for worker in list(self.workers):
            self._retire(worker)

    async def run(self, job: Job, claim: Claim, host: Host, *, fresh: bool = False) -> Ending:
        """The job's time counts from when a worker has it. `fresh` asks for a process never used."""
        async with self._shares.one(claim):
            worker = await (self._start() if fresh else self._take())
            self._watch_soon(worker, None)
            try:
                return await worker.run(job, host)
            finally:
                self._watches.pop(worker).cancel()
                self._slow.discard(worker)
                if worker.reusable:
                    self._idle.put_nowait(worker)
                else:
                    self._retire(worker)

    async def check(self, source: str, company_id: str) -> None:
        """Refuses a source that cannot be a script. It reaches nothing while it is checked."""
        mistake = await self._mistake_in(source, company_id)
        if mistake and lacks_its_line(mistake):
            mistake += f" on line {await self._line_of(mistake, source, company_id)}"
        if mistake:
            raise Invalid(mistake, code="bad-script", field="source")

    async def trim(self) -> None:
        idle = [self._idle.get_nowait() for _ in range(self._idle.qsize())]
        for worker in reversed(idle):
            keep_sec = _LAST_IDLE_SEC if worker is idle[0] else _SPARE_IDLE_SEC
            if time.monotonic() - worker.last_used < keep_sec:
                self._idle.put_nowait(worker)
            else:
                self._retire(worker)

    async def _mistake_in(self, source: str, company_id: str) -> str | None:
        job, claim = Job(source, {}, _CHECK_SEC, "check"), Claim(company_id, None, background=False)
        try:
            return mistake_in_source(await self.run(job, claim, _NoHost()))
        except Interrupted as cause:
            raise Unavailable(f"The script could not be checked: {cause}. Try again.") from None

    async def _line_of(self, mistake: str, source: str, company_id: str) -> int:
        """The fewest lines that show the mistake. The `@` after them keeps a sound beginning from running."""
        lines = source.split("\n")
        low, high = 1, len(lines)
        while low < high:
            middle = (low + high) // 2
            if await self._mistake_in("\n".join([*lines[:middle], "@"]), company_id) == mistake:
                high = middle
            else:
                low = middle + 1
        return low

    def _watch_soon(self, worker: Worker, cpu_at_first_look: float | None) -> None:
        loop = asyncio.get_running_loop()
        self._watches[worker] = loop.call_later(_WATCH_EVERY_SEC, self._watch, worker, cpu_at_first_look)

    def _watch(self, worker: Worker, cpu_at_first_look: float | None) -> None:
        """A crowd of endless loops gets only spare CPU time.

        A lone script with work to do is spared, and so are any that only wait, as for an HTTP answer.
        """
        cpu = worker.cpu_sec()
        since = cpu if cpu_at_first_look is None else cpu_at_first_look
        if cpu - since < _SLOW_CPU_SEC:
            self._watch_soon(worker, since)
            return
        self._slow.add(worker)
        if len(self._slow) > _SLOW_AT_FULL_PRIORITY:
            worker.give_way()

    async def _take(self) -> Worker:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SEC):
                while self.workers:
                    if (worker := await self._idle.get()).is_alive:
                        return worker
                    self._retire(worker)
        return await self._start()

    async def _start(self) -> Worker:
        worker = await Worker.start()
        self.workers.add(worker)
        return worker

    def _retire(self, worker: Worker) -> None:
        if worker in self.workers:
            self.workers.remove(worker)
            worker.kill()


class _NoHost:
    def log(self, line: JsonObject) -> None:
        pass

    async def call(self, call: JsonObject) -> JsonObject:
        return {"error": "is not available while a script is being checked"}
