"""Makes the log's monthly partitions ahead of time. A fact of any other month goes to the default one."""

from datetime import datetime, timedelta

from floorline_contracts.base import now
from floorline_runtime.db.database import Database

CHECK_EVERY_SEC = 6 * 3600
_MONTHS_AHEAD = 3

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('partitions'), 0)"
_IS_IN_DEFAULT = "SELECT true FROM facts_default WHERE recorded_at >= $1 AND recorded_at < $2 LIMIT 1"


def _next_month(moment: datetime) -> datetime:
    first = moment.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return (first + timedelta(days=32)).replace(day=1)


async def create_ahead(db: Database) -> None:
    """Never the present month's, since an insert that is under way fails if its partition changes."""
    start = now()
    for _ in range(_MONTHS_AHEAD):
        start = _next_month(start)
        name, end = f"facts_{start:%Y_%m}", _next_month(start)
        async with db.transaction() as tx:
            await tx.execute(_LOCK)
            if await tx.value("SELECT to_regclass($1) IS NOT NULL", name):
                continue
            if await tx.value(_IS_IN_DEFAULT, start, end):
                continue
            # Attaching does not block inserts, as `PARTITION OF` would. Readers queue behind it while it
            # waits for a backup, so it gives up soon and is tried again.
            await tx.execute("SET LOCAL lock_timeout = '100ms'")
            await tx.execute(f"CREATE TABLE {name} (LIKE facts)")
            await tx.execute(
                f"ALTER TABLE facts ATTACH PARTITION {name} FOR VALUES FROM ('{start}') TO ('{end}')"
            )
