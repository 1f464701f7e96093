"""Carries out the operator's decisions on `handoff-error` escalations.

A decision arrives some time after it was made, so it is checked against the units' current state.
"""

from pydantic import Field, ValidationError

from floorline_contracts.base import Counted, Model
from floorline_contracts.escalations import SYSTEM, AnswerOutcome, CreateEscalation
from floorline_contracts.facts import Work
from floorline_contracts.floor import OperationCompleted
from floorline_contracts.mqtt import DECISIONS, Decision
from floorline_contracts.phrases import phrase
from line_gateway.domain import facts
from line_gateway.domain.inputs import EscalationEnded
from line_gateway.domain.routes import (
    bookings,
    escalations,
    off_route,
    offers,
    progress,
    public_events,
    results,
    rework,
    transitions,
)
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route, Stop


class Answer(Model):
    """The resolution of a `handoff-error`."""

    decision: Decision
    note: str | None = None
    units: list[str] | None = Field(None, min_length=1)  # by default, all that the escalation lists
    reason: str | None = None  # why they are scrapped
    quantity: Counted | None = None  # of each unit


def on_decision(line: LineState, route: Route, ended: EscalationEnded) -> AnswerOutcome:
    """Applies the answer to a `handoff-error`, and asks again about the units that it leaves undecided."""
    stop = next((stop for stop in route.stops if escalations.decision_key(route, stop) == ended.key), None)
    answer = _read_answer(ended)
    chosen = set(answer.units or ended.units) & route.units.keys() if answer else set()
    if answer and (moved_on := chosen.difference(stop.units if stop else ())):
        _alert_on_late_decision(line, route, route.in_order(moved_on), answer, ended.by)
    if not stop:
        return "not-carried-out"
    decided = [
        unit_id
        for unit_id in stop.units
        if answer and unit_id in chosen and _settles(line, route, stop, unit_id, answer)
    ]
    route.leave_stop(stop, decided)
    if stop.units:
        progress.request_decision(line, route, stop)
    outcome: AnswerOutcome = "carried-out" if decided and chosen == set(decided) else "not-carried-out"
    if answer and decided:
        hop_count = len(route.hops)
        _apply(line, route, stop, decided, answer, ended.by or SYSTEM)
        job = next((hop for hop in route.hops[hop_count:] if not hop.by_hand), None)
        if job and ended.awaits_outcome and (answer.decision, outcome) == ("retry", "carried-out"):
            job.retry_key, outcome = ended.key, "saved"
    progress.advance(line, route)
    return outcome


def _read_answer(ended: EscalationEnded) -> Answer | None:
    try:
        return Answer.model_validate(ended.resolution) if ended.status == "resolved" else None
    except ValidationError:
        return None


def _settles(line: LineState, route: Route, stop: Stop, unit_id: str, answer: Answer) -> bool:
    if answer.decision == "rework":
        return offers.may_rework(line, route, stop, unit_id)
    if answer.decision not in DECISIONS[stop.code] or (
        answer.decision == "retry" and not offers.may_retry(route, stop)
    ):
        return False
    lacks_quantity = answer.quantity is None and route.lacks_quantity(stop, unit_id)
    return not (answer.decision == "accept" and lacks_quantity)


def _alert_on_late_decision(
    line: LineState, route: Route, unit_ids: list[str], answer: Answer, by: str | None
) -> None:
    cause = (
        phrase("quality placed a hold")
        if all(each in line.holds for each in unit_ids)
        else phrase("the line moved on")
    )
    text = phrase(
        "{by} chose {decision_code} for {units_list} just as {cause_phrase}, so that was not carried "
        "out. Check where each unit is.",
        by=by,
        decision_code=answer.decision,
        units_list=escalations.unit_list(unit_ids),
        cause_phrase=cause,
    )
    station = route.units[unit_ids[0]].station or route.stations[0]
    notice = escalations.unit_alarm(line, route, unit_ids, station, "late-decision", text)
    line.emit(CreateEscalation, route.correlation_id, escalation=notice)


def _apply(line: LineState, route: Route, stop: Stop, unit_ids: list[str], answer: Answer, by: str) -> None:
    is_past_the_end = stop.step == len(route.stations)
    spec = None if is_past_the_end else line.specs.get(route.stations[stop.step])
    failed = None if stop.failed_hop is None else route.hops[stop.failed_hop]
    missed_rework = failed if failed and failed.is_rework else None
    by_hand = answer.decision == "manual" and stop.code != "sender-rejected" and not missed_rework
    manual_role = spec.manual_role if spec and by_hand and not stop.is_outside_doubt else None
    if answer.decision == "accept" and stop.is_outside_doubt:
        _accept_outside(line, route, unit_ids, answer, by)
    elif answer.decision == "accept":
        for unit_id in unit_ids:
            _accept(line, route, stop, unit_id, answer, by)
    elif answer.decision == "scrap":
        _scrap(line, route, stop, unit_ids, answer, by)
    elif answer.decision == "manual" and not manual_role:
        off_route.take_off(line, route, unit_ids, stop.code)
    elif answer.decision == "rework":
        rework.send(line, route, unit_ids, ". ".join(filter(None, [stop.detail, answer.note])) or None)
    elif missed_rework:
        transitions.reopen_hop(line, route, missed_rework, unit_ids)
    elif is_past_the_end:  # they stuck on their way out of the last machine, and have no step left
        for unit_id in unit_ids:
            route.units[unit_id].status = "moving"
    else:
        # A unit in doubt may still be inside a later machine.
        transitions.leave_hops(line, route, unit_ids, stop.code, stop.detail, from_step=stop.step)
        attempt = 1 + (failed.attempt if failed else 0)
        sender = route.sender_of(stop)
        transitions.open_hop(
            line, route, unit_ids, stop.step, sender, attempt=attempt, by_hand_of=manual_role
        )


def _accept(line: LineState, route: Route, stop: Stop, unit_id: str, answer: Answer, by: str) -> None:
    """Takes a person's word that the work in doubt was good, and lets the unit go on."""
    assert stop.failed_hop is not None
    hop = route.hops[stop.failed_hop]
    work = results.work_at(hop, {"result": "ok", "quantity": answer.quantity})
    facts.emit_work(line, unit_id, by, route.correlation_id, work)
    hop.units[unit_id].accepted_by = by
    results.record(line, route, hop, unit_id, work)
    public_events.emit_floor_event(line, route, hop, unit_id, OperationCompleted)
    transitions.resume(route, unit_id)


def _accept_outside(line: LineState, route: Route, unit_ids: list[str], answer: Answer, by: str) -> None:
    """Takes a person's word for work that was done outside the route."""
    for unit_id in unit_ids:
        unit, hop = route.units[unit_id], route.hop_of(unit_id)
        doubt = unit.outside_doubt
        assert doubt is not None
        work = Work(station=doubt["station"], job_id=doubt["jobId"], result="ok", quantity=answer.quantity)
        facts.emit_work(line, unit_id, by, route.correlation_id, work)
        unit.outside_doubt = None
        if answer.quantity is not None:
            unit.quantity = answer.quantity
        bookings.submit_production(line, route, unit_id, work.station, doubt["workcenter"], "outside")
        if hop.units[unit_id].status == "arrived":
            transitions.resume(route, unit_id)
        else:
            transitions.reopen_hop(line, route, hop, [unit_id])


def _scrap(line: LineState, route: Route, stop: Stop, unit_ids: list[str], answer: Answer, by: str) -> None:
    transitions.end_units(line, route, unit_ids, "scrapped", "scrapped")
    for unit_id in unit_ids:
        route.units[unit_id].station = stop.station
        if stop.is_doubt and answer.quantity is not None:
            route.units[unit_id].quantity = answer.quantity
        bookings.book_scrap(line, route, stop, unit_id, answer.note, answer.reason, by)
