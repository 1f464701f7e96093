"""The API's models of a line's connector, of a source's test, and of trusted certificates."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from floorline_contracts import plc_addresses
from floorline_contracts.base import Input, Key, Model, Slug, Text
from floorline_contracts.keys import LineKey
from floorline_contracts.source import Source

Password = Annotated[str, StringConstraints(min_length=1, max_length=1000)]


class ConnectorView(Model):
    kind: Literal["built-in", "box"] | None = Field(description="Null until a connector has served the line")
    host: str | None
    last_seen: datetime | None
    online: bool
    trouble: str | None = Field(description="Why nothing is coming in from the line's PLCs")
    has_credentials: bool = Field(description="Whether a box has been given a token")
    passwords: list[str] = Field(description="The machines whose sources have a stored password")


class SourcePassword(Input):
    password: Password
    server: Key | None = Field(
        None, description="The `broker`, or else the `url`, that it is meant for. Another makes it a 409"
    )


class LineName(Input):
    """The line whose connector is asked. For none, or one that is not declared, the built-in one is."""

    site_id: Slug | None = None
    line_id: Slug | None = None

    def key(self, company_id: str) -> LineKey:
        return LineKey(company_id, self.site_id or "", self.line_id or "")


class SourceCheck(Input):
    source: Source


class SourceTest(LineName, SourceCheck):
    password: Password | None = Field(
        None, description="By default, the line's stored one for the same server and user"
    )


class SourceBrowse(SourceTest):
    folder: Text | None = Field(None, description="The `address` of a folder that was listed")


def _is_opcua_url(url: str) -> str:
    if plc_addresses.protocol_of(url) != "opcua":
        raise ValueError("only an opc.tcp:// server has a certificate to trust")
    plc_addresses.parse_endpoint(url)
    return url


class NewTrustedCertificate(Input):
    url: Annotated[Key, AfterValidator(_is_opcua_url)] = Field(
        description="It is trusted at this server alone"
    )
    fingerprint: str = Field(pattern=r"^[0-9a-f]{64}$", description="SHA-256, as a test gives it")
    subject: Text = ""


class TrustedCertificate(Model):
    id: str
    server: str
    fingerprint: str
    subject: str
    by: str
    created_at: datetime
