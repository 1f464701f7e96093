"""Saves the lanes' state changes, in a group commit that all lanes share."""

import asyncio
from dataclasses import replace
from functools import partial

from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.db.group_commit import FencedCommit
from floorline_runtime.db.leases import Lease
from floorline_runtime.runtime import Runtime
from floorline_runtime.workers import RETRY_SEC, log_failure
from outbox_sender.domain.calls import CallReport, WaitPolicy, after_call, after_late_call
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.states import StateChange
from outbox_sender.entries import store
from outbox_sender.entries.saver import EntrySaver


class LaneSaver:
    def __init__(self, runtime: Runtime, saver: EntrySaver) -> None:
        self._db = runtime.db.queues
        self._saver = saver
        self._commit = FencedCommit[StateChange, Entry | None](
            runtime.db, partial(saver.save, from_lane=True)
        )

    async def save_fenced(
        self, lease: Lease, change: StateChange, config_revision: int | None = None
    ) -> Entry | None:
        """Saves only while the lane's lease is current, and raises `LeaseLost` otherwise.

        Returns None if the entry has changed since it was read, or `config_revision` is out of date.
        """
        return await self._commit.submit(lease, replace(change, config_revision=config_revision))

    async def save_outcome(self, entry: Entry, report: CallReport, waits: WaitPolicy) -> None:
        """Saves how a call ended. Only this replica knows that, so it is saved even if the lease is lost.

        The entry's version and call id guard against overwriting another replica's or a person's change.
        """
        try:
            if await self._commit.submit(None, after_call(entry, report, waits)):
                return
        except DatabaseDown as error:
            log_failure("recording a call", error)
        await self.save_late_outcome(entry, report, waits)

    async def save_late_outcome(self, entry: Entry, report: CallReport, waits: WaitPolicy) -> None:
        """`save_outcome` for an entry that may have changed. It reads it again, and waits for Postgres."""
        report = replace(report, request=entry.request)
        while True:
            try:
                async with self._db.transaction() as tx:
                    for current in await store.lock(tx, entry.company_id, [entry.id]):
                        change, conflict = after_late_call(current, report, waits)
                        if change:
                            await self._saver.save(tx, [change])
                        if conflict:
                            await self._saver.escalate_conflict(tx, current, conflict, report.call_id)
                return
            except DatabaseDown as error:
                log_failure("recording a call", error)
                await asyncio.sleep(RETRY_SEC)
