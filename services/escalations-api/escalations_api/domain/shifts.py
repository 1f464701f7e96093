"""Lays a site's calendars out on the time axis, as shifts, production days and planned time."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import accumulate, groupby
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from escalations_api.domain.calendar import WEEKDAYS, Calendar, Shift, minutes_of

PeriodKind = Literal["shift", "day"]
Interval = tuple[datetime, datetime]

#: No report reaches outside these.
EARLIEST, LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)

_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)
#: Longer than any production day, which ends with the last shift that begins on its date.
_MARGIN = 3 * _DAY


@dataclass(frozen=True, slots=True)
class ShiftPeriod:
    """One run of a shift, the time between two shifts, or a whole day of a site that has no shifts."""

    shift: str | None
    day: date  # the local date on which it begins
    start: datetime
    end: datetime
    planned: tuple[Interval, ...] = ()  # all of it but its breaks. Empty between shifts


class CalendarVersion(NamedTuple):
    saved_at: datetime
    calendar: Calendar


class Schedule:
    """Each calendar applies from the minute after it was saved. The first with shifts also applies before."""

    def __init__(self, versions: Sequence[CalendarVersion]) -> None:
        first = next((n for n, version in enumerate(versions) if version.calendar.shifts), -1)
        versions = versions[first:] or [CalendarVersion(EARLIEST, Calendar(time_zone="UTC"))]
        changes = [each.saved_at.replace(second=0, microsecond=0) + _MINUTE for each in versions[1:]]
        starts, ends = [EARLIEST - 100 * _DAY, *changes], [*changes, LATEST + 100 * _DAY]
        self._versions = list(zip(starts, ends, (each.calendar for each in versions), strict=True))
        self.time_zone = versions[-1].calendar.time_zone

    def periods(self, since: datetime, until: datetime) -> list[ShiftPeriod]:
        """Those that overlap the range, whole and in order. They leave no gap."""
        return [period for [period] in self.groups(since, until, "shift")]

    def groups(self, since: datetime, until: datetime, by: PeriodKind) -> list[list[ShiftPeriod]]:
        """The periods of each shift or production day that overlaps the range."""
        periods = self._lay_out(since - _MARGIN, until + _MARGIN)
        groups = (list(same) for _, same in groupby(periods, lambda p: p.day if by == "day" else p.start))
        return [group for group in groups if group[0].start < until and group[-1].end > since]

    def _lay_out(self, since: datetime, until: datetime) -> list[ShiftPeriod]:
        periods: list[ShiftPeriod] = []
        for start, end, calendar in self._versions:
            start, end = max(start, since), min(end, until)
            own = [_clipped(each, start, end) for each in _periods_of(calendar, start, end)]
            if periods and own and _continues(periods[-1], own[0]):
                before = periods.pop()
                own[0] = replace(before, end=own[0].end, planned=before.planned + own[0].planned)
            periods += own
        return periods


class PlannedTime:
    """Measures how much of any interval is planned production time."""

    def __init__(self, periods: Sequence[ShiftPeriod]) -> None:
        intervals = [interval for period in periods for interval in period.planned]
        self._starts = [start for start, _ in intervals]
        self._ends = [end for _, end in intervals]
        self._before = list(accumulate((end - start for start, end in intervals), initial=timedelta()))

    def between(self, start: datetime, end: datetime) -> timedelta:
        return self._until(end) - self._until(start) if start < end else timedelta()

    def _until(self, moment: datetime) -> timedelta:
        index = bisect_right(self._starts, moment) - 1
        if index < 0:
            return timedelta()
        return self._before[index] + (min(moment, self._ends[index]) - self._starts[index])


def _continues(before: ShiftPeriod, after: ShiftPeriod) -> bool:
    """Whether a shift goes on through a change of calendar."""
    same_kind = before.shift is not None or bool(before.planned) == bool(after.planned)
    return (before.shift, before.day) == (after.shift, after.day) and same_kind


def _clipped(period: ShiftPeriod, start: datetime, end: datetime) -> ShiftPeriod:
    if start <= period.start and period.end <= end:
        return period
    planned = tuple((max(a, start), min(b, end)) for a, b in period.planned if a < end and b > start)
    return replace(period, start=max(period.start, start), end=min(period.end, end), planned=planned)


def _periods_of(calendar: Calendar, since: datetime, until: datetime) -> Iterator[ShiftPeriod]:
    if since >= until:
        return
    zone, shifts = ZoneInfo(calendar.time_zone), sorted(calendar.shifts, key=lambda s: minutes_of(s.start))
    day = (since - _MARGIN).date()
    reached = _moment(zone, day, 0)
    while reached < until:
        periods, midnight = [], _moment(zone, day + _DAY, 0)
        for shift in shifts:
            if WEEKDAYS[day.weekday()] in shift.days:
                run = _run_of(shift, zone, day)
                periods += [ShiftPeriod(None, day, reached, run.start), run]
                reached = run.end
        periods.append(ShiftPeriod(None, day, reached, midnight, () if shifts else ((reached, midnight),)))
        yield from (each for each in periods if max(each.start, since) < min(each.end, until))
        reached, day = max(reached, midnight), day + _DAY


def _run_of(shift: Shift, zone: ZoneInfo, day: date) -> ShiftPeriod:
    """A shift begins and ends by the wall clock. A break keeps its length through a clock change."""
    first_minute = minutes_of(shift.start)
    start, end = _moment(zone, day, first_minute), _moment(zone, day, first_minute + shift.minutes)
    planned, resumed = [], start
    for pause in sorted(shift.breaks, key=shift.minutes_until):
        paused = max(resumed, _moment(zone, day, first_minute + shift.minutes_until(pause)))
        planned.append((resumed, min(paused, end)))
        resumed = paused + pause.minutes * _MINUTE
    planned.append((resumed, end))
    return ShiftPeriod(shift.name, day, start, end, tuple((a, b) for a, b in planned if a < b))


def _moment(zone: ZoneInfo, day: date, minutes: int) -> datetime:
    """The first moment at which the wall clock reads this time, or has skipped past it."""
    wall = datetime.combine(day, time()) + minutes * _MINUTE
    moment = wall.replace(tzinfo=zone).astimezone(UTC)
    while (moment - _MINUTE).astimezone(zone).replace(tzinfo=None) >= wall:
        moment -= _MINUTE
    return moment
