"""Emits `HoldApplied` for each stored hold, once no call that could move one of its units is under way."""

import asyncio

from floorline_contracts.holds import HoldApplied
from floorline_runtime.clock_steps import DeadlineClock
from floorline_runtime.db.database import Record, Tx
from floorline_runtime.runtime import Runtime
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.holds import names_in
from outbox_sender.holds import store

_POLL_SEC = 2  # for a hold that another replica stored just before it died
_RECHECK_SEC = 0.2

_DUE = "SELECT * FROM holds WHERE ack_due FOR NO KEY UPDATE SKIP LOCKED"

# Until its deadline, a call may still leave a frozen replica, or still be carried out by the ERP.
_MOVES_UNDER_WAY = """
SELECT * FROM entries
WHERE state IN ('sending', 'unconfirmed') AND company_id = $1 AND deadline > now()
  AND kind IN ('container_move', 'master_unit_build')
"""


class HoldAcknowledger:
    def __init__(self, runtime: Runtime, clock: DeadlineClock) -> None:
        self._clock = clock
        self._db = runtime.db
        self._events = runtime.events
        self.wakeup = runtime.workers.every("acknowledging holds", _POLL_SEC, self._acknowledge_all)

    async def _acknowledge_all(self) -> None:
        while await self._db.value("SELECT EXISTS (SELECT FROM holds WHERE ack_due)"):
            await self._clock.now()  # so that a step of the clock does not end a call's deadline early
            async with self._db.transaction() as tx:
                acknowledged = [await self._acknowledge(tx, hold) for hold in await tx.rows(_DUE)]
            if not (acknowledged and all(acknowledged)):
                await asyncio.sleep(_RECHECK_SEC)

    async def _acknowledge(self, tx: Tx, hold: Record) -> bool:
        """Only the moves found at the first look are awaited: a later call is checked against the hold."""
        company_id, earlier = hold["company_id"], hold["awaited_moves"]
        awaited = [
            move.id
            for move in await tx.all(Entry, _MOVES_UNDER_WAY, company_id)
            if (earlier is None or move.id in earlier) and await _may_be_held(tx, move, hold["id"])
        ]
        if awaited != earlier:
            await tx.execute(
                "UPDATE holds SET ack_due = $3, awaited_moves = $4 WHERE (company_id, id) = ($1, $2)",
                *(company_id, hold["id"], bool(awaited), awaited),
            )
        if not awaited:
            applied = HoldApplied(
                company_id=company_id, hold_id=hold["id"], revision=hold["revision"], service="outbox-sender"
            )
            await self._events.add(tx, applied)
        return not awaited


async def _may_be_held(tx: Tx, move: Entry, hold_id: str) -> bool:
    """A master unit may contain anything."""
    return bool(move.master_unit) or await store.covers_any(tx, move.company_id, hold_id, names_in(move))
