"""Takes units off their route, and keeps the operator's `off-route` escalation true as they move on."""

from datetime import timedelta

from floorline_contracts.base import new_id
from floorline_contracts.escalations import AmendEscalation, CreateEscalation
from line_gateway.domain.routes import escalations, transitions
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import OffRoute, Route

#: An amendment lists every unit, so on a route with more units than this the changes are batched.
MAX_UNITS_AMENDED_AT_ONCE = 25
AMENDMENT_BATCH_WINDOW = timedelta(seconds=2)


def take_off(line: LineState, route: Route, unit_ids: list[str], reason: str) -> None:
    """Ends units as `manual`, with an `off-route` escalation for the operator."""
    transitions.end_units(line, route, unit_ids, "manual", reason)
    off_route = OffRoute(escalation_key=new_id(f"{route.id}-off-route"), reason=reason)
    for unit_id in unit_ids:
        route.units[unit_id].off_route = off_route
    escalation = escalations.off_route(line, route, unit_ids, off_route)
    line.emit(CreateEscalation, route.correlation_id, escalation=escalation)


def on_unit_changed(line: LineState, route: Route, unit_id: str) -> None:
    """Schedules an amendment, because a machine has taken or finished a unit that may be off its route."""
    if off_route := route.units[unit_id].off_route:
        delay = AMENDMENT_BATCH_WINDOW if len(route.units) > MAX_UNITS_AMENDED_AT_ONCE else timedelta()
        route.off_route_amendments.setdefault(off_route.escalation_key, line.now + delay)


def amend_due(line: LineState, route: Route) -> None:
    for key in [key for key, when in route.off_route_amendments.items() if line.is_due(route, when)]:
        del route.off_route_amendments[key]
        listed = {
            unit_id: unit.off_route
            for unit_id, unit in route.units.items()
            if unit.off_route and unit.off_route.escalation_key == key
        }
        amended = escalations.off_route(line, route, list(listed), next(iter(listed.values())))
        line.emit(
            AmendEscalation,
            route.correlation_id,
            key=key,
            description=amended.description,
            metadata=amended.metadata,
        )
