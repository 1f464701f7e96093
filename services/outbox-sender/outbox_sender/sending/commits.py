"""The lanes' commits, shared between them."""

import asyncio
from dataclasses import dataclass

from floorline_contracts.escalations import CreateEscalation
from floorline_runtime.db.database import Tx
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.db.leases import Lease, LeaseLost, still_held
from floorline_runtime.runtime import Runtime
from floorline_runtime.workers import RETRY_SEC, log_failure
from outbox_sender.entries import store
from outbox_sender.entries.models import Entry
from outbox_sender.entries.recorder import Recorder
from outbox_sender.entries.rows import conflict_row
from outbox_sender.entries.states import Change
from outbox_sender.sending import endings
from outbox_sender.sending.endings import Ending, Patience


@dataclass(frozen=True)
class _Decision:
    change: Change
    lease: Lease | None
    revision: int | None


class Commits:
    def __init__(self, runtime: Runtime, recorder: Recorder) -> None:
        self._db = runtime.db
        self._events = runtime.events
        self._recorder = recorder
        self._shared = GroupCommit(runtime.db, self._apply)

    async def decide(self, lease: Lease, change: Change, revision: int | None = None) -> Entry | None:
        """None if the entry or the set-up has changed since it was read. Raises `LeaseLost`."""
        return await self._shared.submit(_Decision(change, lease, revision))

    async def record(self, entry: Entry, ending: Ending, patience: Patience) -> None:
        """Only this replica knows how the call ended, so it outlasts Postgres's absence and its own lease.

        The entry's version and call id guard it in the lease's place.
        """
        change = endings.on_time(entry, ending, patience)
        try:
            if await self._shared.submit(_Decision(change, None, None)):
                return
        except DatabaseDown as error:
            log_failure("recording a call", error)
        await self.record_late(entry, ending, patience)

    async def record_late(self, entry: Entry, ending: Ending, patience: Patience) -> None:
        while True:
            try:
                async with self._db.transaction() as tx:
                    for present in await store.lock(tx, entry.company_id, [entry.id]):
                        await self._reconcile(tx, present, ending, patience)
                return
            except DatabaseDown as error:
                log_failure("recording a call", error)
                await asyncio.sleep(RETRY_SEC)

    async def _reconcile(self, tx: Tx, entry: Entry, ending: Ending, patience: Patience) -> None:
        change, conflict = endings.late(entry, ending, patience)
        if change:
            await self._recorder.apply(tx, change)
        if conflict:
            row = conflict_row(entry, conflict).model_copy(update={"key": ending.call_id})
            await self._events.add(
                tx,
                CreateEscalation(
                    company_id=entry.company_id, correlation_id=entry.correlation_id, escalation=row
                ),
            )

    async def _apply(self, tx: Tx, decisions: list[_Decision]) -> list[Entry | Exception | None]:
        leases = {decision.lease for decision in decisions if decision.lease}
        lost = leases - await still_held(tx, leases) if leases else set()
        standing = [(each.change, each.revision) for each in decisions if each.lease not in lost]
        saved = iter(await self._recorder.try_to_apply(tx, standing))
        return [LeaseLost() if each.lease in lost else next(saved) for each in decisions]
