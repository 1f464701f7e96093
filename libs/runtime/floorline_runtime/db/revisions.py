"""Runs Alembic on one lineage."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import asyncpg
from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, NullPool, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from floorline_runtime.db.database import DatabaseDown
from floorline_runtime.db.schema import Lineage

ResultT = TypeVar("ResultT")

_MIGRATION_LOCK = 0x466C6F6F726C696E  # "Floorlin"


async def upgrade(url: str, lineages: list[Lineage]) -> None:
    for lineage in lineages:
        await with_alembic(url, lineage, lambda config: command.upgrade(config, "head"))


async def with_alembic(url: str, lineage: Lineage, act: Callable[[Config], ResultT]) -> ResultT:
    """Runs an Alembic command in one transaction, while no other replica migrates."""

    def run(connection: Connection) -> ResultT:
        connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
        connection.execute(text(f"CREATE SCHEMA IF NOT EXISTS {lineage.schema}"))
        config = Config(attributes={"connection": connection, "lineage": lineage})
        config.set_main_option("script_location", _literal(Path(__file__).parent / "alembic"))
        config.set_main_option("path_separator", "newline")
        config.set_main_option("version_locations", _literal(lineage.migrations))
        return act(config)

    session = {"search_path": lineage.schema, "idle_in_transaction_session_timeout": "25s"}
    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=lambda: asyncpg.connect(url, server_settings=session),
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
