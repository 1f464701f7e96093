"""Tracks the physical units of a simulated line, so that none is in two machines at once."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from weakref import WeakKeyDictionary

from floorline.machine import Job, Machine
from floorline.machine_rules import BoundedDict


class UnitTracker:
    """Shared by a line's machines. It decides when a unit can arrive, and wakes their work loops.

    A unit arrives at once unless it is inside a machine, or the sending machine still awaits it or has
    rejected it. So a route's first hop, a hop from a person and a retry after a jam need no sender.
    """

    def __init__(self) -> None:
        self.machines: dict[str, Machine] = {}
        self._inside: set[str] = set()
        self._rejected_by = BoundedDict[str]()
        self._missed: WeakKeyDictionary[Job, set[str]] = WeakKeyDictionary()
        self._watchers: set[asyncio.Event] = set()

    def can_arrive(self, job: Job, unit_id: str) -> bool:
        if unit_id in self._inside or unit_id in self._missed.get(job, ()):
            return False
        if not (sender := self.machines.get(job.order.from_machine or "")):
            return True
        still_due = any(unit_id in other.awaited for other in sender.jobs.values() if other is not job)
        return not still_due and self._rejected_by.get(unit_id) != job.order.from_machine

    def enter(self, unit_id: str) -> None:
        self._inside.add(unit_id)
        self._rejected_by.pop(unit_id, None)
        self.notify()

    def leave(self, unit_id: str) -> None:
        self._inside.discard(unit_id)
        self.notify()

    def reject(self, unit_id: str, machine_id: str) -> None:
        self._rejected_by[unit_id] = machine_id

    def set_aside(self, unit_ids: Iterable[str]) -> None:
        """Simulates a person removing units. They never reach the jobs that await them, only later ones."""
        for unit_id in unit_ids:
            for job in self.jobs_awaiting(unit_id):
                self._missed.setdefault(job, set()).add(unit_id)
            self.leave(unit_id)

    def jobs_awaiting(self, unit_id: str) -> list[Job]:
        return [job for m in self.machines.values() for job in m.jobs.values() if unit_id in job.awaited]

    def notify(self) -> None:
        for watcher in self._watchers:
            watcher.set()

    async def until(self, condition: Callable[[], object], timeout_sec: float | None = None) -> None:
        """Returns when the condition is true, or after `timeout_sec`."""
        watcher = asyncio.Event()
        self._watchers.add(watcher)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout_sec):
                    while not condition():
                        watcher.clear()
                        await watcher.wait()
        finally:
            self._watchers.remove(watcher)
