"""A site's calendar: its time zone, and its weekly shifts with their breaks, in local time."""

import functools
import zoneinfo
from itertools import combinations
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from floorline_contracts.base import Input, Name

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)

_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DAY_MINUTES = 24 * 60
_WEEK_MINUTES = 7 * _DAY_MINUTES


@functools.cache
def _zone_names() -> set[str]:
    # These two are files in the zone folder that name no place.
    return zoneinfo.available_timezones() - {"localtime", "Factory"}


def _is_zone(name: str) -> str:
    if name not in _zone_names():
        raise ValueError('must be the name of a time zone, such as "America/Detroit" or "Europe/Madrid"')
    return name


@functools.cache
def _minutes_by_time() -> dict[str, int]:
    return {f"{minute // 60:02}:{minute % 60:02}": minute for minute in range(_DAY_MINUTES + 1)}


def minutes_of(time: str) -> int:
    """The minutes since midnight. `24:00` is midnight too."""
    return _minutes_by_time()[time] % _DAY_MINUTES


def _is_time(text: str) -> str:
    if text not in _minutes_by_time():
        raise ValueError('write a time on the 24-hour clock, such as "06:00" or "22:30"')
    return text


def _short_day(day: object) -> object:
    """Also takes a day's full name, in any case, and its ISO number (1 is Monday)."""
    for number, (short, name) in enumerate(zip(WEEKDAYS, _DAY_NAMES, strict=True), 1):
        if str(day).lower() in (short, name.lower(), str(number)):
            return short
    return day


TimeOfDay = Annotated[str, AfterValidator(_is_time), Field(examples=["06:00"])]


class TimeRange(Input):
    start: TimeOfDay = Field(alias="from")
    end: TimeOfDay = Field(alias="to", description="On the next day, unless it is later than `from`")

    @property
    def minutes(self) -> int:
        return (minutes_of(self.end) - minutes_of(self.start)) % _DAY_MINUTES or _DAY_MINUTES


class Shift(TimeRange):
    name: Name
    days: list[Annotated[Weekday, BeforeValidator(_short_day)]] = Field(
        list(WEEKDAYS), min_length=1, max_length=7, description="The days on which it begins"
    )
    breaks: list[TimeRange] = Field([], max_length=12)

    def minutes_until(self, pause: TimeRange) -> int:
        """How long after the shift's start one of its breaks begins."""
        return (minutes_of(pause.start) - minutes_of(self.start)) % _DAY_MINUTES

    @model_validator(mode="after")
    def _has_its_breaks_inside(self) -> Self:
        self.days = [day for day in WEEKDAYS if day in self.days]
        free_from = 0
        for pause in sorted(self.breaks, key=self.minutes_until):
            named = f"the break from {pause.start} to {pause.end}"
            if self.minutes_until(pause) + pause.minutes > self.minutes or pause.minutes == _DAY_MINUTES:
                raise ValueError(f"{named} is not inside the shift from {self.start} to {self.end}")
            if self.minutes_until(pause) < free_from:
                raise ValueError(f"{named} overlaps another break")
            free_from = self.minutes_until(pause) + pause.minutes
        return self


class Calendar(Input):
    time_zone: Annotated[str, AfterValidator(_is_zone)] = Field(examples=["America/Detroit"])
    shifts: list[Shift] = Field([], max_length=28, description="With none, all of each day is planned")

    @model_validator(mode="after")
    def _has_no_overlap(self) -> Self:
        weekly = [
            (WEEKDAYS.index(day) * _DAY_MINUTES + minutes_of(shift.start), shift)
            for shift in self.shifts
            for day in shift.days
        ]
        for pair in combinations(weekly, 2):
            for (start, earlier), (later_start, later) in (pair, pair[::-1]):
                if (later_start - start) % _WEEK_MINUTES < earlier.minutes:
                    raise ValueError(
                        f'the shift "{later.name}" begins on {_DAY_NAMES[later_start // _DAY_MINUTES]} at'
                        f' {later.start}, before "{earlier.name}" has ended at {earlier.end}'
                    )
        return self
