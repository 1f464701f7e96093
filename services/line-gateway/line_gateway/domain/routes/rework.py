"""Rework: a hop to a machine's rework role, after which the unit has that machine's step again.

The rework hop has the machine's step, and follows the step before it. The pass that failed is thereby no
part of the unit's path, so the unit cannot end without a new one.
"""

from floorline_contracts.facts import UnitReworked
from floorline_contracts.phrases import phrase
from line_gateway.domain import facts
from line_gateway.domain.routes import offers, transitions
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Hop, Route


def send(line: LineState, route: Route, unit_ids: list[str], reason: str | None) -> list[str]:
    """Takes units from wherever they are to rework, whatever `maxTries` says. Advance the route afterwards.

    A unit goes to the rework role of the first machine that has rejected it, or else of the last that it
    has been in. Returns the units that have no such role, which are left as they are.
    """
    groups: dict[tuple[int, int | None, str], list[str]] = {}
    left = []
    for unit_id in unit_ids:
        step = _step_to_repeat(line, route, unit_id)
        spec = None if step is None else line.specs.get(route.stations[step])
        if step is None or not spec or not spec.rework or not offers.can_return_to(route, unit_id, step):
            left.append(unit_id)
            continue
        sender = max((hop.index for hop in route.path_of(unit_id) if hop.step < step), default=None)
        groups.setdefault((step, sender, spec.rework.role), []).append(unit_id)
    for (step, sender, role), group in groups.items():
        transitions.leave_stops(line, route, group, phrase("Sent to rework."))
        transitions.leave_hops(line, route, group, "cancelled", phrase("Sent to rework."), from_step=step)
        before = None if sender is None else route.hops[sender]
        attempt = _next_attempt(route, group, step, is_rework=True)
        transitions.open_rework(line, route, group, step, before, role, reason, attempt=attempt)
    return left


def _step_to_repeat(line: LineState, route: Route, unit_id: str) -> int | None:
    if (
        route.user_created
        or route.status == "cancelled"
        or route.units[unit_id].status in ("manual", "scrapped")
    ):
        return None
    if rejects := route.rejects_of(unit_id):
        return min(hop.step for hop in rejects)
    if (stop := route.stop_of(unit_id)) and stop.code == "sender-rejected":
        return None  # it was rejected outside the route's steps, so no pass here can answer that
    worked = [
        hop.step
        for hop in route.hops_of(unit_id)
        if hop.units[unit_id].trace or hop.units[unit_id].status == "arrived"
    ]
    return next((step for step in reversed(worked) if route.stations[step] in line.specs), None)


def reopen_interrupted(line: LineState, route: Route, unit_ids: list[str], sender: Hop) -> list[str]:
    """Reopens the rework of the units that were stopped on their way to it. Returns the other units."""
    others, by_hop = [], dict[int, list[str]]()
    for unit_id in unit_ids:
        last = route.hops[route.index.hops_by_unit[unit_id][-1]]
        if last.is_rework and last.sender == sender.index:
            by_hop.setdefault(last.index, []).append(unit_id)
        else:
            others.append(unit_id)
    for index, group in by_hop.items():
        transitions.reopen_hop(line, route, route.hops[index], group)
    return others


def send_back(line: LineState, route: Route, unit_ids: list[str], reworked: Hop) -> None:
    """Sends reworked units through the machine again."""
    attempt = _next_attempt(route, unit_ids, reworked.step, is_rework=False)
    transitions.open_hop(line, route, unit_ids, reworked.step, reworked, attempt=attempt)


def _next_attempt(route: Route, unit_ids: list[str], step: int, *, is_rework: bool) -> int:
    earlier = [
        hop for hop, _ in route.group_by_hop(unit_ids) if (hop.step, hop.is_rework) == (step, is_rework)
    ]
    return 1 + max((hop.attempt for hop in earlier), default=0)


def on_passed(line: LineState, route: Route, hop: Hop, unit_id: str) -> None:
    """Lifts the rejects that a unit got at this step before the rework that this good pass follows."""
    reworks = [each.index for each in route.hops_of(unit_id) if each.is_rework and each.index < hop.index]
    if not reworks:
        return
    lifted = [
        each for each in route.rejects_of(unit_id) if each.step == hop.step and each.index < reworks[-1]
    ]
    if not lifted:
        return
    for each in lifted:
        each.units[unit_id].reject_lifted = True
    facts.emit_fact(
        line,
        UnitReworked,
        unit_id,
        hop.units[unit_id].accepted_by or hop.worked_by or hop.station,
        route.correlation_id,
        station=hop.station,
        job_ids=[each.job_id for each in lifted],
        still_rejected=bool(route.rejects_of(unit_id)),
    )
