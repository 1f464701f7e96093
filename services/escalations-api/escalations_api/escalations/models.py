"""The request and response bodies of the escalations API."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from escalations_api.domain.escalation import HistoryAction
from floorline_contracts.base import Duration, Input, JsonObject, Key, Model, Name, Text
from floorline_contracts.escalations import Escalation, NewEscalation


class Item(Model):
    key: str
    payload: JsonObject
    metadata: JsonObject
    by: str
    created_at: datetime


class HistoryEntry(Model):
    action: HistoryAction
    by: str
    detail: JsonObject
    at: datetime


class EscalationWithItems(Escalation):
    items: list[Item] = Field(description="Oldest first")


class CreateBody(NewEscalation):
    correlation_id: Key | None = Field(None, description="By default the row's id")


class ClaimBody(Input):
    duration: Duration = "30m"


class TakeOverBody(ClaimBody):
    claimed_by: Name = Field(description="As you read it. If somebody else holds the row by now, it is a 409")


class ReassignBody(Input):
    role: Name


class ResolveBody(Input):
    resolution: JsonObject


class CancelBody(Input):
    reason: Text | None = None


class BulkBody(Input):
    ids: Annotated[list[Key], Field(min_length=1, max_length=1000)]


class BulkClaimBody(BulkBody, ClaimBody):
    pass


class BulkReassignBody(BulkBody, ReassignBody):
    pass


class BulkResolveBody(BulkBody, ResolveBody):
    pass


class BulkCancelBody(BulkBody, CancelBody):
    pass


class BulkCreateBody(Input):
    rows: Annotated[list[CreateBody], Field(min_length=1, max_length=1000)]


class BulkProblem(Model):
    code: str
    detail: str


class BulkResult(Model):
    """What the single call would have answered: its status, and the row or the problem."""

    status: int
    row: Escalation | None = None
    problem: BulkProblem | None = None


class BulkResults(Model):
    results: list[BulkResult] = Field(description="In the order of the request")
