"""Restarts any of the stack's processes that dies, with backoff."""

import asyncio
import time
from collections.abc import Callable
from typing import NoReturn, Protocol

from floorline_cli.stack.process import ChildProcess
from floorline_cli.stack.programs import StackError

MIN_RESTART_DELAY_SEC = 0.1
MAX_RESTART_DELAY_SEC = 5.0
STABLE_UPTIME_SEC = 10.0


class Supervised(Protocol):
    child: ChildProcess

    def require_ports(self) -> None: ...

    async def start(self, on_spawn: Callable[[], None]) -> None:
        """Calls `on_spawn` as soon as there is a pid, and returns when the child is ready."""


def next_restart_delay(last_delay: float, uptime_sec: float) -> float:
    """The delay before a restart. It doubles with each crash, and resets after a stable run."""
    if uptime_sec >= STABLE_UPTIME_SEC:
        return MIN_RESTART_DELAY_SEC
    return min(max(last_delay * 2, MIN_RESTART_DELAY_SEC), MAX_RESTART_DELAY_SEC)


async def supervise(
    process: Supervised, on_spawn: Callable[[], None], echo: Callable[[str], None]
) -> NoReturn:
    child, delay = process.child, 0.0
    while True:
        started_at = time.monotonic()
        status = await child.wait()
        echo(f"{child.name} ended with status {status}, and is being started again. Its log is {child.log}")
        while not child.running:
            delay = next_restart_delay(delay, time.monotonic() - started_at)
            await asyncio.sleep(delay)
            started_at = time.monotonic()
            try:
                await process.start(on_spawn)
            except (StackError, OSError) as error:
                echo(str(error))
            else:
                echo(f"{child.name} is back.")
