"""Says on a sent entry that hook-runner could not queue its after hooks."""

from floorline_contracts.hooks import AfterHooksNotQueued
from floorline_runtime.db.database import Tx
from outbox_sender.entries import store
from outbox_sender.entries.recorder import Recorder
from outbox_sender.entries.states import joined, to


async def note_not_queued(recorder: Recorder, tx: Tx, events: list[AfterHooksNotQueued]) -> None:
    for event in events:
        notes = [
            f"After hook {number} could not be queued, and was set aside for an admin to requeue."
            for number in event.numbers
        ]
        for entry in await store.lock(tx, event.company_id, [event.ref.partition(":")[2]]):
            await recorder.apply(tx, to(entry, entry.state, None, result=joined(entry.result, *notes)))
