"""The production log's facts about machines, and the parts that work on named units adds to their counts."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple, Self

from escalations_api.domain.facts import hashed_id, without_blanks
from escalations_api.domain.work import WorkState
from floorline_contracts.base import JsonObject
from floorline_contracts.facts import MachineFact


class MachineFactKind(StrEnum):
    MODE = "mode"
    COUNTED = "counted"
    STOP_REASON = "stop-reason"  # given or changed. It happened at a moment inside the stop
    STOP_SPLIT = "stop-split"


class MachineKey(NamedTuple):
    company_id: str
    site_id: str
    line_id: str
    machine_id: str

    @property
    def id(self) -> int:
        """Its id in the table `machines`."""
        return hashed_id(*self)


@dataclass(slots=True, kw_only=True)
class LoggedMachineFact:
    """As `LoggedFact`, with no unit."""

    kind: str
    company_id: str
    site_id: str
    line_id: str
    station: str
    by: str
    occurred_at: datetime
    recorded_at: datetime
    clock_wrong: bool = False
    body: JsonObject

    @classmethod
    def about(
        cls, machine: MachineKey, kind: str, by: str, at: datetime, recorded_at: datetime, body: JsonObject
    ) -> Self:
        return cls(
            kind=kind,
            company_id=machine.company_id,
            site_id=machine.site_id,
            line_id=machine.line_id,
            station=machine.machine_id,
            by=by,
            occurred_at=at,
            recorded_at=recorded_at,
            body=without_blanks(body),
        )

    @classmethod
    def from_event(cls, event: MachineFact) -> Self:
        machine = MachineKey(event.company_id, event.site_id, event.line_id, event.machine_id)
        kind, body = event.type.removeprefix("fact."), event.model_dump(exclude=set(MachineFact.model_fields))
        fact = cls.about(machine, kind, event.machine_id, event.occurred_at, event.at, body)
        fact.clock_wrong = event.clock_wrong
        return fact

    @property
    def machine(self) -> MachineKey:
        return MachineKey(self.company_id, self.site_id, self.line_id, self.station)


class PartCount(NamedTuple):
    """Parts to add to a machine's count. A correction takes some away."""

    machine: MachineKey
    at: datetime
    good: Decimal
    reject: Decimal
    ideal_cycle_sec: float | None

    @property
    def minute(self) -> datetime:
        """The minute in which they were made. A part that is reported at 14:00:00 was made before 14:00."""
        return (self.at - timedelta(microseconds=1)).replace(second=0, microsecond=0)

    def undone(self) -> "PartCount":
        return self._replace(good=-self.good, reject=-self.reject)


def counted_parts(fact: LoggedMachineFact) -> PartCount:
    good, reject = Decimal(fact.body["good"]), Decimal(fact.body["reject"])
    return PartCount(fact.machine, fact.occurred_at, good, reject, fact.body.get("idealCycleSec"))


def worked_parts(step: WorkState) -> PartCount | None:
    """None for a person's work, a withdrawn step, and one whose result is unknown.

    A reject stays one after it is cleared or reworked, since it was not good the first time.
    """
    basis, fact = step.part_basis, step.origin
    if basis is None or step.withdrawn or step.result == "unknown":
        return None
    quantity = next(each for each in (step.quantity, basis.get("plannedQuantity"), 1) if each is not None)
    parts, none, cycle = Decimal(str(quantity)), Decimal(), basis.get("idealCycleSec")
    return PartCount(
        MachineKey(fact.company_id, fact.site_id or "", fact.line_id or "", fact.station or ""),
        fact.occurred_at,
        *((parts, none) if step.result == "ok" else (none, parts)),
        None if cycle is None else float(cycle),
    )
