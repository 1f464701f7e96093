"""A timer for another process's work, which leaves out time during which this process was stalled."""

import asyncio
import time
from collections.abc import Callable

_TICK_SEC = 0.2
_LONGEST_TICK_SEC = 0.5


class Stopwatch:
    """Ticks on the event loop, and counts a late tick as no longer than `_LONGEST_TICK_SEC`."""

    def __init__(self, limit_sec: float, on_limit: Callable[[], object]) -> None:
        self._limit_sec = limit_sec
        self._on_limit = on_limit
        self._seconds = 0.0
        self._read_at = time.monotonic()
        self._tick()

    def stop(self) -> float:
        self._next_tick.cancel()
        return min(self._read(), self._limit_sec)

    def _read(self) -> float:
        last, self._read_at = self._read_at, time.monotonic()
        self._seconds += min(self._read_at - last, _LONGEST_TICK_SEC)
        return self._seconds

    def _tick(self) -> None:
        left = self._limit_sec - self._read()
        then = self._tick if left > 0 else self._on_limit
        self._next_tick = asyncio.get_running_loop().call_later(min(left, _TICK_SEC), then)
