"""Throttles password attempts, with a wait that doubles after the first few failures.

Attempts are counted in Postgres, for all replicas, and before the password is checked, so that guessing
in parallel gains nothing. Each `key` has a count of its own.
"""

import math
from datetime import timedelta

from floorline_runtime.db.database import Database

FREE_ATTEMPTS = 5
MAX_WAIT_SEC = 30
RESET_AFTER = timedelta(minutes=15)

# The exponent is capped only to keep the power in range.
_COUNT_ATTEMPT = """
INSERT INTO sign_in_tries AS past (key, tries, next_at) VALUES ($1, 1, '-infinity')
ON CONFLICT (key) DO UPDATE SET
    tries = CASE WHEN past.last_at < now() - $2::interval THEN 1 ELSE past.tries + 1 END,
    next_at = CASE WHEN past.last_at < now() - $2::interval OR past.tries + 1 < $3 THEN '-infinity'
              ELSE now() + least(2 ^ least(past.tries + 2 - $3, 20), $4) * interval '1 second' END,
    last_at = now()
WHERE past.next_at <= now()
RETURNING true
"""

_SECONDS_TO_WAIT = (
    "SELECT extract(epoch FROM greatest(next_at, now()) - now()) FROM sign_in_tries WHERE key = $1"
)


async def begin_attempt(db: Database, key: str) -> int:
    """Counts an attempt and returns 0 if one is allowed. Otherwise returns the seconds to wait."""
    if await db.value(_COUNT_ATTEMPT, key, RESET_AFTER, FREE_ATTEMPTS, MAX_WAIT_SEC):
        return 0
    return math.ceil(await db.value(_SECONDS_TO_WAIT, key) or 1)


async def reset(db: Database, key: str) -> None:
    await db.execute("DELETE FROM sign_in_tries WHERE key = $1", key)
