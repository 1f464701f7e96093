"""Writes and moves: what goes to Plex. outbox-sender keeps them."""

from datetime import datetime
from typing import Literal

from floorline_contracts.base import Input, JsonObject, Model, Name, Quantity, Text
from floorline_contracts.bus import Event, PublicEvent

WriteKind = Literal["status", "scrap", "production"]
MoveKind = Literal["container_move", "master_unit_build"]
Surface = Literal["manual", "plc", "escalation", "material"]
State = Literal[
    "awaiting_approval",
    "queued",
    "sending",
    "sent",
    "stopped",
    "declined",
    "refused",
    "not_sent",
    "failed",
    "unconfirmed",
]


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


#: What a valid `request` is, on submission and again after a hook's patch.
REQUESTS: dict[WriteKind | MoveKind, type[Input]] = {
    "status": StatusRequest,
    "scrap": ScrapRequest,
    "production": ProductionRequest,
    "container_move": ContainerMoveRequest,
    "master_unit_build": MasterUnitBuildRequest,
}


class SubmitWrite(Event):
    """The line books something. One that cannot be sent is still stored and reported, never dropped."""

    type = "write.submit"
    subject = "write-requests"

    key: str  # submitting it again changes nothing; it comes back as the write's `key`
    kind: WriteKind
    workcenter: str
    request: JsonObject
    surface: Surface
    status_key: int | None = None
    unit_id: str | None = None


class Write(Model):
    id: str
    key: str | None
    kind: WriteKind
    workcenter: str
    request: JsonObject
    state: State
    attempt: int
    result: str
    surface: Surface
    unit_id: str | None
    transaction_no: str | None
    correlation_id: str | None
    created_at: datetime


class WriteEvent(PublicEvent):
    subject = "writes"

    data: Write


class WriteAwaitingApproval(WriteEvent):
    """A write waits for an approver."""

    type = "write.awaiting_approval"


class WriteQueued(WriteEvent):
    """A write joined its workcenter's queue."""

    type = "write.queued"


class WriteSent(WriteEvent):
    """Plex accepted a write."""

    type = "write.sent"


class WriteStopped(WriteEvent):
    """A hook stopped a write."""

    type = "write.stopped"


class WriteDeclined(WriteEvent):
    """An approver declined a write."""

    type = "write.declined"


class WriteRefused(WriteEvent):
    """A write broke a plant rule, or was not valid."""

    type = "write.refused"


class WriteNotSent(WriteEvent):
    """A write did not reach Plex."""

    type = "write.not_sent"


class WriteFailed(WriteEvent):
    """Plex refused a write."""

    type = "write.failed"


class WriteUnconfirmed(WriteEvent):
    """A write may or may not have reached Plex."""

    type = "write.unconfirmed"
