"""Whatever follows from a route's present state. It runs after every input, so their order matters little."""

from datetime import timedelta

from floorline_contracts.base import JsonObject, duration
from floorline_contracts.escalations import SYSTEM, CreateEscalation, ResolveEscalation
from floorline_contracts.lines import RouteFinished, RouteStarted
from line_gateway.domain.routes import escalations, public_events, transitions
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.route import Hop, Route, Stop

#: Rejects that follow each other this closely share one decision.
GATHER_REJECTS = timedelta(seconds=2)
#: How long a trace waits for a user's workflow to park the next row, before it goes on the last one.
AWAIT_NEXT_ROW = timedelta(minutes=1)


def advance(floor: Floor, route: Route) -> None:
    floor.out.routes[route.id] = route
    floor.alarm_clock.pop(route.id, None)
    if not route.hops and route.status == "running":
        transitions.open_hop(floor, route, route.units, 0, None)
        public_events.of_route(floor, route, RouteStarted)
    hops = [hop for hop in route.hops if not hop.borrowed]
    for hop in hops:
        _stop_dropped_units(floor, route, hop)
    for hop in hops:
        _end_row(floor, route, hop)
        _pass_on(floor, route, hop)
        _free_place(floor, route, hop)
        _record_stranded_traces(floor, route, hop)
    for stop in route.stops:
        if not stop.asks and not _is_gathering(floor, route, stop):
            ask(floor, route, stop)
    _update_status(floor, route)


def ask(floor: Floor, route: Route, stop: Stop) -> None:
    stop.asks += 1
    floor.emit(CreateEscalation, route.correlation_id, escalation=escalations.decision(floor, route, stop))


def _is_gathering(floor: Floor, route: Route, stop: Stop) -> bool:
    sender = route.sender_of(stop)
    return (
        stop.code == "sender-rejected"
        and sender is not None
        and any(part.fate in ("due", "arrived") and not part.trace for part in sender.parts.values())
        and not floor.is_time(route, stop.since + GATHER_REJECTS)
    )


def _stop_dropped_units(floor: Floor, route: Route, hop: Hop) -> None:
    """A unit whose job ended without finishing it must have that step again, not the next one."""
    if hop.phase != "ended" or hop.lost_by is None:
        return
    dropped = [unit_id for unit_id in hop.parts if _depends_on(route, hop, unit_id)]
    if dropped and floor.is_time(route, hop.lost_by):
        transitions.fail(floor, route, hop, dropped, "withdrawn", hop.lost_because)


def _depends_on(route: Route, hop: Hop, unit_id: str) -> bool:
    part = hop.parts[unit_id]
    if part.fate != "arrived":
        return part.fate == "due"
    if part.trace or part.released or route.units[unit_id].status not in transitions.NOT_ENDED:
        return False
    latest = route.hop_of(unit_id)
    onward, stop = latest.parts[unit_id], route.stop_of(unit_id)
    is_rejected = stop is not None and stop.code == "sender-rejected"  # and so must never be offered a retry
    return latest is hop or (latest.sender == hop.n and not onward.seen and not is_rejected)


def _end_row(floor: Floor, route: Route, hop: Hop) -> None:
    if not hop.open or hop.due:
        return
    hop.open = False
    arrived = [unit_id for unit_id, part in hop.parts.items() if part.fate == "arrived"]
    errors = [part.fate for part in hop.parts.values() if part.fate != "arrived"]
    resolution: JsonObject = (
        {"received": False, "errorCode": errors[0]} if errors else {"received": True, "receiver": hop.station}
    )
    by = SYSTEM if hop.by_hand else hop.station
    floor.emit(
        ResolveEscalation,
        route.correlation_id,
        key=hop.row,
        by=by,
        resolution=resolution | {"units": arrived},
    )


def _pass_on(floor: Floor, route: Route, hop: Hop) -> None:
    here = [
        unit_id
        for unit_id, part in hop.parts.items()
        if part.fate == "arrived" and (unit := route.units[unit_id]).hop == hop.n and unit.status == "moving"
    ]
    if hop.open or not here:
        return
    is_last = hop.step + 1 == len(route.stations)
    judge, unjudged = _awaited_verdicts(route, hop, here, is_last=is_last)
    if unjudged:
        hop.verdict_by = hop.verdict_by or floor.now + duration(floor.line.hop_timeout)
        if floor.is_time(route, hop.verdict_by):
            hop.verdict_by = None
            transitions.fail(
                floor, route, judge, unjudged, "handoff-timeout", "It never reported them finished."
            )
        elif not is_last:
            return
    held_back = set(unjudged)
    ready = [unit_id for unit_id in here if unit_id not in held_back]
    if is_last:
        for unit_id in ready:
            route.units[unit_id].status = "done"
    elif ready:
        transitions.open_hop(floor, route, ready, hop.step + 1, hop)


def _awaited_verdicts(route: Route, hop: Hop, here: list[str], *, is_last: bool) -> tuple[Hop, list[str]]:
    """A machine may yet reject a unit. Neither a route's end nor a person's early receipt may outrun that."""
    sender = route.sender_of(hop)
    if route.custom:
        return hop, []
    if not hop.by_hand:
        return hop, [unit_id for unit_id in here if is_last and not hop.parts[unit_id].trace]
    if sender is None:
        return hop, []
    return sender, [unit_id for unit_id in here if not ((p := sender.parts[unit_id]).trace or p.released)]


def _free_place(floor: Floor, route: Route, hop: Hop) -> None:
    if hop.dispatched:
        over = all(p.released or (p.cancel == "accepted" and not p.seen) for p in hop.parts.values())
    else:
        over = hop.phase != "ended" and not hop.due
    if over:
        transitions.end_job(floor, route, hop)


def _record_stranded_traces(floor: Floor, route: Route, hop: Hop) -> None:
    """A trace goes on the row that takes its unit onward. With no such row, it goes on the one before."""
    for unit_id, part in hop.parts.items():
        if not part.trace or part.recorded:
            continue
        if route.custom and not hop.by_hand:
            hop.verdict_by = hop.verdict_by or floor.now + AWAIT_NEXT_ROW
            onward = not floor.is_time(route, hop.verdict_by)
        else:
            unit = route.units[unit_id]
            onward = unit.status == "moving" and unit.hop == hop.n and hop.step + 1 < len(route.stations)
        if not onward:
            transitions.record_release(floor, route, hop, unit_id, hop.row)


def _update_status(floor: Floor, route: Route) -> None:
    if route.custom:
        route.status = "running" if route.hops[-1].open else "finished"
    elif route.status != "cancelled":
        was = route.status
        route.status = (
            "running" if any(u.status in transitions.NOT_ENDED for u in route.units.values()) else "finished"
        )
        if (was, route.status) == ("running", "finished"):
            public_events.of_route(floor, route, RouteFinished)
