"""The few ways in which a unit changes place. Each takes it out of the old place as it enters the new.

A unit is always in exactly one: due at a station, arrived at one, in a stop, or at its end.
"""

from collections.abc import Collection

from floorline_contracts.escalations import (
    AddEscalationItem,
    AmendEscalation,
    CancelEscalation,
    CreateEscalation,
    NewItem,
)
from floorline_contracts.floor import OperationAborted
from floorline_contracts.lines import UnitStatus
from floorline_contracts.mqtt import ErrorCode
from line_gateway.domain.routes import escalations, public_events
from line_gateway.domain.state.line import Floor, Job
from line_gateway.domain.state.route import Hop, Part, Route, Stop

NOT_ENDED = ("moving", "waiting")


def open_hop(
    floor: Floor,
    route: Route,
    unit_ids: Collection[str],
    step: int,
    sender: Hop | None,
    *,
    attempt: int = 1,
    by_hand_of: str | None = None,
) -> None:
    hop = new_hop(floor, route, unit_ids, step, sender, attempt, by_hand_of)
    join(floor, route, hop)
    floor.emit(CreateEscalation, route.correlation_id, escalation=escalations.handoff(floor, route, hop))
    for unit_id in unit_ids:
        if sender and sender.parts[unit_id].trace:
            record_release(floor, route, sender, unit_id, hop.row)


def new_hop(
    floor: Floor,
    route: Route,
    unit_ids: Collection[str],
    step: int,
    sender: Hop | None,
    attempt: int,
    by_hand_of: str | None,
) -> Hop:
    station, n = route.stations[step], len(route.hops)
    spec = floor.specs.get(station)
    by_hand = by_hand_of is not None or station not in route.recipes
    return Hop(
        n=n,
        step=step,
        attempt=attempt,
        sender=sender.n if sender else None,
        row=f"{route.id}-hop-{n + 1}",
        job_id=f"{route.id}-{n + 1}",
        station=by_hand_of or station,
        role=by_hand_of or (spec.role if spec else station),
        by_hand=by_hand,
        process=spec.process if spec else station,
        recipe=route.recipes.get(station),
        parts={unit_id: Part() for unit_id in unit_ids},
        opened_at=floor.now,
        phase="ended" if by_hand else "queued",
    )


def join(floor: Floor, route: Route, hop: Hop) -> None:
    route.hops.append(hop)
    floor.add_job(Job(route, hop))
    for unit_id in hop.parts:
        route.units[unit_id].hop, route.units[unit_id].status = hop.n, "moving"


def record_release(floor: Floor, route: Route, sender: Hop, unit_id: str, row: str) -> None:
    part = sender.parts[unit_id]
    assert part.trace is not None
    part.recorded = True
    lots = list(dict.fromkeys(used["lot"] for used in part.trace["materials"]))
    # On the row that brought the unit, the release by the station before has the plain key.
    key = f"finish/{sender.job_id}/{unit_id}" if row == sender.row else f"release/{unit_id}"
    item = NewItem(key=key, payload=part.trace, metadata={"trace": [part.trace], "lots": lots})
    floor.emit(
        AddEscalationItem, route.correlation_id, key=row, by=sender.worked_by or sender.station, item=item
    )


def arrive(floor: Floor, route: Route, hop: Hop, unit_id: str, by: str) -> None:
    unit, part = route.units[unit_id], hop.parts[unit_id]
    part.fate, part.cancel = "arrived", None
    unit.hop, unit.status, unit.station = hop.n, "moving", hop.station
    spec = floor.specs.get(route.stations[hop.step])
    arrival = {**escalations.units_facet(route, [unit_id])[0], "machine": hop.station, "jobId": hop.job_id}
    if spec and spec.carrier == "bind" and part.carrier_id:
        unit.carrier_id = arrival["carrierId"] = part.carrier_id
    elif spec and spec.carrier == "release":
        unit.carrier_id = None
    item = NewItem(key=f"arrival/{unit_id}", payload=arrival)
    floor.emit(AddEscalationItem, route.correlation_id, key=hop.row, by=by, item=item)


def fail(
    floor: Floor,
    route: Route,
    hop: Hop,
    unit_ids: list[str],
    code: ErrorCode,
    detail: str | None = None,
    *,
    at: str | None = None,
) -> None:
    """The units have not had this hop's step. Unless a machine says where, they are still at the sender."""
    sender = route.sender_of(hop)
    inside = any(hop.parts[unit_id].seen for unit_id in unit_ids)
    at = at or (sender.station if sender and not sender.by_hand and not inside else hop.station)
    _stop(floor, route, unit_ids, code, detail, at=at, step=hop.step, sender=sender, failed=hop)


def halt_after(
    floor: Floor, route: Route, sender: Hop, unit_ids: list[str], code: ErrorCode, detail: str | None
) -> None:
    """The units have reached this hop's station, and go no further."""
    by_hop: dict[int, list[str]] = {}
    for unit_id in unit_ids:
        by_hop.setdefault(route.hop_of(unit_id).n, []).append(unit_id)
    for n, group in by_hop.items():
        failed = route.hops[n] if route.hops[n].sender == sender.n else None
        step = sender.step + 1
        _stop(floor, route, group, code, detail, at=sender.station, step=step, sender=sender, failed=failed)


def _stop(
    floor: Floor,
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
    if not unit_ids:
        return
    leave_stops(floor, route, unit_ids, f"Now stopped at {at}: {code}.")
    leave_hops(floor, route, unit_ids, code, detail, from_step=step)
    for unit_id in unit_ids:
        route.units[unit_id].status = "waiting"
    if route.custom:
        return
    facts = (code, at, step, sender.n if sender else None, failed.n if failed else None)
    for stop in route.stops:
        if not stop.asks and (stop.code, stop.at, stop.step, stop.sender, stop.hop) == facts:
            stop.units += unit_ids
            return
    route.stops_made += 1
    route.stops.append(
        Stop(
            n=route.stops_made,
            units=list(unit_ids),
            code=code,
            detail=detail,
            at=at,
            step=step,
            sender=facts[3],
            hop=facts[4],
            since=floor.now,
        )
    )


def end(floor: Floor, route: Route, unit_ids: list[str], status: UnitStatus, reason: str) -> None:
    leave_stops(floor, route, unit_ids, reason)
    leave_hops(floor, route, unit_ids, "cancelled", reason, from_step=0)
    for unit_id in unit_ids:
        route.units[unit_id].status = status


def leave_stops(floor: Floor, route: Route, unit_ids: Collection[str], reason: str) -> None:
    """An open decision shrinks to the units that remain, and is withdrawn if none does."""
    leaving = set(unit_ids)
    for stop in [stop for stop in route.stops if not leaving.isdisjoint(stop.units)]:
        stop.units = [unit_id for unit_id in stop.units if unit_id not in leaving]
        key = escalations.decision_key(route, stop)
        if not stop.units:
            route.stops.remove(stop)
        if stop.asks and stop.units:
            _amend(floor, route, key, stop.units, escalations.describe_stop(stop))
        elif stop.asks:
            floor.emit(CancelEscalation, route.correlation_id, key=key, reason=reason)


def leave_hops(
    floor: Floor, route: Route, unit_ids: list[str], code: ErrorCode, detail: str | None, *, from_step: int
) -> None:
    for hop in route.hops:
        if hop.step < from_step or hop.borrowed:
            continue
        was_due = hop.due
        for unit_id in unit_ids:
            part = hop.parts.get(unit_id)
            if not part or part.fate not in ("due", "arrived") or (part.trace and part.fate == "arrived"):
                continue
            part.fate = code
            if hop.dispatched and not part.released:
                part.cancel = "owed"
                floor.out.machines.add(hop.station)
            abort(floor, route, hop, unit_id, detail or code)
        # A person confirms the row as it reads, so it must not list a unit that is not coming.
        if hop.by_hand and hop.open and hop.due and hop.due != was_due:
            words = None if route.custom else escalations.describe_hop(route, hop, hop.due)
            _amend(floor, route, hop.row, hop.due, words)


def abort(floor: Floor, route: Route, hop: Hop, unit_id: str, reason: str) -> None:
    part = hop.parts[unit_id]
    if part.started and not part.trace and not part.aborted:
        part.aborted = True
        public_events.of_unit(floor, route, hop, unit_id, OperationAborted, reason)


def _amend(floor: Floor, route: Route, key: str, unit_ids: list[str], description: str | None) -> None:
    metadata = {"units": escalations.units_facet(route, unit_ids)}
    floor.emit(AmendEscalation, route.correlation_id, key=key, description=description, metadata=metadata)


def end_job(floor: Floor, route: Route, hop: Hop) -> None:
    """The machine does not have the job, so its place is free and there is nothing left to cancel."""
    hop.phase = "ended"
    for part in hop.parts.values():
        if part.cancel == "owed":
            part.cancel = None
    floor.file(Job(route, hop))
