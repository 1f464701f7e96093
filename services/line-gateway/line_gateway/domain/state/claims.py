"""A leader's claim to a unit's id, which the unit's record grants or refuses as the turn commits."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from floorline_contracts.base import JsonObject


class MadeReport(Struct, kw_only=True, forbid_unknown_fields=True):
    """What a `made` event said. It is stored in an input."""

    work: JsonObject
    quantity_unknown: bool
    order_ref: str | None
    occurred_at: datetime
    clock_wrong: bool


class UnitClaim(NamedTuple):
    route_id: str
    unit_id: str
    #: Given if a machine chose the id, and the route waits for the claim. An id of Floorline's own is new.
    report: MadeReport | None = None
