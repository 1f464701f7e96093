"""Faults that are armed on a simulated machine, and fire when a matching job or unit comes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from floorline_contracts.mqtt import TransferError
from floorline_sim.line.plc_text import GarbledField

#: What goes wrong. "in" and "out" are failed transfers in that direction.
FaultKind = Literal["refuse", "withdraw", "in", "wrong-carrier", "reject", "garble", "no-result", "out"]


@dataclass
class MachineFault:
    kind: FaultKind
    units: Collection[str] | None = None  # any unit, if None
    reason: str | None = None
    code: TransferError = "jam"
    clears: bool = False  # the units get through a cycle later, with no retry
    garbled: GarbledField | None = None

    def applies_to(self, unit_id: str) -> bool:
        return self.units is None or unit_id in self.units


@dataclass
class ArmedFaults:
    """A machine's pending faults. Each fires once, on the first unit that it applies to."""

    armed: list[MachineFault] = field(default_factory=list)

    def find(self, kind: FaultKind, unit_ids: Iterable[str]) -> MachineFault | None:
        matching = (f for f in self.armed if f.kind == kind and any(map(f.applies_to, unit_ids)))
        return next(matching, None)

    def take(self, kind: FaultKind, unit_ids: Iterable[str]) -> MachineFault | None:
        if fault := self.find(kind, unit_ids):
            self.armed.remove(fault)
        return fault
