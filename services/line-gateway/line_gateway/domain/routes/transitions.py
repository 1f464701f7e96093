"""A unit's state transitions. Each takes the unit out of its old state as it enters the new one.

A unit is always in exactly one state: due at a station, arrived at one, in a stop, or ended.
"""

from collections.abc import Collection

from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import (
    AddEscalationItem,
    AmendEscalation,
    CancelEscalation,
    CreateEscalation,
    NewItem,
)
from floorline_contracts.facets import Facet
from floorline_contracts.floor import OperationAborted
from floorline_contracts.lines import UnitStatus
from floorline_contracts.mqtt import ErrorCode
from floorline_contracts.phrases import phrase
from line_gateway.domain.routes import escalations, public_events
from line_gateway.domain.state.line import LineState, MachineJob
from line_gateway.domain.state.route import Hop, HopUnit, Route, Stop

#: The stops that a result causes. Units share one only if they have the same reason.
RESULT_CODES = ("sender-rejected", "unreadable-result")


def open_hop(
    line: LineState,
    route: Route,
    unit_ids: Collection[str],
    step: int,
    sender: Hop | None,
    *,
    attempt: int = 1,
    by_hand_of: str | None = None,
) -> None:
    """Sends units to a step's station, and creates the hop's `handoff` escalation.

    The results that the sender already has for them are recorded on it. `by_hand_of` is a role that does the
    step in place of its machine.
    """
    hop = new_hop(line, route, unit_ids, step, sender, attempt, by_hand_of)
    add_hop(line, route, hop)
    line.emit(CreateEscalation, route.correlation_id, escalation=escalations.handoff(line, route, hop))
    for unit_id in unit_ids:
        if sender and sender.units[unit_id].trace:
            record_release(line, route, sender, unit_id, hop.escalation_key)


def reopen_hop(line: LineState, route: Route, hop: Hop, unit_ids: list[str]) -> None:
    """Sends units to the station of a hop that they were taken out of. It is not a further attempt."""
    sender, by_hand_of = route.sender_of(hop), hop.station if hop.by_hand else None
    if hop.is_rework:
        open_rework(line, route, unit_ids, hop.step, sender, hop.role, hop.rework_reason, attempt=hop.attempt)
    else:
        open_hop(line, route, unit_ids, hop.step, sender, attempt=hop.attempt, by_hand_of=by_hand_of)


def open_rework(
    line: LineState,
    route: Route,
    unit_ids: list[str],
    step: int,
    sender: Hop | None,
    role: str,
    reason: str | None,
    *,
    attempt: int,
) -> None:
    """Sends units to the role that reworks them for a step. `sender` did the step before."""
    hop = new_hop(line, route, unit_ids, step, sender, attempt, role)
    hop.mark_as_rework(reason)
    add_hop(line, route, hop)
    line.emit(CreateEscalation, route.correlation_id, escalation=escalations.handoff(line, route, hop))


def job_id_of(route_id: str, hop_index: int) -> str:
    return f"{route_id}-{hop_index + 1}"


def new_hop(
    line: LineState,
    route: Route,
    unit_ids: Collection[str],
    step: int,
    sender: Hop | None,
    attempt: int,
    by_hand_of: str | None,
) -> Hop:
    station, index = route.stations[step], len(route.hops)
    spec = line.specs.get(station)
    by_hand = by_hand_of is not None or station not in route.recipes
    return Hop(
        index=index,
        step=step,
        attempt=attempt,
        sender=sender.index if sender else None,
        escalation_key=f"{route.id}-hop-{index + 1}",
        job_id=job_id_of(route.id, index),
        station=by_hand_of or station,
        role=by_hand_of or (spec and spec.role) or station,
        by_hand=by_hand,
        process=spec.process if spec else station,
        recipe=route.recipes.get(station),
        units={unit_id: HopUnit() for unit_id in unit_ids},
        opened_at=line.now,
        phase="ended" if by_hand else "queued",
    )


def add_hop(line: LineState, route: Route, hop: Hop) -> None:
    """Adds a hop to its route, and makes it the latest hop of each of its units."""
    route.add_hop(hop)
    line.add_job(MachineJob(route, hop))
    for unit_id in hop.units:
        route.units[unit_id].hop, route.units[unit_id].status = hop.index, "moving"


def record_release(line: LineState, route: Route, sender: Hop, unit_id: str, escalation_key: str) -> None:
    """Adds the sender's result for a unit to an escalation as an item. One in doubt gets none.

    The key is empty for an origin hop, which has no escalation.
    """
    hop_unit = sender.units[unit_id]
    assert hop_unit.trace is not None
    hop_unit.trace_recorded = True
    if hop_unit.in_doubt or not escalation_key:
        return
    hop_unit.recorded_result = hop_unit.recorded_result or hop_unit.trace["result"]
    lots = list(dict.fromkeys(used["lot"] for used in hop_unit.trace["materials"]))
    # An escalation ignores an item whose key it has, and `release/UNIT` may be the key of another result.
    if hop_unit.recorded_result != hop_unit.trace["result"]:
        key = f"reject/{sender.job_id}/{unit_id}"
    elif escalation_key == sender.escalation_key:
        key = f"finish/{sender.job_id}/{unit_id}"
    else:
        key = f"release/{unit_id}"
    item = NewItem(
        key=key,
        payload=hop_unit.trace,
        metadata={Facet.TRACE.value: [hop_unit.trace], Facet.LOTS.value: lots},
    )
    line.emit(
        AddEscalationItem,
        route.correlation_id,
        key=escalation_key,
        by=hop_unit.accepted_by or sender.worked_by or sender.station,
        item=item,
        trace_logged=True,
    )


def arrive(line: LineState, route: Route, hop: Hop, unit_id: str, by: str) -> None:
    """Marks a unit as arrived, updates its carrier, and adds the arrival to the hop's escalation."""
    unit, hop_unit = route.units[unit_id], hop.units[unit_id]
    hop_unit.status, hop_unit.cancel = "arrived", None
    unit.hop, unit.status, unit.station = hop.index, "moving", hop.station
    spec = None if hop.is_rework else line.specs.get(route.stations[hop.step])
    arrival = {**escalations.units_facet(route, [unit_id])[0], "machine": hop.station, "jobId": hop.job_id}
    if spec and spec.carrier == "bind" and hop_unit.carrier_id:
        unit.carrier_id = arrival["carrierId"] = hop_unit.carrier_id
    elif spec and spec.carrier == "release":
        unit.carrier_id = None
    item = NewItem(key=f"arrival/{unit_id}", payload=arrival)
    line.emit(AddEscalationItem, route.correlation_id, key=hop.escalation_key, by=by, item=item)


def stop_before(
    line: LineState,
    route: Route,
    hop: Hop,
    unit_ids: list[str],
    code: ErrorCode,
    detail: str | None = None,
    *,
    at: str | None = None,
) -> None:
    """Stops units that have not had this hop's step.

    Unless `at` says where, they are at the sending machine, or at this station if it has seen one of them or
    no machine sent them. On their way to rework they are at the machine that it is for.
    """
    sender = route.sender_of(hop)
    if hop.is_rework:
        at = at or route.stations[hop.step]
    inside = any(hop.units[unit_id].seen for unit_id in unit_ids)
    at = at or (sender.station if sender and not sender.by_hand and not inside else hop.station)
    _stop(line, route, unit_ids, code, detail, at=at, step=hop.step, sender=sender, failed=hop)


def stop_after(
    line: LineState, route: Route, sender: Hop, unit_ids: list[str], code: ErrorCode, detail: str | None
) -> None:
    """Stops units that have reached the sender's station, before the step that follows it."""
    by_hop: dict[int, list[str]] = {}
    for unit_id in unit_ids:
        by_hop.setdefault(route.hop_of(unit_id).index, []).append(unit_id)
    for index, group in by_hop.items():
        failed = route.hops[index] if route.hops[index].sender == sender.index else None
        step = sender.step + 1
        _stop(line, route, group, code, detail, at=sender.station, step=step, sender=sender, failed=failed)


def stop_as_reject(line: LineState, route: Route, unit_id: str, reason: str | None) -> None:
    """Stops a unit where it is, for a reject that did not come from a hop on its path."""
    hop, stop = route.hop_of(unit_id), route.stop_of(unit_id)
    if hop.units[unit_id].status == "arrived":
        stop_after(line, route, hop, [unit_id], "sender-rejected", reason)
    else:
        stop_before(line, route, hop, [unit_id], "sender-rejected", reason, at=stop.station if stop else None)


def stop_in_doubt(line: LineState, route: Route, hop: Hop, unit_id: str, detail: str) -> None:
    """Stops a unit whose result at this hop is in doubt. A later machine that has it may finish its step."""
    sender = route.sender_of(hop)
    code: ErrorCode = "unreadable-result"
    _stop(line, route, [unit_id], code, detail, at=hop.station, step=hop.step, sender=sender, failed=hop)


def stop_in_outside_doubt(line: LineState, route: Route, unit_id: str, doubt: JsonObject) -> None:
    """Stops a unit where it is, because its result at a station is in doubt, in a job of no hop here."""
    station = doubt["station"]
    hop, at = route.hop_of(unit_id), route.units[unit_id].station or station
    arrived = hop.units[unit_id].status == "arrived"
    step, sender = (hop.step + 1, hop) if arrived else (hop.step, route.sender_of(hop))
    detail = phrase(
        "{station} did not say clearly whether its work on it, outside this route, was good.", station=station
    )
    if doubt.get("repeatedSerial"):
        detail = phrase(
            "{station} has made another part with this serial. Accept it once only this one has it.",
            station=station,
        )
    _stop(line, route, [unit_id], "unreadable-result", detail, at=at, step=step, sender=sender, failed=None)


def resume(route: Route, unit_id: str) -> None:
    """Lets a unit that has left its stop go on from the last station that it reached."""
    unit = route.units[unit_id]
    hop = next(hop for hop in reversed(route.path_of(unit_id)) if hop.units[unit_id].status == "arrived")
    unit.hop, unit.status, unit.station = hop.index, "moving", hop.station


def _stop(
    line: LineState,
    route: Route,
    unit_ids: list[str],
    code: ErrorCode,
    detail: str | None,
    *,
    at: str,
    step: int,
    sender: Hop | None,
    failed: Hop | None,
) -> None:
    """Puts units in a stop. They join a matching one if its decision has not been requested yet."""
    if not unit_ids:
        return
    leave_stops(line, route, unit_ids, phrase("Now stopped at {at}: {cause_code}.", at=at, cause_code=code))
    leave_hops(line, route, unit_ids, code, detail, from_step=step, only_due=code == "unreadable-result")
    for unit_id in unit_ids:
        route.units[unit_id].status, route.units[unit_id].station = "waiting", at
    if route.user_created:
        return
    identity = (code, at, step, sender.index if sender else None, failed.index if failed else None)
    for stop in route.stops:
        if (
            not stop.ask_count
            and not route.is_held(stop)
            and (stop.code, stop.station, stop.step, stop.sender, stop.failed_hop) == identity
            and (stop.detail == detail or code not in RESULT_CODES)
        ):
            route.join_stop(stop, unit_ids)
            return
    route.stop_count += 1
    route.add_stop(
        Stop(
            number=route.stop_count,
            units=list(unit_ids),
            code=code,
            detail=detail,
            station=at,
            step=step,
            sender=identity[3],
            failed_hop=identity[4],
            since=line.now,
        )
    )


def end_units(line: LineState, route: Route, unit_ids: list[str], status: UnitStatus, reason: str) -> None:
    """Takes units out of their stops and hops, and gives them a final status."""
    leave_stops(line, route, unit_ids, reason)
    leave_hops(line, route, unit_ids, "cancelled", reason, from_step=0)
    for unit_id in unit_ids:
        route.units[unit_id].status = status


def leave_stops(line: LineState, route: Route, unit_ids: Collection[str], reason: str) -> None:
    """Removes units from their stops. An open decision is amended, or cancelled if no unit remains."""
    by_stop: dict[int, list[str]] = {}
    for unit_id in unit_ids:
        if stop := route.stop_of(unit_id):
            by_stop.setdefault(stop.number, []).append(unit_id)
    for number, leaving in by_stop.items():
        stop = route.stops_by_number[number]
        route.leave_stop(stop, leaving)
        key = escalations.decision_key(route, stop)
        if stop.ask_count and stop.units:
            _amend(line, route, key, stop.units, escalations.describe_stop(line, route, stop))
        elif stop.ask_count:
            line.emit(CancelEscalation, route.correlation_id, key=key, reason=reason)


def leave_hops(
    line: LineState,
    route: Route,
    unit_ids: list[str],
    code: ErrorCode,
    detail: str | None,
    *,
    from_step: int,
    only_due: bool = False,
) -> None:
    """Marks units as failed in their unfinished hops from a step on. A dispatched job is owed a cancel."""
    for hop, listed in route.group_by_hop(unit_ids):
        if hop.step < from_step or hop.observed_only:
            continue
        due_before = len(hop.unit_sets.due)
        for unit_id in listed:
            if unit_id not in hop.unit_sets.due and (only_due or unit_id not in hop.unit_sets.unfinished):
                continue
            hop_unit = hop.units[unit_id]
            hop_unit.status = code
            if hop.dispatched and not hop_unit.released:
                hop_unit.cancel = "owed"
                line.changes.machines.add(hop.station)
            abort_operation(line, route, hop, unit_id, detail or code)
        # A person confirms the units that the escalation lists, so it must not list one that is not coming.
        if hop.by_hand and hop.escalation_open and 0 < len(hop.unit_sets.due) < due_before:
            description = None if route.user_created else escalations.describe_hop(route, hop, hop.due)
            _amend(line, route, hop.escalation_key, hop.due, description)


def abort_operation(line: LineState, route: Route, hop: Hop, unit_id: str, reason: str) -> None:
    """Emits `operation.aborted`, once, for a unit that was started and not finished."""
    hop_unit = hop.units[unit_id]
    if hop_unit.started and not hop_unit.trace and not hop_unit.aborted:
        hop_unit.aborted = True
        public_events.emit_floor_event(line, route, hop, unit_id, OperationAborted, reason)


def _amend(line: LineState, route: Route, key: str, unit_ids: list[str], description: str | None) -> None:
    metadata = {Facet.UNITS.value: escalations.units_facet(route, unit_ids)}
    line.emit(AmendEscalation, route.correlation_id, key=key, description=description, metadata=metadata)


def end_job(line: LineState, route: Route, hop: Hop) -> None:
    """Frees the place of a job that the machine does not have, and drops the cancels that it was owed."""
    hop.phase = "ended"
    for unit_id in hop.owed_cancels:
        hop.units[unit_id].cancel = None
    line.index_job(MachineJob(route, hop))
