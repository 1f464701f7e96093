"""Decides whether this replica may hold leases, and hands lanes over to keep the replicas evenly loaded.

A replica is *available* while it is connected to every server that it needs. One that is not gives its
lanes to those that are. If none is, the server itself is down, and they go on with what they can, such as
timeouts. A replica whose login is refused holds nothing even then.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from floorline_runtime.db.leases import Leases
from floorline_runtime.faults import LOGIN_REFUSED, DependencyFault
from floorline_runtime.lanes import Lanes
from floorline_runtime.logs import log
from floorline_runtime.shares import plan_handovers
from floorline_runtime.workers import Workers

_EVERY_SEC = 2.0
_WHILE_CONNECTING_SEC = 0.05
#: After a server's restart the replicas reconnect a moment apart, which is no reason to move anything.
_GRACE_SEC = 5.0


class Balancer:
    def __init__(self, leases: Leases, faults: Callable[[], list[DependencyFault]], workers: Workers) -> None:
        self.lanes: list[Lanes] = []
        #: Whether this replica has a fault, and has left its work to others that have none.
        self.is_relieved = False
        self._leases = leases
        self._faults = faults
        self._stopping = workers.stopping
        self._may_work: bool | None = None  # None until the first connections are made, or are overdue
        self._grace_ends = 0.0
        workers.run_forever("balancing", self._run, drains=True)

    async def _run(self) -> None:
        self._grace_ends = self._grace_ends or time.monotonic() + _GRACE_SEC
        while not self._stopping.is_set():
            await self._balance()
            with suppress(TimeoutError):
                async with asyncio.timeout(_WHILE_CONNECTING_SEC if self._may_work is None else _EVERY_SEC):
                    await self._stopping.wait()
        self._leases.set_available(False)

    async def _balance(self) -> None:
        faults = self._faults()
        self._leases.set_available(not faults)
        if not faults:
            self._grace_ends, self.is_relieved = time.monotonic() + _GRACE_SEC, False
            self._allow_work(True)
            if self._leases.has_peers:
                await self._share_evenly()
        elif time.monotonic() >= self._grace_ends:
            self.is_relieved = self._leases.has_peers and bool(await self._leases.available_replicas())
            is_refused = any(fault.cause == LOGIN_REFUSED for fault in faults)
            may_work = not (self.is_relieved or is_refused)
            if not may_work and self._may_work is not False:
                log.warning("holding no leases", cause="; ".join(fault.description for fault in faults))
            self._allow_work(may_work)

    def _allow_work(self, may_work: bool) -> None:
        if may_work != self._may_work:
            self._may_work = may_work
            for lanes in self.lanes:
                lanes.set_enabled(may_work)

    async def _share_evenly(self) -> None:
        # A lease in the middle of a handover is counted for nobody, which would skew the plan.
        movable = [lanes for lanes in self.lanes if len(lanes.running) > 1 and not lanes.is_handing_over]
        if not movable:
            return
        available = await self._leases.available_replicas()
        for lanes in movable:
            plan = plan_handovers(await self._leases.count_held(lanes.kind, available))
            lanes.hand_over([taker for giver, taker in plan if giver == self._leases.holder])
