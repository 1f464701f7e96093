"""Re-encrypts an installation's secrets with a new key, while its services run.

The installation record names both keys from the first step to the last, and no service starts without both.
So a rotation that is cut off loses nothing, and is finished by running it again.
"""

from collections.abc import Iterable

from sqlalchemy import Column, MetaData, select, update

from floorline_runtime.db.columns import is_sealed
from floorline_runtime.db.database import Database
from floorline_runtime.db.schema import MigrationSet
from floorline_runtime.problems import Conflict
from floorline_runtime.vault import UnknownKey, Vault

_SWITCH = "UPDATE installation SET former_key_check = key_check, key_check = $1 WHERE key_check <> $1"
_FINISH = "UPDATE installation SET former_key_check = NULL WHERE key_check = $1 RETURNING true"


def sealed_columns(migration_sets: Iterable[MigrationSet]) -> list[Column[bytes]]:
    """Each with its schema, so that one connection reaches them all."""
    tables = {
        (each.schema, name): table.to_metadata(MetaData(), schema=each.schema)
        for each in migration_sets
        for name, table in each.tables.tables.items()
    }
    return [column for table in tables.values() for column in table.columns if is_sealed(column)]


async def rotate(db: Database, vault: Vault, columns: list[Column[bytes]]) -> int:
    """Makes FLOORLINE_SECRET_KEY the only key in use. Returns how many secrets it re-encrypted."""
    await _switch_keys(db, vault)
    count = sum([await _reencrypt(db, vault, column) for column in columns])
    if not await db.value(_FINISH, vault.key_check):
        raise Conflict("Another rotation has changed the key meanwhile. Keep both keys.")
    return count


async def _switch_keys(db: Database, vault: Vault) -> None:
    """Once this has committed, nothing more is encrypted with the old key."""
    async with db.transaction() as tx:
        if not await tx.value("SELECT true FROM installation FOR UPDATE"):
            raise Conflict("No service has started on this database, so it has no key yet.")
        await vault.require_keys(tx)
        if replicas := await vault.replicas_with_another_key(tx):
            raise Conflict(
                "Nothing was changed, because these run with another FLOORLINE_SECRET_KEY:"
                f" {', '.join(replicas)}. Restart them with both keys first."
            )
        await tx.execute(_SWITCH, vault.key_check)


async def _reencrypt(db: Database, vault: Vault, column: Column[bytes]) -> int:
    """One row in each transaction, which therefore cannot deadlock with a service's."""
    table, count = column.table, 0
    if not await db.value("SELECT to_regclass($1) IS NOT NULL", table.fullname):
        return 0  # its service has never started
    for row in await db.rows(select(column, *table.primary_key).where(column.is_not(None))):
        sealed, *key = row
        async with db.transaction() as tx:
            try:
                resealed = await vault.reseal(tx, sealed)
            except UnknownKey:
                raise Conflict(
                    f"Neither key decrypts {table.fullname}.{column.name} of {', '.join(map(str, key))}."
                    " Save that secret again or remove it, then run this again."
                ) from None
            if resealed != sealed:
                # A secret that was saved meanwhile does not match, and has the new key already.
                unchanged = [each == row[each.name] for each in (column, *table.primary_key)]
                replace = update(table).where(*unchanged).values({column: resealed})
                count += len(await tx.rows(replace.returning(column)))
    return count
