"""The soak's verdict: whether a measure is as low at the end of a run as it was at the start."""

import statistics
from dataclasses import dataclass

#: Of the run. Pools, caches and the interpreter's arenas fill meanwhile.
WARM_UP_SHARE = 0.2
MIN_SAMPLES = 5


@dataclass(frozen=True)
class Allowance:
    """A measure is flat if it grows by no more than `share` of itself plus `margin`."""

    unit: str
    share: float
    margin: float


MEMORY = Allowance("MB", 0.05, 5)
CONNECTIONS = Allowance("", 0.1, 4)
LATENCY = Allowance("ms", 0.25, 20)


@dataclass(frozen=True)
class Trend:
    name: str
    allowance: Allowance
    thirds: tuple[float | None, ...]  # None where there are too few samples

    @property
    def verdict(self):
        if None in self.thirds:
            return "too few samples"
        first, _, last = self.thirds
        return "flat" if last <= first * (1 + self.allowance.share) + self.allowance.margin else "grows"

    def __str__(self):
        values = "".join("        -" if value is None else f"{value:9.1f}" for value in self.thirds)
        return f"{self.name:<52}{values} {self.allowance.unit:<3} {self.verdict}"


def trend(name, allowance, samples, began, ended, percentile=50):
    """`samples` are pairs of a time and a value. Each third of the run after the warm-up gets one figure."""
    began += WARM_UP_SHARE * (ended - began)
    thirds = [[], [], []]
    for at, value in samples:
        if began <= at < ended:
            thirds[int(3 * (at - began) / (ended - began))].append(value)
    figures = (
        statistics.quantiles(values, n=100, method="inclusive")[percentile - 1]
        if len(values) >= MIN_SAMPLES
        else None
        for values in thirds
    )
    return Trend(name, allowance, tuple(figures))
