"""Reads a person's name, email address and groups from an OpenID provider's claims."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from pydantic import TypeAdapter, ValidationError

from escalations_api.domain.id_tokens import ProviderError
from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import SYSTEM
from floorline_contracts.mail import Address

#: The name under which the audit shows changes that come from the provider.
SIGN_ON_ACTOR = "single sign-on"

_NAME_CLAIMS = ("preferred_username", "upn", "email", "name")
_MAX_NAME_LENGTH = 190  # leaves room for a number within a `Name`
_ADDRESS: TypeAdapter[str] = TypeAdapter(Address)


@dataclass(frozen=True)
class ProviderIdentity:
    subject: str
    name: str
    full_name: str | None
    email: str | None
    groups: list[str]


def needs_userinfo(claims: JsonObject, groups_claim: str) -> bool:
    return _claim_at(claims, groups_claim) is None or _name_in(claims) is None


def read_identity(id_token: JsonObject, userinfo: JsonObject | None, groups_claim: str) -> ProviderIdentity:
    """Where both have a claim, the ID token's counts."""
    if userinfo is not None and userinfo.get("sub") != id_token["sub"]:
        raise ProviderError("The userinfo endpoint describes somebody else than the ID token does.")
    claims = (userinfo or {}) | {name: value for name, value in id_token.items() if value is not None}
    return ProviderIdentity(
        subject=claims["sub"],
        name=_name_in(claims) or _one_line(claims["sub"]) or "user",
        full_name=_one_line(claims.get("name")),
        email=_email_in(claims),
        groups=_groups_in(claims, groups_claim),
    )


def account_names(name: str) -> Iterator[str]:
    """The names to try for a new account, without end: `ana`, `ana-2`, `ana-3`…"""
    if name.lower() not in (SYSTEM, SIGN_ON_ACTOR):
        yield name
    yield from (f"{name}-{number}" for number in count(2))


def _claim_at(claims: JsonObject, path: str) -> object:
    """The claim of exactly that name, which may be a URL, or else the one nested at that dotted path."""
    if path in claims:
        return claims[path]
    found: object = claims
    for step in path.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    return found


def _groups_in(claims: JsonObject, groups_claim: str) -> list[str]:
    found = _claim_at(claims, groups_claim)
    if found is None:
        withheld = claims.get("_claim_names")
        if isinstance(withheld, dict) and groups_claim in withheld:
            raise ProviderError(
                "The provider left this person's groups out, as Entra ID does when there are too many."
                " Have it send only the groups that are assigned to the application."
            )
        return []
    groups = found if isinstance(found, list) else [found]
    if not all(isinstance(group, str | int) for group in groups):
        raise ProviderError(f"The claim {groups_claim} is not a list of groups' names.")
    return sorted({name for name in map(str, groups) if name.isprintable()})


def _name_in(claims: JsonObject) -> str | None:
    return next(filter(None, (_one_line(claims.get(name)) for name in _NAME_CLAIMS)), None)


def _one_line(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    printable = "".join(each for each in " ".join(value.split()) if each.isprintable())
    return printable[:_MAX_NAME_LENGTH].strip() or None


def _email_in(claims: JsonObject) -> str | None:
    if claims.get("email_verified") in (False, "false"):
        return None
    try:
        return _ADDRESS.validate_python(claims.get("email"))
    except ValidationError:
        return None
