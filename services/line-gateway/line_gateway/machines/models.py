from datetime import datetime
from typing import Literal

from pydantic import Field

from floorline_contracts.base import JsonObject, Key, Model, Slug
from floorline_contracts.lines import UnitPlace
from floorline_contracts.mqtt import AlarmLevel, Channel, Mode
from floorline_runtime.db.paging import Correlated
from line_gateway.lines.models import Line


class JobUnit(Model):
    unit_id: str
    state: Literal["due", "arrived", "started", "finished", "rejected", "released", "stopped"]


class Job(Model):
    job_id: str
    route_id: str | None = Field(description="Null for a row that a workflow of yours parked")
    state: Literal["queued", "placed", "sent", "accepted"] = Field(
        description="It waits for a place in the machine's queue, has one, is dispatched, or was accepted"
    )
    recipe: JsonObject | None
    unit_count: int
    units: list[JobUnit] = Field(description="The first 24")
    since: datetime


class Alarm(Model):
    alarm_id: str
    level: AlarmLevel
    text: str
    code: str | None
    since: datetime
    acknowledged_by: str | None


class Work(Model):
    jobs: list[Job] = Field([], description="Those that have a place in the machine")
    queue: list[Job] = Field([], description="The first 10 that wait for a place")
    queue_length: int = 0


class MachineView(Work):
    machine_id: str
    process: str
    role: str
    cycle_sec: float
    queue_depth: int
    topic: str
    has_credentials: bool
    online: bool
    boot_id: str | None
    mode: Mode | None
    software: str | None
    recipe: JsonObject | None
    last_seen: datetime | None
    troubles: list[str] = Field(
        description="Any of offline, quiet, clock, gap, reused-seq, stalled-queue, unreadable-result"
        " and unsent-writes"
    )
    unknown_jobs: list[str] = Field(
        description="Jobs in its state that no row accounts for. They take places"
    )
    alarms: list[Alarm]


class Leader(Model):
    replica: str
    term: int
    since: datetime


class Board(Model):
    line: Line
    leader: Leader | None
    machines: list[MachineView]
    running_routes: int
    units: list[UnitPlace] = Field(description="Those moving or waiting, on the 200 oldest running routes")


class Message(Model):
    id: int
    machine_id: str
    channel: str
    payload: str = Field(description="As it was sent. A malformed one is cut to 4,000 bytes")
    job_id: str | None
    refusal: str | None = Field(description="Why it was refused, or matched nothing")
    correlation_id: str | None
    created_at: datetime


class MessageFilter(Correlated):
    machine_id: Slug | None = None
    channel: Channel | None = None
    job_id: Key | None = None
    refused: bool | None = None
