"""What the runs gave, and how it stands against its target."""

import operator
import statistics
from dataclasses import dataclass, field

HEADING = "| Work | Floorline | Baseline | Its figure | Ratio | Target | Met |\n|---|---|---|---|---|---|---|"

_RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


@dataclass(frozen=True)
class Plan:
    runs: int
    share: float

    def size(self, full):
        return round(full * self.share)


def _digits(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}" if number >= 10 else f"{number:.2f}"


@dataclass
class Figure:
    unit: str
    runs: list[float] = field(default_factory=list)

    @property
    def median(self):
        return statistics.median(self.runs)

    def __str__(self):
        return f"{_digits(self.median)}{self.unit} ({_digits(min(self.runs))} to {_digits(max(self.runs))})"


def _row(work, ours, baseline, theirs, ratio, target, met):
    return f"| {work} | {ours} | {baseline} | {theirs} | {ratio} | {target} | {'yes' if met else '**no**'} |"


def compared(work, ours, baseline, theirs, relation, bound):
    ratio = ours.median / theirs.median
    met = _RELATIONS[relation](ratio, bound)
    return _row(work, ours, baseline, theirs, f"{ratio:.2f}x", f"{relation} {bound:.3g}x", met)


def bounded(work, ours, relation, bound):
    met = _RELATIONS[relation](ours.median, bound)
    return _row(work, ours, "", "", "", f"{relation} {bound:g}{ours.unit}", met)


def p99(samples):
    return statistics.quantiles(samples, n=100, method="inclusive")[-1]
