"""Decides when a machine's event happened: by the machine's clock, unless that is known to be wrong."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta

from line_gateway.domain import machine_alerts
from line_gateway.domain.state.document import shift
from line_gateway.domain.state.line import EventTime, LineState
from line_gateway.domain.state.machine import Machine

MAX_SKEW = timedelta(seconds=5)
#: No machine buffers an event this long. An older time is the date on which a PLC with a dead battery starts.
MAX_EVENT_AGE = timedelta(days=365)


def event_time(line: LineState, machine: Machine, at: datetime | None) -> AbstractContextManager[None]:
    """Sets `line.event_time` while an event is handled. `at` is None if the event's time was unreadable."""
    if at and machine_alerts.CLOCK not in machine.alerts and -MAX_SKEW <= line.now - at <= MAX_EVENT_AGE:
        time = EventTime(at)
    else:
        time = EventTime(line.now, clock_wrong=True)
    keep_history_before(line, machine, time.at)
    return handling(line, time)


def keep_history_before(line: LineState, machine: Machine, at: datetime) -> None:
    """Moves the times of a machine's lots and orders back to end at `at`, if they reach into the future.

    They do only if the clock has been set back since, which a gateway that was stopped cannot have seen.
    Left as they are, they would give whatever is made next the lot and the order of an earlier time.
    """
    output = machine.output
    lots = [*machine.materials.values(), *machine.unloaded]
    times = [output.counted_through, *output.cuts[-1:], *(lot.until or lot.since for lot in lots)]
    latest = max(filter(None, times), default=line.now)
    if latest <= line.now + MAX_SKEW:
        return
    step = min(at, line.now) - latest
    for lot in lots:
        shift(lot, step, "since", "until")
    for run in output.runs:
        shift(run, step, "since")
    # By identity, since the container that was cut short can be one of the closed ones.
    for container in {
        id(each): each for each in (output.container, output.cut_short, *output.closed)
    }.values():
        shift(container, step, "cut")
    shift(output, step, "counted_through")
    shift(machine, step, "lots_known_from")
    output.cuts = [cut + step for cut in output.cuts]
    line.changes.machines.add(machine.id)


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
