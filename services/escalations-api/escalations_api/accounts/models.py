"""The request and response bodies of the accounts API."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from escalations_api.domain import badges
from floorline_contracts.base import Changes, Duration, Input, Model, Name, Slug
from floorline_contracts.escalations import SYSTEM
from floorline_contracts.mail import Address
from floorline_contracts.versioned import Versioned
from floorline_runtime.db.paging import Paging
from floorline_runtime.i18n import ENGLISH, LANGUAGES
from floorline_runtime.identity import passwords
from floorline_runtime.identity.caller import Grant


def _refuse_reserved_name(name: str) -> str:
    if name.lower() == SYSTEM:
        raise ValueError(f"{SYSTEM} is the name under which Floorline itself acts; choose another")
    return name


def _refuse_unknown_language(language: str) -> str:
    if language not in LANGUAGES:
        raise ValueError(f"choose one of {', '.join(LANGUAGES)}")
    return language


Language = Annotated[str, AfterValidator(_refuse_unknown_language), Field(examples=list(LANGUAGES))]
UserName = Annotated[Name, AfterValidator(_refuse_reserved_name)]
Password = Annotated[str, StringConstraints(min_length=passwords.MIN_LENGTH, max_length=1000)]
Badge = Annotated[
    str,
    StringConstraints(max_length=200),
    AfterValidator(badges.check_length),
    Field(description="As a reader types it. It is never shown again", examples=["0012345678"]),
]
Roles = Annotated[
    list[Grant],
    Field(
        max_length=200,
        examples=[["line-operator", {"role": "bond-cell", "access": "park", "siteId": "site-1"}]],
    ),
]


class NewUser(Input):
    name: UserName
    full_name: Name | None = None
    password: Password | None = Field(None, description="Without one, the account works by token only")
    badge: Badge | None = None
    language: Language = ENGLISH
    email: Address | None = Field(None, description="For ladders' steps and, for an admin, alerts")
    roles: Roles = Field(description="Each is a role's name, or a grant")


class UserChange(Changes):
    """What is left out stays as it is. A null `password`, `badge`, `email` or `fullName` removes it."""

    clearable = ("full_name", "email", "password", "badge")

    name: UserName | None = None
    full_name: Name | None = None
    password: Password | None = None
    badge: Badge | None = None
    language: Language | None = None
    email: Address | None = None
    roles: Roles | None = None
    disabled: bool | None = None


class User(Versioned):
    id: str
    name: str
    full_name: str | None
    language: str
    email: str | None
    roles: list[str | Grant]
    disabled: bool
    has_password: bool
    has_badge: bool
    single_sign_on: bool = Field(description="Its provider signs it in, and its groups give its roles")
    machine_of: str | None = Field(description="`SITE/LINE`, if this is a machine's bot account")
    created_at: datetime
    password_hash: str | None = Field(exclude=True, repr=False)
    badge_hash: bytes | None = Field(exclude=True, repr=False)

    def versioned_content(self) -> object:
        return [getattr(self, name) for name in User.model_fields]


class UserFilter(Paging):
    name: Name | None = None
    role: Name | None = None
    machines: bool | None = Field(None, description="True for bot accounts only, false for people only")


class NewToken(Input):
    name: Name | None = Field(None, description="What it is for")
    expires_in: Duration | None = None


class Token(Model):
    id: str
    name: str | None
    session: bool = Field(description="Made by signing in")
    expires_at: datetime | None
    created_at: datetime


class PasswordChange(Input):
    current_password: Annotated[str, StringConstraints(max_length=1000)]
    password: Password


class LanguageChange(Input):
    language: Language


class Station(Input):
    station_id: Name = Field(description="A machine's id, or the role of a person's station")
    site_id: Slug | None = None
    line_id: Slug | None = None


class Attendance(Model):
    station_id: str
    site_id: str | None
    line_id: str | None
    since: datetime


class Company(Model):
    id: str
    name: str


class Me(User):
    company: Company
    grants: list[Grant] = Field(description="`roles`, each spelled out. After a badge, only floor roles")
    is_admin: bool
    station: Attendance | None


class Role(Model):
    name: str
    built_in: bool
    people: int = Field(description="Enabled accounts that work its rows")
    machines: int
    pending_rows: int
