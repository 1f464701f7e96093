"""What the rest of the plant is told about a route."""

import zlib

from floorline_contracts.floor import FloorEvent, FloorFacts
from floorline_contracts.lines import RouteEvent, RouteFacts, UnitMoved, UnitPlace
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.route import Hop, Route


def place_of(route: Route, unit_id: str, site_id: str, line_id: str) -> UnitPlace:
    unit = route.units[unit_id]
    return UnitPlace(
        unit_id=unit_id,
        route_id=route.id,
        site_id=site_id,
        line_id=line_id,
        order_ref=route.order_ref,
        carrier_id=unit.carrier_id,
        container=unit.container,
        status=unit.status,
        station=unit.station,
        next_station=route.next_station(unit_id),
        booking=unit.booking,
    )


def of_moved_units(floor: Floor, route: Route) -> None:
    for unit_id, unit in route.units.items():
        shown = (unit.status, unit.station, route.next_station(unit_id), unit.carrier_id, unit.booking)
        checksum = zlib.crc32(repr(shown).encode())
        if checksum != unit.told:
            unit.told = checksum
            place = place_of(route, unit_id, floor.line.site_id, floor.line.line_id)
            floor.emit(UnitMoved, route.correlation_id, data=place)


def of_route(floor: Floor, route: Route, kind: type[RouteEvent]) -> None:
    if route.custom:
        return
    site_id, line_id = floor.line.site_id, floor.line.line_id
    facts = RouteFacts(
        route_id=route.id,
        key=route.key,
        site_id=site_id,
        line_id=line_id,
        order_ref=route.order_ref,
        stations=route.stations,
        status=route.status,
        units=[place_of(route, unit_id, site_id, line_id) for unit_id in route.units],
    )
    floor.emit(kind, route.correlation_id, data=facts)


def of_unit(
    floor: Floor, route: Route, hop: Hop, unit_id: str, kind: type[FloorEvent], reason: str | None = None
) -> None:
    """The machine is the station, its process the operation, and the route the bundle."""
    if hop.borrowed:
        return
    part, trace = hop.parts[unit_id], hop.parts[unit_id].trace or {}
    facts = FloorFacts(
        site_id=floor.line.site_id,
        line_id=floor.line.line_id,
        station_id=hop.station,
        unit_id=unit_id,
        carrier_id=part.carrier_id or route.units[unit_id].carrier_id,
        operation_id=hop.process,
        operation_log_id=f"{hop.job_id}/{unit_id}"[-200:],
        order_id=route.order_ref,
        bundle_id=None if route.custom else route.id,
        operator=hop.worked_by,
        reason=reason,
        station={"name": hop.station, "role": hop.role, **floor.place},
        operation={"name": hop.process, "recipe": hop.recipe},
        operation_log={
            "jobId": hop.job_id,
            "attempt": hop.attempt,
            **{fact: trace[fact] for fact in ("result", "materials", "measurements") if fact in trace},
        },
        bundle=None if route.custom else {"name": route.key, "key": route.key, "size": len(route.units)},
    )
    floor.emit(kind, route.correlation_id, data=facts)
