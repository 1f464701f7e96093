"""The API's models of routes."""

from datetime import datetime
from decimal import Decimal

from pydantic import Field

from floorline_contracts.base import Input, JsonObject, Key, Model, Name, Quantity, Slug
from floorline_contracts.lines import RouteStatus, UnitStatus
from floorline_contracts.mqtt import MAX_UNITS, ErrorCode
from floorline_runtime.db.paging import Correlated

MAX_STATIONS = 100


class NewUnit(Input):
    unit_id: Name
    carrier_id: Name | None = None
    container: Name | None = Field(None, description="Its serial number in the ERP, which scrap is booked on")
    quantity: Quantity = Decimal(1)


class ChosenRecipe(Input):
    id: Name
    version: Name


class NewRoute(Input):
    key: Key = Field(description="Sending the same route again gives the one that was already started")
    site_id: Slug
    line_id: Slug
    stations: list[Name] = Field(
        min_length=1, max_length=MAX_STATIONS, description="Machine ids, or people's roles"
    )
    units: list[NewUnit] = Field(min_length=1, max_length=MAX_UNITS)
    order_ref: Name | None = None
    recipes: dict[Name, ChosenRecipe] = Field({}, description="By machine id")
    correlation_id: Key | None = None


class UnitView(Model):
    unit_id: str
    status: UnitStatus
    carrier_id: str | None
    container: str | None
    quantity: Decimal
    station: str | None = Field(description="Where it is, or last was")
    next_station: str | None
    error_code: ErrorCode | None = Field(description="Why it is waiting")
    booking: JsonObject | None = Field(description="Its scrap write: `{writeId, state, result}`")


class HopView(Model):
    row_key: str | None = Field(description="Null where a machine made the unit with no job")
    job_id: str
    station: str
    attempt: int
    open: bool
    units: dict[str, str] = Field(description="By unit: `due`, `arrived`, or the code of what stopped it")
    opened_at: datetime


class RouteView(Model):
    id: str
    key: str
    site_id: str
    line_id: str
    status: RouteStatus
    stations: list[str]
    recipes: dict[str, JsonObject]
    order_ref: str | None
    units: list[UnitView]
    hops: list[HopView]
    correlation_id: str
    created_at: datetime
    updated_at: datetime


class RouteFilter(Correlated):
    site_id: Slug | None = None
    line_id: Slug | None = None
    status: RouteStatus | None = None
    key: Key | None = None
    unit_id: Name | None = None
    carrier_id: Name | None = None
