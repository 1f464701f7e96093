"""Plays one service's part on the real bus, inside the test's own process."""

from floorline_contracts import floor, hooks, lines, rows, writes  # noqa: F401  (so that `Event` has them all)
from floorline_contracts.bus import Event
from floorline_runtime.runtime import Runtime, shared_lineages
from tests.support.waiting import until


class Peer:
    def __init__(self, service, settings):
        self.runtime = Runtime(service, settings)
        self.received = []
        self.runtime.handlers.on(Event, self._receive)

    async def start(self):
        await self.runtime.start(shared_lineages(self.runtime.service))
        await until(lambda: self.runtime.bus.link and self.runtime.leases.present.is_set())

    async def stop(self):
        await self.runtime.workers.drain(5)
        await self.runtime.close()

    async def emit(self, *events):
        async with self.runtime.db.transaction() as tx:
            await self.runtime.events.add(tx, *events)

    def got(self, kind, company_id=None):
        return [e for e in self.received if isinstance(e, kind) and company_id in (None, e.company_id)]

    async def _receive(self, tx, events):
        tx.on_commit(lambda: self.received.extend(events))
