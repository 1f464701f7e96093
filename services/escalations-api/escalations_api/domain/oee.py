"""Overall equipment effectiveness: what a machine did in a period, and the ratios that follow from it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from escalations_api.domain.downtime import RUNNING, MachineStop, ModeSpan
from escalations_api.domain.shifts import PlannedTime, ShiftPeriod
from floorline_contracts.base import JsonObject

#: Stands for the reason of a stop that nobody has explained. No real reason is empty.
NO_REASON = ""


class PeriodTotals(NamedTuple):
    """One machine in one period. Times are seconds of planned time."""

    run_sec: float = 0.0
    down_sec: float = 0.0  # small stops too
    small_stop_sec: float = 0.0
    small_stops: int = 0
    good: Decimal = Decimal()
    reject: Decimal = Decimal()
    ideal_sec: float | None = 0.0  # None if a part had no ideal cycle time
    #: The seconds and the number of the other stops, by reason.
    reasons: dict[str, tuple[float, int]] | None = None


def time_totals(
    periods: Sequence[ShiftPeriod], spans: Sequence[ModeSpan], stops: Sequence[MachineStop]
) -> list[PeriodTotals]:
    """One for each period, without its parts. A stop counts in each period that it takes time from."""
    planned, ends = PlannedTime(periods), [period.end for period in periods]

    def shares(span: ModeSpan) -> Iterator[tuple[int, float]]:
        for index in range(bisect_right(ends, span.start), len(periods)):
            if (period := periods[index]).start >= span.end:
                return
            if share := planned.between(max(span.start, period.start), min(span.end, period.end)):
                yield index, share.total_seconds()

    run = [0.0] * len(periods)
    for span in spans:
        if span.mode == RUNNING:
            for index, seconds in shares(span):
                run[index] += seconds
    losses: list[dict[str | None, tuple[float, int]]] = [{} for _ in periods]
    for stop in stops:
        lost: dict[int, float] = defaultdict(float)
        for span in stop.spans:
            for index, seconds in shares(span):
                lost[index] += seconds
        reason = None if stop.is_small else stop.reason or NO_REASON
        for index, seconds in lost.items():
            before, count = losses[index].get(reason, (0.0, 0))
            losses[index][reason] = (before + seconds, count + 1)
    return [
        PeriodTotals(
            seconds,
            sum(each for each, _ in loss.values()),
            *loss.get(None, (0.0, 0)),
            reasons={reason: each for reason, each in loss.items() if reason is not None} or None,
        )
        for seconds, loss in zip(run, losses, strict=True)
    ]


class PlannedSeconds(NamedTuple):
    whole: float
    so_far: float


def planned_seconds(periods: Sequence[ShiftPeriod], now: datetime) -> list[PlannedSeconds]:
    planned = PlannedTime(periods)
    return [
        PlannedSeconds(
            planned.between(each.start, each.end).total_seconds(),
            planned.between(each.start, min(each.end, now)).total_seconds(),
        )
        for each in periods
    ]


@dataclass(slots=True)
class OeeSum:
    """Adds up periods and machines. One for which a factor has no value stays out of that factor."""

    scheduled_sec: float = 0.0
    planned_sec: float = 0.0
    run_sec: float = 0.0
    down_sec: float = 0.0
    small_stop_sec: float = 0.0
    small_stops: int = 0
    good: Decimal = field(default_factory=Decimal)
    reject: Decimal = field(default_factory=Decimal)
    ideal_sec: float = 0.0
    _observed_planned_sec: float = 0.0  # of the periods in which some of the time is known
    _rated_run_sec: float = 0.0  # of the periods that have an `ideal_sec`
    _too_fast: bool = False

    def add(self, planned: PlannedSeconds, totals: PeriodTotals) -> None:
        run, down, small_stop_sec, small_stops, good, reject, ideal, _ = totals
        self.scheduled_sec += planned.whole
        self.planned_sec += planned.so_far
        self.run_sec += run
        self.down_sec += down
        self.small_stop_sec += small_stop_sec
        self.small_stops += small_stops
        self.good += good
        self.reject += reject
        if run or down:
            self._observed_planned_sec += planned.so_far
            if ideal is not None:
                self.ideal_sec += ideal
                self._rated_run_sec += run
                self._too_fast |= ideal > run + 0.001

    @property
    def is_empty(self) -> bool:
        return not (self.scheduled_sec or self.good or self.reject)

    def as_json(self) -> JsonObject:
        """The fields of `OeeFigures`. A year's report has too many items to build a model for each."""
        parts = self.good + self.reject
        availability = self.run_sec / self._observed_planned_sec if self._observed_planned_sec else None
        performance = self.ideal_sec / self._rated_run_sec if self._rated_run_sec else None
        quality = float(self.good) / float(parts) if parts else None
        oee = None
        if availability is not None and not parts:
            oee = 0.0
        elif availability is not None and performance is not None and quality is not None:
            oee = availability * performance * quality
        return {
            "scheduledSec": self.scheduled_sec,
            "plannedSec": round(self.planned_sec, 3),
            "runSec": round(self.run_sec, 3),
            "downSec": round(self.down_sec, 3),
            "unknownSec": abs(round(self.planned_sec - self.run_sec - self.down_sec, 3)),
            "smallStopSec": round(self.small_stop_sec, 3),
            "smallStops": self.small_stops,
            "idealSec": round(self.ideal_sec, 3),
            "good": self.good,
            "reject": self.reject,
            "availability": availability,
            "performance": performance,
            "quality": quality,
            "oee": oee,
            "performanceOver100": self._too_fast,
        }
