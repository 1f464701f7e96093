"""Writes and moves: what goes to the ERP. outbox-sender keeps them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Input, JsonObject, Model, Name, Quantity, Text
from floorline_contracts.bus import Event, PublicEvent, RoutineEvent

WriteKind = Literal["status", "scrap", "production"]
MaterialMoveKind = Literal["container_move", "master_unit_build"]
#: Only a quality hold makes a `container_status`. It takes its turn among its container's moves.
MoveKind = Literal[MaterialMoveKind, "container_status"]
Surface = Literal["manual", "plc", "escalation", "material"]
State = Literal[
    "awaiting_approval",
    "queued",
    "sending",
    "sent",
    "stopped",
    "declined",
    "superseded",
    "refused",
    "not_sent",
    "failed",
    "unconfirmed",
]
PlantRule = Literal["active", "operator", "quantity"]

#: What a company's ERP is called until an `ErpNamed` says otherwise.
DEFAULT_ERP_NAME = "Plex"


class StatusRequest(Input):
    description: Text | None = None


class ScrapRequest(Input):
    quantity: Quantity
    reason: Name
    container: Name
    description: Text | None = None


class ProductionRequest(Input):
    quantity: Quantity
    container_status: Name | None = None
    description: Text | None = None


class ContainerMoveRequest(Input):
    location: Name


class MasterUnitBuildRequest(Input):
    pass


class ContainerStatusRequest(Input):
    status: Name
    description: Text | None = None


#: What a valid `request` is, on submission and again after a hook's patch.
REQUESTS: dict[WriteKind | MoveKind, type[Input]] = {
    "status": StatusRequest,
    "scrap": ScrapRequest,
    "production": ProductionRequest,
    "container_move": ContainerMoveRequest,
    "master_unit_build": MasterUnitBuildRequest,
    "container_status": ContainerStatusRequest,
}


class ErpNamed(Event):
    """A company's connection was saved. Screens and messages call its ERP by this name."""

    type = "erp.named"
    subject = "erp"

    name: str


class SubmitWrite(RoutineEvent):
    """A line submits a write. One that cannot be sent is still stored and reported, never dropped."""

    type = "write.submit"
    subject = "write-requests"

    key: str  # submitting it again changes nothing; it comes back as the write's `key`
    kind: WriteKind
    workcenter: str
    request: JsonObject
    surface: Surface
    status_key: int | None = None
    unit_id: str | None = None


class OutboxEntry(Model):
    """What a write and a move have in common."""

    id: str
    key: str | None = Field(description="The `Idempotency-Key` that it was submitted with")
    request: JsonObject = Field(description="As the latest attempt's hooks left it")
    base_request: JsonObject | None = Field(
        None, description="What each attempt starts from: as submitted, or as last corrected or approved"
    )
    state: State
    attempt: int
    result: str = Field(description="How it stands and what its hooks did, for people")
    surface: Surface
    site_id: str | None = None
    submitted_by: str | None = None
    transaction_no: str | None = Field(
        description="The ERP's number for the call, which can be looked up there"
    )
    correlation_id: str | None
    created_at: datetime
    updated_at: datetime | None = None


class Write(OutboxEntry):
    kind: WriteKind
    workcenter: str
    status_key: int | None = None
    event_key: int | None = None
    detail_reason_key: int | None = None
    unit_id: str | None
    approved_by: str | None = None
    broken_rule: PlantRule | None = Field(None, description="Why it was refused, if a Retry can waive that")
    waived: list[PlantRule] = []
    serial_no: str | None = Field(
        None, description="The container that the ERP made for a production booking"
    )


class ReadBack(Model):
    """What Plex showed when it was asked about a move afterwards."""

    matches: bool | None = Field(description="Null if Plex could not tell")
    detail: str
    locations: dict[str, str] = Field({}, description="Where each container is, by serial number")


class Move(OutboxEntry):
    kind: MoveKind
    workcenter: str | None
    container: str | None
    master_unit: str | None
    containers: list[str] | None
    material_request: str | None
    transport_order: str | None
    read_back: ReadBack | None


class WriteEvent(PublicEvent):
    subject = "writes"

    data: Write


class WriteAwaitingApproval(WriteEvent):
    """A write waits for an approver."""

    type = "write.awaiting_approval"


class WriteQueued(WriteEvent, RoutineEvent):
    """A write joined its workcenter's queue."""

    type = "write.queued"


class WriteSent(WriteEvent, RoutineEvent):
    """The ERP accepted a write."""

    type = "write.sent"


class WriteStopped(WriteEvent):
    """A hook stopped a write."""

    type = "write.stopped"


class WriteDeclined(WriteEvent):
    """An approver declined a write."""

    type = "write.declined"


class WriteSuperseded(WriteEvent):
    """A machine's status was still queued when its next one came, and is not sent."""

    type = "write.superseded"


class WriteRefused(WriteEvent):
    """A write broke a plant rule, or was not valid."""

    type = "write.refused"


class WriteNotSent(WriteEvent):
    """A write did not reach the ERP."""

    type = "write.not_sent"


class WriteFailed(WriteEvent):
    """The ERP refused a write."""

    type = "write.failed"


class WriteUnconfirmed(WriteEvent):
    """A write may or may not have reached the ERP."""

    type = "write.unconfirmed"


class MoveEvent(PublicEvent):
    subject = "moves"

    data: Move


class MoveQueued(MoveEvent):
    """A move joined its container's queue, or is to be tried again."""

    type = "move.queued"


class MoveSent(MoveEvent):
    """The ERP made a move."""

    type = "move.sent"


class MoveStopped(MoveEvent):
    """A hook stopped a move."""

    type = "move.stopped"


class MoveRefused(MoveEvent):
    """A move was stopped by a quality hold, was overtaken by a newer one, or was not valid."""

    type = "move.refused"


class MoveNotSent(MoveEvent):
    """A move did not reach the ERP."""

    type = "move.not_sent"


class MoveFailed(MoveEvent):
    """A move failed on its last try."""

    type = "move.failed"


class MoveUnconfirmed(MoveEvent):
    """A move may or may not have reached the ERP."""

    type = "move.unconfirmed"
