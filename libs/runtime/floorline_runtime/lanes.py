"""Lanes spread ordered work over replicas: each key has one task, on the replica that holds its lease."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable

from floorline_runtime.bus.signals import Signals
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.leases import Lease, LeaseLost, Leases
from floorline_runtime.logs import log
from floorline_runtime.workers import RETRY_SEC, Wakeup, Workers, log_failure

POLL_SEC = 2.0
#: An idle lane keeps its lease this long, so that occasional work need not acquire it each time.
LINGER_SEC = 10.0
#: After a handover the giver leaves the key alone for this long, which covers a lost signal.
_HANDOVER_SEC = 2 * POLL_SEC
#: A younger lane is not handed over, so that short work ends where it began.
_SETTLED_SEC = 3.0


class Lane:
    """One key's task and its lease, as the work function sees them."""

    def __init__(self, key: str, lease: Lease, is_active: Callable[[Lease], bool]) -> None:
        self.key = key
        self.lease = lease
        self.wakeup = Wakeup()
        self.lingering = False
        self.started_at = time.monotonic()
        self.is_leaving = False
        self.successor: int | None = None
        self._is_active = is_active

    @property
    def active(self) -> bool:
        """False once the lease is gone or is to be given up: finish the current item, and return."""
        return not self.is_leaving and self._is_active(self.lease)

    def leave(self, successor: int | None = None) -> None:
        """Ends the lane after its current item. With no `successor`, any replica may take the key."""
        self.is_leaving, self.successor = True, successor
        self.wakeup.set()

    async def pause(self, seconds: float) -> bool:
        """Sleeps until the time is up (False), or the lane is woken (True) or stops being active."""
        return self.active and await self.wakeup.wait(seconds)


class Lanes:
    """`work` does what is waiting under one key, and returns. It is called again after each `wake`.

    `waiting` lists the keys that have work. It is polled, in case a wake-up is lost or a replica dies.
    """

    def __init__(
        self,
        kind: str,
        work: Callable[[Lane], Awaitable[None]],
        waiting: Callable[[], Awaitable[Iterable[str]]],
        leases: Leases,
        signals: Signals,
        workers: Workers,
    ) -> None:
        self.kind = kind
        self.running: dict[str, Lane] = {}
        self._work = work
        self._waiting = waiting
        self._leases = leases
        self._signals = signals
        self._stopping = workers.stopping
        self._tasks: set[asyncio.Task[None]] = set()
        self._wanted: set[str] = set()
        self._leased_elsewhere: set[str] = set()
        self._handed_over: dict[str, float] = {}  # by key, until when it is left to its successor
        self._enabled = False
        self._wakeup = Wakeup()
        signals.on(f"lanes.{kind}", self._on_wake)
        signals.on(f"handovers.{kind}", self._on_handover)
        workers.run_forever(f"{kind} lanes", self._run, drains=True)

    def wake(self, *keys: str) -> None:
        """Call it after the commit that stored the work. It reaches every replica."""
        self._signals.send(f"lanes.{self.kind}", *keys)

    def set_enabled(self, enabled: bool) -> None:
        """While disabled, as it is at first, this replica starts no lanes and ends those that it has."""
        self._enabled = enabled
        self._wakeup.set()
        if not enabled:
            for lane in self.running.values():
                lane.leave()

    @property
    def is_handing_over(self) -> bool:
        return bool(self._handed_over) or any(lane.is_leaving for lane in self.running.values())

    def hand_over(self, successors: list[int]) -> None:
        """Gives one lane to each, the oldest first. A replica may be listed several times."""
        settled = [
            lane for lane in self.running.values() if time.monotonic() > lane.started_at + _SETTLED_SEC
        ]
        for lane, successor in zip(settled, successors, strict=False):
            log.info("handing over", lease=lane.lease.name)
            lane.leave(successor)

    def _on_handover(self, offers: Iterable[str]) -> None:
        """Each offer is a successor and a key. An empty successor stands for every replica."""
        for successor, _, key in (offer.partition(" ") for offer in offers):
            if successor in ("", str(self._leases.holder)):
                self._leased_elsewhere.discard(key)
                self._on_wake([key])

    def _on_wake(self, keys: Iterable[str]) -> None:
        for key in keys:
            if lane := self.running.get(key):
                lane.wakeup.set()
            elif key not in self._leased_elsewhere:
                self._wanted.add(key)
                self._wakeup.set()

    def _is_active(self, lease: Lease) -> bool:
        return self._leases.is_valid(lease) and not self._stopping.is_set()

    async def _run(self) -> None:
        starter = asyncio.create_task(self._start_lanes())
        try:
            await self._stopping.wait()
            starter.cancel()
            self._wake_inactive_lanes()
            await asyncio.gather(*self._tasks)
        finally:
            for task in (starter, *self._tasks):
                task.cancel()

    async def _start_lanes(self) -> None:
        next_poll = 0.0
        while True:
            self._wake_inactive_lanes()
            await self._leases.present.wait()
            try:
                if time.monotonic() >= next_poll:
                    next_poll = time.monotonic() + POLL_SEC
                    self._leased_elsewhere.clear()
                    self._on_wake([key for key in await self._waiting() if not self._is_working(key)])
                if self._enabled:
                    await self._acquire()
            except Exception as error:
                log_failure(f"{self.kind} lanes", error)
            await self._wakeup.wait(next_poll - time.monotonic())

    def _is_working(self, key: str) -> bool:
        return key in self.running and not self.running[key].lingering

    def _wake_inactive_lanes(self) -> None:
        for lane in self.running.values():
            if not lane.active:
                lane.wakeup.set()

    async def _acquire(self) -> None:
        self._handed_over = {key: end for key, end in self._handed_over.items() if time.monotonic() < end}
        wanted = self._wanted.difference(self.running, self._handed_over)
        keys = {f"{self.kind}/{key}": key for key in wanted}
        self._wanted = set()
        for lease in await self._leases.acquire(keys):
            key = keys.pop(lease.name)
            self.running[key] = Lane(key, lease, self._is_active)
            if not self._enabled:  # it was disabled during the statement
                self.running[key].leave()
            task = asyncio.create_task(self._run_lane(self.running[key]), name=lease.name)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._leased_elsewhere.update(keys.values())

    async def _run_lane(self, lane: Lane) -> None:
        try:
            while lane.active:
                lane.lingering = False
                await self._work(lane)
                lane.lingering = True
                if not await lane.pause(LINGER_SEC):
                    break
        except LeaseLost:
            log.info("deposed", lease=lane.lease.name, term=lane.lease.term)
        except Exception as error:
            log_failure(lane.lease.name, error)
            await asyncio.sleep(RETRY_SEC)
        await self._release(lane.lease)
        del self.running[lane.key]
        if lane.is_leaving:
            if lane.successor is not None:
                self._handed_over[lane.key] = time.monotonic() + _HANDOVER_SEC
            self._signals.send(f"handovers.{self.kind}", f"{lane.successor or ''} {lane.key}")
        elif lane.wakeup.is_set():
            self.wake(lane.key)

    async def _release(self, lease: Lease) -> None:
        """Tries until it succeeds, since no other replica can take a lease that is in this one's name."""
        while True:
            try:
                return await self._leases.release(lease)
            except DatabaseDown:
                if not self._is_active(lease):
                    return None
            await asyncio.sleep(RETRY_SEC)
