"""Applies quality holds to a line's routes and machines."""

from floorline_contracts import mqtt
from line_gateway.domain.inputs import HoldChanged, HoldDecided
from line_gateway.domain.machines import materials
from line_gateway.domain.routes import held_units, hold_decisions
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.state.holds import HeldNames
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine


def on_changed(line: LineState, change: HoldChanged) -> None:
    names = record(line, change)
    on_decided(line, change)
    advance_routes(line, names)
    for machine in line.machines.values():
        materials.check_holds(line, machine)


def record(line: LineState, change: HoldChanged) -> set[str]:
    """Updates the line's holds, and returns the names that the change concerns."""
    holds, hold_id = line.holds, change.hold_id
    line.changes.hold_revisions.append((hold_id, change.revision))
    names = holds.end(hold_id) if change.ended else holds.open(hold_id, change.lot, change.reason)
    for unit_id, unit_names in change.held.items():
        names |= holds.add(hold_id, unit_id, unit_names)
    for unit_id in change.released:
        names |= holds.release(hold_id, unit_id)
    return names


def on_decided(line: LineState, change: HoldChanged | HoldDecided) -> None:
    for decided in change.decisions:
        route = line.routes[decided.route_id]
        if not route.hops:  # the input that starts it is still to come
            advance(line, route)
        hold_decisions.apply(line, route, decided)
    for decided in change.decisions:
        advance(line, line.routes[decided.route_id])


def advance_routes(line: LineState, names: set[str]) -> None:
    """Stops or resumes the units with these names, on whichever of the line's routes they are."""
    for route in list(line.routes.values()):
        if held_units.touch(
            line, route, names if len(names) < len(route.units) else names & route.units.keys()
        ):
            advance(line, route)


def inherit(line: LineState, machine: Machine, event: mqtt.Finished) -> bool:
    """Holds a unit that has consumed something held, without waiting for the production log to find it.

    A lot that the same step has reported before does not count, since quality may have released the unit
    with that lot in it.
    """
    if not line.holds:
        return False
    lots = {used.lot for used in event.materials}
    for _, hop in line.jobs.get((machine.id, event.job_id), ()):
        if (hop_unit := hop.units.get(event.unit_id)) and hop_unit.trace:
            lots -= {used["lot"] for used in hop_unit.trace["materials"]}
    return inherit_from(line, event.unit_id, lots)


def inherit_from(line: LineState, unit_id: str, lots: set[str]) -> bool:
    """Puts a unit under the holds on these lots. Returns whether any of them is new to it."""
    hold_ids = line.holds.inherited_by(unit_id, lots)
    for hold_id in sorted(hold_ids):
        line.holds.add(hold_id, unit_id, HeldNames())
        line.changes.inherited_holds.append((hold_id, unit_id))
    return bool(hold_ids)


def check_move(line: LineState, machine: Machine, event: mqtt.UnitEvent) -> None:
    """Alerts on an event about a held unit that was not in this machine before."""
    unit_id = event.unit_id
    if unit_id in line.holds and not any(
        (hop_unit := hop.units.get(unit_id)) and (hop_unit.seen or hop_unit.status == "arrived")
        for _, hop in line.jobs.get((machine.id, event.job_id), ())
    ):
        held_units.alert_on_move(line, machine.id, unit_id)
