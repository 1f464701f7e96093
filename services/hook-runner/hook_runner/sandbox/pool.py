"""The pool of worker processes. It grows with the number of concurrent runs, and shrinks when idle."""

import asyncio
import time
from contextlib import suppress
from typing import Self, get_args

from floorline_contracts.base import JsonObject
from floorline_runtime.problems import Invalid, Unavailable
from hook_runner.domain.config import ScriptFunction
from hook_runner.sandbox.process import SandboxHost, SandboxJob, SandboxWorker, WorkerDied
from hook_runner.sandbox.quotas import QuotaKey, WorkerQuotas
from hook_runner.sandbox.results import SandboxResult, declares_function, lacks_line_number, source_error

# Most runs take under a millisecond, so waiting this long for a busy worker beats starting another.
_WAIT_FOR_IDLE_SEC = 0.03
_CPU_CHECK_EVERY_SEC = 0.1
_CPU_BOUND_AFTER_SEC = 0.03
_MAX_CPU_BOUND_AT_FULL_PRIORITY = 2
_SPARE_IDLE_SEC = 3
_LAST_IDLE_SEC = 300
_CHECK_LIMIT_SEC = 5


class SandboxPool:
    def __init__(self, max_workers: int) -> None:
        self._quotas = WorkerQuotas(max_workers)
        self._idle: asyncio.LifoQueue[SandboxWorker] = asyncio.LifoQueue()
        self._cpu_checks: dict[SandboxWorker, asyncio.TimerHandle] = {}
        self._cpu_bound: set[SandboxWorker] = set()
        self.workers: set[SandboxWorker] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for worker in list(self.workers):
            self._retire(worker)

    async def run(
        self, job: SandboxJob, quota_key: QuotaKey, host: SandboxHost, *, fresh: bool = False
    ) -> SandboxResult:
        """Time spent waiting for a worker does not count towards the limit. `fresh` forces a new process."""
        async with self._quotas.acquire(quota_key):
            worker = await (self._start() if fresh else self._take_or_start())
            self._schedule_cpu_check(worker, None)
            try:
                return await worker.run(job, host)
            finally:
                self._cpu_checks.pop(worker).cancel()
                self._cpu_bound.discard(worker)
                if worker.reusable:
                    self._idle.put_nowait(worker)
                else:
                    self._retire(worker)

    async def check(self, source: str, company_id: str) -> list[ScriptFunction]:
        """Returns the functions that the source declares. It can make no calls meanwhile.

        Raises `Invalid` for a syntax error, or if it has neither `main` nor `book`.
        """
        error = await self._find_error(source, company_id)
        if error and lacks_line_number(error):
            error += f" on line {await self._find_error_line(error, source, company_id)}"
        if error:
            raise Invalid(error, code="bad-script", field="source")
        # The `throw` keeps the source from running when it lacks the function.
        inert = f"throw 0; {'//' if source.startswith('#!') else ''}{source}"
        return [
            name
            for name in get_args(ScriptFunction)
            if declares_function(await self._run_check(inert, company_id, name))
        ]

    async def trim(self) -> None:
        """Stops idle workers. The most recently used one is kept for longer, ready for the next write."""
        idle = [self._idle.get_nowait() for _ in range(self._idle.qsize())]
        for worker in reversed(idle):
            keep_sec = _LAST_IDLE_SEC if worker is idle[0] else _SPARE_IDLE_SEC
            if time.monotonic() - worker.last_used < keep_sec:
                self._idle.put_nowait(worker)
            else:
                self._retire(worker)

    async def _find_error(self, source: str, company_id: str) -> str | None:
        return source_error(await self._run_check(source, company_id, "main", "book"))

    async def _run_check(self, source: str, company_id: str, *functions: str) -> SandboxResult:
        job = SandboxJob(source, {}, _CHECK_LIMIT_SEC, "check", functions)
        try:
            return await self.run(job, QuotaKey(company_id, None, background=False), _NullHost())
        except WorkerDied as cause:
            raise Unavailable(f"The script could not be checked: {cause}. Try again.") from None

    async def _find_error_line(self, error: str, source: str, company_id: str) -> int:
        """Bisects for the shortest prefix of the source that has the error.

        The `@` appended to each prefix is a syntax error, which keeps a valid prefix from running.
        """
        lines = source.split("\n")
        low, high = 1, len(lines)
        while low < high:
            middle = (low + high) // 2
            if await self._find_error("\n".join([*lines[:middle], "@"]), company_id) == error:
                high = middle
            else:
                low = middle + 1
        return low

    def _schedule_cpu_check(self, worker: SandboxWorker, baseline_cpu_sec: float | None) -> None:
        loop = asyncio.get_running_loop()
        self._cpu_checks[worker] = loop.call_later(
            _CPU_CHECK_EVERY_SEC, self._check_cpu, worker, baseline_cpu_sec
        )

    def _check_cpu(self, worker: SandboxWorker, baseline_cpu_sec: float | None) -> None:
        """Lowers the priority of CPU-bound runs beyond the first few, so that loops cannot starve the rest.

        A run that only waits, as for an HTTP response, uses no CPU time and keeps its priority.
        """
        cpu = worker.cpu_sec()
        baseline = cpu if baseline_cpu_sec is None else baseline_cpu_sec
        if cpu - baseline < _CPU_BOUND_AFTER_SEC:
            self._schedule_cpu_check(worker, baseline)
            return
        self._cpu_bound.add(worker)
        if len(self._cpu_bound) > _MAX_CPU_BOUND_AT_FULL_PRIORITY:
            worker.lower_priority()

    async def _take_or_start(self) -> SandboxWorker:
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_FOR_IDLE_SEC):
                while self.workers:
                    if (worker := await self._idle.get()).is_alive:
                        return worker
                    self._retire(worker)
        return await self._start()

    async def _start(self) -> SandboxWorker:
        worker = await SandboxWorker.start()
        self.workers.add(worker)
        return worker

    def _retire(self, worker: SandboxWorker) -> None:
        if worker in self.workers:
            self.workers.remove(worker)
            worker.kill()


class _NullHost:
    async def log(self, line: JsonObject) -> None:
        pass

    async def call(self, call: JsonObject) -> JsonObject:
        return {"error": "is not available while a script is being checked"}
