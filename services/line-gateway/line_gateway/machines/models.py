"""The API's models of machines, the board and the message log."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Input, JsonObject, Key, Model, Name, Slug
from floorline_contracts.lines import UnitPlace
from floorline_contracts.mqtt import AlarmLevel, Channel, Mode
from floorline_runtime.db.paging import Correlated
from line_gateway.lines.models import Line


class JobUnitView(Model):
    unit_id: str
    state: Literal["due", "arrived", "started", "finished", "rejected", "released", "stopped"]


class JobView(Model):
    job_id: str
    route_id: str | None = Field(description="Null for a row that a workflow of yours parked")
    state: Literal["queued", "placed", "sent", "accepted"] = Field(
        description="It waits for a place in the machine's queue, has one, is dispatched, or was accepted"
    )
    recipe: JsonObject | None
    unit_count: int
    units: list[JobUnitView] = Field(description="The first 24")
    since: datetime


class AlarmView(Model):
    alarm_id: str
    level: AlarmLevel
    text: str
    code: str | None
    since: datetime
    acknowledged_by: str | None


class LotBody(Input):
    lot: Name = Field(description="A lot, a unit's id or a container's number")


class MaterialView(Model):
    material: str
    lot: str
    since: datetime
    by: str
    held: bool


# Also stored, as `machines.work`: a renamed field here needs a migration.
class MachineWork(Model):
    jobs: list[JobView] = Field([], description="Those that have a place in the machine")
    queue: list[JobView] = Field([], description="The first 10 that wait for a place")
    queue_length: int = 0


class MachineView(MachineWork):
    machine_id: str
    process: str
    role: str | None
    cycle_sec: float
    queue_depth: int | None
    topic: str
    has_credentials: bool
    online: bool
    boot_id: str | None
    mode: Mode | None
    software: str | None
    recipe: JsonObject | None
    last_seen: datetime | None
    troubles: list[str] = Field(
        description="Any of offline, quiet, clock, gap, reused-seq, stalled-queue, unreadable-result,"
        " unreadable-alarm, unsent-writes and held-material"
    )
    unknown_jobs: list[str] = Field(
        description="Jobs in its state that no row accounts for. They take places"
    )
    alarms: list[AlarmView]
    materials: list[MaterialView] = Field(description="The lots that have been loaded into it")


class LeaderView(Model):
    replica: str
    term: int
    since: datetime


class Board(Model):
    line: Line
    leader: LeaderView | None
    machines: list[MachineView]
    running_routes: int
    units: list[UnitPlace] = Field(description="Those that have not ended, on the 200 oldest running routes")


class MessageView(Model):
    id: int
    machine_id: str
    channel: str
    payload: str = Field(description="As sent, less NUL padding. A malformed one is cut to 4,000 bytes")
    job_id: str | None
    refusal: str | None = Field(description="Why it was refused, or matched nothing")
    repairs: str | None = Field(description="What had to be corrected or dropped to read it")
    correlation_id: str | None
    created_at: datetime


class MessageFilter(Correlated):
    machine_id: Slug | None = None
    channel: Channel | None = None
    job_id: Key | None = None
    refused: bool | None = None
