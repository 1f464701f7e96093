"""Converts between instants and a plant's wall-clock time for scripts, whose engine knows no time zones."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from floorline_contracts.base import JsonObject

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_WALL_CLOCK = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,3})?)?)?", re.ASCII)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


def zone_named(name: str) -> ZoneInfo:
    if name.lower() not in _zone_names():
        raise ValueError(f"{name[:60]} is not a time zone. Write one such as America/Chicago")
    return ZoneInfo(_zone_names()[name.lower()])


def plant_zone(zones_by_site: dict[str, str], site_id: str | None) -> str:
    """The site's zone. A write or a move with no site has the one that all the company's sites share."""
    if site_id and site_id not in zones_by_site:
        raise ValueError(f"the site {site_id} has no time zone. Set it in Setup, or give one in the call")
    zones = {zones_by_site[site_id]} if site_id else set(zones_by_site.values())
    if len(zones) != 1:
        raise ValueError("this run has no site, and the company no single time zone. Give one in the call")
    return zones.pop()


def wall_clock(epoch_ms: int, zone: str) -> datetime:
    try:
        local = (_EPOCH + epoch_ms * _MILLISECOND).astimezone(zone_named(zone))
    except OverflowError:
        local = None
    if not local or local.year < 1000:
        raise ValueError("the date must be in the years 1000 to 9999")
    return local


def local_fields(epoch_ms: int, zone: str) -> JsonObject:
    local = wall_clock(epoch_ms, zone)
    return {
        "date": local.date().isoformat(),
        "time": local.time().isoformat("seconds"),
        "iso": local.isoformat(timespec="seconds"),
        **{name: getattr(local, name) for name in ("year", "month", "day", "hour", "minute", "second")},
        "weekday": local.isoweekday(),
        "timeZone": str(local.tzinfo),
    }


def instant_of(text: str, zone: str) -> int:
    """Milliseconds since 1970. As in `Date`, a skipped time moves on, and a repeated one is the first."""
    if not _WALL_CLOCK.fullmatch(text):
        raise ValueError("write a local time such as 2027-03-01 or 2027-03-01T06:00, with no offset")
    return (datetime.fromisoformat(text).replace(tzinfo=zone_named(zone)) - _EPOCH) // _MILLISECOND
