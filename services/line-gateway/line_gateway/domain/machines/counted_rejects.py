"""Scraps counted rejects in batches. Each batch is a unit that is scrapped where it begins."""

from datetime import timedelta
from decimal import Decimal

from line_gateway.domain.machines.containers import new_unit_id
from line_gateway.domain.routes import bookings, origins, progress, transitions
from line_gateway.domain.state.claims import UnitClaim
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.output import RejectBatch

#: The scrap's reason, unless the line's `scrapReasons` has another for it.
SCRAP_REASON = "counted-reject"
_FIRST_WAIT = timedelta(seconds=5)
_INTERVAL = timedelta(minutes=5)
#: With no `scrapContainer`, each batch asks the operator for one.
_INTERVAL_IF_ASKING = timedelta(hours=1)


def add(line: LineState, machine: Machine, quantity: int, order_ref: str | None) -> None:
    output, spec = machine.output, line.specs.get(machine.id)
    if output.rejects and output.rejects.order_ref != order_ref:
        scrap(line, machine)
    if not output.rejects:
        due_at = line.now + _FIRST_WAIT
        if last := output.rejects_scrapped_at:
            due_at = max(due_at, last + (_INTERVAL if spec and spec.scrap_container else _INTERVAL_IF_ASKING))
        output.rejects = RejectBatch(order_ref=order_ref, due_at=due_at)
    output.rejects.quantity += quantity


def scrap(line: LineState, machine: Machine) -> None:
    """Scraps the rejects that have gathered, if there are any."""
    output, spec = machine.output, line.specs.get(machine.id)
    if not (batch := output.rejects):
        return
    output.rejects, output.rejects_scrapped_at = None, line.now
    line.changes.machines.add(machine.id)
    unit_id = new_unit_id("R")
    route = origins.start(line, origins.new_route_id(), machine.id, unit_id, batch.order_ref, goes_on=False)
    line.changes.claims.append(UnitClaim(route.id, unit_id))
    unit = route.units[unit_id]
    unit.quantity, unit.container = Decimal(batch.quantity), spec.scrap_container if spec else None
    unit.is_reject_batch = True
    transitions.end_units(line, route, [unit_id], "scrapped", SCRAP_REASON)
    bookings.book_scrap_in_place(line, route, unit_id, None, SCRAP_REASON, machine.id)
    progress.advance(line, route)
