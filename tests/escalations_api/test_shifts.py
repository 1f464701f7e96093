"""Shifts on the time axis, and the stops and totals that follow from a machine's modes."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from escalations_api.domain import downtime, oee
from escalations_api.domain.calendar import Calendar
from escalations_api.domain.shifts import CalendarVersion, PlannedTime, Schedule

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


def shift(name, start, end, *breaks, **fields):
    return {
        "name": name,
        "from": start,
        "to": end,
        "breaks": [{"from": a, "to": b} for a, b in breaks],
    } | fields


THREE = [
    shift("Early", "06:00", "14:00"),
    shift("Late", "14:00", "22:00"),
    shift("Night", "22:00", "06:00", ("01:45", "02:15"), ("02:30", "02:45")),
]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def version(shifts, zone="UTC", saved="2026-01-01"):
    return CalendarVersion(utc(saved), Calendar.model_validate({"timeZone": zone, "shifts": shifts}))


def hours(periods):
    return [(each.shift, each.start.hour, each.end.hour) for each in periods]


@pytest.mark.parametrize(
    ("zone", "moment", "start", "length"),
    [
        ("America/Detroit", "2026-03-08 06:00", "2026-03-08 03:00", 7),
        ("America/Detroit", "2026-11-01 06:00", "2026-11-01 02:00", 9),
        ("Europe/Madrid", "2026-03-29 00:00", "2026-03-28 21:00", 7),
        ("Europe/Madrid", "2026-10-25 00:00", "2026-10-24 20:00", 9),
    ],
)
def test_a_night_shift_follows_the_clock_change_and_keeps_its_breaks(zone, moment, start, length):
    schedule = Schedule([version(THREE, zone)])
    [night] = schedule.periods(utc(moment), utc(moment) + MINUTE)
    assert (night.shift, night.start, night.end) == ("Night", utc(start), utc(start) + length * HOUR)
    assert PlannedTime([night]).between(night.start, night.end) == length * HOUR - 45 * MINUTE
    [day] = schedule.groups(night.start, night.end, "day")
    assert day[-1].end - day[0].start == (16 + length) * HOUR


@pytest.mark.parametrize(
    "zone", ["America/Santiago", "Australia/Lord_Howe", "Europe/London", "Asia/Kathmandu"]
)
@pytest.mark.parametrize("change", ["00:30", "01:30", "02:15"])
def test_a_years_periods_leave_no_gap_when_shifts_change_in_a_skipped_or_repeated_hour(zone, change):
    shifts = [shift("A", change, "03:00"), shift("B", "15:00", change, days=["fri", "sat"])]
    periods = Schedule([version(shifts, zone)]).periods(utc("2026-01-01"), utc("2027-01-01"))
    assert all(a.start < a.end == b.start for a, b in pairwise(periods))
    assert sum(each.shift == "B" for each in periods) == 104


def test_a_shift_runs_on_the_days_on_which_it_begins():
    schedule = Schedule([version([shift("Night", "22:00", "06:00", days=["fri"])])])
    saturday = schedule.periods(utc("2026-05-09"), utc("2026-05-10"))
    assert hours(saturday) == [("Night", 22, 6), (None, 6, 0)]
    assert [(str(each.day), bool(each.planned)) for each in saturday] == [
        ("2026-05-08", True),
        ("2026-05-09", False),
    ]


def test_only_the_first_calendar_with_shifts_applies_to_the_past():
    longer = [shift("Early", "06:00", "18:00")]
    schedule = Schedule(
        [version([]), version(THREE, saved="2026-02-01"), version(longer, saved="2026-03-02 10:30:12")]
    )
    assert hours(schedule.periods(utc("2020-01-01 06:00"), utc("2020-01-01 15:00"))) == [
        ("Early", 6, 14),
        ("Late", 14, 22),
    ]
    assert hours(schedule.periods(utc("2026-03-02"), utc("2026-03-02 19:00"))) == [
        ("Night", 22, 6),
        ("Early", 6, 18),
        (None, 18, 0),
    ]


def test_a_site_without_shifts_plans_whole_days():
    [day] = Schedule([version([], "Europe/Madrid")]).periods(utc("2026-03-29 12:00"), utc("2026-03-29 13:00"))
    assert day.planned == ((utc("2026-03-28 23:00"), utc("2026-03-29 22:00")),)


@pytest.mark.parametrize("seed", range(10))
def test_totals_agree_with_a_count_of_every_minute(seed):
    draw, began = random.Random(seed), utc("2026-03-07 11:00")
    periods = Schedule([version(THREE[1:], "America/Detroit")]).periods(began, began + 48 * HOUR)
    modes = {
        began + minute * MINUTE: draw.choice(["running", "running", "idle", "faulted", "unknown"])
        for minute in draw.sample(range(2400), 150)
    }
    known_until = began + 2500 * MINUTE
    spans = downtime.spans_of([(at, modes[at], None) for at in sorted(modes)], known_until)
    splits = [downtime.StopNote(began + n * MINUTE, split=True) for n in sorted(draw.sample(range(2400), 9))]
    stops = downtime.stops_of(spans, splits, PlannedTime(periods), 10 * MINUTE)
    mode = "unknown"
    for period, totals in zip(periods, oee.time_totals(periods, spans, stops), strict=True):
        run = down = 0
        for minute in range((period.end - period.start) // MINUTE):
            at = period.start + minute * MINUTE
            mode = modes.get(at, mode) if at < known_until else "unknown"
            if any(start <= at < end for start, end in period.planned):
                run, down = run + 60 * (mode == "running"), down + 60 * (mode in ("idle", "faulted"))
        assert (totals.run_sec, totals.down_sec) == (run, down)
        assert totals.small_stop_sec + sum(lost for lost, _ in (totals.reasons or {}).values()) == down
