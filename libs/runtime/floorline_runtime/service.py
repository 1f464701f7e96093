"""The definition of a service, which its app.py exports as `SERVICE`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from fastapi import APIRouter
from sqlalchemy import MetaData

from floorline_contracts.bus import ServiceName, snake_name
from floorline_runtime.db.schema import MigrationSet
from floorline_runtime.runtime import Runtime, shared_migration_sets
from floorline_runtime.settings import Settings

SettingsT = TypeVar("SettingsT", bound=Settings)


@dataclass(frozen=True)
class Service(Generic[SettingsT]):
    name: ServiceName
    summary: str
    settings: type[SettingsT]
    tables: MetaData
    migrations: Path
    #: Builds the service's parts, registers its handlers and workers, and returns its routers. No I/O.
    wire: Callable[[Runtime, SettingsT], list[APIRouter]]

    def migration_sets(self) -> list[MigrationSet]:
        return [
            *shared_migration_sets(self.name),
            MigrationSet(snake_name(self.name), self.tables, self.migrations),
        ]
