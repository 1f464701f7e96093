"""Quality holds. escalations-api decides which units a hold covers, and the other services enforce it."""

from typing import Literal

from pydantic import Field

from floorline_contracts.base import Model
from floorline_contracts.bus import Event, PublicEvent, ServiceName

ReleaseDecision = Literal["use", "rework", "scrap"]

#: If several holds on a unit are released differently, the last of these that any of them chose applies.
BY_SEVERITY: tuple[ReleaseDecision, ...] = ("use", "rework", "scrap")

#: A hold is in force once each of these has applied it.
ENFORCERS: tuple[ServiceName, ...] = ("line-gateway", "outbox-sender")

MAX_UNITS_PER_EVENT = 500


class HeldUnit(Model):
    unit_id: str
    containers: list[str] = []  # the ERP's numbers for it, the present one last
    packages: list[str] = []  # those that it is in, innermost first


class HoldChange(Event):
    """One step in a hold's life. `revision` counts a hold's steps from 1."""

    subject = "holds"

    hold_id: str
    revision: int
    by: str


class UnitsHeld(HoldChange):
    """The hold covers its lot, if it has one, and these units. A unit that is sent again has new names."""

    type = "hold.units-held"

    lot: str | None
    reason: str
    units: list[HeldUnit]


class UnitsReleased(HoldChange):
    type = "hold.units-released"

    decision: ReleaseDecision
    note: str
    unit_ids: list[str]
    ends_hold: bool  # it also releases the lot, and any unit that an enforcer has added by itself
    #: By unit: an earlier hold's decision that still applies to it, as scrap always does.
    earlier_decisions: dict[str, ReleaseDecision] = {}


class ReworkChanged(Event):
    """The production log's word on which units still await the rework that a hold released them for."""

    type = "hold.rework-changed"
    subject = "holds"  # so that it keeps its order with the releases

    awaits_rework: dict[str, bool]  # by unit


class HoldApplied(Event):
    """This service enforces the hold as of this revision: nothing that it does from now on ignores it."""

    type = "hold.applied"
    subject = "hold-acks"

    hold_id: str
    revision: int
    service: ServiceName


class HoldFacts(Model):
    hold_id: str
    lot: str | None = Field(examples=["C-12"])
    reason: str = Field(examples=["The mill reports cracks"])
    by: str = Field(examples=["quinn"])
    unit_count: int
    units: list[str] = Field(description="The first 500. `GET /api/holds/{id}/units` lists them all")


class ReleaseFacts(HoldFacts):
    decision: ReleaseDecision
    note: str
    ended: bool = Field(description="Whether the hold has nothing left")


class HoldPlaced(PublicEvent):
    """Quality has put a lot or some units on hold."""

    type = "hold.placed"
    subject = "hold-events"

    data: HoldFacts


class HoldReleased(PublicEvent):
    """Quality has released some or all of a hold's units."""

    type = "hold.released"
    subject = "hold-events"

    data: ReleaseFacts
