"""The installation record, by which a service notices a wrong secret key or a restored backup."""

from datetime import datetime

from floorline_contracts.base import Model
from floorline_runtime.db.database import Queries
from floorline_runtime.settings import BadSetting
from floorline_runtime.vault import Vault

# Identifies this very copy of the table. Loading a dump gives it a new oid, which reveals the restore.
_HOME = "concat((pg_control_system()).system_identifier, ':', 'installation'::regclass::oid)"
_MARK_RESTORED = f"UPDATE installation SET epoch = gen_random_uuid(), home = {_HOME}, restored_at = now()"


class Installation(Model):
    epoch: str
    key_check: bytes
    restored_at: datetime | None


async def join(db: Queries, vault: Vault) -> Installation:
    """Reads the record, creating it on the first start and beginning a new epoch after a restore."""
    key_check = vault.key_for("key check")
    await db.execute(
        f"INSERT INTO installation (epoch, home, key_check) VALUES (gen_random_uuid(), {_HOME}, $1)"
        " ON CONFLICT DO NOTHING",
        key_check,
    )
    await db.execute(f"{_MARK_RESTORED} WHERE home <> {_HOME}")
    installation = await db.one(Installation, "SELECT * FROM installation")
    if installation.key_check != key_check:
        raise BadSetting(
            "FLOORLINE_SECRET_KEY: is not the key that this database's secrets were encrypted with"
        )
    return installation


async def mark_restored(db: Queries) -> None:
    """For a restore that cannot be noticed: a disk snapshot, or a replay of Postgres's own log."""
    await db.execute(_MARK_RESTORED)
