"""Makes the log's monthly partitions ahead of time. A fact of any other month goes to the default one."""

from datetime import datetime, timedelta

from floorline_contracts.base import now
from floorline_runtime.db.database import Database, Tx

CHECK_EVERY_SEC = 6 * 3600
_MONTHS_AHEAD = 3

LOCK = "SELECT pg_advisory_xact_lock(hashtext('partitions'), 0)"
#: Others queue behind a change of partitions while it waits for a backup, so it fails and is tried again.
GIVE_UP_SOON = "SET LOCAL lock_timeout = '100ms'"
_EXISTS = "SELECT coalesce(to_regclass($1), to_regclass($2)) IS NOT NULL"
_IS_IN_DEFAULT = "SELECT true FROM facts_default WHERE recorded_at >= $1 AND recorded_at < $2 LIMIT 1"


def month_start(moment: datetime) -> datetime:
    return moment.replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def next_month(moment: datetime) -> datetime:
    return (month_start(moment) + timedelta(days=32)).replace(day=1)


async def create_ahead(db: Database) -> None:
    """Never the present month's, since an insert that is under way fails if its partition changes."""
    start = now()
    for _ in range(_MONTHS_AHEAD):
        start = next_month(start)
        name, end = f"facts_{start:%Y_%m}", next_month(start)
        async with db.transaction() as tx:
            await tx.execute(LOCK)
            # A month is pruned ahead of its time if the clock was once set too late.
            if await tx.value(_EXISTS, name, f"facts_pruned_{start:%Y_%m}"):
                continue
            if await tx.value(_IS_IN_DEFAULT, start, end):
                continue
            await tx.execute(GIVE_UP_SOON)
            await tx.execute(f"CREATE TABLE {name} (LIKE facts)")
            await attach(tx, name, start)


async def attach(tx: Tx, name: str, start: datetime) -> None:
    """Attaching does not block inserts, as `PARTITION OF` would."""
    await tx.execute(
        f"ALTER TABLE facts ATTACH PARTITION {name} FOR VALUES FROM ('{start}') TO ('{next_month(start)}')"
    )
