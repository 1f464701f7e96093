"""Builds the API's view of a route from its document."""

from datetime import datetime

import msgspec

from floorline_contracts.keys import LineKey
from floorline_contracts.lines import RouteStatus
from line_gateway.domain.state.route import Route
from line_gateway.routes.models import HopView, RouteView, UnitView


def view_of(
    route: Route, line_key: str, status: RouteStatus, created_at: datetime, updated_at: datetime
) -> RouteView:
    _, site_id, line_id = LineKey.parse(line_key)
    codes = {unit_id: stop.code for stop in route.stops for unit_id in stop.units}
    return RouteView(
        id=route.id,
        key=route.key,
        site_id=site_id,
        line_id=line_id,
        status=status,
        stations=route.stations,
        recipes=route.recipes,
        order_ref=route.order_ref,
        units=[
            UnitView(
                **msgspec.structs.asdict(unit),
                unit_id=unit_id,
                next_station=route.next_station(unit_id),
                error_code=codes.get(unit_id),
            )
            for unit_id, unit in route.units.items()
        ],
        hops=[
            HopView(
                job_id=hop.job_id,
                station=hop.station,
                attempt=hop.attempt,
                open=hop.escalation_open,
                opened_at=hop.opened_at,
                row_key=hop.escalation_key or None,
                units={unit_id: hop_unit.status for unit_id, hop_unit in hop.units.items()},
            )
            for hop in route.hops
        ],
        correlation_id=route.correlation_id,
        created_at=created_at,
        updated_at=updated_at,
    )
