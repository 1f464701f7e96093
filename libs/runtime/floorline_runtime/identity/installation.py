"""The facts about a database that every service must agree on before it starts."""

import secrets
from datetime import datetime

from floorline_contracts.base import Model
from floorline_runtime.db.database import Database
from floorline_runtime.settings import BadSetting
from floorline_runtime.vault import Vault


class Installation(Model):
    epoch: str
    key_check: bytes
    restored_at: datetime | None


async def join(db: Database, vault: Vault) -> Installation:
    key_check = vault.key_for("key check")
    await db.execute(
        "INSERT INTO installation (epoch, key_check) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        secrets.token_hex(8),
        key_check,
    )
    installation = await db.one(Installation, "SELECT * FROM installation")
    if installation.key_check != key_check:
        raise BadSetting(
            "FLOORLINE_SECRET_KEY: is not the key that this database's secrets were encrypted with"
        )
    return installation
