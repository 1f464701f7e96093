"""Decides when a machine's event happened: by the machine's clock, unless that is known to be wrong."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta

from line_gateway.domain import machine_alerts
from line_gateway.domain.state.line import EventTime, LineState
from line_gateway.domain.state.machine import Machine

MAX_SKEW = timedelta(seconds=5)
#: No machine buffers an event this long. An older time is the date on which a PLC with a dead battery starts.
MAX_EVENT_AGE = timedelta(days=365)


def event_time(line: LineState, machine: Machine, at: datetime | None) -> AbstractContextManager[None]:
    """Sets `line.event_time` while an event is handled. `at` is None if the event's time was unreadable."""
    if at and machine_alerts.CLOCK not in machine.alerts and -MAX_SKEW <= line.now - at <= MAX_EVENT_AGE:
        return handling(line, EventTime(at))
    return handling(line, EventTime(line.now, clock_wrong=True))


@contextmanager
def handling(line: LineState, time: EventTime) -> Iterator[None]:
    line.event_time = time
    try:
        yield
    finally:
        line.event_time = None


def latest_moment(line: LineState) -> datetime:
    """The latest that the event being handled can have happened: whole seconds may have been rounded down."""
    at = line.occurred.at
    return at if at.microsecond else at + timedelta(microseconds=999_999)
