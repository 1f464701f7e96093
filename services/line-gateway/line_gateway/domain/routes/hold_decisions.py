"""Carries out quality's decision to scrap or rework units whose last hold has gone."""

from floorline_contracts.phrases import phrase
from line_gateway.domain.inputs import HoldDecision
from line_gateway.domain.routes import bookings, off_route, rework, transitions
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route

#: The scrap's reason, unless the line's `scrapReasons` has another for it.
SCRAP_REASON = "quality-hold"


def apply(line: LineState, route: Route, decided: HoldDecision) -> None:
    """The units may have ended their route. The caller advances it."""
    unit_ids = route.in_order(u for u in decided.unit_ids if route.units[u].status != "scrapped")
    if decided.decision == "scrap":
        _scrap(line, route, unit_ids, decided)
    elif without_role := rework.send(line, route, unit_ids, decided.note):
        off_route.take_off(line, route, without_role, "rework")


def _scrap(line: LineState, route: Route, unit_ids: list[str], decided: HoldDecision) -> None:
    transitions.end_units(line, route, unit_ids, "scrapped", phrase("Quality has scrapped it."))
    for unit_id in unit_ids:
        bookings.book_scrap_in_place(line, route, unit_id, decided.note, SCRAP_REASON, decided.by)
