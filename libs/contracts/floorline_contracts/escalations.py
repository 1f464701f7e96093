"""Escalations: work that waits for a person or a machine. escalations-api stores them.

The manual calls an escalation a row, and creating one parking it. So do the descriptions that users read.
"""

from datetime import datetime
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Duration, Input, JsonObject, Key, Model, Name, Text
from floorline_contracts.bus import Call, Event, PublicEvent, RoutineEvent
from floorline_contracts.facets import EscalationType

EscalationStatus = Literal["pending", "resolved", "cancelled", "expired"]
#: What has become of a user's answer that another service must act on.
AnswerOutcome = Literal["saved", "carried-out", "not-carried-out"]

#: The name that is recorded when a service, not a person or a machine, acts on an escalation.
SYSTEM = "floorline"


class Accumulate(Input):
    count: int | None = Field(None, ge=1, le=10_000, description="The row resolves itself at this many items")


class Escalate(Input):
    """The row moves to this role if it is still unanswered after this long, once no claim holds it."""

    role: Name
    after: Duration


class NewEscalation(Input):
    role: Name
    type: Name
    key: Key | None = None
    subtype: Name | None = None
    description: Text | None = None
    priority: int = Field(2, ge=1, le=4, description="1 is the most urgent")
    metadata: JsonObject = {}
    timeout: Duration | None = None
    accumulate: Accumulate | None = None
    form_schema: JsonObject | None = None
    escalate: Escalate | None = None


class NewItem(Input):
    key: Key
    payload: JsonObject = {}
    metadata: JsonObject = Field({}, description="Merged into the row's: lists gain what they lack")


class LadderProgress(Model):
    """One step of a line's ladder, and whether a row has come to it."""

    after: Duration
    role: str
    reached_at: datetime | None = None


class Escalation(Model):
    id: str
    key: str = Field(description="The row's id, if it was parked without a key")
    role: str
    type: str
    subtype: str | None
    description: str | None
    priority: int
    metadata: JsonObject
    timeout: str | None
    accumulate: Accumulate | None
    form_schema: JsonObject | None
    escalate: Escalate | None = None
    ladder: list[LadderProgress] | None = Field(None, description="If the row climbs its line's ladder")
    escalated_to: list[str] = Field([], description="The further roles that may see and answer it")
    next_step_at: datetime | None = Field(None, description="When its ladder's next step is due")
    status: EscalationStatus
    claimed_by: str | None
    claimed_until: datetime | None
    resolved_by: str | None
    resolution: JsonObject | None
    outcome: AnswerOutcome | None = Field(
        None, description="Of an answer that Floorline must act on. It is `saved` until that has been tried"
    )
    parked_by: str
    correlation_id: str | None
    created_at: datetime
    expires_at: datetime | None
    ended_at: datetime | None


class EscalationEvent(PublicEvent):
    subject = "rows"

    data: Escalation


class EscalationCreated(EscalationEvent):
    """A row was parked on a role."""

    type = "escalation.created"

    def is_routine(self) -> bool:
        return self.data.parked_by == SYSTEM


class EscalationClaimed(EscalationEvent):
    """Somebody took a row."""

    type = "escalation.claimed"

    def is_routine(self) -> bool:
        return self.data.parked_by == SYSTEM


class EscalationReleased(EscalationEvent):
    """A row was given back, or its claim ran out."""

    type = "escalation.released"


class EscalationReassigned(EscalationEvent):
    """A row moved to another role."""

    type = "escalation.reassigned"


class EscalationAtStep(Escalation):
    step: int = Field(description="Of the ladder, counted from 1")
    step_role: str = Field(description="The role that this step brings in")
    waited_sec: int = Field(description="Since the ladder began")


class EscalationEscalated(EscalationEvent):
    """An urgent row came to a step of its line's ladder, so a further role has it too."""

    type = "escalation.escalated"

    data: EscalationAtStep


class EscalationResolved(EscalationEvent):
    """A row got its answer."""

    type = "escalation.resolved"

    def is_routine(self) -> bool:
        """That a route's units were received is no decision."""
        is_hop = (self.data.type, self.data.parked_by) == (EscalationType.HANDOFF, SYSTEM)
        return is_hop and (self.data.resolution or {}).get("received") is True


class EscalationCancelled(EscalationEvent):
    """A row was cancelled."""

    type = "escalation.cancelled"


class EscalationExpired(EscalationEvent):
    """A row's time ran out."""

    type = "escalation.expired"


class EscalationRequest(RoutineEvent):
    """A service's change to an escalation. Grants, claims and forms are not checked for it.

    If the escalation has already ended it changes nothing, except that an item is still recorded.
    """

    subject = "row-requests"

    by: str = SYSTEM


class CreateEscalation(EscalationRequest):
    type = "row.park"

    escalation: NewEscalation = Field(alias="row")

    def is_routine(self) -> bool:
        return self.escalation.type == EscalationType.HANDOFF


class CreateAhead(Call[Model]):
    """Copies of requests that are on their way behind routine events.

    A key is created once, so the later of copy and original changes nothing, and a lost copy does no harm.
    """

    name = "park-ahead"

    requests: list[CreateEscalation]


class ClaimEscalation(EscalationRequest):
    type = "row.claim"

    key: str
    duration: Duration
    role: str | None = None  # it is not claimed if it has meanwhile left this role


class AddEscalationItem(EscalationRequest):
    type = "row.add-item"

    key: str
    item: NewItem
    trace_logged: bool = False  # the `trace` in the item's metadata is a copy of facts that were sent already


class AmendEscalation(EscalationRequest):
    """Replaces the description and the named facets. A timeout counts from now."""

    type = "row.amend"

    key: str
    description: str | None = None
    metadata: JsonObject = {}
    timeout: Duration | None = None
    untimed: bool = False  # removes the timeout


class ResolveEscalation(EscalationRequest):
    type = "row.resolve"

    key: str
    resolution: JsonObject
    supersedes: bool = False  # an answer that is only saved by then will not be carried out


class ReportOutcome(EscalationRequest):
    """Tells what became of an answer whose outcome is `saved`."""

    type = "row.report-outcome"

    key: str
    carried_out: bool


class CancelEscalation(EscalationRequest):
    type = "row.cancel"

    key: str
    reason: str


class AlertEnded(Event):
    """An escalation that a service created, and that is not a route's own work, has ended."""

    type = "alert.ended"
    subject = "alerts"

    key: str
    resolved_by: str | None  # None if it was cancelled or expired
    resolution: JsonObject | None
    metadata: JsonObject = {}  # as the escalation showed it when it ended
    awaits_outcome: bool = False  # the alert's owner must send `ReportOutcome`
    ladder_unfinished: bool = False  # its ladder had steps to go


class OpenEscalations(Model):
    keys: list[str]
    user_created: list[Escalation] = Field(alias="usersRows")  # those among them that no service created
    next_cursor: str | None


class ReadOpenEscalations(Call[OpenEscalations]):
    """Asks escalations-api for a page of a line's pending escalations, oldest first."""

    name = "read-open-rows"

    company_id: str
    site_id: str
    line_id: str
    cursor: str | None = None
