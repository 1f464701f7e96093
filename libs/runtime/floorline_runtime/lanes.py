"""Lanes spread ordered work over replicas: each key has one task, on the replica that holds its lease."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from floorline_runtime.bus.signals import Signals
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.leases import Lease, LeaseLost, Leases
from floorline_runtime.logs import log
from floorline_runtime.workers import RETRY_SEC, Wakeup, Workers, log_failure

POLL_SEC = 2.0
#: An idle lane keeps its lease this long, so that occasional work need not acquire it each time.
LINGER_SEC = 10.0


class Lane:
    """One key's task and its lease, as the work function sees them."""

    def __init__(self, key: str, lease: Lease, is_active: Callable[[Lease], bool]) -> None:
        self.key = key
        self.lease = lease
        self.wakeup = Wakeup()
        self.lingering = False
        self._is_active = is_active

    @property
    def active(self) -> bool:
        """False once the service is stopping or the lease is gone: finish the current item, and return."""
        return self._is_active(self.lease)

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
        self._wakeup = Wakeup()
        signals.on(f"lanes.{kind}", self._on_wake)
        workers.run_forever(f"{kind} lanes", self._run, drains=True)

    def wake(self, *keys: str) -> None:
        """Call it after the commit that stored the work. It reaches every replica."""
        self._signals.send(f"lanes.{self.kind}", *keys)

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
        keys = {f"{self.kind}/{key}": key for key in self._wanted if key not in self.running}
        self._wanted = set()
        for lease in await self._leases.acquire(keys):
            key = keys.pop(lease.name)
            self.running[key] = Lane(key, lease, self._is_active)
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
        with suppress(DatabaseDown):
            await self._leases.release(lane.lease)
        del self.running[lane.key]
        if lane.wakeup.is_set():
            self.wake(lane.key)
