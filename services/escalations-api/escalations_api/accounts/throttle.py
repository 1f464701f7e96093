"""Throttles password and badge attempts, with a wait that doubles after the first few failures.

Attempts are counted in Postgres, for all replicas, and before the password is checked, so that guessing
in parallel gains nothing. Each `key` has a count of its own.
"""

import math
from datetime import timedelta

from floorline_runtime.db.database import Queries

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

_REMEMBER = """
INSERT INTO sign_in_tries (key, tries, next_at) VALUES ($1, 0, '-infinity')
ON CONFLICT DO NOTHING RETURNING true
"""


async def begin_attempt(db: Queries, key: str) -> int:
    """Counts an attempt and returns 0 if one is allowed. Otherwise returns the seconds to wait."""
    if await db.value(_COUNT_ATTEMPT, key, RESET_AFTER, FREE_ATTEMPTS, MAX_WAIT_SEC):
        return 0
    return await seconds_to_wait(db, key) or 1


async def seconds_to_wait(db: Queries, key: str) -> int:
    return math.ceil(await db.value(_SECONDS_TO_WAIT, key) or 0)


async def is_first_sight(db: Queries, key: str) -> bool:
    """Remembers the key for as long as a count lasts, so that a repeated mistake can be counted once."""
    return bool(await db.value(_REMEMBER, key))


async def reset(db: Queries, key: str) -> None:
    await db.execute("DELETE FROM sign_in_tries WHERE key = $1", key)
