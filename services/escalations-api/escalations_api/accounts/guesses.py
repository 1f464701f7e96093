"""Slows whoever keeps getting a password wrong.

Tries are counted in Postgres, for all replicas, and before the password is checked, so that guessing in
parallel gains nothing. `who` names the count that a try goes to.
"""

import math
from datetime import timedelta

from floorline_runtime.db.database import Database

FREE_TRIES = 5
LONGEST_WAIT_SEC = 30
FORGET_AFTER = timedelta(minutes=15)

# The exponent is capped only to keep the power in range.
_TAKE_A_TRY = """
INSERT INTO sign_in_tries AS past (who, tries, next_at) VALUES ($1, 1, '-infinity')
ON CONFLICT (who) DO UPDATE SET
    tries = CASE WHEN past.last_at < now() - $2::interval THEN 1 ELSE past.tries + 1 END,
    next_at = CASE WHEN past.last_at < now() - $2::interval OR past.tries + 1 < $3 THEN '-infinity'
              ELSE now() + least(2 ^ least(past.tries + 2 - $3, 20), $4) * interval '1 second' END,
    last_at = now()
WHERE past.next_at <= now()
RETURNING true
"""

_WAIT = "SELECT extract(epoch FROM greatest(next_at, now()) - now()) FROM sign_in_tries WHERE who = $1"


async def seconds_to_wait(db: Database, who: str) -> int:
    """0 if they may try now, and then the try has been counted."""
    if await db.value(_TAKE_A_TRY, who, FORGET_AFTER, FREE_TRIES, LONGEST_WAIT_SEC):
        return 0
    return math.ceil(await db.value(_WAIT, who) or 1)


async def forget(db: Database, who: str) -> None:
    await db.execute("DELETE FROM sign_in_tries WHERE who = $1", who)
