"""Where the physical units are, between the machines of one line."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from weakref import WeakKeyDictionary

from floorline.machine import Job, Machine
from floorline.machine_rules import Recent


class Floor:
    """A unit that is in no machine, and not on its way through the one before, is brought when asked for.

    That covers a route's first hop, a person's station, and a retry after somebody has cleared a jam.
    """

    def __init__(self) -> None:
        self.machines: dict[str, Machine] = {}
        self._inside: set[str] = set()
        self._rejected_by = Recent[str]()
        self._missed: WeakKeyDictionary[Job, set[str]] = WeakKeyDictionary()
        self._watchers: set[asyncio.Event] = set()

    def can_reach(self, job: Job, unit_id: str) -> bool:
        if unit_id in self._inside or unit_id in self._missed.get(job, ()):
            return False
        if not (sender := self.machines.get(job.order.from_machine or "")):
            return True
        still_due = any(unit_id in other.awaited for other in sender.jobs.values() if other is not job)
        return not still_due and self._rejected_by.get(unit_id) != job.order.from_machine

    def enter(self, unit_id: str) -> None:
        self._inside.add(unit_id)
        self._rejected_by.pop(unit_id, None)
        self.changed()

    def leave(self, unit_id: str) -> None:
        self._inside.discard(unit_id)
        self.changed()

    def reject(self, unit_id: str, machine_id: str) -> None:
        self._rejected_by[unit_id] = machine_id

    def set_aside(self, unit_ids: Iterable[str]) -> None:
        """A person takes units out. They miss the jobs that wait for them now, but a new job gets them."""
        for unit_id in unit_ids:
            for job in self.jobs_awaiting(unit_id):
                self._missed.setdefault(job, set()).add(unit_id)
            self.leave(unit_id)

    def jobs_awaiting(self, unit_id: str) -> list[Job]:
        return [job for m in self.machines.values() for job in m.jobs.values() if unit_id in job.awaited]

    def changed(self) -> None:
        for watcher in self._watchers:
            watcher.set()

    async def until(self, condition: Callable[[], object], patience: float | None = None) -> None:
        """Returns when the condition holds, or when `patience` seconds are up."""
        watcher = asyncio.Event()
        self._watchers.add(watcher)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    while not condition():
                        watcher.clear()
                        await watcher.wait()
        finally:
            self._watchers.remove(watcher)
