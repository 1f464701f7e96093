"""Clock steps: a wall clock that is set forward or back must not shorten or lengthen a wait that has begun.

A step shows as a change in the wall clock's offset from the monotonic clock. The stored deadlines are then
moved by the same amount.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from floorline_contracts.base import now
from floorline_runtime.db.database import Database
from floorline_runtime.logs import log
from floorline_runtime.workers import Workers

#: A smaller change is left alone.
MIN_STEP_SEC = 2
_WATCH_EVERY_SEC = 1

# Returns nothing if another replica has recorded the same step, as one of about that size and time.
_RECORD = f"""
INSERT INTO last_clock_step AS last (size, read_before) VALUES ($1, $2)
ON CONFLICT (singleton) DO UPDATE SET size = $1, read_before = $2
WHERE abs(extract(epoch FROM last.size - $1)) > {MIN_STEP_SEC}
   OR abs(extract(epoch FROM last.read_before - $2)) > 60
RETURNING true
"""


class ClockReading(NamedTuple):
    """A wall clock's time, which was read between two times on the monotonic clock."""

    wall: datetime
    earliest: float
    latest: float

    @classmethod
    def of_this_host(cls) -> Self:
        return cls(earliest=time.monotonic(), wall=now(), latest=time.monotonic())

    def step_since(self, earlier: "ClockReading") -> timedelta:
        """How far the wall clock was set between the two. Zero if slow readings can explain it."""
        passed = (self.wall - earlier.wall).total_seconds()
        least, most = self.earliest - earlier.latest, self.latest - earlier.earliest
        if least - MIN_STEP_SEC <= passed <= most + MIN_STEP_SEC:
            return timedelta(0)
        return timedelta(seconds=passed - (least + most) / 2)


ReadClock = Callable[[Database], Awaitable[ClockReading]]


async def host_clock(_db: Database) -> ClockReading:
    return ClockReading.of_this_host()


async def postgres_clock(db: Database) -> ClockReading:
    earliest = time.monotonic()
    wall = await db.value("SELECT clock_timestamp()")
    return ClockReading(wall, earliest, time.monotonic())


class DeadlineClock:
    """The clock by which a service's stored deadlines are set. It moves them when it is stepped.

    `shift` is a statement that adds the interval `$1` to each deadline. `$2` is the last reading before the
    step. One replica runs it, once for each step.
    """

    def __init__(self, db: Database, workers: Workers, read: ReadClock, shift: str) -> None:
        self._db = db.queues
        self._read = read
        self._shift = shift
        self._last: ClockReading | None = None
        self._lock = asyncio.Lock()
        workers.every("watching the clock", _WATCH_EVERY_SEC, self.now)

    async def now(self) -> datetime:
        """A time with which the deadlines can be compared, if they are read after this returns."""
        async with self._lock:
            reading = await self._read(self._db)
            if self._last and (step := reading.step_since(self._last)):
                async with self._db.transaction() as tx:
                    if await tx.value(_RECORD, step, self._last.wall):
                        await tx.execute(self._shift, step, self._last.wall)
                log.warning("the clock was stepped", seconds=round(step.total_seconds()))
            self._last = reading
            return reading.wall
