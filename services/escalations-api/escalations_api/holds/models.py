"""The requests and responses of the holds API."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from escalations_api.trace.models import Doubt, Explanation, ScannedName, TracedUnit
from floorline_contracts.base import Input, Key, Model
from floorline_contracts.holds import ReleaseDecision
from floorline_runtime.db.paging import Correlated, Paging

MAX_NAMED_UNITS = 10_000

_NAMES = "Units' ids, container numbers or packages' ids"

HoldStatus = Literal["open", "released"]


class HoldBody(Input):
    lot: ScannedName | None = None
    units: list[ScannedName] = Field([], max_length=MAX_NAMED_UNITS, description=_NAMES)
    reason: Explanation
    key: Key | None = Field(None, description="In place of the header `Idempotency-Key`")

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if self.lot is None and not self.units:
            raise ValueError("give the lot or the units to hold")
        return self


class ReleaseBody(Input):
    decision: ReleaseDecision
    note: Explanation
    units: list[ScannedName] | None = Field(
        None, min_length=1, max_length=MAX_NAMED_UNITS, description=f"{_NAMES}. By default the whole hold"
    )
    count: int | None = Field(
        None, description="The hold's `counts.units`, as you saw it. If it has gained units since, a 409"
    )


class FoundBody(Input):
    units: list[ScannedName] = Field(min_length=1, max_length=MAX_NAMED_UNITS, description=_NAMES)
    found: bool = Field(True, description="False takes the tick away")


class HoldFilters(Paging):
    status: HoldStatus | None = None
    lot: ScannedName | None = None


class HoldUnitFilters(Correlated):
    found: bool | None = None
    released: bool | None = None


class HoldCounts(Model):
    units: int = Field(description="All that it has covered")
    held: int = Field(description="Those that it has not released")
    found: int = Field(description="Those of `held` that are ticked off")
    released: int


class Hold(Model):
    id: str
    lot: str | None
    reason: str
    by: str
    created_at: datetime
    status: HoldStatus
    in_force: bool = Field(description="It is open, and is enforced everywhere for all of its units")
    waiting_for: list[Literal["line-gateway", "outbox-sender", "production-log"]] = Field(
        description="What has yet to catch up with its latest change"
    )
    revision: int
    counts: HoldCounts
    ended_at: datetime | None
    ended_by: str | None
    decision: ReleaseDecision | None = Field(description="Of the release that ended it")
    note: str | None


class PlacedHold(Hold):
    doubts: list[Doubt] = Field(description="Why it may lack units. It gains them when a doubt is lifted")


class Finding(Model):
    by: str
    at: datetime


class UnitRelease(Model):
    decision: ReleaseDecision
    note: str
    by: str
    at: datetime


class HoldUnit(TracedUnit):
    """One that has been on no route has the site, line and station where it was last worked."""

    held_at: datetime
    found: Finding | None
    release: UnitRelease | None


class FoundResult(Hold):
    units: list[str] = Field(description="The held units that the names stood for")
