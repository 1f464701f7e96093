"""Works out which decisions a stop offers. Rework depends on each unit's own history."""

from floorline_contracts.mqtt import DECISIONS, Decision
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route, Stop


def decisions(line: LineState, route: Route, stop: Stop) -> list[Decision]:
    if any(may_rework(line, route, stop, unit_id) for unit_id in stop.units):
        return ["rework", *DECISIONS[stop.code]]
    return [each for each in DECISIONS[stop.code] if each != "retry" or may_retry(route, stop)]


def may_retry(route: Route, stop: Stop) -> bool:
    return not stop.is_outside_doubt and route.can_repeat(stop.step)


def may_rework(line: LineState, route: Route, stop: Stop, unit_id: str) -> bool:
    """Whether the unit has rejects on this route, and each is of a machine that has tries left for it."""
    steps = {hop.step for hop in route.rejects_of(unit_id)} if stop.code == "sender-rejected" else set()
    return (
        bool(steps)
        and all(_has_tries_left(line, route, unit_id, step) for step in steps)
        and can_return_to(route, unit_id, min(steps))
    )


def _has_tries_left(line: LineState, route: Route, unit_id: str, step: int) -> bool:
    spec = line.specs.get(route.stations[step])
    tries = [hop for hop in route.hops_of(unit_id) if hop.is_rework and hop.step == step]
    used = sum(hop.units[unit_id].status == "arrived" for hop in tries)
    return spec is not None and spec.rework is not None and used < spec.rework.max_tries


def can_return_to(route: Route, unit_id: str, step: int) -> bool:
    """Whether the step can be repeated, and the unit has been through every step before it."""
    passed = {
        hop.step
        for hop in route.path_of(unit_id)
        if not hop.is_rework and hop.units[unit_id].status == "arrived"
    }
    return route.can_repeat(step) and passed.issuperset(range(step))
