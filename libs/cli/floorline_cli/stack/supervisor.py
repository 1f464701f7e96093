"""Starts the stack's children, and starts again any that dies."""

import asyncio
import time
from collections.abc import Callable
from typing import NoReturn, Protocol

from floorline_cli.stack.process import ChildProcess
from floorline_cli.stack.programs import StackError

FIRST_PAUSE_SEC = 0.1
LONGEST_PAUSE_SEC = 5.0
STEADY_SEC = 10.0


class Member(Protocol):
    child: ChildProcess

    def require_ports(self) -> None: ...

    async def start(self, spawned: Callable[[], None]) -> None:
        """Calls `spawned` as soon as there is a pid, and returns when the child is ready."""


def next_pause(last_pause: float, lived_sec: float) -> float:
    """A child that keeps dying waits ever longer. One that ran steadily comes back at once."""
    if lived_sec >= STEADY_SEC:
        return FIRST_PAUSE_SEC
    return min(max(last_pause * 2, FIRST_PAUSE_SEC), LONGEST_PAUSE_SEC)


async def keep_alive(member: Member, spawned: Callable[[], None], say: Callable[[str], None]) -> NoReturn:
    child, pause = member.child, 0.0
    while True:
        since = time.monotonic()
        status = await child.wait()
        say(f"{child.name} ended with status {status}, and is being started again. Its log is {child.log}")
        while not child.running:
            pause = next_pause(pause, time.monotonic() - since)
            await asyncio.sleep(pause)
            since = time.monotonic()
            try:
                await member.start(spawned)
            except (StackError, OSError) as error:
                say(str(error))
            else:
                say(f"{child.name} is back.")
