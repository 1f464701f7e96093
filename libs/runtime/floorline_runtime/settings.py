"""The settings that every service has. A service adds its own in a subclass."""

from datetime import timedelta
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from floorline_contracts.base import Duration, duration
from floorline_runtime.database_url import parse_database_url

PREFIX = "FLOORLINE_"


class BadSetting(Exception):
    """Stops the service. The message names the setting, and never quotes its value."""


def url_of(*schemes: str) -> AfterValidator:
    """Checks a setting that holds an address with a password in it."""

    def check(url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            fits = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:
            fits = False
        if not fits:
            raise ValueError(f"must look like {schemes[0]}://user:password@host:port")
        return url

    return AfterValidator(check)


def _check_database_url(url: SecretStr) -> SecretStr:
    parse_database_url(url.get_secret_value())
    return url


def _is_a_week_or_more(keep: str) -> str:
    if duration(keep) < timedelta(days=7):
        raise ValueError('must be at least "7d". Write months and years as days, since "m" is minutes')
    return keep


#: How long to keep records that are kept for ever by default. The minimum catches "12m" meant as months.
RetentionPeriod = Annotated[Duration, AfterValidator(_is_a_week_or_more)]


class DatabaseSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    database_url: Annotated[SecretStr, url_of("postgresql", "postgres"), AfterValidator(_check_database_url)]


class KeySettings(BaseSettings):
    model_config = DatabaseSettings.model_config

    secret_key: SecretStr = Field(min_length=32)
    old_secret_key: SecretStr | None = Field(None, min_length=32)


class Settings(KeySettings, DatabaseSettings):
    amqp_url: Annotated[SecretStr, url_of("amqp", "amqps")]
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    bus_prefix: str = Field("floorline", pattern=r"^[\w-]{1,64}$")
    database_connections: int = Field(8, ge=2, le=100)
    allow_loopback: bool = False
    refuse_own_network: bool = False
    allowed_containers: str = ""
    proxy: Annotated[SecretStr, url_of("http")] | None = None
    no_proxy: str = ""
    max_body_bytes: int = Field(8 * 1024 * 1024, ge=1024)
    lease_timeout_sec: float = Field(15, ge=1, le=300)
    drain_sec: float = Field(75, ge=0)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    keep_audit: RetentionPeriod | None = None


SettingsT = TypeVar("SettingsT", bound=BaseSettings)


def load(kind: type[SettingsT]) -> SettingsT:
    try:
        return kind()
    except ValidationError as error:
        raise BadSetting("\n".join(_describe_errors(error))) from None


def _describe_errors(error: ValidationError) -> list[str]:
    lines = []
    for detail in error.errors():
        name = "".join(f"{PREFIX}{str(field).upper()}: " for field in detail["loc"][:1])
        cause = "is not set" if detail["type"] == "missing" else detail["msg"].removeprefix("Value error, ")
        lines.append(name + cause)
    return lines
