"""Advances a route: takes every step that follows from its current state.

`advance` runs after each change and depends only on the state, so the order of the changes matters little.
"""

from datetime import timedelta

from floorline_contracts.base import JsonObject, duration
from floorline_contracts.escalations import SYSTEM, CreateEscalation, ResolveEscalation
from floorline_contracts.lines import RouteFinished, RouteStarted
from line_gateway.domain.routes import escalations, public_events, transitions
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Hop, Route, Stop

#: Rejects that follow each other this closely share one decision.
REJECT_BATCH_WINDOW = timedelta(seconds=2)
#: How long a result waits for a user's next handoff, before it is recorded on the previous one.
NEXT_HANDOFF_WAIT = timedelta(minutes=1)


def advance(line: LineState, route: Route) -> None:
    """Takes every step that is possible, and marks the route to be saved."""
    line.changes.routes[route.id] = route
    line.recheck_at.pop(route.id, None)
    if not route.hops and route.status == "running":
        transitions.open_hop(line, route, route.units, 0, None)
        public_events.emit_route_event(line, route, RouteStarted)
    hops = [hop for hop in route.hops if not hop.observed_only]
    for hop in hops:
        _stop_dropped_units(line, route, hop)
    for hop in hops:
        _resolve_handoff(line, route, hop)
        _pass_on(line, route, hop)
        _end_job_if_over(line, route, hop)
        _record_stranded_traces(line, route, hop)
    for stop in route.stops:
        if not stop.ask_count and not _awaits_more_rejects(line, route, stop):
            request_decision(line, route, stop)
    _update_status(line, route)


def request_decision(line: LineState, route: Route, stop: Stop) -> None:
    """Creates a `handoff-error` escalation for a stop."""
    stop.ask_count += 1
    line.emit(CreateEscalation, route.correlation_id, escalation=escalations.decision(line, route, stop))


def _awaits_more_rejects(line: LineState, route: Route, stop: Stop) -> bool:
    """Whether to delay a reject's decision briefly, because its job has other unfinished units."""
    sender = route.sender_of(stop)
    return (
        stop.code == "sender-rejected"
        and sender is not None
        and any(
            hop_unit.status in ("due", "arrived") and not hop_unit.trace for hop_unit in sender.units.values()
        )
        and not line.is_due(route, stop.since + REJECT_BATCH_WINDOW)
    )


def _stop_dropped_units(line: LineState, route: Route, hop: Hop) -> None:
    """Stops the units that a lost job did not finish. They need that step again, not the next one."""
    if hop.phase != "ended" or hop.drop_at is None:
        return
    dropped = [unit_id for unit_id in hop.units if _depends_on(route, hop, unit_id)]
    if dropped and line.is_due(route, hop.drop_at):
        transitions.stop_before(line, route, hop, dropped, "withdrawn", hop.drop_reason)


def _depends_on(route: Route, hop: Hop, unit_id: str) -> bool:
    """Whether the unit still needs this hop's job to receive or finish it."""
    hop_unit = hop.units[unit_id]
    if hop_unit.status != "arrived":
        return hop_unit.status == "due"
    if hop_unit.trace or hop_unit.released or route.units[unit_id].status not in transitions.NOT_ENDED:
        return False
    latest = route.hop_of(unit_id)
    onward, stop = latest.units[unit_id], route.stop_of(unit_id)
    # A reject must never be offered a retry.
    is_rejected = stop is not None and stop.code == "sender-rejected"
    return latest is hop or (latest.sender == hop.index and not onward.seen and not is_rejected)


def _resolve_handoff(line: LineState, route: Route, hop: Hop) -> None:
    """Resolves the hop's escalation once none of its units is due."""
    if not hop.escalation_open or hop.due:
        return
    hop.escalation_open = False
    arrived = [unit_id for unit_id, hop_unit in hop.units.items() if hop_unit.status == "arrived"]
    errors = [hop_unit.status for hop_unit in hop.units.values() if hop_unit.status != "arrived"]
    resolution: JsonObject = (
        {"received": False, "errorCode": errors[0]} if errors else {"received": True, "receiver": hop.station}
    )
    by = SYSTEM if hop.by_hand else hop.station
    line.emit(
        ResolveEscalation,
        route.correlation_id,
        key=hop.escalation_key,
        by=by,
        resolution=resolution | {"units": arrived},
    )


def _pass_on(line: LineState, route: Route, hop: Hop) -> None:
    """Once the hop's escalation has ended, opens the next hop for its arrived units, or marks them done."""
    here = [
        unit_id
        for unit_id, hop_unit in hop.units.items()
        if hop_unit.status == "arrived"
        and (unit := route.units[unit_id]).hop == hop.index
        and unit.status == "moving"
    ]
    if hop.escalation_open or not here:
        return
    is_last = hop.step + 1 == len(route.stations)
    reporting_hop, awaited = _awaited_results(route, hop, here, is_last=is_last)
    if awaited:
        hop.result_deadline = hop.result_deadline or line.now + duration(line.file.hop_timeout)
        if line.is_due(route, hop.result_deadline):
            hop.result_deadline = None
            transitions.stop_before(
                line, route, reporting_hop, awaited, "handoff-timeout", "It never reported them finished."
            )
        elif not is_last:
            return
    not_ready = set(awaited)
    ready = [unit_id for unit_id in here if unit_id not in not_ready]
    if is_last:
        for unit_id in ready:
            route.units[unit_id].status = "done"
    elif ready:
        transitions.open_hop(line, route, ready, hop.step + 1, hop)


def _awaited_results(route: Route, hop: Hop, here: list[str], *, is_last: bool) -> tuple[Hop, list[str]]:
    """Returns the units that must wait for a machine's result, and that machine's hop.

    The machine may still reject them. So they wait at a route's last machine, and with a person who received
    them before the machine reported.
    """
    sender = route.sender_of(hop)
    if route.user_created:
        return hop, []
    if not hop.by_hand:
        return hop, [unit_id for unit_id in here if is_last and not hop.units[unit_id].trace]
    if sender is None:
        return hop, []
    return sender, [
        unit_id for unit_id in here if not ((each := sender.units[unit_id]).trace or each.released)
    ]


def _end_job_if_over(line: LineState, route: Route, hop: Hop) -> None:
    if hop.dispatched:
        over = all(
            each.released or (each.cancel == "accepted" and not each.seen) for each in hop.units.values()
        )
    else:
        over = hop.phase != "ended" and not hop.due
    if over:
        transitions.end_job(line, route, hop)


def _record_stranded_traces(line: LineState, route: Route, hop: Hop) -> None:
    """Records a result on its own hop's escalation when no next hop will take the unit.

    Normally a result is recorded on the escalation of the hop that takes the unit onward.
    """
    for unit_id, hop_unit in hop.units.items():
        if not hop_unit.trace or hop_unit.trace_recorded:
            continue
        if route.user_created and not hop.by_hand:
            hop.result_deadline = hop.result_deadline or line.now + NEXT_HANDOFF_WAIT
            onward = not line.is_due(route, hop.result_deadline)
        else:
            unit = route.units[unit_id]
            onward = unit.status == "moving" and unit.hop == hop.index and hop.step + 1 < len(route.stations)
        if not onward:
            transitions.record_release(line, route, hop, unit_id, hop.escalation_key)


def _update_status(line: LineState, route: Route) -> None:
    if route.user_created:
        route.status = "running" if route.hops[-1].escalation_open else "finished"
    elif route.status != "cancelled":
        previous = route.status
        route.status = (
            "running" if any(u.status in transitions.NOT_ENDED for u in route.units.values()) else "finished"
        )
        if (previous, route.status) == ("running", "finished"):
            public_events.emit_route_event(line, route, RouteFinished)
