"""What the rules report. The machine's MQTT client gives each event its number and time."""

from dataclasses import dataclass
from typing import Literal

from floorline_contracts.base import JsonObject
from floorline_contracts.lines import Material
from floorline_contracts.mqtt import AlarmLevel, ReportedMode


@dataclass(frozen=True)
class Counted:
    good: int
    reject: int
    measurements: JsonObject | None = None
    #: A lot that has been unloaded, and that some of these parts may have consumed.
    former_lot: Material | None = None


@dataclass(frozen=True)
class ModeChanged:
    mode: ReportedMode
    reason: str | None = None


@dataclass(frozen=True)
class LotChanged:
    material: str
    lot: str | None


@dataclass(frozen=True)
class AlarmRaised:
    alarm_id: str
    level: AlarmLevel
    text: str
    code: str | None = None


@dataclass(frozen=True)
class AlarmCleared:
    alarm_id: str


@dataclass(frozen=True)
class UnitPresented:
    unit_id: str
    request_id: str


@dataclass(frozen=True)
class UnitAdmitted:
    unit_id: str
    job_id: str


@dataclass(frozen=True)
class UnitFinished:
    unit_id: str
    job_id: str | None  # None if the station has no job that let it in
    result: Literal["ok", "reject"]
    measurements: JsonObject | None = None
    reason: str | None = None


@dataclass(frozen=True)
class UnitLeft:
    unit_id: str
    job_id: str


Event = (
    Counted
    | ModeChanged
    | LotChanged
    | AlarmRaised
    | AlarmCleared
    | UnitPresented
    | UnitAdmitted
    | UnitFinished
    | UnitLeft
)
