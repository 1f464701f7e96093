"""ChildProcess processes that leave nothing behind, and ports for them to listen on."""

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
KEEPER = Path(__file__).with_name("keeper.py")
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
    """A port that the kernel gives to no outgoing connection, so it is still free after a restart.

    Its UDP twin is held until this process ends. That keeps other stacks from picking the same number
    while nothing listens on it.
    """
    low, high = map(int, EPHEMERAL_PORTS.read_text().split())
    ports = range(11000, 65536)  # browsers refuse some ports below these
    candidates = [port for port in ports if not low <= port <= high] or ports
    for port in random.SystemRandom().choices(candidates, k=200):
        twin = socket.socket(type=socket.SOCK_DGRAM)
        with contextlib.suppress(OSError):
            twin.bind((HOST, port))
            if is_free(port):
                _reservations.append(twin)
                return port
        twin.close()
    raise StackError(f"No free port was found on {HOST}. Stop some of the programs that listen there.")


def require_free(port: int, name: str, remembered_in: Path) -> None:
    if not is_free(port):
        raise StackError(
            f"{name} needs port {port}, and another program has taken it. "
            f"Stop that program, or give {name} another port in {remembered_in}."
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
    _keeper: asyncio.subprocess.Process | None = field(default=None, init=False)

    @property
    def running(self) -> bool:
        return self._keeper is not None and self._keeper.returncode is None

    async def start(self) -> None:
        if self.running:
            raise StackError(f"{self.name} is already running.")
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._keeper = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", KEEPER, *self.argv),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                env=self.env,
                cwd=self.cwd,
                start_new_session=True,  # Ctrl-C reaches only the parent, which stops children in order
            )
        assert self._keeper.stdout
        if not (pid := await self._keeper.stdout.readline()):
            await self.wait()
            raise self.failure("could not be started")
        self.pid = int(pid)

    async def ready(self, answers: Callable[[], Awaitable[bool]], timeout: float = 180) -> None:
        """Returns once `answers` says yes. Fails, quoting the log, if the program ends or takes too long."""
        try:
            async with asyncio.timeout(timeout):
                while not await answers():
                    if not self.running:
                        raise self.failure(f"ended with status {await self.wait()} while starting")
                    await asyncio.sleep(0.1)
        except TimeoutError:
            raise self.failure(f"was not ready after {timeout:g} s") from None

    async def wait(self) -> int:
        """The exit status as a shell gives it (137 after SIGKILL), once the whole tree is gone."""
        assert self._keeper, f"{self.name} was never started"
        return await self._keeper.wait()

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

    def failure(self, what: str) -> StackError:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 4000))
            lines = log.read().decode(errors="replace").splitlines()[-20:]
        return StackError("\n  ".join([f"{self.name} {what}. The end of {self.log}:", *lines]))

    def _send(self, *signals: signal.Signals) -> None:
        assert self._keeper
        assert self._keeper.stdin
        if not self._keeper.stdin.is_closing():
            self._keeper.stdin.write(bytes(signals))
