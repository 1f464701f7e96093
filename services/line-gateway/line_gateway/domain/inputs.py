"""A line's inputs: what any replica can queue in Postgres for the line's leader.

Tags and field names are stored in the `inputs` table. Each is spelled out where it could otherwise change
with a Python name.
"""

from datetime import datetime

from msgspec import Struct, field

from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import EscalationStatus
from floorline_contracts.holds import ReleaseDecision
from line_gateway.domain.state.claims import MadeReport
from line_gateway.domain.state.holds import HeldNames
from line_gateway.domain.state.output import Order


class _StoredInput(Struct, tag_field="kind", forbid_unknown_fields=True):
    pass


class LineChanged(_StoredInput, tag="LineChanged"):
    """The line's file or a machine's credentials changed."""


class RouteAdded(_StoredInput, tag="RouteAdded"):
    route_id: str


class RouteCancelRequested(_StoredInput, tag="RouteCalledOff"):
    route_id: str


class UserEscalationCreated(_StoredInput, tag="RowParked", omit_defaults=True):
    """A user's own workflow created a `handoff` or a `machine-command`."""

    escalation: JsonObject = field(name="row")
    scrapped: list[str] = []  # those of a handoff's units that had been scrapped by then


class RoleChanged(_StoredInput, tag="RowMoved"):
    """An escalation was reassigned to another role."""

    key: str
    role: str


class EscalationEnded(_StoredInput, tag="RowEnded", omit_defaults=True):
    """An escalation was resolved or cancelled, or it expired."""

    key: str
    type: str
    status: EscalationStatus
    by: str | None
    resolution: JsonObject
    units: list[str]  # those that it listed when it ended
    awaits_outcome: bool = False


class MachineAlertEnded(_StoredInput, tag="TroubleEnded", omit_defaults=True):
    """The escalation of an alert about a machine ended before the gateway closed it."""

    machine_id: str
    cause: str = field(name="trouble")
    resolved_by: str | None
    ended_at: datetime | None = None  # None in an input that an earlier release queued
    answer_key: str | None = None  # the escalation's key, if its answer awaits an outcome
    ladder_unfinished: bool = False


class WriteChanged(_StoredInput, tag="WriteChanged"):
    """A write that this line submitted has a new state."""

    write: JsonObject


class UnitRejected(_StoredInput, tag="UnitRejected"):
    """A unit that runs on this route was rejected, perhaps somewhere else."""

    route_id: str
    unit_id: str
    reason: str | None


class RejectCleared(_StoredInput, tag="RejectCleared"):
    """A person has cleared or corrected the last reject of a unit that runs on this route."""

    route_id: str
    unit_id: str
    by: str
    job_ids: list[str]  # those whose work is no reject


class UnitInDoubt(_StoredInput, tag="UnitInDoubt"):
    """A running unit has an unknown result in a job that is not of its route."""

    route_id: str
    unit_id: str
    station: str
    job_id: str | None
    workcenter: str | None  # where a good result of that job would have been booked
    repeated_serial: bool = False  # the doubt is that the station has made another part with its id


class UnitTaken(_StoredInput, tag="UnitTaken"):
    """A unit that has stopped on this route is running on another, or was scrapped there."""

    route_id: str
    unit_id: str


class ContainerNamed(_StoredInput, tag="ContainerNamed"):
    """Plex made a container for a unit's production."""

    route_id: str
    unit_id: str
    container: str


class ScrapReleased(_StoredInput, tag="ScrapReleased"):
    """A scrapped unit has no production write on its way, so its scrap can be booked."""

    route_id: str
    unit_id: str
    container: str | None = None
    machine_id: str | None = None  # the last one with a workcenter that worked on it, on any route
    workcenter: str | None = None
    duplicate: bool = False  # another route has scrapped it too, and books that
    container_unknown: bool = False  # Plex has put it in a container whose number never came


class HoldDecision(Struct, forbid_unknown_fields=True):
    """What quality has decided for some units of one route, whose last hold has gone."""

    route_id: str
    unit_ids: list[str]
    decision: ReleaseDecision
    note: str
    by: str


class HoldChanged(_StoredInput, tag="HoldChanged"):
    """One revision of a quality hold. Every line of the company gets it."""

    hold_id: str
    revision: int
    lot: str | None
    reason: str
    held: dict[str, HeldNames] = {}  # by unit id
    released: list[str] = []
    ended: bool = False
    decisions: list[HoldDecision] = []  # for this line's routes. `use` needs none


class HoldDecided(_StoredInput, tag="HoldDecided"):
    """The decision for units that this line put under a hold just as that hold ended."""

    decisions: list[HoldDecision]


class MaterialChanged(_StoredInput, tag="MaterialChanged"):
    """A lot was loaded into a machine or, with no `lot`, taken out."""

    machine_id: str
    material: str
    lot: str | None
    at: datetime
    by: str


class OrderChanged(_StoredInput, tag="OrderChanged"):
    """A machine was given an order or, with no `order`, has none any more."""

    machine_id: str
    order: Order | None
    at: datetime
    by: str


class ContainerCloseRequested(_StoredInput, tag="ContainerCloseRequested"):
    machine_id: str
    unit_id: str | None  # the container that was being filled when the person asked
    at: datetime


class UnitMade(_StoredInput, tag="UnitMade"):
    """The serial of a unit that a machine has made is new, and this route is to be started for it."""

    route_id: str
    unit_id: str
    report: MadeReport


class SerialRepeated(_StoredInput, tag="SerialRepeated"):
    """A machine has made a unit with an id that was in use."""

    machine_id: str
    unit_id: str


#: What a unit's record tells one of its routes.
UnitInput = UnitRejected | UnitInDoubt | RejectCleared | UnitTaken | ContainerNamed | ScrapReleased

LineInput = (
    LineChanged
    | RouteAdded
    | RouteCancelRequested
    | UserEscalationCreated
    | RoleChanged
    | EscalationEnded
    | MachineAlertEnded
    | WriteChanged
    | HoldChanged
    | HoldDecided
    | MaterialChanged
    | OrderChanged
    | ContainerCloseRequested
    | UnitMade
    | SerialRepeated
    | UnitInput
)

#: A line's key, and an input for it.
AddressedInput = tuple[str, LineInput]
