"""A fact as the production log stores it, and the facts that other services send."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from floorline_contracts.base import JsonObject
from floorline_contracts.facts import Fact, UnitWorked


class FactKind(StrEnum):
    """A fact that another service sends has its event's type as its kind, without `fact.`."""

    WORKED = "worked"
    REWORKED = "reworked"  # a pass after rework has lifted the rejects of some jobs
    SCRAPPED = "scrapped"
    NAMED = "named"
    ESCALATION = "escalation"  # an escalation that names the unit opened, changed hands or ended
    LOTS_GIVEN = "lots-given"  # the answer to an `unknown-lots`
    CORRECTED = "corrected"
    WITHDRAWN = "withdrawn"
    REJECT_CLEARED = "reject-cleared"
    HELD = "held"
    HOLD_RELEASED = "hold-released"
    PACKED = "packed"  # the unit, or a package that it is in, was put into a package
    UNPACKED = "unpacked"
    PRUNED = "pruned"  # stands for the unit's facts up to its time, which retention has removed


@dataclass(slots=True, kw_only=True)
class LoggedFact:
    kind: str
    company_id: str
    unit_id: str
    site_id: str | None
    line_id: str | None
    station: str | None
    by: str
    correlation_id: str | None
    occurred_at: datetime
    recorded_at: datetime
    clock_wrong: bool = False
    step_id: int | None = None  # the work step that it reports or corrects
    body: JsonObject = field(default_factory=dict)  # the kind's own fields, in camelCase


def hashed_id(*names: str) -> int:
    """An id that needs no look-up. It is stored, so it must not change."""
    text = "\t".join(names)
    return int.from_bytes(hashlib.md5(text.encode(), usedforsecurity=False).digest()[:8], signed=True)


def step_id_of(company_id: str, unit_id: str, station: str | None, job: str) -> int:
    """The same for every report of a job."""
    return hashed_id(company_id, unit_id, station or "", job)


def fact_id_of(step_id: int) -> str:
    """A work step's id in the API."""
    return f"fact_{step_id.to_bytes(8, signed=True).hex()}"


def step_id_in(fact_id: str) -> int | None:
    try:
        raw = bytes.fromhex(fact_id.removeprefix("fact_"))
    except ValueError:
        return None
    return int.from_bytes(raw, signed=True) if len(raw) == 8 else None


def without_blanks(body: JsonObject) -> JsonObject:
    """Leaves out what a reader takes for granted, to keep the log small."""
    return {name: value for name, value in body.items() if value not in (None, []) and value is not False}


def from_event(event: Fact) -> LoggedFact:
    body: JsonObject
    if isinstance(event, UnitWorked):
        work = event.work
        step_id = step_id_of(event.company_id, event.unit_id, work.station, work.job_id or event.id)
        # `model_dump` would copy the measurements, which can be thousands of numbers.
        body = work.model_dump(exclude={"measurements", "parts"}) | {
            "measurements": work.measurements,
            "parts": work.parts and work.parts.model_dump(exclude_none=True),
            "operatorRole": event.operator_role if work.lots_unknown else None,
        }
    else:
        step_id, body = None, event.model_dump(exclude=set(Fact.model_fields))
    return LoggedFact(
        kind=event.type.removeprefix("fact."),
        company_id=event.company_id,
        unit_id=event.unit_id,
        site_id=event.site_id,
        line_id=event.line_id,
        station=body.pop("station", None),
        by=event.by,
        correlation_id=event.correlation_id,
        occurred_at=event.occurred_at,
        recorded_at=event.at,
        clock_wrong=event.clock_wrong,
        step_id=step_id,
        body=without_blanks(body),
    )
