"""Brings a database's schemas up to this release. Replicas may do so at the same moment."""

from dataclasses import dataclass
from pathlib import Path

import asyncpg
from sqlalchemy import MetaData

from floorline_runtime.db.connecting import ConnectionRefused, connect, require_own_session
from floorline_runtime.db.errors import translate_outages
from floorline_runtime.settings import BadSetting


@dataclass(frozen=True)
class MigrationSet:
    """A set of tables, and the Alembic revisions (`0001_….py`, `0002_….py`) that build them."""

    schema: str
    tables: MetaData
    migrations: Path
    version_table: str = "alembic_version"

    def head(self) -> str:
        return max((file.name[:4] for file in self.migrations.glob("[0-9]*.py")), default="")


async def migrate(url: str, *migration_sets: MigrationSet) -> None:
    with translate_outages():
        try:
            # Named statements would collide in a pooler's shared session, before that could be reported.
            connection = await connect(url, statement_cache_size=0)
            try:
                await require_own_session(url, connection)
                behind = [each for each in migration_sets if await _is_behind(connection, each)]
            finally:
                await connection.close()
        except ConnectionRefused as refusal:
            raise BadSetting(refusal.detail) from None
        if behind:
            # Alembic takes time to import and memory to keep, and most starts do not need it.
            from floorline_runtime.db.revisions import upgrade

            await upgrade(url, behind)


async def _is_behind(connection: "asyncpg.Connection[asyncpg.Record]", migration_set: MigrationSet) -> bool:
    try:
        version = await connection.fetchval(
            f"SELECT version_num FROM {migration_set.schema}.{migration_set.version_table}"
        )
    except asyncpg.UndefinedTableError:
        return True
    if (version or "") > migration_set.head():
        raise BadSetting(
            f"FLOORLINE_DATABASE_URL: a newer Floorline has migrated the schema {migration_set.schema}"
            f" to {version}. Run that release, or restore a backup from before it."
        )
    return bool((version or "") < migration_set.head())
