"""Leases: at most one replica works on a thing. Each new holder gets a higher term, the fencing token.

A replica holds one Postgres advisory lock, on a connection of its own, and its leases last as long as
that lock. A killed replica loses it at once. A frozen one stops pinging, and Postgres ends its session.
While it is available for work it also holds that lock in shared mode, which the others see in `pg_locks`.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from typing import cast

from sqlalchemy import Boolean, literal_column

from floorline_contracts.bus import SERVICES, ServiceName, snake_name
from floorline_runtime.db.connecting import connect
from floorline_runtime.db.database import Database, Queries, Tx, unsized
from floorline_runtime.db.errors import translate_outages
from floorline_runtime.db.pool import IDLE_IN_TRANSACTION_SEC, Connection, session_settings
from floorline_runtime.workers import Wakeup

_CLOCK_TERM = "extract(epoch FROM now() - '2026-01-01Z')::bigint"

#: Whether a lease's record may be deleted. A term from when the clock was ahead is kept until the clock has
#: passed it, or the next would be lower and machines would refuse its commands.
IS_FORGETTABLE = literal_column(f"holder IS NULL AND term < {_CLOCK_TERM}", Boolean)

# The first condition checks that the caller's own lock is still there: its connection may have ended since
# the last ping, and this may by now be a restored database.
# Terms also follow the clock, so that they still rise after a backup has been restored.
_ACQUIRE = f"""
INSERT INTO leases (name, holder, term)
SELECT wanted, $2, {_CLOCK_TERM}
FROM unnest($1::text[]) AS wanted
WHERE (SELECT NOT pg_try_advisory_xact_lock_shared($2)) AND NOT EXISTS (
    SELECT FROM leases
    WHERE name = wanted
      AND CASE WHEN name = wanted AND holder <> $2 THEN NOT pg_try_advisory_xact_lock_shared(holder) END
)
ORDER BY wanted
ON CONFLICT (name) DO UPDATE SET holder = $2, term = greatest(leases.term + 1, excluded.term), since = now()
WHERE leases.holder IS NULL OR leases.holder = $2 OR pg_try_advisory_xact_lock_shared(leases.holder)
RETURNING name, term
"""

# `= ANY` keeps a plan that was made while there were few leases from reading them all.
_FENCE = f"""
SELECT name, term FROM leases
WHERE name = ANY ({unsized("$1::text[]")})
  AND (name, term) IN (SELECT * FROM unnest({unsized("$1::text[]")}, {unsized("$2::bigint[]")}))
ORDER BY name FOR SHARE
"""

# The ping also ends sessions of this service's frozen replicas that still hold row locks. Postgres's own
# idle timeout misses a client that froze between two protocol messages of one statement.
# It returns whether the service has other replicas.
_PING = f"""
SELECT EXISTS (
    SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = current_setting('application_name')
      AND query = current_query() AND pid <> pg_backend_pid()
), count(pg_terminate_backend(pid))
FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user
  AND application_name = current_setting('application_name')
  AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
  AND state_change < now() - interval '{IDLE_IN_TRANSACTION_SEC} seconds'
"""

_SHOW_AVAILABLE = """
SELECT CASE WHEN $2 THEN pg_advisory_lock_shared($1) IS NOT NULL ELSE pg_advisory_unlock_shared($1) END
"""

# A replica that is late with its ping may be frozen, and is left out.
_AVAILABLE = """
SELECT classid::bigint << 32 | objid::bigint FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND datname = current_database()
  AND application_name = current_setting('application_name')
  AND state_change >= now() - make_interval(secs => $1)
GROUP BY pid, classid, objid HAVING count(DISTINCT mode) = 2
"""

_COUNT_HELD = """
SELECT replica, count(name) FROM unnest($2::bigint[]) AS replica
LEFT JOIN leases ON holder = replica AND starts_with(name, $1) GROUP BY replica
"""

_LATE_PINGERS = """
SELECT application_name FROM pg_stat_activity
WHERE datname = current_database() AND query = $1 AND state_change < now() - make_interval(secs => $2)
"""
_PINGS_PER_TIMEOUT = 5


class LeaseLost(Exception):
    """Another replica has taken over. Do not catch it: it rolls the transaction back and ends the lane."""


@dataclass(frozen=True)
class Lease:
    name: str
    term: int
    holder: int


class Leases:
    def __init__(self, db: Database, timeout_sec: float) -> None:
        self._db = db.queues
        self._timeout_sec = timeout_sec
        self._holder: int | None = None
        self._valid_until = 0.0
        self._late_after_sec = 2 * timeout_sec / _PINGS_PER_TIMEOUT
        self._is_available = False
        self._availability_changed = Wakeup()
        self.present = asyncio.Event()
        #: Whether the service had other replicas at the last ping.
        self.has_peers = False

    @property
    def holder(self) -> int | None:
        """This replica's id, for as long as it is present."""
        return self._holder

    def set_available(self, is_available: bool) -> None:
        """Tells the other replicas whether they may hand leases to this one."""
        if is_available != self._is_available:
            self._is_available = is_available
            self._availability_changed.set()

    async def stay_present(self, on_connect: Callable[[Queries], Awaitable[None]]) -> None:
        """Takes this replica's advisory lock, and pings to keep it for as long as the connection lasts."""
        session = session_settings(self._db.schema) | {
            "idle_session_timeout": f"{self._timeout_sec * 1000:.0f}",
            "tcp_user_timeout": f"{self._timeout_sec * 1000:.0f}",
        }
        with translate_outages():
            connection = await connect(self._db.url, session=session)
            try:
                await asyncio.wait_for(on_connect(Tx(cast(Connection, connection))), self._timeout_sec)
                holder = secrets.randbits(63)
                await connection.execute("SELECT pg_advisory_lock($1)", holder, timeout=self._timeout_sec)
                shown_available = False
                while True:
                    if shown_available != self._is_available:
                        shown_available = self._is_available
                        await connection.execute(
                            _SHOW_AVAILABLE, holder, shown_available, timeout=self._timeout_sec
                        )
                    pinged_at = time.monotonic()
                    self.has_peers = await connection.fetchval(_PING, timeout=self._timeout_sec)
                    self._holder, self._valid_until = holder, pinged_at + self._timeout_sec
                    self.present.set()
                    await self._availability_changed.wait(self._timeout_sec / _PINGS_PER_TIMEOUT)
            finally:
                self._holder = None
                self.present.clear()
                connection.terminate()

    async def services_with_a_frozen_replica(self) -> list[ServiceName]:
        """Such a replica is a whole interval late with its ping, and has yet to lose its leases."""
        late = await self._db.values(_LATE_PINGERS, _PING, self._late_after_sec)
        return [each for each in SERVICES if session_settings(snake_name(each))["application_name"] in late]

    async def available_replicas(self) -> list[int]:
        return await self._db.values(_AVAILABLE, self._late_after_sec)

    async def count_held(self, kind: str, replicas: list[int]) -> dict[int, int]:
        """How many leases named `KIND/…` each of these replicas holds."""
        return {row[0]: row[1] for row in await self._db.rows(_COUNT_HELD, f"{kind}/", replicas)}

    def is_valid(self, lease: Lease) -> bool:
        """A check without I/O, for the moment before a message is sent. Only `fence` is certain."""
        return lease.holder == self._holder and time.monotonic() < self._valid_until

    async def acquire(self, names: Collection[str]) -> list[Lease]:
        """Takes those of the names that no other live replica holds, each with a new term."""
        holder = self._holder
        if holder is None or not names:
            return []
        rows = await self._db.rows(_ACQUIRE, list(set(names)), holder)
        return [Lease(row["name"], row["term"], holder) for row in rows]

    async def release(self, lease: Lease) -> None:
        await self._db.execute(
            "UPDATE leases SET holder = NULL, since = now() WHERE name = $1 AND term = $2",
            lease.name,
            lease.term,
        )


async def still_current(tx: Tx, leases: Iterable[Lease]) -> set[Lease]:
    """Returns those whose term is still current. Nobody can take them over until the transaction ends."""
    by_term = {(lease.name, lease.term): lease for lease in leases}
    rows = await tx.rows(_FENCE, [name for name, _ in by_term], [term for _, term in by_term])
    return {by_term[row["name"], row["term"]] for row in rows}


async def fence(tx: Tx, lease: Lease) -> None:
    """Raises `LeaseLost` unless the term is current. Call it before any write under the lease."""
    if not await still_current(tx, [lease]):
        raise LeaseLost(lease.name)
