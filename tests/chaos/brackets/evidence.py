"""What is known of the bracket plant, beyond what both plants have."""

import math
from dataclasses import dataclass, field

from tests.chaos.evidence import Evidence, Work

PRESSES = ("press-01", "press-02")
PLC_PRESS = PRESSES[0]
WELDER = "weld-01"
TESTER = "leak-01"
SCRAP_BIN = "SCRAP-BIN"
PARTS_IN_A_COIL = 70


@dataclass
class PressLog:
    """What a press really made. A workcenter books in order, so the ledger says which part went where."""

    name: str
    good: int = 0
    reject: int = 0
    coil_starts: list[int] = field(default_factory=lambda: [0])  # the good parts made before each coil
    booked: int = 0  # good parts

    def coil_named(self, index):
        return f"COIL-{self.name[-1]}-{index}"

    @property
    def coil(self):
        return self.coil_named(len(self.coil_starts) - 1)

    @property
    def is_coil_used_up(self):
        return self.good - self.coil_starts[-1] >= PARTS_IN_A_COIL

    def load_coil(self):
        self.coil_starts.append(self.good)
        return self.coil

    def fill(self, unit, quantity):
        """The next container. Parts that are counted together with a change of coil may get both lots."""
        parts = range(self.booked, self.booked + quantity)
        self.booked = parts.stop
        spans = zip(self.coil_starts, [*self.coil_starts[1:], math.inf], strict=True)
        used = [index for index, (start, end) in enumerate(spans) if start < parts.stop and parts.start < end]
        neighbours = (self.coil_named(used[0] - 1), self.coil_named(used[-1] + 1))
        return Work(
            self.name, unit, lots=tuple(map(self.coil_named, used)), possible_lots=neighbours, parts=parts
        )


@dataclass(frozen=True)
class CoilRecall:
    """A recall that was given as whole, after line-gateway had shown `counted` good parts for the press."""

    press: str
    coil_index: int
    counted: int
    listed: frozenset[str]


@dataclass(frozen=True)
class Entry:
    """A write, as the ERP's ledger has it or as Floorline shows it."""

    id: str
    kind: str
    unit: str | None
    quantity: int
    container: str | None = None  # that it scraps, or that it made
    state: str = "sent"
    has_row: bool = False  # a person has been told that it is unsent or unconfirmed


@dataclass(frozen=True)
class Step:
    """A ladder's step, as a webhook announced it."""

    event_id: str
    row_id: str
    role: str
    at: float


@dataclass
class BracketEvidence(Evidence):
    presses: dict[str, PressLog] = field(default_factory=dict)
    coil_recalls: list[CoilRecall] = field(default_factory=list)
    erp_ledger: list[Entry] = field(default_factory=list)
    writes: list[Entry] = field(default_factory=list)
    scrap_asked_about: set[str] = field(default_factory=set)  # units, on a `scrap-not-booked` row
    ladder: dict[str, float] = field(default_factory=dict)  # by role, in order: after how many seconds
    calls_for_help: dict[str, float] = field(default_factory=dict)  # by row id: when it was first made
    steps: list[Step] = field(default_factory=list)
    emails: dict[str, set[str]] = field(default_factory=dict)  # by role: the message ids
