"""The bodies of the connection API."""

from typing import Literal

from pydantic import Field, SecretStr, field_validator

from floorline_contracts.base import Input, Model, Name
from outbox_sender.domain.holds import ContainerStatuses
from outbox_sender.erp.limits import CallLimits
from outbox_sender.plex.sources import SourceName, SourceOverride, resolve_sources


class NewConnection(CallLimits):
    base_url: str = Field(max_length=2000, examples=["https://cloud.plex.com"])
    username: Name
    password: SecretStr | None = Field(
        None,
        min_length=1,
        max_length=1000,
        description="May be left out to keep the stored one, unless `baseUrl` or `username` changes",
    )
    data_sources: dict[SourceName, SourceOverride] = {}
    container_statuses: ContainerStatuses = ContainerStatuses()

    @field_validator("base_url")
    @classmethod
    def _check_base_url(cls, url: str) -> str:
        if "?" in url or "#" in url or "/api/datasources" in url:
            raise ValueError("must end before /api/datasources, as in https://cloud.plex.com")
        return url.rstrip("/")

    @field_validator("username")
    @classmethod
    def _check_username(cls, username: str) -> str:
        if ":" in username:
            raise ValueError("must not hold a colon, which Basic authentication cannot carry")
        return username

    @field_validator("data_sources")
    @classmethod
    def _check_overrides(
        cls, overrides: dict[SourceName, SourceOverride]
    ) -> dict[SourceName, SourceOverride]:
        resolve_sources(overrides)
        return overrides


class CheckOptions(Input):
    after_save: bool = Field(
        False,
        description="Reports a rejection of the credentials since the last save, and does not try again",
    )


class ScriptCheck(Model):
    ok: bool
    problems: list[str]
    has_find: bool = Field(description="Without `find`, a person settles what is unconfirmed")
    has_check: bool = Field(description="Without `check`, only a booking shows that the ERP answers")


class SourceCheck(Model):
    name: SourceName
    id: int | None
    status: Literal["ok", "not_set", "problem"]
    plex_name: str | None = Field(None, description="What Plex calls the source with this id")
    problems: list[str] = []


class ConnectionCheck(Model):
    ok: bool = Field(description="Every source that has an id agrees with Plex's description of it")
    sources: list[SourceCheck]
