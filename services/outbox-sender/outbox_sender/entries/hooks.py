"""Handles hook-runner's calls and events about entries."""

from floorline_contracts.hooks import AfterHooksNotQueued, History, PastAttempt, ReadHistory
from floorline_contracts.keys import EntryRef
from floorline_runtime.db.database import Database, Tx
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.hooks import KIND_OF_TRANSACTION, hook_target, with_every_field
from outbox_sender.domain.states import transition
from outbox_sender.domain.text import join_sentences
from outbox_sender.entries import store
from outbox_sender.entries.saver import EntrySaver

_MAX_HISTORY = 1000


async def read_history(db: Database, call: ReadHistory) -> History:
    """The latest entries of a kind as hooks see them, for trying a script on real data."""
    limit = min(max(call.limit, 0), _MAX_HISTORY)
    latest = await store.latest(db, call.company_id, KIND_OF_TRANSACTION[call.transaction], limit)
    return History(attempts=list(map(_past_attempt, latest)))


def _past_attempt(entry: Entry) -> PastAttempt:
    base_request = None if entry.base_request is None else with_every_field(entry, entry.base_request)
    return PastAttempt(target=hook_target(entry), result=entry.answer, base_request=base_request)


async def on_after_hooks_not_queued(saver: EntrySaver, tx: Tx, events: list[AfterHooksNotQueued]) -> None:
    """Adds to a sent entry's result that hook-runner could not queue its after hooks."""
    for event in events:
        notes = [
            f"After hook {number} could not be queued, and was set aside for an admin to requeue."
            for number in event.numbers
        ]
        for entry in await store.lock(tx, event.company_id, [EntryRef.parse(event.ref).entry_id]):
            result = join_sentences(entry.result, *notes)
            await saver.save(tx, [transition(entry, entry.state, None, result=result)])
