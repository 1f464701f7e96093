"""The one check that units may be used."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from floorline_runtime.problems import Conflict
from line_gateway.domain.routes.escalations import unit_list
from line_gateway.domain.units import Obstacle, UnitRecord

_MAX_CAUSES = 6
_EXPLANATIONS: dict[Obstacle, str] = {
    "running": "still on the route {route_id}. Wait until it has left that route, or cancel the route",
    "scrapped": "scrapped. Give a replacement a unit id of its own",
    "rejected": "rejected. Somebody in quality must clear the reject first",
}


def require_available(records: Iterable[UnitRecord], held: Mapping[str, str], field: str = "units") -> None:
    """Raises a 409 that names the units which cannot be used, each with its cause and what to do.

    `held` has the reason for each of their names that is on hold.
    """
    by_cause: dict[str, list[str]] = defaultdict(list)
    for name, reason in held.items():
        by_cause[f"on hold ({reason}). Somebody in quality must release it first"].append(name)
    for record in records:
        if record.unit_id not in held and (obstacle := record.obstacle):
            by_cause[_EXPLANATIONS[obstacle].format(route_id=record.route_id)].append(record.unit_id)
    if by_cause:
        causes = [f"{unit_list(unit_ids)}: {cause}." for cause, unit_ids in by_cause.items()]
        if others := [unit_id for unit_ids in list(by_cause.values())[_MAX_CAUSES:] for unit_id in unit_ids]:
            causes[_MAX_CAUSES:] = [f"Also not available: {unit_list(others)}."]
        raise Conflict(" ".join(causes), code="unit-not-available", field=field)
