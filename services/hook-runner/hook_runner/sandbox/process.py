"""The parent's handle on a worker process: sends it a job, serves its calls, and enforces the time limit."""

import asyncio
import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Protocol, Self

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import BadJson, dumps, parse
from floorline_runtime.problems import Unavailable
from floorline_runtime.stopwatch import Stopwatch
from hook_runner.sandbox.results import OUT_OF_MEMORY, SandboxResult, read_result

MAX_MESSAGE_BYTES = 256 * 1024
_LOW_PRIORITY_NICENESS = 15
_START_TIMEOUT_SEC = 30
_FOLDER = Path(__file__).parent


class LimitExceeded(Exception):
    """The script broke one of the sandbox's limits. This ends the run, and the script cannot catch it."""


class WorkerDied(Exception):
    """The worker process ended during a run, which may not be the script's fault."""


class WorkerNotStarted(Unavailable):
    """No worker process could be started, so the script has not run."""


class SandboxHost(Protocol):
    """Handles a running script's console lines and calls."""

    async def log(self, line: JsonObject) -> None: ...

    async def call(self, call: JsonObject) -> JsonObject: ...


@dataclass(frozen=True)
class SandboxJob:
    source: str
    context: JsonObject
    limit_sec: float
    kind: Literal["run", "check"] = "run"
    functions: tuple[str, ...] = ("main",)  # the one to run, or those to look for


class SandboxWorker:
    def __init__(self, process: asyncio.subprocess.Process, parent_pipe: int) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._parent_pipe = parent_pipe
        self._priority_lowered = False
        self.pid = process.pid
        self.reusable = False
        self.last_used = time.monotonic()

    @classmethod
    async def start(cls) -> Self:
        engine = find_spec("_quickjs")
        assert engine
        assert engine.origin
        read_end, write_end = os.pipe()
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", "-X", "utf8", _FOLDER / "worker.py"),
                *(Path(engine.origin).parent, str(read_end)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                pass_fds=[read_end],
                env={"TZ": "UTC0", "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")},
                limit=MAX_MESSAGE_BYTES,
            )
        except BaseException:
            os.close(write_end)
            raise
        finally:
            os.close(read_end)
        worker, ready = cls(process, write_end), b""
        try:
            with suppress(TimeoutError):
                ready = await asyncio.wait_for(worker._stdout.readline(), _START_TIMEOUT_SEC)
        finally:
            if not ready:
                worker.kill()
        if not ready:
            raise WorkerNotStarted("A script worker did not start. See hook-runner's log.")
        return worker

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        self._stdin.close()
        os.close(self._parent_pipe)

    def cpu_sec(self) -> float:
        """Zero once the process is gone."""
        with suppress(OSError):
            user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
        return 0

    def lower_priority(self) -> None:
        self._priority_lowered = True
        with suppress(ProcessLookupError, PermissionError):
            os.setpriority(os.PRIO_PROCESS, self.pid, _LOW_PRIORITY_NICENESS)

    async def run(self, job: SandboxJob, host: SandboxHost) -> SandboxResult:
        self.reusable = False
        try:
            async with asyncio.timeout(None) as deadline:
                stopwatch = Stopwatch(job.limit_sec, lambda: deadline.reschedule(0))
                try:
                    command = f"{job.kind} {','.join(job.functions)}"
                    self._send(command.encode(), dumps(job.source), dumps(job.context))
                    end_message = await self._serve(host)
                finally:
                    seconds = stopwatch.stop()
        except TimeoutError:
            return SandboxResult.out_of_time(job.limit_sec, seconds)
        except LimitExceeded as limit:
            return SandboxResult(error=str(limit), seconds=seconds)
        result = read_result(end_message, seconds)
        self.last_used = time.monotonic()
        # An unprivileged process cannot regain its priority, and seldom returns memory to the system.
        self.reusable = not self._priority_lowered and OUT_OF_MEMORY not in (result.error or "")
        return result

    async def _serve(self, host: SandboxHost) -> JsonObject:
        while True:
            kind, document = await self._receive()
            if kind == b"end":
                return document
            if kind == b"log":
                await host.log(document)
            else:
                self._send(dumps(await host.call(document)))

    def _send(self, *lines: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(b"\n".join(lines) + b"\n")

    async def _receive(self) -> tuple[bytes, JsonObject]:
        try:
            kind, _, text = (await self._stdout.readuntil()).partition(b" ")
            document = parse(text)
        except asyncio.IncompleteReadError:
            raise WorkerDied("its worker process ended") from None
        except asyncio.LimitOverrunError:
            raise LimitExceeded(
                f"it logged, sent or returned more than {MAX_MESSAGE_BYTES >> 10} KB at once"
            ) from None
        except BadJson as error:
            raise LimitExceeded(f"what it sent or returned cannot be used. {error}") from None
        if not isinstance(document, dict):
            raise LimitExceeded("it replaced a built-in function that Floorline needs")
        return kind, document
