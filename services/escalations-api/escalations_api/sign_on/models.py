"""The bodies of the single sign-on API, and the provider as it is stored."""

from collections.abc import Collection
from typing import Annotated

from pydantic import Field, SecretStr, StringConstraints, field_serializer, field_validator

from escalations_api.accounts.models import Roles
from floorline_contracts.base import Input, Key, Model, Name
from floorline_contracts.versioned import Versioned
from floorline_runtime.cipher import secret_version
from floorline_runtime.identity.caller import Grant

DISCOVERY_PATH = "/.well-known/openid-configuration"

Scope = Annotated[str, StringConstraints(pattern=r"^[!#-\[\]-~]{1,200}$")]  # RFC 6749, section 3.3


class GroupRoles(Input):
    group: Key = Field(description="Exactly as the provider sends it: a name, a path or an id")
    roles: Roles = Field(min_length=1)

    @field_serializer("roles")
    def _as_written(self, roles: list[Grant]) -> list[str | Grant]:
        return [grant.as_written() for grant in roles]


class NewSignOn(Input):
    name: Name = Field(description="The sign-in page offers “Sign in with NAME”")
    issuer: Key = Field(examples=["https://login.example.com/realms/acme"])
    client_id: Key
    client_secret: SecretStr | None = Field(
        None,
        min_length=1,
        max_length=1000,
        description="May be left out to keep the stored one, unless `issuer` or `clientId` changes",
    )
    scopes: list[Scope] = Field(["openid", "profile", "email"], max_length=20)
    groups_claim: Name = Field("groups", description="A claim's name, or a path such as `realm_access.roles`")
    groups: list[GroupRoles] = Field(max_length=200, description="Somebody in none of them cannot sign in")

    @field_validator("issuer")
    @classmethod
    def _check_issuer(cls, issuer: str) -> str:
        if "?" in issuer or "#" in issuer or DISCOVERY_PATH in issuer:
            raise ValueError(f"must end before {DISCOVERY_PATH}, and have no ? or #")
        return issuer

    @field_validator("scopes")
    @classmethod
    def _check_scopes(cls, scopes: list[str]) -> list[str]:
        if "openid" not in scopes:
            raise ValueError("must include openid")
        return scopes


class SignOn(Versioned):
    name: str
    issuer: str
    client_id: str
    scopes: list[str]
    groups_claim: str
    groups: list[GroupRoles]
    company_id: str = Field(exclude=True)
    sealed_client_secret: bytes = Field(exclude=True, repr=False)

    def versioned_content(self) -> object:
        return dict(self) | {"sealed_client_secret": secret_version(self.sealed_client_secret)}

    @property
    def client(self) -> str:
        """Identifies the company's registration at its provider."""
        return f"{self.company_id} {self.issuer} {self.client_id}"

    def grants_for(self, groups: Collection[str]) -> list[Grant]:
        grants = (grant for each in self.groups if each.group in groups for grant in each.roles)
        return list({grant.model_dump_json(): grant for grant in grants}.values())


class SignOnCheck(Model):
    ok: bool
    problems: list[str]
