"""Child processes whose descendants cannot outlive them, and free ports for them to listen on."""

import asyncio
import contextlib
import random
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from floorline_cli.stack.programs import StackError

HOST = "127.0.0.1"
REAPER = Path(__file__).with_name("reaper.py")
EPHEMERAL_PORTS = Path("/proc/sys/net/ipv4/ip_local_port_range")

_reservations: list[socket.socket] = []


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the servers do
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


async def is_listening(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(HOST, port)
    except OSError:
        return False
    writer.close()
    return True


def free_port() -> int:
    """Picks a free TCP port outside the ephemeral range, so no outgoing connection can take it later.

    The UDP port of the same number stays bound until this process ends, as a reservation. It keeps other
    stacks from picking the number while nothing listens on it.
    """
    low, high = map(int, EPHEMERAL_PORTS.read_text().split())
    ports = range(11000, 65536)  # browsers refuse some ports below these
    candidates = [port for port in ports if not low <= port <= high] or ports
    for port in random.SystemRandom().choices(candidates, k=200):
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        with contextlib.suppress(OSError):
            reservation.bind((HOST, port))
            if is_free(port):
                _reservations.append(reservation)
                return port
        reservation.close()
    raise StackError(f"No free port was found on {HOST}. Stop some of the programs that listen there.")


def require_free(port: int, name: str, access_file: Path) -> None:
    if not is_free(port):
        raise StackError(
            f"{name} needs port {port}, and another program has taken it. "
            f"Stop that program, or give {name} another port in {access_file}."
        )


@dataclass
class ChildProcess:
    """A program whose whole process tree ends when it does, or when this process does, however abruptly.

    `env` is its entire environment. Its output is appended to `log`. Once ended, it can start again.
    """

    name: str
    argv: Sequence[str | Path]
    env: Mapping[str, str] = field(repr=False)
    log: Path
    _: KW_ONLY
    cwd: Path | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    pid: int = field(default=0, init=False)
    _reaper: asyncio.subprocess.Process | None = field(default=None, init=False)

    @property
    def running(self) -> bool:
        return self._reaper is not None and self._reaper.returncode is None

    async def start(self) -> None:
        if self.running:
            raise StackError(f"{self.name} is already running.")
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._reaper = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", REAPER, *self.argv),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                env=self.env,
                cwd=self.cwd,
                start_new_session=True,  # Ctrl-C reaches only the parent, which stops children in order
            )
        assert self._reaper.stdout
        if not (pid := await self._reaper.stdout.readline()):
            await self.wait()
            raise self.failure("could not be started")
        self.pid = int(pid)

    async def ready(self, is_ready: Callable[[], Awaitable[bool]], timeout: float = 180) -> None:
        """Polls until `is_ready` is true. Raises, quoting the log, if the program ends or is too slow."""
        try:
            async with asyncio.timeout(timeout):
                while not await is_ready():
                    if not self.running:
                        raise self.failure(f"ended with status {await self.wait()} while starting")
                    await asyncio.sleep(0.1)
        except TimeoutError:
            raise self.failure(f"was not ready after {timeout:g} s") from None

    async def wait(self) -> int:
        """The exit status as a shell gives it (137 after SIGKILL), once the whole tree is gone."""
        assert self._reaper, f"{self.name} was never started"
        return await self._reaper.wait()

    async def stop(self, timeout: float = 15) -> None:
        """Asks it to stop, and kills it if it has not within `timeout` seconds."""
        if self.running:
            self._send(self.stop_signal, signal.SIGCONT)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.wait(), timeout)
        await self.kill()

    async def kill(self) -> None:
        if self.running:
            self._send(signal.SIGKILL)
            await self.wait()

    def failure(self, problem: str) -> StackError:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 4000))
            lines = log.read().decode(errors="replace").splitlines()[-20:]
        return StackError("\n  ".join([f"{self.name} {problem}. The end of {self.log}:", *lines]))

    def _send(self, *signals: signal.Signals) -> None:
        assert self._reaper
        assert self._reaper.stdin
        if not self._reaper.stdin.is_closing():
            self._reaper.stdin.write(bytes(signals))
