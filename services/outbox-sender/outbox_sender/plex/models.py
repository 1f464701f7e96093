"""A company's connection to Plex, as it is stored and as the API shows it."""

from decimal import Decimal
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Model
from floorline_contracts.versioned import Versioned
from floorline_runtime.cipher import secret_version
from outbox_sender.domain.holds import ContainerStatuses
from outbox_sender.erp.connector import StoredConnection
from outbox_sender.plex.sources import DataSource, SourceName, SourceOverride, resolve_sources


class _ConnectionFields(Model):
    base_url: str
    username: str
    timeout_sec: Decimal
    concurrency: int
    data_sources: dict[SourceName, SourceOverride]
    container_statuses: ContainerStatuses


class PlexConnection(_ConnectionFields, Versioned):
    password_version: bytes = Field(exclude=True, repr=False)
    id: Literal["plex"] = "plex"
    effective_sources: dict[SourceName, DataSource] = Field(
        description="The defaults, with `dataSources` applied"
    )


class StoredPlexConnection(_ConnectionFields, StoredConnection):
    sealed_password: bytes

    @property
    def shows_holds(self) -> bool:
        source = self.data_sources.get("containerStatus")
        return bool(source and source.id)

    def to_public(self) -> PlexConnection:
        return PlexConnection(
            **dict(self),
            password_version=secret_version(self.sealed_password),
            effective_sources=resolve_sources(self.data_sources),
        )
