"""Records stations' results for units, and stops a unit that is rejected or whose result is in doubt."""

from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import CreateEscalation
from floorline_contracts.exact_json import dumps
from floorline_contracts.facts import Work
from floorline_contracts.phrases import phrase
from line_gateway.domain import facts
from line_gateway.domain.routes import bookings, escalations, rework, transitions
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import NOT_ENDED, Hop, HopUnit, Route

#: Larger measurements are kept only in the production log.
MAX_MEASUREMENT_BYTES = 1024
_NOT_IN_A_TRACE_ENTRY = {
    "station",
    "lots_unknown",
    "measurements",
    "limits",
    "reported_result",
    "counted",
    "parts",
}


def work_at(hop: Hop, fields: JsonObject) -> Work:
    """The work that a hop's station did, from the fields of its report."""
    where = {"station": hop.station, "jobId": hop.job_id, "process": hop.process, "recipe": hop.recipe}
    return Work.model_validate(fields | where)


def supersedes(work: Work, hop_unit: HopUnit) -> bool:
    """Whether a machine's report replaces the result that the unit has at that station, if it has one."""
    if not hop_unit.trace:
        return True
    if hop_unit.rejected:
        return False
    if hop_unit.in_doubt:
        return work.result != "unknown" or not hop_unit.quantity_unknown
    # A second report that cannot be read may be a reject, unless it is the one that a person answered for.
    return work.result == "reject" or (work.result == "unknown" and not hop_unit.accepted_by)


def record(
    line: LineState, route: Route, hop: Hop, unit_id: str, work: Work, *, quantity_unknown: bool = False
) -> None:
    """Stores a station's result for a unit. A good one is booked and ends any doubt, and a reject stops it.

    If the unit's next hop exists, the result is recorded on that hop's escalation. Otherwise
    `transitions.open_hop` or `progress.advance` records it later.
    """
    hop_unit = hop.units[unit_id]
    hop_unit.trace = _trace_entry(unit_id, work, hop_unit.trace or {})
    hop_unit.quantity_unknown = quantity_unknown and "quantity" not in hop_unit.trace
    hop_unit.trace_recorded = hop_unit.reject_lifted = False
    if work.quantity is not None:
        route.units[unit_id].quantity = work.quantity
    if not (hop_unit.rejected or hop_unit.in_doubt or hop.observed_only or hop.is_rework):
        bookings.book_production(line, route, hop, unit_id)
        rework.on_passed(line, route, hop, unit_id)
    onward = [later for later in route.hops_of(unit_id) if later.sender == hop.index]
    if onward:
        transitions.record_release(line, route, hop, unit_id, onward[-1].escalation_key)
    if hop.observed_only:
        for other in line.jobs[hop.station, hop.job_id]:
            if other.route.user_created and unit_id in other.hop.units:
                other.hop.units[unit_id].trace_recorded = True
                line.changes.routes[other.route.id] = other.route
    if hop_unit.status != "arrived":
        return
    if hop_unit.rejected:
        _on_reject(line, route, hop, unit_id, work.reason)
    elif hop_unit.in_doubt:
        _on_doubt(line, route, hop, unit_id)
    elif (stop := route.stop_of(unit_id)) and stop.is_doubt and stop.failed_hop == hop.index:
        transitions.leave_stops(
            line,
            route,
            [unit_id],
            phrase("{station} has reported {unit} after all.", station=hop.station, unit=unit_id),
        )
        transitions.resume(route, unit_id)


def _trace_entry(unit_id: str, work: Work, earlier: JsonObject) -> JsonObject:
    """The result as a `TraceEntry`, with whatever only an earlier report of the same step gave."""
    entry = {"unitId": unit_id, "machine": work.station} | earlier
    entry |= work.model_dump(exclude_none=True, exclude=_NOT_IN_A_TRACE_ENTRY)
    known = earlier.get("materials", [])
    entry["materials"] = [*known, *(used for used in entry["materials"] if used not in known)]
    if work.measurements is None:
        return entry
    if len(dumps(work.measurements)) <= MAX_MEASUREMENT_BYTES:
        return entry | {"measurements": work.measurements}
    entry.pop("measurements", None)
    return entry | {"measurementsInLog": True}


def record_missing(line: LineState, route: Route, hop: Hop, unit_id: str) -> None:
    """Gives an unknown result to a unit that a machine is through with, and never reported finished."""
    work = work_at(hop, {"result": "unknown", "lotsUnknown": True})
    # Several user-created routes can follow one job, and the fact is logged once.
    followers = [job.hop for job in line.jobs[hop.station, hop.job_id] if unit_id in job.hop.units]
    if not any(other.units[unit_id].trace for other in followers):
        facts.emit_work(line, unit_id, hop.station, route.correlation_id, work)
    record(line, route, hop, unit_id, work)


def _on_reject(line: LineState, route: Route, hop: Hop, unit_id: str, reason: str | None) -> None:
    """Stops a rejected unit however far it has gone, or alerts the operator if it has left its route."""
    status = route.units[unit_id].status
    if route.user_created:
        if hop.observed_only and unit_id in route.hops[-1].unit_sets.due:
            transitions.stop_after(line, route, hop, [unit_id], "sender-rejected", reason)
    elif status == "manual" or (status == "done" and route.status == "cancelled"):
        text = phrase(
            "{station} finished {unit} as a reject after it had left its route. Find it.",
            station=hop.station,
            unit=unit_id,
        )
        escalation = escalations.unit_alarm(line, route, [unit_id], hop.station, "late-reject", text)
        line.emit(CreateEscalation, route.correlation_id, escalation=escalation)
    elif status != "scrapped" and any(each is hop for each in route.path_of(unit_id)):
        transitions.stop_after(line, route, hop, [unit_id], "sender-rejected", reason)
    elif status != "scrapped":
        transitions.stop_as_reject(line, route, unit_id, reason)


def _on_doubt(line: LineState, route: Route, hop: Hop, unit_id: str) -> None:
    """Handles the doubts for which no decision can be asked. `stop_if_in_doubt` handles the others."""
    if hop.observed_only and unit_id in route.hops[-1].unit_sets.due:
        transitions.stop_after(line, route, hop, [unit_id], "unreadable-result", None)
    elif hop.observed_only or (route.status == "cancelled" and route.units[unit_id].status == "done"):
        alert_on_doubt(line, route, hop, [unit_id])


def alert_on_doubt(line: LineState, route: Route, hop: Hop, unit_ids: list[str]) -> None:
    text = phrase(
        "The result of {units_list} at {station} is not known, and no handoff is left to stop. Find "
        "each unit, and check it.",
        units_list=escalations.unit_list(unit_ids),
        station=hop.station,
    )
    escalation = escalations.unit_alarm(line, route, unit_ids, hop.station, "unreadable-result", text)
    line.emit(CreateEscalation, route.correlation_id, escalation=escalation)


def stop_if_in_doubt(line: LineState, route: Route, unit_id: str) -> None:
    """Stops a unit if a result on its path is in doubt. One that is in another stop is checked after that."""
    unit = route.units[unit_id]
    if route.user_created or route.status == "cancelled" or unit.status not in ("moving", "done"):
        return
    if hop := next((hop for hop in route.path_of(unit_id) if hop.units[unit_id].in_doubt), None):
        what = (
            phrase("how many it made")
            if hop.units[unit_id].quantity_unknown
            else phrase("whether the work was good")
        )
        transitions.stop_in_doubt(
            line,
            route,
            hop,
            unit_id,
            phrase("{station} did not say clearly {what_phrase}.", station=hop.station, what_phrase=what),
        )
    elif unit.outside_doubt:
        transitions.stop_in_outside_doubt(line, route, unit_id, unit.outside_doubt)


def is_missing(route: Route, hop: Hop, unit_id: str) -> bool:
    """Whether a machine has released a unit that may still be used, and has given no result for it."""
    hop_unit, status = hop.units[unit_id], route.units[unit_id].status
    if not hop_unit.released or hop_unit.trace:
        return False
    if status == "manual" and hop_unit.seen and not hop_unit.wrong_carrier:
        return True
    return hop_unit.status == "arrived" and (route.user_created or status in NOT_ENDED)
