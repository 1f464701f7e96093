"""Stores the changes of any number of lines' turns in one transaction."""

from dataclasses import dataclass

from floorline_contracts.bus import Event
from floorline_runtime.alerts import Alerts
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx
from line_gateway import input_queue
from line_gateway.domain import units
from line_gateway.domain.inputs import AddressedInput
from line_gateway.domain.state.line import LineState, TurnChanges
from line_gateway.holds.enforcer import HoldEnforcer
from line_gateway.machines import message_log
from line_gateway.machines import store as machines
from line_gateway.routes import store as routes
from line_gateway.units import store as unit_store


@dataclass(frozen=True)
class Turn:
    """One round of a leader's loop, ready to be committed."""

    line_key: str
    line: LineState
    changes: TurnChanges
    input_ids: list[int]  # of the inputs that it applied


async def commit_turns(
    events: Events,
    alerts: Alerts,
    queue: input_queue.InputQueue,
    holds: HoldEnforcer,
    tx: Tx,
    turns: list[Turn],
) -> None:
    await input_queue.delete(tx, [input_id for turn in turns for input_id in turn.input_ids])
    await message_log.add(tx, [(t.line_key, t.changes.messages) for t in turns])
    await message_log.clear_refusals(tx, [message for t in turns for message in t.changes.matched_messages])
    await machines.save(tx, [(t.line_key, t.line, name) for t in turns for name in t.changes.machines])
    await routes.save(tx, [(t.line_key, t.line, t.changes) for t in turns])
    await holds.commit_turns(tx, [(t.line_key, t.line, t.changes) for t in turns])
    kept, queued = await _update_units(tx, turns)
    await events.add(tx, *kept)
    await queue.add(tx, *queued)
    for turn in turns:
        for key, by, escalation, correlation_id in turn.changes.alerts:
            if escalation:
                await alerts.open(tx, turn.line.company_id, key, escalation, correlation_id=correlation_id)
            else:
                await alerts.close(tx, turn.line.company_id, key, "The cause is gone.", by=by)


async def _update_units(tx: Tx, turns: list[Turn]) -> tuple[list[Event], list[AddressedInput]]:
    """Applies the turns to their units' records. Returns the events to store, and inputs to queue."""
    keys = [
        (event.company_id, unit_id)
        for turn in turns
        for event in turn.changes.events
        if (unit_id := units.unit_changed_by(event))
    ]
    claims = [(turn, claim) for turn in turns for claim in turn.changes.claims]
    keys += [(turn.line.company_id, claim.unit_id) for turn, claim in claims]
    async with unit_store.locked(tx, keys) as records:
        queued = [
            each
            for turn, claim in claims
            for each in units.on_claim(records[turn.line.company_id][claim.unit_id], turn.line_key, claim)
        ]
        results = [
            units.apply_turn(t.line_key, t.line, t.changes.events, records[t.line.company_id]) for t in turns
        ]
    queued += [each for _, inputs in results for each in inputs]
    return [event for kept, _ in results for event in kept], queued
