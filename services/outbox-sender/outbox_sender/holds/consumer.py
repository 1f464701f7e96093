"""Applies the changes to holds that escalations-api publishes."""

from floorline_contracts.holds import HoldChange, UnitsHeld, UnitsReleased
from floorline_runtime.db.database import Tx
from outbox_sender.holds import store
from outbox_sender.holds.acknowledger import HoldAcknowledger
from outbox_sender.holds.statuses import StatusChanges


class HoldConsumer:
    def __init__(self, statuses: StatusChanges, acknowledger: HoldAcknowledger) -> None:
        self._statuses = statuses
        self._acknowledger = acknowledger

    async def on_changes(self, tx: Tx, changes: list[HoldChange]) -> None:
        for change in changes:
            ended = await store.record_change(tx, change)
            if isinstance(change, UnitsReleased):
                await self._statuses.note_earlier_decisions(tx, change)
                released = await store.remove_names(tx, change, None if ended else change.unit_ids)
                await self._statuses.release(tx, change, released)
            elif isinstance(change, UnitsHeld) and not ended:
                replaced = await store.remove_names(tx, change, [unit.unit_id for unit in change.units])
                await store.add_names(tx, change)
                await self._statuses.hold(tx, change)
                await self._statuses.release(tx, change, replaced)
        tx.on_commit(self._acknowledger.wakeup.set)
