"""The eight floor events, as Floorline itself emits them."""

from datetime import datetime

from pydantic import Field

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.bus import PublicEvent, RoutineEvent


class FloorFacts(Model):
    """An id opens onto its entity. What the line itself knows of an entity comes inline."""

    site_id: str | None = Field(None, examples=["plant-a"])
    line_id: str | None = Field(None, examples=["line-1"])
    station_id: str = Field(description="On a line, the machine or the person's role", examples=["cut-01"])
    unit_id: str | None = Field(None, examples=["U1"])
    carrier_id: str | None = Field(None, examples=["C-17"])
    operation_id: str | None = Field(None, description="On a line, the process", examples=["cut"])
    operation_log_id: str | None = Field(None, description="This one run of the operation", examples=["J-1"])
    order_id: str | None = Field(None, description="On a line, the route's `orderRef`", examples=["SO-1001"])
    order_line_id: str | None = Field(None, examples=["SO-1001-2"])
    bundle_id: str | None = Field(None, description="On a line, the route", examples=["R-1"])
    operator: str | None = Field(None, examples=["ana"])
    reason: str | None = Field(None, description="Why work was aborted or rejected", examples=["cancelled"])
    recorded_at: datetime | None = Field(None, description="On a line, when Floorline learned of it")
    clock_wrong: bool | None = Field(
        None, description="The machine's clock was wrong, so the timestamp is Floorline's", examples=[False]
    )
    station: JsonObject | None = None
    operation: JsonObject | None = None
    operation_log: JsonObject | None = None
    bundle: JsonObject | None = None


class FloorEvent(PublicEvent, RoutineEvent):
    subject = "floor"

    data: FloorFacts


class OperatorLogin(FloorEvent):
    """An operator signed in at a station."""

    type = "operator.login"


class OperatorLogout(FloorEvent):
    """An operator signed out of a station."""

    type = "operator.logout"


class CarrierEntered(FloorEvent):
    """A unit arrived at a station."""

    type = "carrier.entered"


class OperationStarted(FloorEvent):
    """A station began work on a unit."""

    type = "operation.started"


class OperationCompleted(FloorEvent):
    """A station finished a unit."""

    type = "operation.completed"


class OperationAborted(FloorEvent):
    """Work that had begun was withdrawn or cancelled."""

    type = "operation.aborted"


class CarrierLeft(FloorEvent):
    """A unit left a station."""

    type = "carrier.left"


class LoadingFinalized(FloorEvent):
    """A unit left the first station of its route."""

    type = "loading.finalized"
