"""The request and response bodies of the tablets API."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from escalations_api.accounts.models import Station
from floorline_contracts.base import Changes, Duration, Input, Name, Slug, duration
from floorline_contracts.versioned import Versioned
from floorline_runtime.identity.caller import BUILT_IN


def _check_lock_time(text: str) -> str:
    if not timedelta(seconds=10) <= duration(text) <= timedelta(hours=12):
        raise ValueError('choose a time from "10s" to "12h"')
    return text


def _refuse_built_in(role: str) -> str:
    if role in BUILT_IN:
        raise ValueError(f"{role} is a built-in role, whose work a locked tablet does not show")
    return role


LockAfter = Annotated[Duration, AfterValidator(_check_lock_time)]
FloorRoles = Annotated[list[Annotated[Name, AfterValidator(_refuse_built_in)]], Field(max_length=20)]


class NewTablet(Input):
    name: Name
    site_id: Slug
    line_id: Slug
    station_id: Name = Field(description="A machine's id, or the role of a person's station")
    roles: FloorRoles = Field(
        [], description="Whose urgent work it shows while locked, besides its station's"
    )
    lock_after: LockAfter = Field("5m", description="Without a touch or a scan")


class TabletChange(Changes):
    name: Name | None = None
    roles: FloorRoles | None = None
    lock_after: LockAfter | None = None


class Tablet(Versioned):
    id: str
    company_id: str = Field(exclude=True)
    name: str
    site_id: str
    line_id: str
    station_id: str
    roles: list[str]
    lock_after: str
    operator_id: str | None = Field(exclude=True)
    operator: str | None = Field(description="Who signed in last, unless they have left. It may be locked")
    enrolled_at: datetime | None = Field(description="Null until its code has been entered")
    created_at: datetime

    def versioned_content(self) -> object:
        """Leaves out its operator, who changes while somebody edits it."""
        return [getattr(self, name) for name in NewTablet.model_fields]

    @property
    def station(self) -> Station:
        return Station(site_id=self.site_id, line_id=self.line_id, station_id=self.station_id)


class TabletWithCode(Tablet):
    code: str = Field(description="To enter at `/tablet` on the device. It works once, within an hour")


class BadgeScan(Input):
    text: Annotated[str, Field(max_length=200)]
