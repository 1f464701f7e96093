"""Emits the public events about routes and units, which webhooks and escalations-api receive."""

import zlib
from collections.abc import Iterable

from floorline_contracts.base import JsonObject
from floorline_contracts.floor import FloorEvent, FloorFacts
from floorline_contracts.lines import RouteEvent, RouteFacts, UnitMoved, UnitPlace
from line_gateway.domain.state.line import LineState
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


def _checksum_of_place(route: Route, unit_id: str) -> int:
    unit = route.units[unit_id]
    shown = (
        unit.status,
        unit.station,
        route.next_station(unit_id),
        unit.carrier_id,
        unit.container,
        unit.booking,
    )
    return zlib.crc32(repr(shown).encode())


def note_moves(line: LineState, route: Route, unit_ids: Iterable[str]) -> None:
    """Notes when units moved. `unit.moved` is emitted once a turn, after the event that moved them."""
    for unit_id in unit_ids:
        checksum, noted = _checksum_of_place(route, unit_id), line.changes.moves.get((route.id, unit_id))
        if not noted or noted[0] != checksum:
            line.changes.moves[route.id, unit_id] = (checksum, line.occurred.at)


def emit_unit_changes(line: LineState, route: Route) -> None:
    """Emits `unit.moved` for each unit whose place, status or booking has changed since the last one."""
    for unit_id in route.in_order(route.index.unsaved.units):
        note_moves(line, route, [unit_id])
        checksum, moved_at = line.changes.moves[route.id, unit_id]
        if checksum != route.units[unit_id].announced_checksum:
            route.units[unit_id].announced_checksum = checksum
            place = place_of(route, unit_id, line.file.site_id, line.file.line_id)
            line.emit(UnitMoved, route.correlation_id, at=moved_at, data=place)


def emit_route_event(line: LineState, route: Route, kind: type[RouteEvent]) -> None:
    if route.user_created:
        return
    site_id, line_id = line.file.site_id, line.file.line_id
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
    line.emit(kind, route.correlation_id, data=facts)


def emit_floor_event(
    line: LineState,
    route: Route,
    hop: Hop,
    unit_id: str,
    kind: type[FloorEvent],
    reason: str | None = None,
    measurements: JsonObject | None = None,
) -> None:
    """Emits a floor event. In its terms the process is the operation, and the route is the bundle.

    `measurements` gives those that are too large for the route to keep.
    """
    if hop.observed_only:
        return
    hop_unit, trace = hop.units[unit_id], hop.units[unit_id].trace or {}
    if measurements:
        trace = trace | {"measurements": measurements}
    facts = FloorFacts(
        site_id=line.file.site_id,
        line_id=line.file.line_id,
        station_id=hop.station,
        unit_id=unit_id,
        carrier_id=hop_unit.carrier_id or route.units[unit_id].carrier_id,
        operation_id=hop.process,
        operation_log_id=f"{hop.job_id}/{unit_id}"[-200:],
        order_id=route.order_ref,
        bundle_id=None if route.user_created else route.id,
        operator=hop.worked_by,
        reason=reason,
        recorded_at=line.now,
        clock_wrong=line.occurred.clock_wrong,
        station={"name": hop.station, "role": hop.role, **line.place_facets},
        operation={"name": hop.process, "recipe": hop.recipe},
        operation_log={
            "jobId": hop.job_id,
            "attempt": hop.attempt,
            **{fact: trace[fact] for fact in ("result", "materials", "measurements") if fact in trace},
        },
        bundle=None
        if route.user_created
        else {"name": route.key, "key": route.key, "size": len(route.units)},
    )
    line.emit(kind, route.correlation_id, at=line.occurred.at, data=facts)
