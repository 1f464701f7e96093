"""Stores the outcomes of any number of lines' turns in one transaction, each fenced by its leader's term."""

from dataclasses import dataclass

from floorline_runtime.alerts import Alerts
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Tx
from floorline_runtime.db.leases import Lease, LeaseLost, still_held
from line_gateway.domain.state.line import Floor, Outcome
from line_gateway.machines import store as machines
from line_gateway.routes import store as routes


@dataclass(frozen=True)
class Turn:
    line: str
    lease: Lease
    floor: Floor
    outcome: Outcome
    inputs: list[int]  # those that it used up


async def commit(events: Events, alerts: Alerts, tx: Tx, turns: list[Turn]) -> list[LeaseLost | None]:
    held = await still_held(tx, [turn.lease for turn in turns])
    standing = [turn for turn in turns if turn.lease in held]
    if used := [input_id for turn in standing for input_id in turn.inputs]:
        await tx.execute("DELETE FROM inputs WHERE id = ANY($1)", used)
    await machines.log(tx, [(t.line, message) for t in standing for message in t.outcome.messages])
    await machines.clear_refusals(tx, [message for turn in standing for message in turn.outcome.matched])
    await machines.save(tx, [(t.line, t.floor, name) for t in standing for name in t.outcome.machines])
    await routes.save(tx, [(t.line, route) for t in standing for route in t.outcome.routes.values()])
    await events.add(tx, *(event for turn in standing for event in turn.outcome.events))
    for turn in standing:
        for cause, by, row, correlation_id in turn.outcome.alerts:
            if row:
                await alerts.open(tx, turn.floor.company_id, cause, row, correlation_id=correlation_id)
            else:
                await alerts.close(tx, turn.floor.company_id, cause, "The cause is gone.", by=by)
    return [None if turn.lease in held else LeaseLost(turn.lease.name) for turn in turns]
