"""This side of one worker process: it hands over a job, serves its calls, and kills it at the deadline."""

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
from hook_runner.sandbox.endings import OUT_OF_MEMORY, Ending, read_ending

MESSAGE_BYTES = 256 * 1024
_NICENESS_TO_GIVE_WAY = 15
_START_SEC = 30
_FOLDER = Path(__file__).parent


class OverLimit(Exception):
    """Ends the run at once. The script cannot catch it."""


class Interrupted(Exception):
    """The worker died, which may not be the script's doing."""


class Host(Protocol):
    def log(self, line: JsonObject) -> None: ...

    async def call(self, call: JsonObject) -> JsonObject: ...


@dataclass(frozen=True)
class Job:
    source: str
    context: JsonObject
    limit_sec: float
    kind: Literal["run", "check"] = "run"


class Worker:
    def __init__(self, process: asyncio.subprocess.Process, lifeline: int) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._jobs, self._lines = process, process.stdin, process.stdout
        self._lifeline = lifeline
        self._gave_way = False
        self.pid = process.pid
        self.reusable = False
        self.last_used = time.monotonic()

    @classmethod
    async def start(cls) -> Self:
        engine = find_spec("_quickjs")
        assert engine
        assert engine.origin
        theirs, ours = os.pipe()
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", "-X", "utf8", _FOLDER / "worker.py"),
                *(Path(engine.origin).parent, str(theirs), (_FOLDER / "prelude.js").read_text()),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                pass_fds=[theirs],
                env={"TZ": "UTC0", "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")},
                limit=MESSAGE_BYTES,
            )
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        worker, ready = cls(process, ours), b""
        try:
            with suppress(TimeoutError):
                ready = await asyncio.wait_for(worker._lines.readline(), _START_SEC)
        finally:
            if not ready:
                worker.kill()
        if not ready:
            raise Unavailable("A script worker did not start. See hook-runner's log.")
        return worker

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        self._jobs.close()
        os.close(self._lifeline)

    def cpu_sec(self) -> float:
        """Zero once the process is gone."""
        with suppress(OSError):
            user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
        return 0

    def give_way(self) -> None:
        self._gave_way = True
        with suppress(ProcessLookupError, PermissionError):
            os.setpriority(os.PRIO_PROCESS, self.pid, _NICENESS_TO_GIVE_WAY)

    async def run(self, job: Job, host: Host) -> Ending:
        self.reusable = False
        try:
            async with asyncio.timeout(None) as deadline:
                stopwatch = Stopwatch(job.limit_sec, lambda: deadline.reschedule(0))
                try:
                    self._send(job.kind.encode(), dumps(job.source), dumps(job.context))
                    said = await self._serve(host)
                finally:
                    seconds = stopwatch.stop()
        except TimeoutError:
            return Ending(error=f"it ran out of time ({job.limit_sec:.3g} s)", seconds=seconds)
        except OverLimit as limit:
            return Ending(error=str(limit), seconds=seconds)
        ending = read_ending(said, seconds)
        self.last_used = time.monotonic()
        # A process cannot take its priority back, and seldom gives its memory back.
        self.reusable = not self._gave_way and OUT_OF_MEMORY not in (ending.error or "")
        return ending

    async def _serve(self, host: Host) -> JsonObject:
        while True:
            word, document = await self._receive()
            if word == b"end":
                return document
            if word == b"log":
                host.log(document)
            else:
                self._send(dumps(await host.call(document)))

    def _send(self, *lines: bytes) -> None:
        if not self._jobs.is_closing():
            self._jobs.write(b"\n".join(lines) + b"\n")

    async def _receive(self) -> tuple[bytes, JsonObject]:
        try:
            word, _, text = (await self._lines.readuntil()).partition(b" ")
            document = parse(text)
        except asyncio.IncompleteReadError:
            raise Interrupted("its worker process ended") from None
        except asyncio.LimitOverrunError:
            raise OverLimit(
                f"it logged, sent or returned more than {MESSAGE_BYTES >> 10} KB at once"
            ) from None
        except BadJson as error:
            raise OverLimit(f"what it sent or returned cannot be used. {error}") from None
        if not isinstance(document, dict):
            raise OverLimit("it replaced a built-in function that Floorline needs")
        return word, document
