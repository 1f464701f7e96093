"""Validates a request for a route against its line, and builds the route's first state."""

from collections.abc import Mapping

from floorline_contracts.base import JsonObject, new_id
from floorline_contracts.keys import ROUTE_ID_PREFIX
from floorline_contracts.line_file import LineFile, MachineSpec
from floorline_contracts.mqtt import Recipe
from floorline_contracts.phrases import phrase
from floorline_runtime.problems import Invalid
from line_gateway.domain.state.route import Route, Unit
from line_gateway.domain.units import UnitRecord
from line_gateway.routes.models import ChosenRecipe, NewRoute


def _invalid(field: str, text: str) -> Invalid:
    return Invalid(f"{field}: {text}", field=field)


def plan_route(line: LineFile, request: NewRoute, records: Mapping[str, UnitRecord]) -> Route:
    """A unit whose container or quantity is not given keeps the one in its record."""
    recipes: dict[str, JsonObject] = {}
    for index, station in enumerate(request.stations):
        if spec := line.machine(station):
            if not spec.takes_jobs:
                raise _invalid(
                    f"stations[{index}]",
                    phrase("{station} only reports, so no unit can be sent to it.", station=station),
                )
            recipes[station] = _recipe(spec, request.recipes.get(station)).model_dump()
        elif station not in line.person_stations:
            machines = [spec.machine_id for spec in line.machines if spec.takes_jobs]
            known = [*machines[:20], *sorted(line.person_stations)]
            raise _invalid(
                f"stations[{index}]", f'{line.line_id} has no "{station}". It has {", ".join(known)}.'
            )
    for machine_id in request.recipes.keys() - recipes.keys():
        raise _invalid(f"recipes.{machine_id}", "is not a machine among this route's stations.")
    units: dict[str, Unit] = {}
    for index, unit in enumerate(request.units):
        if unit.unit_id in units:
            raise _invalid(f"units[{index}].unitId", phrase("{unit} is listed twice.", unit=unit.unit_id))
        record = records[unit.unit_id]
        known_quantity = None if "quantity" in unit.model_fields_set else record.quantity
        units[unit.unit_id] = Unit(
            quantity=unit.quantity if known_quantity is None else known_quantity,
            carrier_id=unit.carrier_id,
            container=unit.container or record.container,
        )
    route_id = new_id(ROUTE_ID_PREFIX)
    return Route(
        id=route_id,
        key=request.key,
        correlation_id=request.correlation_id or route_id,
        stations=request.stations,
        recipes=recipes,
        order_ref=request.order_ref,
        units=units,
    )


def _recipe(spec: MachineSpec, chosen: ChosenRecipe | None) -> Recipe:
    recipe = Recipe(id=chosen.id, version=chosen.version) if chosen else spec.default_recipe
    if recipe and spec.has_recipe(recipe):
        return recipe
    offered = "; ".join(f"{name} version {', '.join(versions)}" for name, versions in spec.recipes.items())
    raise _invalid(f"recipes.{spec.machine_id}", f"choose one of the machine's recipes: {offered[:1000]}.")
