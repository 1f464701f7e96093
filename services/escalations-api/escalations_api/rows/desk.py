"""Every change to a row comes through here, whether a user, a service or the clock asks for it.

A batch inserts its new rows, locks the others, lets the rules decide, and writes everything back with
its history and events. That is a handful of statements for any number of commands, and the locks
are why exactly one of many claims wins.
"""

from collections.abc import Callable, Iterator, Sequence

from escalations_api.rows import store
from escalations_api.rows.actions import AddItem, Change, Command, Park
from escalations_api.rows.batch import Batch, Outcome
from escalations_api.rows.models import Happening, StoredRow
from escalations_api.trace import store as trace_store
from floorline_contracts import escalations as messages
from floorline_contracts.base import now
from floorline_contracts.bus import Event
from floorline_contracts.facets import ROUTE_WORK
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx

_EVENTS: dict[Happening, type[messages.EscalationEvent]] = {
    "parked": messages.EscalationCreated,
    "claimed": messages.EscalationClaimed,
    "released": messages.EscalationReleased,
    "reassigned": messages.EscalationReassigned,
    "resolved": messages.EscalationResolved,
    "cancelled": messages.EscalationCancelled,
    "expired": messages.EscalationExpired,
}


class Desk:
    def __init__(self, events: Events) -> None:
        self._events = events
        #: Each is told of a batch's changes once they are committed.
        self.listeners: list[Callable[[Sequence[Change]], None]] = []

    async def apply(self, tx: Tx, commands: Sequence[Command]) -> list[Outcome]:
        batch = await _gather(tx, commands)
        outcomes = [batch.run(command) for command in commands]
        if changes := batch.changes:
            await store.save(tx, batch.stored, changes)
            await trace_store.add_facts(tx, changes)
            await self._events.add(tx, *(event for change in changes for event in _events(change)))
            tx.on_commit(lambda: [listener(changes) for listener in self.listeners])
        return outcomes


async def _gather(tx: Tx, commands: Sequence[Command]) -> Batch:
    new: dict[tuple[str, str | None], StoredRow] = {}
    for command in commands:
        if isinstance(command.action, Park):
            new.setdefault((command.company_id, command.key), command.action.row)
    inserted = await store.insert(tx, list(new.values()))
    # A user who guessed a service's next key must not get to answer the service's question.
    crowded_out = [row for row in new.values() if row.id not in inserted and row.parker_id is None]
    if await store.take_keys_back(tx, crowded_out):
        inserted |= await store.insert(tx, crowded_out)

    fresh = {key for key, row in new.items() if row.id in inserted}
    keys = {(c.company_id, c.key) for c in commands if c.key and (c.company_id, c.key) not in fresh}
    batch = Batch(await store.lock(tx, {c.id for c in commands if c.id}, keys), inserted, now())
    items = [
        (row.id, command.action.item.key)
        for command in commands
        if isinstance(command.action, AddItem) and (row := batch.find(command)) and row.item_count
    ]
    batch.items = await store.items_among(tx, items)
    return batch


def _events(change: Change) -> Iterator[Event]:
    row = change.row
    common = {"at": change.at, "company_id": row.company_id, "correlation_id": row.correlation_id}
    if change.what in _EVENTS:
        yield _EVENTS[change.what](data=row, **common)
    if change.what == row.status and row.parker_id is None and row.type not in ROUTE_WORK:
        yield messages.AlertEnded(
            key=row.key, resolved_by=row.resolved_by, resolution=row.resolution, **common
        )
