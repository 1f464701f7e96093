"""Plays one service's part on the real bus, inside the test's own process."""

from floorline_contracts.bus import Event
from floorline_contracts.catalog import event_classes
from floorline_contracts.escalations import AlertEnded
from floorline_runtime.runtime import Runtime, shared_migration_sets
from tests.support.waiting import until


class Peer:
    def __init__(self, service, settings):
        self.runtime = Runtime(service, settings)
        self.received = []
        for kind in set(event_classes(Event)) - {AlertEnded}:  # that one is the runtime's own
            self.runtime.handlers.on(kind, self._receive)

    async def start(self):
        await self.runtime.start(shared_migration_sets(self.runtime.service))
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
