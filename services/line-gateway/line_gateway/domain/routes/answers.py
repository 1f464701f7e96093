"""What people do to a route's rows. Each is an input, checked against where the units are now."""

from typing import get_args

from pydantic import ConfigDict, TypeAdapter, ValidationError

from floorline_contracts.base import JsonObject, Model, Name, explain
from floorline_contracts.escalations import SYSTEM, AmendEscalation, CancelEscalation, CreateEscalation
from floorline_contracts.floor import LoadingFinalized
from floorline_contracts.lines import RouteCancelled, TraceEntry
from floorline_contracts.mqtt import DECISIONS, ErrorCode
from line_gateway.domain.inputs import RowEnded
from line_gateway.domain.routes import bookings, escalations, job_events, progress, public_events, transitions
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.route import Hop, Route, Stop


class Receipt(Model):
    received: bool
    error_code: str | None = None
    units: list[Name] = []
    trace: list[TraceEntry] = []


_CONTAINER = TypeAdapter[str](Name, config=ConfigDict(str_strip_whitespace=True))


def on_row_ended(floor: Floor, route: Route, row: RowEnded) -> None:
    if hop := next((hop for hop in reversed(route.hops) if hop.row == row.key), None):
        _on_hop_ended(floor, route, hop, row)
    elif row.type == "handoff-error":
        _on_decision(floor, route, row)
    elif row.type == "scrap-not-booked":
        _on_container(floor, route, row)


def _on_hop_ended(floor: Floor, route: Route, hop: Hop, row: RowEnded) -> None:
    # A person's answer can cross with our giving the hop up.
    crossed = hop.by_hand and not route.custom and row.status == "resolved" and row.by != SYSTEM
    if not hop.open and not crossed:
        return
    hop.open = False
    if row.status != "resolved":
        code: ErrorCode = "handoff-timeout" if row.status == "expired" else "cancelled"
        transitions.fail(floor, route, hop, hop.due, code)
    else:
        try:
            _on_receipt(floor, route, hop, Receipt.model_validate(row.resolution), row)
        except ValidationError as error:
            detail = f"The answer of {row.by} could not be read. {explain(error)}"
            transitions.fail(floor, route, hop, hop.due, "incomplete-handshake", detail)
    progress.advance(floor, route)


def _on_receipt(floor: Floor, route: Route, hop: Hop, receipt: Receipt, row: RowEnded) -> None:
    by = row.by or hop.station
    if hop.phase in ("queued", "placed"):  # the machine never had the job, so whoever answered did the step
        hop = _hand_over(floor, route, hop, hop.role)
        hop.open = False
    hop.worked_by = by if hop.by_hand else None
    confirmed = set(receipt.units or ([*row.units, *hop.due] if receipt.received else []))
    awaited = [u for u, part in hop.parts.items() if u in confirmed and part.fate != "arrived"]
    for unit_id in awaited:
        if hop.parts[unit_id].fate == "due":
            transitions.arrive(floor, route, hop, unit_id, by)
        elif hop.by_hand and not route.custom:
            job_events.on_late_arrival(floor, route, hop, unit_id, by, raises=True)
    arrived = [unit_id for unit_id in awaited if hop.parts[unit_id].fate == "arrived"]
    reported = [code for code in get_args(ErrorCode) if code == receipt.error_code]
    code: ErrorCode = reported[0] if reported else "incomplete-handshake"
    transitions.fail(floor, route, hop, hop.due, code, f"{by} did not receive them.")
    if route.custom or not hop.by_hand:  # on a user's row, escalations-api has recorded the trace
        return
    for unit_id in arrived:
        job_events.finish(floor, route, hop, unit_id, _work_on(unit_id, receipt))
        if hop.sender is None:
            public_events.of_unit(floor, route, hop, unit_id, LoadingFinalized)


def _work_on(unit_id: str, receipt: Receipt) -> JsonObject:
    """A form may give a unit several entries, one for each material. None of them may be lost."""
    entries = [entry for entry in receipt.trace if entry.unit_id == unit_id]
    facts: JsonObject = {}
    for entry in entries:
        facts |= entry.model_dump(exclude_none=True)
    return facts | {
        "result": "reject" if any(entry.result == "reject" for entry in entries) else "ok",
        "materials": [used.model_dump() for entry in entries for used in entry.materials],
    }


def on_row_moved(floor: Floor, route: Route, key: str, role: str) -> None:
    """A reassigned row takes its step with it: to people, or back to the machine that it was meant for."""
    hop = next((hop for hop in route.hops if hop.row == key and hop.open), None)
    if not hop or hop.role == role:
        return
    machines = [spec.machine_id for spec in floor.line.machines if spec.role == role]
    if not machines:
        _hand_over(floor, route, hop, role)
    elif route.stations[hop.step] in machines and not route.custom:
        _hand_over(floor, route, hop, None)
    else:
        detail = f"The row was moved to {role}, whose machines it was not meant for."
        transitions.fail(floor, route, hop, hop.due, "dispatch-refused", detail)
    progress.advance(floor, route)


def _hand_over(floor: Floor, route: Route, hop: Hop, by_hand_of: str | None) -> Hop:
    """A new hop takes over the row, and the units that have not arrived. Only a machine's place is timed."""
    heir = transitions.new_hop(floor, route, hop.due, hop.step, route.sender_of(hop), hop.attempt, by_hand_of)
    heir.row, hop.open = hop.row, False
    transitions.leave_hops(
        floor, route, hop.due, "cancelled", f"Given to {heir.station}.", from_step=hop.step
    )
    transitions.join(floor, route, heir)
    if not route.custom:
        row = escalations.handoff(floor, route, heir)
        floor.emit(
            AmendEscalation,
            route.correlation_id,
            key=heir.row,
            description=row.description,
            metadata=row.metadata,
            untimed=True,
        )
    return heir


def _on_decision(floor: Floor, route: Route, row: RowEnded) -> None:
    stop = next((stop for stop in route.stops if escalations.decision_key(route, stop) == row.key), None)
    decision = row.resolution.get("decision") if row.status == "resolved" else None
    gone = [
        unit_id for unit_id in row.units if unit_id in route.units and not (stop and unit_id in stop.units)
    ]
    if decision and gone:
        text = (
            f"{row.by} chose {decision} for {escalations.names(gone)} just as the line moved on,"
            " so that was not carried out. Check where each unit is."
        )
        station = route.units[gone[0]].station or route.stations[0]
        notice = escalations.alarm(floor, route, gone, station, "late-decision", text)
        floor.emit(CreateEscalation, route.correlation_id, escalation=notice)
    if not stop:
        return
    if decision in DECISIONS[stop.code]:
        stop.asks = 0  # its row has ended, and needs no withdrawing
        note = row.resolution.get("note")
        _carry_out(floor, route, stop, str(decision), note[:4000] if isinstance(note, str) else None)
    else:
        progress.ask(floor, route, stop)
    progress.advance(floor, route)


def _carry_out(floor: Floor, route: Route, stop: Stop, decision: str, note: str | None) -> None:
    unit_ids, is_past_the_end = stop.units, stop.step == len(route.stations)
    spec = None if is_past_the_end else floor.specs.get(route.stations[stop.step])
    stand_in = spec.manual_role if spec and decision == "manual" and stop.code != "sender-rejected" else None
    if decision == "scrap":
        transitions.end(floor, route, unit_ids, "scrapped", "scrapped")
        for unit_id in unit_ids:
            route.units[unit_id].station = stop.at
            bookings.book_scrap(floor, route, stop, unit_id, note)
    elif decision == "manual" and not stand_in:
        _take_off(floor, route, unit_ids, stop.code)
    else:
        route.stops.remove(stop)
        for unit_id in unit_ids:
            route.units[unit_id].status = "moving"
        if not is_past_the_end:  # as they are if they stuck on their way out of the last machine
            attempt = 1 + (route.hops[stop.hop].attempt if stop.hop is not None else 0)
            sender = route.sender_of(stop)
            transitions.open_hop(
                floor, route, unit_ids, stop.step, sender, attempt=attempt, by_hand_of=stand_in
            )


def _take_off(floor: Floor, route: Route, unit_ids: list[str], reason: str) -> None:
    step = min(map(route.first_step_not_done, unit_ids))
    transitions.end(floor, route, unit_ids, "manual", reason)
    floor.emit(
        CreateEscalation,
        route.correlation_id,
        escalation=escalations.off_route(floor, route, unit_ids, step, reason),
    )


def _on_container(floor: Floor, route: Route, row: RowEnded) -> None:
    for unit_id in row.units:
        unit = route.units.get(unit_id)
        if not unit or unit.container or not unit.scrap or "container" not in row.resolution:
            continue
        try:
            unit.container = _CONTAINER.validate_python(row.resolution["container"])
        except ValidationError:
            again = escalations.no_container(floor, route, unit_id, unit.scrap["machineId"])
            floor.emit(CreateEscalation, route.correlation_id, escalation=again)
        else:
            bookings.submit_scrap(floor, route, unit_id)
            floor.out.routes[route.id] = route


def cancel(floor: Floor, route: Route) -> None:
    """Units that are still on their way leave the route on a row for the operator."""
    if route.status == "cancelled":
        return
    route.status = "cancelled"
    by_step: dict[int, list[str]] = {}
    for unit_id, unit in route.units.items():
        if unit.status in transitions.NOT_ENDED:
            by_step.setdefault(route.first_step_not_done(unit_id), []).append(unit_id)
    for hop in route.hops:
        if hop.open:
            hop.open = False
            floor.emit(CancelEscalation, route.correlation_id, key=hop.row, reason="The route was cancelled.")
    for unit_ids in by_step.values():
        _take_off(floor, route, unit_ids, "route-cancelled")
    public_events.of_route(floor, route, RouteCancelled)
    progress.advance(floor, route)
