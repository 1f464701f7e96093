"""Advances a route: takes every step that follows from its current state.

`advance` runs after each change and depends only on the state, so the order of the changes matters little.
It looks only at the units and hops that have changed.
"""

from datetime import timedelta

from floorline_contracts.base import JsonObject, duration
from floorline_contracts.escalations import SYSTEM, CreateEscalation, ResolveEscalation
from floorline_contracts.lines import RouteFinished, RouteStarted
from floorline_contracts.phrases import phrase
from line_gateway.domain.routes import (
    escalations,
    held_units,
    off_route,
    public_events,
    results,
    rework,
    transitions,
)
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import NOT_ENDED, Hop, Route, Stop

#: Rejects, or results in doubt, that follow each other this closely share one decision.
RESULT_BATCH_WINDOW = timedelta(seconds=2)
#: How long a result waits for a user's next handoff, before it is recorded on the previous one.
NEXT_HANDOFF_WAIT = timedelta(minutes=1)


def advance(line: LineState, route: Route) -> None:
    """Takes every step that is possible, and marks the route to be saved."""
    line.changes.routes[route.id] = route
    if not route.hops and route.status == "running":
        transitions.open_hop(line, route, route.units, 0, None)
        public_events.emit_route_event(line, route, RouteStarted)
    while route.index.units_to_advance or route.index.hops_to_advance:
        unit_ids, hops = _settle(line, route)
        for hop, listed in route.group_by_hop(unit_ids):
            if not hop.observed_only:
                _pass_on(line, route, hop, listed)
                _record_stranded_traces(line, route, hop, listed)
        for hop in hops:
            _end_job_if_over(line, route, hop)
        if not route.user_created:
            public_events.note_moves(line, route, unit_ids)
    for stop in route.stops:
        if not stop.ask_count and not route.is_held(stop) and not _awaits_more_results(line, route, stop):
            request_decision(line, route, stop)
    off_route.amend_due(line, route)
    _update_status(line, route)


def recheck(line: LineState, route: Route, hops: list[Hop]) -> None:
    """Advances a route because a time has come for it, or for the units of these hops."""
    for hop in hops:
        route.index.units_to_advance.update(hop.units)
    advance(line, route)
    for hop in hops:
        if hop.result_deadline and line.is_due(route, hop.result_deadline, hop):
            hop.result_deadline = None


def _settle(line: LineState, route: Route) -> tuple[list[str], list[Hop]]:
    """Stops the changed units that cannot go on, and resolves handoffs. Returns all that has changed.

    This comes before any unit is passed on, so that units which become ready together share their next hop.
    """
    index, unit_ids, hop_indexes = route.index, set[str](), set[int]()
    while index.units_to_advance or index.hops_to_advance:
        changed, index.units_to_advance = route.in_order(index.units_to_advance), set()
        held_units.enforce(line, route, changed)
        for hop, listed in route.group_by_hop(changed):
            _stop_dropped_units(line, route, hop, listed)
            for unit_id in listed:
                if results.is_missing(route, hop, unit_id):
                    results.record_missing(line, route, hop, unit_id)
        for unit_id in changed:
            results.stop_if_in_doubt(line, route, unit_id)
        changed_hops, index.hops_to_advance = sorted(index.hops_to_advance), set()
        for hop_index in changed_hops:
            _resolve_handoff(line, route, route.hops[hop_index])
        unit_ids.update(changed)
        hop_indexes.update(changed_hops)
    return route.in_order(unit_ids), [route.hops[hop_index] for hop_index in sorted(hop_indexes)]


def request_decision(line: LineState, route: Route, stop: Stop) -> None:
    """Creates a `handoff-error` escalation for a stop."""
    stop.ask_count += 1
    line.emit(CreateEscalation, route.correlation_id, escalation=escalations.decision(line, route, stop))


def _awaits_more_results(line: LineState, route: Route, stop: Stop) -> bool:
    """Whether to delay the decision on a result briefly, because its job has other unfinished units."""
    index = stop.failed_hop if stop.is_doubt else stop.sender
    return (
        stop.code in transitions.RESULT_CODES
        and index is not None
        and bool(route.hops[index].unit_sets.unfinished)
        and not line.is_due(route, stop.since + RESULT_BATCH_WINDOW)
    )


def _stop_dropped_units(line: LineState, route: Route, hop: Hop, unit_ids: list[str]) -> None:
    """Stops the units that a lost job did not finish. They need that step again, not the next one."""
    if hop.observed_only or hop.phase != "ended" or hop.drop_at is None:
        return
    dropped = [unit_id for unit_id in unit_ids if _depends_on(route, hop, unit_id)]
    if dropped and line.is_due(route, hop.drop_at, hop):
        transitions.stop_before(line, route, hop, dropped, "withdrawn", hop.drop_reason)


def _depends_on(route: Route, hop: Hop, unit_id: str) -> bool:
    """Whether the unit still needs this hop's job to receive or finish it."""
    hop_unit = hop.units[unit_id]
    if hop_unit.status != "arrived":
        return hop_unit.status == "due"
    if hop_unit.trace or hop_unit.released or route.units[unit_id].status not in NOT_ENDED:
        return False
    latest = route.hop_of(unit_id)
    onward, stop = latest.units[unit_id], route.stop_of(unit_id)
    # A reject must never be offered a retry.
    is_rejected = stop is not None and stop.code == "sender-rejected"
    return latest is hop or (
        latest.sender == hop.index and not (onward.seen or is_rejected or latest.is_rework)
    )


def _resolve_handoff(line: LineState, route: Route, hop: Hop) -> None:
    """Resolves the hop's escalation once none of its units is due."""
    if not hop.escalation_open or hop.unit_sets.due:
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


def _pass_on(line: LineState, route: Route, hop: Hop, unit_ids: list[str]) -> None:
    """Opens the next hop for the units that are ready to leave this one, or marks them done.

    A unit is ready once the station has finished it, or once no other unit is due there.
    """
    here = [
        unit_id
        for unit_id in unit_ids
        if (hop_unit := hop.units[unit_id]).status == "arrived"
        and (hop_unit.trace or not (hop.escalation_open or hop.is_origin))
        and (unit := route.units[unit_id]).hop == hop.index
        and unit.status == "moving"
    ]
    if not here:
        return
    ready = []
    for unit_id in here:
        if awaited := _awaited_job(route, hop, unit_id):
            _await_result(line, route, awaited, unit_id)
        else:
            ready.append(unit_id)
    ready = rework.reopen_interrupted(line, route, ready, hop)
    if hop.is_rework:
        if ready:
            rework.send_back(line, route, ready, hop)
    elif hop.step + 1 == len(route.stations):
        for unit_id in ready:
            route.units[unit_id].status = "done"
    elif ready:
        transitions.open_hop(line, route, ready, hop.step + 1, hop)


def _awaited_job(route: Route, hop: Hop, unit_id: str) -> Hop | None:
    """The hop of the machine whose result the unit must wait for, because it may still be a reject.

    At the end of its route a unit waits for every machine on its path. With a person it waits for the sender.
    """
    if route.user_created or hop.is_rework:
        return None
    if hop.step + 1 == len(route.stations):
        earlier = route.path_of(unit_id)[::-1]
    else:
        earlier = [route.hops[hop.sender]] if hop.by_hand and hop.sender is not None else []
    return next((each for each in earlier if not each.by_hand and not each.units[unit_id].trace), None)


def _await_result(line: LineState, route: Route, awaited: Hop, unit_id: str) -> None:
    """Stops a unit once the job that owes its result has been lost, or silent for `hopTimeout`."""
    deadline = awaited.result_deadline or line.now + duration(line.file.hop_timeout)
    awaited.result_deadline = deadline
    latest = route.hop_of(unit_id)
    is_lost = awaited.phase == "ended" and awaited.drop_at and line.is_due(route, awaited.drop_at, awaited)
    if not is_lost and not line.is_due(route, deadline, awaited):
        return
    if is_lost or not (latest is awaited or (latest.by_hand and latest.sender == awaited.index)):
        # It has gone on to other stations, so it was probably worked.
        results.record_missing(line, route, awaited, unit_id)
    else:
        detail = phrase("It never reported them finished.")
        transitions.stop_before(line, route, awaited, [unit_id], "handoff-timeout", detail)


def _end_job_if_over(line: LineState, route: Route, hop: Hop) -> None:
    remaining = hop.unit_sets.in_job if hop.dispatched else hop.unit_sets.due
    if hop.phase != "ended" and not remaining:
        transitions.end_job(line, route, hop)


def _record_stranded_traces(line: LineState, route: Route, hop: Hop, unit_ids: list[str]) -> None:
    """Records a result on its own hop's escalation when no next hop will take the unit.

    Normally a result is recorded on the escalation of the hop that takes the unit onward.
    """
    in_doubt = []
    for unit_id in unit_ids:
        hop_unit = hop.units[unit_id]
        if not hop_unit.trace or hop_unit.trace_recorded:
            continue
        if route.user_created and not hop.by_hand:
            hop.result_deadline = deadline = hop.result_deadline or line.now + NEXT_HANDOFF_WAIT
            onward = not line.is_due(route, deadline, hop)
        else:
            unit = route.units[unit_id]
            onward = unit.status == "moving" and unit.hop == hop.index and hop.step + 1 < len(route.stations)
        if not onward:
            transitions.record_release(line, route, hop, unit_id, hop.escalation_key)
            in_doubt += [unit_id] if hop_unit.in_doubt else []
    if in_doubt and route.user_created:
        results.alert_on_doubt(line, route, hop, in_doubt)


def _update_status(line: LineState, route: Route) -> None:
    if route.user_created:
        route.status = "running" if route.hops[-1].escalation_open else "finished"
    elif route.status != "cancelled":
        previous = route.status
        route.status = "running" if route.index.unended_units else "finished"
        if (previous, route.status) == ("running", "finished"):
            public_events.emit_route_event(line, route, RouteFinished)
