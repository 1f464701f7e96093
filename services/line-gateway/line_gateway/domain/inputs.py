"""What any replica can leave in Postgres for a line's leader."""

from msgspec import Struct

from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import EscalationStatus


class Tagged(Struct, tag_field="kind", tag=True):
    pass


class LineChanged(Tagged):
    """Its file, or a machine's credentials."""


class RouteAdded(Tagged):
    route_id: str


class RouteCalledOff(Tagged):
    route_id: str


class RowParked(Tagged):
    """By a user: a handoff or a command."""

    row: JsonObject


class RowMoved(Tagged):
    key: str
    role: str


class RowEnded(Tagged):
    key: str
    type: str
    status: EscalationStatus
    by: str | None
    resolution: JsonObject
    units: list[str]  # as the row read when it ended


class TroubleEnded(Tagged):
    machine_id: str
    trouble: str
    resolved_by: str | None


class WriteChanged(Tagged):
    write: JsonObject


Input = (
    LineChanged | RouteAdded | RouteCalledOff | RowParked | RowMoved | RowEnded | TroubleEnded | WriteChanged
)
