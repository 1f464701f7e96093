"""Faults that wait for a job or a unit to strike."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from floorline_contracts.mqtt import TransferError

#: The moment at which a fault strikes.
Kind = Literal["refuse", "withdraw", "in", "wrong-carrier", "reject", "out"]


@dataclass
class Fault:
    kind: Kind
    units: Collection[str] | None = None  # any unit, if None
    reason: str | None = None
    code: TransferError = "jam"
    clears: bool = False  # the units get through after all

    def hits(self, unit_id: str) -> bool:
        return self.units is None or unit_id in self.units


@dataclass
class Faults:
    """Each strikes once, at the first chance."""

    armed: list[Fault] = field(default_factory=list)

    def find(self, kind: Kind, unit_ids: Iterable[str]) -> Fault | None:
        matching = (f for f in self.armed if f.kind == kind and any(map(f.hits, unit_ids)))
        return next(matching, None)

    def take(self, kind: Kind, unit_ids: Iterable[str]) -> Fault | None:
        if fault := self.find(kind, unit_ids):
            self.armed.remove(fault)
        return fault
