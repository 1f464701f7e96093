"""The one check that units may be used."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from floorline_contracts.phrases import phrase
from floorline_runtime.problems import Conflict
from line_gateway.domain.routes.escalations import unit_list
from line_gateway.domain.units import Obstacle, UnitRecord

_MAX_CAUSES = 6


def _explanation(obstacle: Obstacle, route_id: str | None) -> str:
    explanations: dict[Obstacle, str] = {
        "running": phrase(
            "still on the route {route}. Wait until it has left that route, or cancel the route.",
            route=route_id,
        ),
        "scrapped": phrase("scrapped. Give a replacement a unit id of its own."),
        "rejected": phrase("rejected. Somebody in quality must clear the reject first."),
        "awaits-rework": phrase("waiting for rework. It must pass again first, or quality must clear it."),
    }
    return explanations[obstacle]


def require_available(records: Iterable[UnitRecord], held: Mapping[str, str], field: str = "units") -> None:
    """Raises a 409 that names the units which cannot be used, each with its cause and what to do.

    `held` has the reason for each of their names that is on hold.
    """
    _refuse([(record, record.obstacle) for record in records], held, field)


def require_loadable(records: Iterable[UnitRecord], held: Mapping[str, str]) -> None:
    """As `require_available`, for the units that a lot names. If they share it, one usable unit is enough."""
    obstacles = [(record, record.loading_obstacle) for record in records]
    _refuse(obstacles if all(obstacle for _, obstacle in obstacles) else [], held, "lot")


def _refuse(obstacles: list[tuple[UnitRecord, Obstacle | None]], held: Mapping[str, str], field: str) -> None:
    by_cause: dict[str, list[str]] = defaultdict(list)
    for name, reason in held.items():
        by_cause[
            phrase("on hold ({reason_text}). Somebody in quality must release it first.", reason_text=reason)
        ].append(name)
    for record, obstacle in obstacles:
        if obstacle and record.unit_id not in held:
            by_cause[_explanation(obstacle, record.route_id)].append(record.unit_id)
    if by_cause:
        causes = [
            phrase("{units_list}: {cause_phrase}", units_list=unit_list(unit_ids), cause_phrase=cause)
            for cause, unit_ids in by_cause.items()
        ]
        if others := [unit_id for unit_ids in list(by_cause.values())[_MAX_CAUSES:] for unit_id in unit_ids]:
            causes[_MAX_CAUSES:] = [phrase("Also not available: {units_list}.", units_list=unit_list(others))]
        raise Conflict(" ".join(causes), code="unit-not-available", field=field)
