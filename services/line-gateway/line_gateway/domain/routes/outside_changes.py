"""Applies to a route what has happened to one of its units elsewhere in the company."""

from floorline_contracts.escalations import CreateEscalation
from floorline_contracts.phrases import phrase
from line_gateway.domain import inputs
from line_gateway.domain.routes import bookings, cleared_rejects, escalations, progress, transitions
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Route


def apply(line: LineState, route: Route, change: inputs.UnitInput) -> None:
    match change:
        case inputs.ContainerNamed():
            bookings.on_container_named(line, route, change)
        case inputs.ScrapReleased():
            bookings.on_scrap_released(line, route, change)
        case inputs.UnitRejected():
            _stop_reject(line, route, change.unit_id, change.reason)
        case inputs.RejectCleared():
            cleared_rejects.on_cleared(line, route, change)
        case inputs.UnitInDoubt():
            route.units[change.unit_id].outside_doubt = {
                "station": change.station,
                "jobId": change.job_id,
                "workcenter": change.workcenter,
                **({"repeatedSerial": True} if change.repeated_serial else {}),
            }
            progress.advance(line, route)
        case inputs.UnitTaken():
            _give_up(line, route, change.unit_id)


def _stop_reject(line: LineState, route: Route, unit_id: str, reason: str | None) -> None:
    """Stops a rejected unit wherever it is, even if it has become `done` since the reject was stored."""
    unit, stop = route.units[unit_id], route.stop_of(unit_id)
    if route.status == "cancelled" or unit.status in ("manual", "scrapped"):
        return
    if stop and stop.code == "sender-rejected":
        return
    transitions.stop_as_reject(line, route, unit_id, reason)
    progress.advance(line, route)


def _give_up(line: LineState, route: Route, unit_id: str) -> None:
    """Ends a stopped unit that another route has, so that only one route decides about it.

    A reject stops it on that route. Any other stop would go unnoticed, so the operator is told.
    """
    if not (stop := route.stop_of(unit_id)):
        return
    if stop.code != "sender-rejected":
        text = phrase(
            "{unit} stopped at {station} after another route had taken it. Check where it is.",
            unit=unit_id,
            station=stop.station,
        )
        alarm = escalations.unit_alarm(line, route, [unit_id], stop.station, "late-stop", text)
        line.emit(CreateEscalation, route.correlation_id, escalation=alarm)
    transitions.end_units(
        line, route, [unit_id], "manual", phrase("Another route has taken {unit}.", unit=unit_id)
    )
    progress.advance(line, route)
