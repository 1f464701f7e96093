"""What line-gateway tells the others about lines, routes and units."""

from typing import Literal

from floorline_contracts.base import JsonObject, Model, Name
from floorline_contracts.bus import Event, PublicEvent

UnitStatus = Literal["moving", "waiting", "done", "manual", "scrapped"]


class Bot(Model):
    machine_id: str
    role: str


class LineDeclared(Event):
    """These are now the line's machines. Each has a bot account; those of any others are closed."""

    type = "line.declared"
    subject = "lines"

    site_id: str
    line_id: str
    machines: list[Bot]


class Material(Model):
    material: Name
    lot: Name


class TraceEntry(Model):
    """One unit's work at one station: a member of a row's `trace` facet."""

    unit_id: Name
    machine: str | None = None  # the station: a machine's id or a person's role
    job_id: str | None = None
    process: str | None = None
    recipe: JsonObject | None = None
    result: Literal["ok", "reject"] = "ok"
    materials: list[Material] = []
    measurements: JsonObject | None = None
    reason: str | None = None


class UnitPlace(Model):
    unit_id: str
    route_id: str
    site_id: str
    line_id: str
    order_ref: str | None
    carrier_id: str | None
    container: str | None
    status: UnitStatus
    station: str | None  # where it is, or where it last was
    next_station: str | None
    booking: JsonObject | None  # its scrap write: `{writeId, state, result}`


class UnitMoved(PublicEvent):
    """A unit's place, status or scrap booking changed."""

    type = "unit.moved"
    subject = "lines"

    data: UnitPlace
