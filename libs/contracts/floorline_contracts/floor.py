"""The eight floor events, as Floorline itself emits them."""

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.bus import PublicEvent


class FloorFacts(Model):
    """An id opens onto its entity. What the line itself knows of an entity comes inline."""

    site_id: str | None = None
    line_id: str | None = None
    station_id: str
    unit_id: str | None = None
    carrier_id: str | None = None
    operation_id: str | None = None
    operation_log_id: str | None = None
    order_id: str | None = None
    bundle_id: str | None = None
    operator: str | None = None
    reason: str | None = None
    station: JsonObject | None = None
    operation: JsonObject | None = None
    operation_log: JsonObject | None = None
    bundle: JsonObject | None = None


class FloorEvent(PublicEvent):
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
