"""Applies people's answers to a route's escalations, reassignments, and a route's cancellation.

An answer arrives some time after it was given, so each is checked against the units' current state.
"""

from typing import get_args

from pydantic import ValidationError

from floorline_contracts.base import JsonObject, Model, Name, explain
from floorline_contracts.escalations import SYSTEM, AmendEscalation, AnswerOutcome, CancelEscalation
from floorline_contracts.facets import EscalationType
from floorline_contracts.floor import LoadingFinalized
from floorline_contracts.lines import RouteCancelled, TraceEntry
from floorline_contracts.mqtt import ErrorCode
from floorline_contracts.phrases import phrase
from line_gateway.domain import facts
from line_gateway.domain.inputs import EscalationEnded
from line_gateway.domain.routes import (
    bookings,
    decisions,
    escalations,
    job_events,
    off_route,
    progress,
    public_events,
    results,
    transitions,
)
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Hop, Route


class Receipt(Model):
    """The resolution of a `handoff`."""

    received: bool
    error_code: str | None = None
    units: list[Name] = []
    trace: list[TraceEntry] = []


def on_escalation_ended(line: LineState, route: Route, ended: EscalationEnded) -> AnswerOutcome:
    if hop := route.hop_with_key(ended.key):
        return _on_hop_ended(line, route, hop, ended)
    if ended.type == EscalationType.HANDOFF_ERROR:
        return decisions.on_decision(line, route, ended)
    if ended.type == EscalationType.SCRAP_NOT_BOOKED:
        bookings.on_scrap_answer(line, route, ended)
    return "carried-out"


def _on_hop_ended(line: LineState, route: Route, hop: Hop, ended: EscalationEnded) -> AnswerOutcome:
    # A person may have answered just as the gateway closed the hop. That answer still counts.
    crossed = hop.by_hand and not route.user_created and ended.status == "resolved" and ended.by != SYSTEM
    if not hop.escalation_open and not crossed:
        return "not-carried-out"
    hop.escalation_open = False
    outcome: AnswerOutcome = "not-carried-out"
    if ended.status != "resolved":
        code: ErrorCode = "handoff-timeout" if ended.status == "expired" else "cancelled"
        transitions.stop_before(line, route, hop, hop.due, code)
    else:
        try:
            _on_receipt(line, route, hop, Receipt.model_validate(ended.resolution), ended)
            outcome = "carried-out"
        except ValidationError as error:
            detail = phrase(
                "The answer of {by} could not be read. {error_text}", by=ended.by, error_text=explain(error)
            )
            transitions.stop_before(line, route, hop, hop.due, "incomplete-handshake", detail)
    progress.advance(line, route)
    return outcome


def _on_receipt(line: LineState, route: Route, hop: Hop, receipt: Receipt, ended: EscalationEnded) -> None:
    by = ended.by or hop.station
    if hop.phase in ("queued", "placed"):  # the machine never had the job, so whoever answered did the step
        hop = _reassign(line, route, hop, hop.role)
        hop.escalation_open = False
    hop.worked_by = by if hop.by_hand else None
    confirmed = set(receipt.units or ([*ended.units, *hop.due] if receipt.received else []))
    awaited = [u for u, hop_unit in hop.units.items() if u in confirmed and hop_unit.status != "arrived"]
    for unit_id in awaited:
        if hop.units[unit_id].status == "due":
            transitions.arrive(line, route, hop, unit_id, by)
        elif hop.by_hand and not route.user_created:
            job_events.on_late_arrival(line, route, hop, unit_id, by, alert_otherwise=True)
    arrived = [unit_id for unit_id in awaited if hop.units[unit_id].status == "arrived"]
    reported = [code for code in get_args(ErrorCode) if code == receipt.error_code]
    if confirmed and not receipt.error_code:
        _postpone_unfinished(line, route, hop)
    code: ErrorCode = reported[0] if reported else "incomplete-handshake"
    transitions.stop_before(line, route, hop, hop.due, code, phrase("{by} did not receive them.", by=by))
    if not hop.by_hand:
        return
    for unit_id in arrived:
        if route.user_created:  # escalations-api has recorded the trace
            if (fields := _trace_fields(unit_id, receipt))["result"] == "ok":
                route.units[unit_id].quantity = fields.get("quantity", route.units[unit_id].quantity)
                bookings.book_production(line, route, hop, unit_id)
            continue
        work = results.work_at(hop, _trace_fields(unit_id, receipt))
        # escalations-api logs the materials and measurements that the person entered.
        logged = work.model_copy(update={"materials": [], "measurements": None})
        facts.emit_work(line, unit_id, by, route.correlation_id, logged)
        results.record(line, route, hop, unit_id, work)
        if hop.sender is None and not hop.is_rework:
            public_events.emit_floor_event(line, route, hop, unit_id, LoadingFinalized)


def _postpone_unfinished(line: LineState, route: Route, hop: Hop) -> None:
    """Gives a person a new handoff for the units that the sending machine has yet to finish."""
    sender = route.sender_of(hop)
    if route.user_created or hop.is_rework or not hop.by_hand or not sender or sender.by_hand:
        return
    if unfinished := [unit_id for unit_id in hop.due if unit_id in sender.unit_sets.unfinished]:
        transitions.leave_hops(line, route, unfinished, "cancelled", None, from_step=hop.step)
        transitions.open_hop(
            line, route, unfinished, hop.step, sender, attempt=hop.attempt, by_hand_of=hop.station
        )


def _trace_fields(unit_id: str, receipt: Receipt) -> JsonObject:
    """Merges a receipt's entries for one unit. A form may give one entry for each material."""
    entries = [entry for entry in receipt.trace if entry.unit_id == unit_id]
    fields: JsonObject = {}
    for entry in entries:
        fields |= entry.model_dump(exclude_none=True)
    return fields | {
        "result": "reject" if any(entry.result == "reject" for entry in entries) else "ok",
        "materials": [used.model_dump() for entry in entries for used in entry.materials],
    }


def on_role_changed(line: LineState, route: Route, key: str, role: str) -> None:
    """Gives a reassigned handoff's step to people, or back to the machine that it was planned for."""
    hop = route.hop_with_key(key)
    if not hop or not hop.escalation_open or hop.role == role:
        return
    machines = [spec.machine_id for spec in line.file.machines if spec.role == role]
    if not machines:
        _reassign(line, route, hop, role)
    elif route.stations[hop.step] in machines and not (route.user_created or hop.is_rework):
        _reassign(line, route, hop, None)
    else:
        detail = phrase("The work was moved to {role}, whose machines it was not meant for.", role=role)
        transitions.stop_before(line, route, hop, hop.due, "dispatch-refused", detail)
    progress.advance(line, route)


def _reassign(line: LineState, route: Route, hop: Hop, by_hand_of: str | None) -> Hop:
    """Replaces a hop with one that takes over its escalation and the units that have not arrived.

    The escalation's timeout is removed. It gets a new one if the new hop gets a place in a machine.
    """
    successor = transitions.new_hop(
        line, route, hop.due, hop.step, route.sender_of(hop), hop.attempt, by_hand_of
    )
    if hop.is_rework:
        successor.mark_as_rework(hop.rework_reason)
    successor.escalation_key, hop.escalation_open = hop.escalation_key, False
    transitions.leave_hops(
        line,
        route,
        hop.due,
        "cancelled",
        phrase("Given to {station}.", station=successor.station),
        from_step=hop.step,
    )
    transitions.add_hop(line, route, successor)
    if not route.user_created:
        handoff = escalations.handoff(line, route, successor)
        line.emit(
            AmendEscalation,
            route.correlation_id,
            key=successor.escalation_key,
            description=handoff.description,
            metadata=handoff.metadata,
            untimed=True,
        )
    return successor


def cancel_route(line: LineState, route: Route) -> None:
    """Cancels a route's open handoffs, and takes the units that have not ended off the route."""
    if route.status == "cancelled":
        return
    route.status = "cancelled"
    by_steps: dict[tuple[int, ...], list[str]] = {}
    for unit_id in route.in_order(route.index.unended_units):
        by_steps.setdefault(tuple(route.steps_not_done(unit_id)), []).append(unit_id)
    for hop in route.hops:
        if hop.escalation_open:
            hop.escalation_open = False
            line.emit(
                CancelEscalation,
                route.correlation_id,
                key=hop.escalation_key,
                reason=phrase("The route was cancelled."),
            )
    for unit_ids in by_steps.values():
        off_route.take_off(line, route, unit_ids, "route-cancelled")
    public_events.emit_route_event(line, route, RouteCancelled)
    progress.advance(line, route)
