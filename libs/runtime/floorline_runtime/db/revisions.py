"""Runs Alembic on one migration set."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, NullPool, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from floorline_runtime.db.connecting import connect
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.schema import MigrationSet

ResultT = TypeVar("ResultT")

_MIGRATION_LOCK = 0x466C6F6F726C696E  # "Floorlin"


async def upgrade(url: str, migration_sets: list[MigrationSet]) -> None:
    for migration_set in migration_sets:
        await with_alembic(url, migration_set, lambda config: command.upgrade(config, "head"))


async def with_alembic(url: str, migration_set: MigrationSet, act: Callable[[Config], ResultT]) -> ResultT:
    """Runs an Alembic command in one transaction, while no other replica migrates."""

    def run(connection: Connection) -> ResultT:
        connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
        connection.execute(text(f"CREATE SCHEMA IF NOT EXISTS {migration_set.schema}"))
        config = Config(attributes={"connection": connection, "migration_set": migration_set})
        config.set_main_option("script_location", _literal(Path(__file__).parent / "alembic"))
        config.set_main_option("path_separator", "newline")
        config.set_main_option("version_locations", _literal(migration_set.migrations))
        return act(config)

    session = {"search_path": migration_set.schema, "idle_in_transaction_session_timeout": "25s"}
    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=lambda: connect(url, session=session),
        poolclass=NullPool,
    )
    try:
        async with engine.begin() as connection:
            return await connection.run_sync(run)
    except DBAPIError as error:
        if error.connection_invalidated:
            raise DatabaseDown("Postgres went away during a migration.") from error
        raise


def _literal(path: Path) -> str:
    return str(path).replace("%", "%%")
