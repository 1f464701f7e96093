"""Executes commands on escalations. Users' requests, services' requests and the timer all end here.

For each batch it inserts the new escalations, locks the existing ones, runs the rules, and writes the
results back with their history, facts and events. That takes a handful of statements for any number of
commands. The row locks ensure that exactly one of many concurrent claims wins.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from escalations_api.domain import rules
from escalations_api.domain.batch import CommandBatch, CommandResult
from escalations_api.domain.commands import AddItem, Create, EscalationChange, EscalationCommand, Resolve
from escalations_api.domain.escalation import HistoryAction, StoredEscalation
from escalations_api.domain.escalation_facts import received_units
from escalations_api.escalations import ladders, recipients, store
from escalations_api.log import holds
from escalations_api.log.writer import ProductionLog
from floorline_contracts import escalations as messages
from floorline_contracts.bus import Event
from floorline_contracts.facets import ROUTE_WORK
from floorline_runtime.bus.events import Events
from floorline_runtime.clock_steps import DeadlineClock
from floorline_runtime.db.database import Tx

_EVENT_TYPES: dict[HistoryAction, type[messages.EscalationEvent]] = {
    "parked": messages.EscalationCreated,
    "claimed": messages.EscalationClaimed,
    "released": messages.EscalationReleased,
    "reassigned": messages.EscalationReassigned,
    "resolved": messages.EscalationResolved,
    "cancelled": messages.EscalationCancelled,
    "expired": messages.EscalationExpired,
}


class CommandExecutor:
    def __init__(self, events: Events, log: ProductionLog, clock: DeadlineClock) -> None:
        self._clock = clock
        self._events = events
        self._log = log
        #: Each is called with a batch's changes after they are committed.
        self.listeners: list[Callable[[Sequence[EscalationChange]], None]] = []

    async def execute(self, tx: Tx, commands: Sequence[EscalationCommand]) -> list[CommandResult]:
        batch = await _insert_and_lock(tx, commands, await self._clock.now())
        await _load_holds(tx, batch, commands)
        results = [batch.run(command) for command in commands]
        if changes := batch.changes:
            await store.save(tx, batch.stored, changes)
            await self._log.record_changes(tx, batch.stored, changes)
            events = [event for change in changes for event in _events_for(change)]
            await self._events.add(tx, *events, *await recipients.emails_for(tx, changes))
            tx.on_commit(lambda: [listener(changes) for listener in self.listeners])
        return results


async def _insert_and_lock(tx: Tx, commands: Sequence[EscalationCommand], now: datetime) -> CommandBatch:
    new: dict[tuple[str, str | None], StoredEscalation] = {}
    for command in commands:
        if isinstance(command.action, Create) and (command.company_id, command.key) not in new:
            created = new[command.company_id, command.key] = command.action.escalation
            if not created.journal:  # it has one if its batch is being tried again
                rules.creation(created, command, []).write_to_journal(created)
    ladder_rules = await ladders.for_new(tx, list(new.values()))
    inserted_ids = await store.insert(tx, list(new.values()))
    # A service's escalation takes its key from a user's. Otherwise a user who guessed the service's next
    # key could create that escalation first, and answer it.
    blocked = [each for each in new.values() if each.id not in inserted_ids and each.creator_id is None]
    if await store.free_keys_taken_by_users(tx, blocked):
        inserted_ids |= await store.insert(tx, blocked)

    inserted_keys = {key for key, escalation in new.items() if escalation.id in inserted_ids}
    keys = {(c.company_id, c.key) for c in commands if c.key and (c.company_id, c.key) not in inserted_keys}
    climbing = [each for each in new.values() if each.id in ladder_rules]
    ids = {c.id for c in commands if c.id} | await ladders.predecessor_ids(tx, climbing)
    batch = CommandBatch(await store.lock(tx, ids, keys), inserted_ids, now)
    batch.ladders = ladder_rules
    item_keys = [
        (escalation.id, command.action.item.key)
        for command in commands
        if isinstance(command.action, AddItem)
        and (escalation := batch.find(command))
        and escalation.journal_full
    ]
    batch.item_keys = await store.existing_item_keys(tx, item_keys)
    return batch


async def _load_holds(tx: Tx, batch: CommandBatch, commands: Sequence[EscalationCommand]) -> None:
    """For users' answers only. A service reports what has happened already, which cannot be refused."""
    received: dict[str, set[str]] = defaultdict(set)
    for command in commands:
        if command.caller and isinstance(command.action, Resolve) and (escalation := batch.find(command)):
            received[command.company_id] |= received_units(escalation, command.action.resolution)
    for company_id, unit_ids in received.items():
        found = await holds.of_units(tx, company_id, unit_ids) if unit_ids else {}
        batch.holds |= {(company_id, unit_id): unit.open for unit_id, unit in found.items() if unit.open}


def _events_for(change: EscalationChange) -> Iterator[Event]:
    escalation = change.escalation
    envelope = {
        "at": change.at,
        "company_id": escalation.company_id,
        "correlation_id": escalation.correlation_id,
    }
    if change.action in _EVENT_TYPES:
        yield _EVENT_TYPES[change.action](data=escalation, **envelope)
    elif change.action == "escalated":
        step = {
            "step": change.detail["step"],
            "stepRole": change.detail["to"],
            "waitedSec": change.detail["waitedSec"],
        }
        data = messages.EscalationAtStep.model_validate(escalation.model_dump() | step)
        yield messages.EscalationEscalated(data=data, **envelope)
    just_ended = change.action == escalation.status
    if just_ended and escalation.creator_id is None and escalation.type not in ROUTE_WORK:
        yield messages.AlertEnded(
            key=escalation.key,
            resolved_by=escalation.resolved_by,
            resolution=escalation.resolution,
            metadata=escalation.metadata,
            awaits_outcome=escalation.outcome == "saved",
            ladder_unfinished=escalation.next_step_at is not None,
            **envelope,
        )
