"""Checks the range of time that a report is asked for."""

from datetime import UTC, datetime, timedelta

from escalations_api.domain.shifts import EARLIEST, LATEST
from floorline_contracts.base import now
from floorline_runtime.problems import Invalid


def checked_range(
    since: datetime | None, until: datetime | None, *, default: timedelta, longest: timedelta
) -> tuple[datetime, datetime]:
    """By default it ends now, and has the length `default`."""
    until = until or now()
    if not EARLIEST <= until < LATEST:
        raise Invalid("until: must be between the years 2000 and 2999.", field="until")
    since = since or until - default
    if not timedelta(0) < until - since <= longest:
        raise Invalid(f"since: must be before `until`, by at most {longest.days} days.", field="since")
    return since.astimezone(UTC), until.astimezone(UTC)
