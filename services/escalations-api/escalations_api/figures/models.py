"""The query and the response of the figures endpoint."""

from datetime import datetime
from decimal import Decimal

from pydantic import Field

from escalations_api.domain.shifts import PeriodKind
from escalations_api.trace.models import Doubt
from floorline_contracts.base import Duration, Input, Model, Name, ZonedTime


class Period(Input):
    since: ZonedTime | None = Field(None, description="By default 8 hours before `until`")
    until: ZonedTime | None = Field(None, description="By default now")
    bucket: Duration = "1h"
    by: PeriodKind | None = Field(None, description="In place of `bucket`: the site's whole shifts or days")
    site_id: Name | None = None
    line_id: Name | None = None
    machine_id: Name | None = None


class Endings(Model):
    """Units by how they left their routes."""

    done: int = 0
    manual: int = 0
    scrapped: int = 0


class Bucket(Endings):
    start: datetime
    shift: str | None = Field(None, description="With `by=shift`. Null between shifts")
    stops: int = 0
    median_answer_sec: float | None = Field(None, description="Of its stops that a person has answered")


class Stops(Model):
    site_id: str | None
    line_id: str | None
    machine: str | None
    cause: str | None
    reason: str | None = Field(description="A reject's or a fault's own")
    count: int


class StandingFault(Model):
    site_id: str
    line_id: str
    machine: str
    cause: str
    reason: str | None
    since: datetime


class Scrap(Model):
    site_id: str | None
    line_id: str | None
    machine: str
    reason: str
    units: int
    quantity: Decimal


class TimeToAnswer(Model):
    """From when a stop was first asked about to a person's last decision on it."""

    answered: int
    unanswered: int = Field(description="Still waiting")
    median_sec: float | None
    p90_sec: float | None
    longest_sec: float | None


class Pending(Model):
    role: str
    count: int
    oldest: datetime


class Figures(Model):
    since: datetime
    until: datetime
    doubts: list[Doubt] = Field(description="Says so if the range reaches into pruned time")
    units: Endings
    buckets: list[Bucket] = Field(description="Oldest first, the empty ones too")
    stops: list[Stops] = Field(description="Most frequent first")
    faulted: list[StandingFault] = Field(description="The machines that stand in a fault now")
    scrap: list[Scrap] = Field(description="Largest quantity first")
    time_to_answer: TimeToAnswer
    pending: list[Pending] = Field(description="The rows that wait now, of those that you may see")
