"""The batching window for routine events, which decides when committed events wake the relay.

Each batch costs the relay, the broker and every subscriber a commit, however few events it has. So a
busy service lets its routine events collect for a moment, and a quiet one sends them at once.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence

from floorline_contracts.bus import Event
from floorline_contracts.escalations import CreateAhead, CreateEscalation
from floorline_runtime.bus.calls import Calls

WINDOW_SEC = 0.2
#: A service is busy after a second with routine events of this many correlation ids. One route's events,
#: however many, follow from each other, so waiting would slow that route and batch little.
BUSY_CORRELATIONS = 15
_STAYS_BUSY_SEC = 2


class Traffic:
    """Tells from a service's routine events whether it is busy."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._second = 0
        self._correlation_ids: set[str | None] = set()
        self._busy_until = 0

    def count(self, correlation_ids: Iterable[str | None]) -> None:
        if (second := int(self._clock())) != self._second:
            if len(self._correlation_ids) >= BUSY_CORRELATIONS:
                self._busy_until = self._second + 1 + _STAYS_BUSY_SEC
            self._second, self._correlation_ids = second, set()
        self._correlation_ids.update(correlation_ids)

    def is_busy(self) -> bool:
        return self._clock() < self._busy_until


class RoutineWindow:
    def __init__(self, traffic: Traffic, calls: Calls, wake_relay: Callable[[], object]) -> None:
        self._traffic = traffic
        self._calls = calls
        self._wake_relay = wake_relay
        self._closing: asyncio.TimerHandle | None = None

    def on_committed(self, events: Sequence[Event]) -> None:
        """In a busy service a new escalation goes ahead as a call, and so overtakes the routine events."""
        self._traffic.count(event.correlation_id for event in events if event.is_routine())
        if not self._traffic.is_busy():
            self._close()
            return
        urgent = [event for event in events if not event.is_routine()]
        if ahead := [event for event in urgent if isinstance(event, CreateEscalation)]:
            self._calls.tell("escalations-api", CreateAhead(requests=ahead))
        if len(urgent) > len(ahead):
            self._close()
        elif self._closing is None:
            self._closing = asyncio.get_running_loop().call_later(WINDOW_SEC, self._close)

    def _close(self) -> None:
        """The relay takes every event that is waiting, so each topic keeps its order."""
        if self._closing:
            self._closing.cancel()
            self._closing = None
        self._wake_relay()
