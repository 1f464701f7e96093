"""A webhook's configuration and credentials, and their validation."""

import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictInt, StringConstraints, model_validator

from floorline_contracts.base import Duration, Input, Model, Name, Text
from webhook_dispatcher.domain.catalog import KnownType
from webhook_dispatcher.domain.payloads.template import Payload
from webhook_dispatcher.domain.rules import Rule
from webhook_dispatcher.domain.signing import check_secret
from webhook_dispatcher.domain.variables import Path

MAX_HEADERS = 50
#: The headers whose values are not secret. Any other header's value is treated as a secret.
PLAIN_HEADERS = ("content-type", "accept")

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,200}")
_RESERVED_HEADER = re.compile(
    r"webhook-.*|content-(length|encoding)|transfer-encoding|host|connection|keep-alive|upgrade|te|trailer|expect",
    re.IGNORECASE,
)


def _header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError("is not a header's name, which has no spaces, colons or accents")
    if _RESERVED_HEADER.fullmatch(name):
        raise ValueError(f"Floorline sets {name} itself. Remove it")
    return name


def _header_value(value: str) -> str:
    if not value.isprintable():
        raise ValueError("a header's value must be one line of printable text")
    return value.strip()


HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[str, StringConstraints(max_length=8000), AfterValidator(_header_value)]
Url = Annotated[str, StringConstraints(max_length=2000), Field(examples=["https://planning.example/hook"])]
Pem = Annotated[str, StringConstraints(max_length=65_536)]
SigningSecret = Annotated[str, AfterValidator(check_secret)]
Seconds = Annotated[Decimal, Field(ge=Decimal("0.001"), le=3600)]


class OAuthClient(Input):
    """OAuth2 client credentials. The token goes out as `Authorization: Bearer`."""

    model_config = ConfigDict(frozen=True)

    token_url: Url
    client_id: Name
    scope: Text | None = None
    audience: Text | None = None
    send_in: Literal["header", "body"] = Field("header", description="Where the id and the secret go")


class NewOAuthClient(OAuthClient):
    client_secret: Annotated[Text, Field(min_length=1)]


class Tls(Input):
    """Each field is PEM text."""

    ca: Pem | None = Field(None, description="Trusted in place of the system's certificate authorities")
    certificate: Pem | None = Field(None, description="The client's, followed by any intermediates")


class NewTls(Tls):
    key: Pem | None = Field(None, description="The certificate's private key, with no passphrase")

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("a client certificate needs both `certificate` and `key`")
        return self


class WebhookConfig(Input):
    """A webhook's settings without its secrets: the part that the API returns."""

    name: Name
    url: Url
    events: list[str]  # in a rolling upgrade, a newer replica may have saved types that this one lacks
    rules: list[Rule] = Field([], max_length=50, description="All must hold")
    payload: Payload | None = None
    timeout_sec: Annotated[Decimal, Field(ge=Decimal("0.01"), le=60)] = Decimal(15)
    retry_delay_sec: Seconds = Field(Decimal(2), description="The first wait. Later ones double")
    max_retry_delay_sec: Seconds = Decimal(60)
    max_attempts: StrictInt | None = Field(
        5, ge=1, le=1_000_000, description="Error responses before a message is given up; null for never"
    )
    max_unanswered: StrictInt | None = Field(
        None, ge=1, le=1_000_000, description="The same for attempts that get no response"
    )
    order_by: Path | None = Field(None, description="Keeps order only among events that share this value")
    concurrency: StrictInt = Field(8, ge=1, le=64, description="Calls at once, with `orderBy`")
    alert_after: Duration = Field("5m", description="Failing for this long raises a row")
    remind_after: Duration = Field(
        "24h", description="A message that waits this long, for any reason, raises a row, and again as often"
    )
    alert_role: Name = "integrator"
    oauth: OAuthClient | None = None
    tls: Tls | None = None


class NewWebhook(WebhookConfig):
    events: list[KnownType] = Field(min_length=1, max_length=200)
    headers: dict[HeaderName, HeaderValue] = Field({}, max_length=MAX_HEADERS)
    oauth: NewOAuthClient | None = None
    tls: NewTls | None = None


class OldSecret(Model):
    secret: str
    until: datetime


class Credentials(Model):
    """A webhook's secrets. They are stored encrypted, and cannot be read back through the API."""

    secret: str
    old_secrets: list[OldSecret] = []
    headers: dict[str, str]
    client_secret: str | None
    tls_key: str | None


class Rotation(Input):
    overlap: Duration | None = Field("24h", description="How long old secrets also sign; null ends them now")
    secret: SigningSecret | None = Field(None, exclude=True, description="By default one is generated")


@dataclass(frozen=True)
class StoredWebhook:
    """A webhook as loaded from its row, with its credentials decrypted. `tables` explains the fields."""

    id: str
    company_id: str
    config: WebhookConfig
    credentials: Credentials
    revision: int
    retry_revision: int
    keyed_after: int
    last_sequence: int
    paused: bool
    corrected: bool
