"""Lets a unit go on once quality has cleared the reject that stopped it."""

from floorline_contracts.phrases import phrase
from line_gateway.domain.inputs import RejectCleared
from line_gateway.domain.routes import bookings, progress, transitions
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route


def on_cleared(line: LineState, route: Route, cleared: RejectCleared) -> None:
    """A reject that was not among those cleared keeps the unit stopped. One that is in rework stays in it."""
    unit_id = cleared.unit_id
    for hop in route.rejects_of(unit_id):
        if hop.job_id in cleared.job_ids:
            hop.units[unit_id].reject_lifted = True
    stop = route.stop_of(unit_id)
    if stop and stop.code == "sender-rejected" and not route.rejects_of(unit_id):
        transitions.leave_stops(
            line, route, [unit_id], phrase("{by} cleared the reject of {unit}.", by=cleared.by, unit=unit_id)
        )
        _go_on(line, route, unit_id)
    progress.advance(line, route)


def _go_on(line: LineState, route: Route, unit_id: str) -> None:
    """Books the steps that were cleared, and sends the unit to the first step that the reject interrupted."""
    for hop in route.path_of(unit_id):
        hop_unit = hop.units[unit_id]
        if hop_unit.status != "arrived" and (not hop_unit.trace or hop_unit.wrong_carrier):
            transitions.leave_hops(line, route, [unit_id], "cancelled", None, from_step=hop.step)
            if unit_id in line.holds:  # its release reopens the hop
                route.units[unit_id].hop, route.units[unit_id].status = hop.index, "held"
            else:
                transitions.reopen_hop(line, route, hop, [unit_id])
            return
        if hop_unit.status != "arrived":  # the machine finished it although its job was being cancelled
            transitions.arrive(line, route, hop, unit_id, hop.station)
        if hop_unit.reject_lifted and not (hop_unit.in_doubt or hop.is_rework):
            bookings.book_production(line, route, hop, unit_id)
    transitions.resume(route, unit_id)
