"""Finds out whether Postgres takes writes. It stores nothing, so an idle installation produces no WAL."""

import time

import asyncpg

from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown, WritesRefused
from floorline_runtime.faults import NO_POSTGRES, DependencyFault

_CHECK_SPACE_EVERY_SEC = 5.0

# A read-only server refuses this, although it matches no row.
_WRITE_NOTHING = "DELETE FROM last_clock_step WHERE false"

# A change to an existing row can succeed on a full disk. This needs new space: its 256 kB do not fit in
# work_mem, so they spill to a temporary file. Using `setting` makes set_config run first.
_SPILL_TO_DISK = """
SELECT count(*)
FROM set_config('work_mem', '64kB', true) AS setting,
    unnest(array_fill(setting || repeat('x', 8000), ARRAY[32]))
"""


class WriteCheck:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._check_space_at = 0.0

    async def fault(self) -> DependencyFault | None:
        """A real write that was refused a moment ago counts too: its table may be on another disk."""
        try:
            await self._db.queues.execute(_WRITE_NOTHING)
            if time.monotonic() >= self._check_space_at:
                self._check_space_at = time.monotonic() + _CHECK_SPACE_EVERY_SEC
                await self._check_space()
        except WritesRefused as refusal:
            return refusal.fault
        except (DatabaseDown, asyncpg.PostgresError):
            return NO_POSTGRES
        return self._db.recent_write_fault

    async def _check_space(self) -> None:
        try:
            await self._db.queues.execute(_SPILL_TO_DISK)
        except DatabaseDown as error:
            if not isinstance(error.__cause__, asyncpg.ConfigurationLimitExceededError):  # temp_file_limit
                raise
