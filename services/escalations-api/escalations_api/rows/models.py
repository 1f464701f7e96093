from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from floorline_contracts.base import Duration, Input, JsonObject, Key, Model, Name, Text
from floorline_contracts.escalations import Escalation, NewEscalation

Happening = Literal[
    "parked", "claimed", "released", "reassigned", "amended", "item-added", "resolved", "cancelled", "expired"
]


class StoredRow(Escalation):
    """A row, with what only this service needs to know of it."""

    company_id: str = Field(exclude=True)
    site_id: str | None = Field(exclude=True)
    line_id: str | None = Field(exclude=True)
    parked_facets: list[str] = Field(exclude=True)
    #: Accounts, since names can change hands. None where a service acted.
    parker_id: str | None = Field(exclude=True)
    claimant_id: str | None = Field(exclude=True)
    escalates_at: datetime | None = Field(exclude=True)
    item_count: int = Field(exclude=True)
    item_bytes: int = Field(exclude=True)


class Item(Model):
    key: str
    payload: JsonObject
    metadata: JsonObject
    by: str
    created_at: datetime


class HistoryEntry(Model):
    action: Happening
    by: str
    detail: JsonObject
    at: datetime


class RowWithItems(Escalation):
    items: list[Item] = Field(description="Oldest first")


class ParkBody(NewEscalation):
    correlation_id: Key | None = Field(None, description="By default the row's id")


class ClaimBody(Input):
    duration: Duration = "30m"


class ReassignBody(Input):
    role: Name


class ResolveBody(Input):
    resolution: JsonObject


class CancelBody(Input):
    reason: Text | None = None


class Many(Input):
    ids: Annotated[list[Key], Field(min_length=1, max_length=1000)]


class ClaimMany(Many, ClaimBody):
    pass


class ReassignMany(Many, ReassignBody):
    pass


class ResolveMany(Many, ResolveBody):
    pass


class CancelMany(Many, CancelBody):
    pass


class ParkMany(Input):
    rows: Annotated[list[ParkBody], Field(min_length=1, max_length=1000)]


class Refusal(Model):
    code: str
    detail: str


class BulkResult(Model):
    """What the single call would have answered: its status, and the row or the problem."""

    status: int
    row: Escalation | None = None
    problem: Refusal | None = None


class BulkResults(Model):
    results: list[BulkResult] = Field(description="In the order of the request")
