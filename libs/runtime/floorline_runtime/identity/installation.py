"""The installation record, by which a service notices a wrong secret key, a restored backup or a failover."""

from datetime import datetime

from floorline_contracts.base import Model
from floorline_runtime.db.database import Queries
from floorline_runtime.vault import Vault

# Identifies this very copy of the table. Loading a dump gives it a new oid. Promoting a standby, or ending a
# point-in-time recovery, begins a new timeline. That is read from the name of the current WAL file, because
# the control file has it only after the next checkpoint. A server that is still a standby has no home.
_HOME = """CASE WHEN NOT pg_is_in_recovery() THEN concat_ws(
    ':', (pg_control_system()).system_identifier, 'installation'::regclass::oid,
    left(pg_walfile_name(pg_current_wal_lsn()), 8)
) END"""
_MARK_RESTORED = f"UPDATE installation SET epoch = gen_random_uuid(), home = {_HOME}, restored_at = now()"


class Installation(Model):
    epoch: str
    home: str
    restored_at: datetime | None


async def join(db: Queries, vault: Vault) -> Installation:
    """Reads the record, creating it on the first start and beginning a new epoch after a restore."""
    await db.execute(
        f"INSERT INTO installation (epoch, home, key_check) VALUES (gen_random_uuid(), {_HOME}, $1)"
        " ON CONFLICT DO NOTHING",
        vault.key_check,
    )
    await db.execute(f"{_MARK_RESTORED} WHERE home <> {_HOME}")
    await vault.require_keys(db)
    return await db.one(Installation, "SELECT * FROM installation")


async def read_home(db: Queries) -> str | None:
    """What identifies the copy of the database that `db` is connected to, or None if it is a standby."""
    home: str | None = await db.value(f"SELECT {_HOME}")
    return home


async def mark_restored(db: Queries) -> None:
    """For a restore that cannot be noticed, such as that of a disk snapshot."""
    await db.execute(_MARK_RESTORED)
