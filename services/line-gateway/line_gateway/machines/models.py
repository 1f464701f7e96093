"""The API's models of machines, the board and the message log."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from pydantic import Field

from floorline_contracts.base import Input, JsonObject, Key, Model, Name, Slug
from floorline_contracts.line_file import ContainerSize, IdealCycleSec
from floorline_contracts.lines import Material, UnitPlace
from floorline_contracts.mqtt import AlarmLevel, Channel, Mode
from floorline_runtime.db.paging import Correlated
from line_gateway.broker.logins import Credentials
from line_gateway.domain.state.machine import Halt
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


class OrderBody(Input):
    order_ref: Name
    part: Name | None = None
    container_size: ContainerSize | None = Field(None, description="In place of the line file's")
    ideal_cycle_sec: IdealCycleSec | None = Field(None, description="In place of the line file's")


class OrderView(Model):
    order_ref: str
    part: str | None
    container_size: int | None
    ideal_cycle_sec: float | None
    since: datetime
    by: str


class CloseContainerBody(Input):
    unit_id: Name | None = Field(
        None, description="The container that you see. With it, a second tap cannot close the next one"
    )


class CountView(Model):
    good: Decimal
    reject: Decimal


class OpenContainerView(Model):
    unit_id: str
    quantity: int


class ContainerView(OpenContainerView):
    order_ref: str | None
    part: str | None
    materials: list[Material]
    closed_at: datetime | None = Field(description="Null while it is being filled")
    rejected: bool = Field(description="It was closed as a reject")


# Also stored, as `machines.work`: a renamed field here needs a migration.
class MachineWork(Model):
    jobs: list[JobView] = Field([], description="Those that have a place in the machine")
    queue: list[JobView] = Field([], description="The first 10 that wait for a place")
    queue_length: int = 0


class MachineView(MachineWork):
    machine_id: str
    process: str
    takes_jobs: bool = Field(description="False for a machine that only reports")
    role: str | None
    cycle_sec: float
    queue_depth: int | None
    topic: str
    has_credentials: bool
    online: bool
    boot_id: str | None
    mode: Mode | None
    halted: Halt | None = Field(description="It has accepted a `pause` or a `stop`, and has not worked since")
    software: str | None
    recipe: JsonObject | None
    last_seen: datetime | None
    troubles: list[str] = Field(
        description="Any of offline, quiet, clock, gap, reused-seq, stalled-queue, unreadable-result,"
        " unreadable-alarm, unsent-writes, held-material, held-container, count-went-back, count-refused,"
        " missed-lot, late-parts, no-container-size, alarm-flood and message-flood"
    )
    unknown_jobs: list[str] = Field(
        description="Jobs in its state that no row accounts for. They take places"
    )
    alarms: list[AlarmView]
    materials: list[MaterialView] = Field(description="The lots that have been loaded into it")
    order: OrderView | None
    count: CountView = Field(description="The parts that it has counted or made since its order last changed")
    container_size: int | None = Field(description="Its order's, or else the line file's")
    container: OpenContainerView | None = Field(description="The one being filled")
    containers: list[ContainerView] = Field(description="That one, and the last 5 closed, newest first")


class Stage(Model):
    process: str
    machine_ids: list[str] = Field(description="Alternatives, which work side by side")


class MachineCredentials(Credentials):
    broker: str = Field(description="Where machines reach the broker, such as mqtts://HOST:8883")


class LeaderView(Model):
    replica: str
    term: int
    since: datetime


class BoardUnit(UnitPlace):
    waits_for: str | None = Field(description="The machine that has it or is next, if that cannot work now")


class Board(Model):
    line: Line
    leader: LeaderView | None
    machines: list[MachineView]
    stages: list[Stage] = Field(description="The machines by process, in the line file's order")
    running_routes: int = Field(description="Like `units`, it leaves out containers that are being filled")
    routes_left_out: int = Field(description="How many of those, the newest, are not in `units`")
    units: list[BoardUnit] = Field(
        description="Those that have not ended, on the oldest running routes: 200, or about 2 MiB as stored"
    )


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
