"""Keeps a held unit where it is, and lets it go on from there once it has no hold.

A held unit is due at no station. A machine that has it finishes its step. If it is in a stop, it has that
stop to itself or with other held units, and no decision is asked for until they are released.
"""

from collections.abc import Iterable

from msgspec import structs

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.keys import AlertKey
from floorline_contracts.phrases import phrase
from line_gateway.domain.forms import NOTE_FORM
from line_gateway.domain.routes import transitions
from line_gateway.domain.state.line import AlertChange, LineState
from line_gateway.domain.state.route import Hop, Route

_MOVED_ALERT = "held-unit-moved"
_ON_HOLD = phrase("Quality has put it on hold.")


def enforce(line: LineState, route: Route, unit_ids: list[str]) -> None:
    """Makes these units' statuses agree with the line's holds."""
    if line.holds:
        going = [u for u in unit_ids if u in line.holds and route.units[u].status in ("moving", "waiting")]
        _hold(line, route, going)
    if released := [u for u in unit_ids if route.units[u].status == "held" and u not in line.holds]:
        _resume(line, route, released)


def _hold(line: LineState, route: Route, unit_ids: list[str]) -> None:
    for hop, listed in route.group_by_hop(unit_ids):
        if due := [unit_id for unit_id in listed if unit_id in hop.unit_sets.due]:
            transitions.leave_hops(line, route, due, "cancelled", _ON_HOLD, from_step=hop.step, only_due=True)
    if route.user_created:  # the user's workflow decides what follows
        return
    _split_stops(line, route, unit_ids)
    for unit_id in unit_ids:
        route.units[unit_id].status = "held"


def _resume(line: LineState, route: Route, unit_ids: list[str]) -> None:
    _split_stops(line, route, unit_ids)
    by_hop: dict[int, list[str]] = {}
    for unit_id in unit_ids:
        hop = route.hop_of(unit_id)
        if route.stop_of(unit_id):
            route.units[unit_id].status = "waiting"
        elif hop.units[unit_id].status == "arrived":
            route.units[unit_id].status = "moving"
        elif hop.units[unit_id].cancel != "owed":  # until the machine answers, it may have taken the unit
            by_hop.setdefault(hop.index, []).append(unit_id)
    for index, group in by_hop.items():
        transitions.reopen_hop(line, route, route.hops[index], group)


def _split_stops(line: LineState, route: Route, unit_ids: list[str]) -> None:
    """Moves those of the units that are stopped into stops of their own, which have asked for nothing."""
    by_stop: dict[int, list[str]] = {}
    for unit_id in unit_ids:
        if stop := route.stop_of(unit_id):
            by_stop.setdefault(stop.number, []).append(unit_id)
    for number, group in by_stop.items():
        stop = route.stops_by_number[number]
        if stop.ask_count or len(group) < len(stop.units):
            transitions.leave_stops(line, route, group, _ON_HOLD)
            route.stop_count += 1
            route.add_stop(structs.replace(stop, number=route.stop_count, units=group, ask_count=0))


def was_taken_from(route: Route, hop: Hop, unit_id: str) -> bool:
    """Whether a hold, and nothing else, has kept the unit from this hop's station."""
    unit = route.units[unit_id]
    return unit.status == "held" and unit.hop == hop.index and not route.stop_of(unit_id)


def touch(line: LineState, route: Route, names: Iterable[str]) -> bool:
    """Makes the next `advance` look at those of the route's units that disagree with the line's holds."""
    stale = [
        name
        for name in names
        if (unit := route.units.get(name))
        and unit.status in (("moving", "waiting") if name in line.holds else ("held",))
    ]
    route.index.units_to_advance.update(stale)
    return bool(stale)


def alert_on_move(line: LineState, station: str, unit_id: str) -> None:
    """Tells the operator, once for each station, that a held unit has come there."""
    escalation = NewEscalation(
        role=line.file.roles.operator,
        type=EscalationType.LINE_ALARM,
        subtype="held-unit-moved",
        description=(
            phrase(
                "{unit} is on hold, but has come to {station}. Find it, and keep it from going further. The "
                "reason for the hold: {reason_text}",
                unit=unit_id,
                station=station,
                reason_text=line.holds.reason_for(unit_id),
            )
        )[:4000],
        priority=1,
        metadata={**line.place_facets, "machineId": station, Facet.UNITS.value: [{"unitId": unit_id}]},
        form_schema=NOTE_FORM,
    )
    key = AlertKey(_MOVED_ALERT, f"{line.file.site_id}/{line.file.line_id}/{station}/{unit_id}")
    line.changes.alerts.append(AlertChange(key, station, escalation))
