"""Routes of units that a machine makes with no job. Such a route begins at that machine, in an origin hop.

An origin hop has no escalation and no dispatch. It gives the unit the holds, stops and bookings of any other.
"""

from floorline_contracts.base import new_id
from floorline_contracts.facts import Work
from floorline_contracts.floor import OperationCompleted
from floorline_contracts.keys import ROUTE_ID_PREFIX
from floorline_contracts.lines import RouteStarted
from line_gateway.domain.routes import progress, public_events, results, transitions
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route, Unit


def new_route_id() -> str:
    return new_id(ROUTE_ID_PREFIX)


def new_work(line: LineState, machine_id: str, route_id: str, **fields: object) -> Work:
    """The work of a route's origin hop. The route need not exist yet."""
    process = spec.process if (spec := line.specs.get(machine_id)) else machine_id
    step = {"station": machine_id, "job_id": transitions.job_id_of(route_id, 0), "process": process}
    return Work.model_validate(step | fields)


def start(
    line: LineState,
    route_id: str,
    machine_id: str,
    unit_id: str,
    order_ref: str | None,
    *,
    goes_on: bool = True,
) -> Route:
    """Starts a route with its unit inside the machine. If it `goes_on`, the machine's `then` follows."""
    spec = line.specs.get(machine_id)
    onward = spec.then if spec and goes_on else []
    recipes = {name: line.specs[name].default_recipe for name in onward if name in line.specs}
    route = line.routes[route_id] = Route(
        id=route_id,
        key=route_id,
        correlation_id=route_id,
        stations=[machine_id, *onward],
        recipes={name: recipe.model_dump() for name, recipe in recipes.items() if recipe},
        order_ref=order_ref,
        units={unit_id: Unit(station=machine_id)},
    )
    hop = transitions.new_hop(line, route, [unit_id], 0, None, 1, None)
    hop.is_origin, hop.by_hand, hop.phase, hop.recipe = True, False, "ended", None
    hop.escalation_key, hop.escalation_open = "", False
    hop.units[unit_id].status, hop.units[unit_id].seen = "arrived", True
    transitions.add_hop(line, route, hop)
    public_events.emit_route_event(line, route, RouteStarted)
    return route


def finish(line: LineState, route: Route, work: Work, *, quantity_unknown: bool = False) -> None:
    """Gives the unit its result, which books it and sends it on, or stops it."""
    hop, [unit_id] = route.hops[0], route.units
    results.record(line, route, hop, unit_id, work, quantity_unknown=quantity_unknown)
    hop.units[unit_id].released = True
    if not hop.units[unit_id].in_doubt:
        public_events.emit_floor_event(
            line, route, hop, unit_id, OperationCompleted, work.reason, work.measurements
        )
    progress.advance(line, route)
