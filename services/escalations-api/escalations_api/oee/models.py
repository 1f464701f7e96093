"""The requests and responses of the downtime and OEE endpoints."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal

from pydantic import Field

from escalations_api.domain.shifts import PeriodKind
from escalations_api.trace.models import Report
from floorline_contracts.base import Input, Model, Name, ZonedTime
from floorline_contracts.mqtt import ReportedMode


class MachineFilters(Input):
    site_id: Name
    line_id: Name | None = None
    machine_id: Name | None = None
    since: ZonedTime | None = Field(None, description="By default, only the moment `until`")
    until: ZonedTime | None = Field(None, description="By default now")
    form: Literal["json", "csv"] = Field("json", alias="format")


class PeriodFilters(MachineFilters):
    by: PeriodKind = "shift"


class OeeFilters(PeriodFilters):
    per: Literal["machine", "line"] = "machine"


class SiteReport(Report):
    site_id: str
    time_zone: str
    since: datetime = Field(description="The start of what it covers")
    until: datetime


class OeeFigures(Model):
    scheduled_sec: float = Field(description="The planned time, with that which is still to come")
    planned_sec: float = Field(description="Shift time so far, without breaks")
    run_sec: float
    down_sec: float
    unknown_sec: float
    small_stop_sec: float = Field(description="A part of `downSec`")
    small_stops: int
    ideal_sec: float = Field(description="What its parts take at their ideal cycle times")
    good: Decimal = Field(description="Parts that were good the first time")
    reject: Decimal
    availability: float | None
    performance: float | None
    quality: float | None
    oee: float | None
    performance_over_100: bool = Field(description="In any of its shifts, on any of its machines")


class OeeItem(OeeFigures):
    site_id: str
    line_id: str
    machine_id: str | None = Field(description="Null with `per=line`")
    shift: str | None = Field(description="Null for a day, and for parts that were made between shifts")
    day: date
    start: datetime = Field(alias="from")
    end: datetime = Field(alias="to")


class OeeReport(SiteReport):
    total: OeeFigures
    items: list[OeeItem] = Field(description="Oldest first, then by line and machine")


class ReasonTotal(Model):
    reason: str | None = Field(description="Null for small stops, and for stops that have no reason yet")
    small: bool
    down_sec: float
    stops: int


class ReasonReport(SiteReport):
    items: list[ReasonTotal] = Field(description="Longest first")


class TimelineSpan(Model):
    start: datetime = Field(alias="from")
    end: datetime = Field(alias="to")
    mode: ReportedMode
    hint: str | None = Field(description="The machine's own reason, such as a fault's text")


class Stop(Model):
    id: str
    revision: str = Field(description="Send it back with a change")
    start: datetime = Field(alias="from")
    end: datetime | None = Field(alias="to", description="Null while the machine stands")
    down_sec: float = Field(description="The planned time that it took")
    mode: ReportedMode = Field(description="The machine's mode when it began")
    hint: str | None
    reason: str | None
    reason_by: str | None


class MachineTimeline(Model):
    site_id: str
    line_id: str
    machine_id: str
    reasons: list[str] = Field(description="Those that its line offers")
    may_change: bool = Field(description="Whether you may change its stops")
    spans: list[TimelineSpan] = Field(description="They fill the range, up to now")
    stops: list[Stop] = Field(description="All but the small ones, and those that took no planned time")


class Timeline(SiteReport):
    planned: list[tuple[datetime, datetime]] = Field(description="The intervals of planned time")
    items: list[MachineTimeline]


class ReasonChange(Input):
    revision: Name
    reason: Name


class StopSplit(Input):
    revision: Name
    at: ZonedTime
    reason: Name | None = Field(None, description="Of the later part. By default it keeps the stop's")


class ChangedStops(Model):
    items: list[Stop]
