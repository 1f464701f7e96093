"""Stores the changes of any number of lines' turns in one transaction."""

from dataclasses import dataclass

from floorline_runtime.alerts import Alerts
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx
from line_gateway import input_queue
from line_gateway.domain.state.line import LineState, TurnChanges
from line_gateway.machines import store as machines
from line_gateway.routes import store as routes


@dataclass(frozen=True)
class Turn:
    """One round of a leader's loop, ready to be committed."""

    line_key: str
    line: LineState
    changes: TurnChanges
    input_ids: list[int]  # of the inputs that it applied


async def commit_turns(events: Events, alerts: Alerts, tx: Tx, turns: list[Turn]) -> None:
    await input_queue.delete(tx, [input_id for turn in turns for input_id in turn.input_ids])
    await machines.log_messages(tx, [(t.line_key, message) for t in turns for message in t.changes.messages])
    await machines.clear_refusals(tx, [message for t in turns for message in t.changes.matched_messages])
    await machines.save(tx, [(t.line_key, t.line, name) for t in turns for name in t.changes.machines])
    await routes.save(tx, [(t.line_key, route) for t in turns for route in t.changes.routes.values()])
    await events.add(tx, *(event for turn in turns for event in turn.changes.events))
    for turn in turns:
        for key, by, escalation, correlation_id in turn.changes.alerts:
            if escalation:
                await alerts.open(tx, turn.line.company_id, key, escalation, correlation_id=correlation_id)
            else:
                await alerts.close(tx, turn.line.company_id, key, "The cause is gone.", by=by)
