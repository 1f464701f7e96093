"""Handoff rows that a user's own workflow parks. Each is carried out as a route of one hop."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, NamedTuple

from pydantic import Field, ValidationError

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject, Key, Model, Name, Quantity, explain, new_id
from floorline_contracts.escalations import Escalation
from floorline_contracts.line_file import LineFile, MachineSpec
from line_gateway.domain.routes import job_events, transitions
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.state.line import Floor
from line_gateway.domain.state.route import PREFIX, Hop, Part, Route, Unit, route_id_in


class Unfit(Exception):
    """A user's row cannot be carried out. The message goes into its resolution."""


class Earlier(NamedTuple):
    """A stored event about one of a row's jobs, from before the row was parked."""

    id: int
    machine_id: str
    event: job_events.JobEvent
    unmatched: bool


class RowUnit(mqtt.JobUnit):
    quantity: Quantity = Decimal(1)


class Handoff(Model):
    units: Annotated[list[RowUnit], Field(min_length=1, max_length=mqtt.MAX_UNITS)]
    job_id: Name | None = None
    sender_job_id: Key | None = None
    from_machine: Name | None = None
    to_machine: Name | None = None
    recipe_id: Name | None = None
    recipe_version: Name | None = None
    process: Name | None = None
    order_ref: Name | None = None
    attempt: int = Field(1, ge=1, le=1_000_000)


def machine_for(line: LineFile, role: str, machine_id: str | None) -> MachineSpec:
    """The right to park on a role is the right to command that role's machines, and no others."""
    with_role = [spec for spec in line.machines if spec.role == role]
    if machine_id is None and len(with_role) == 1:
        return with_role[0]
    if machine_id is None:
        raise Unfit(
            f"{len(with_role)} machines of {line.line_id} have the role {role}. Name the one you mean."
        )
    if not (spec := line.machine(machine_id)):
        raise Unfit(f"{line.line_id} has no machine {machine_id}.")
    if spec.role != role:
        raise Unfit(f"{machine_id} does not have the role {role}. Park the row on the machine's own role.")
    return spec


def refusal(row_type: str, reason: str) -> JsonObject:
    if row_type == "handoff":
        return {"received": False, "errorCode": "dispatch-refused", "units": [], "reason": reason}
    return {"status": "refused", "reason": reason}


def take(floor: Floor, row: Escalation, earlier: Iterable[Earlier]) -> None:
    """Raises `Unfit`. A row for people is only watched, for its sender's reports and its answer's trace."""
    named = row.metadata.get("toMachine")
    for_a_machine = any(spec.role == row.role for spec in floor.line.machines) or (
        row.role not in floor.line.people and isinstance(named, str) and named in floor.specs
    )
    try:
        handoff = Handoff.model_validate(row.metadata)
    except ValidationError as error:
        if for_a_machine:
            raise Unfit(f"metadata.{explain(error)}") from None
        return
    spec = machine_for(floor.line, row.role, handoff.to_machine) if for_a_machine else None
    route = _route_of(floor, row, handoff, spec)
    for message in earlier:
        _catch_up(floor, route, message)
    advance(floor, route)


def _route_of(floor: Floor, row: Escalation, handoff: Handoff, spec: MachineSpec | None) -> Route:
    units = {u.unit_id: Unit(carrier_id=u.carrier_id, quantity=u.quantity) for u in handoff.units}
    job_id, source = handoff.job_id or row.id, handoff.from_machine
    if spec and len(units) < len(handoff.units):
        raise Unfit("metadata.units: a unit is listed twice.")
    if spec and (
        route_id_in(job_id)
        or any(not job.hop.borrowed for job in floor.jobs.get((spec.machine_id, job_id), ()))
    ):
        raise Unfit(f"The jobId {job_id} is taken. Give each attempt a job id of its own.")
    hop = Hop(
        n=1 if source else 0,
        step=1 if source else 0,
        attempt=handoff.attempt,
        sender=0 if source else None,
        row=row.key,
        job_id=job_id,
        station=spec.machine_id if spec else row.role,
        role=row.role,
        by_hand=spec is None,
        process=handoff.process or (spec.process if spec else row.role),
        recipe=_recipe(handoff, spec).model_dump() if spec else None,
        parts={unit_id: Part() for unit_id in units},
        opened_at=row.created_at,
        phase="queued" if spec else "ended",
    )
    route = Route(
        id=new_id(PREFIX),
        key=row.key,
        correlation_id=row.correlation_id or row.id,
        stations=[source, hop.station] if source else [hop.station],
        order_ref=handoff.order_ref,
        custom=True,
        units=units,
    )
    if source:
        transitions.join(floor, route, _borrow(floor, source, handoff.sender_job_id, hop))
    transitions.join(floor, route, hop)
    floor.routes[route.id] = floor.custom_rows[row.key] = route
    return route


def _recipe(handoff: Handoff, spec: MachineSpec) -> mqtt.Recipe:
    if handoff.recipe_id and handoff.recipe_version:
        recipe = mqtt.Recipe(id=handoff.recipe_id, version=handoff.recipe_version)
        if not spec.has_recipe(recipe):
            raise Unfit(f"{spec.machine_id} has no recipe {recipe.id} version {recipe.version}.")
        return recipe
    if handoff.recipe_id or handoff.recipe_version or not spec.default_recipe:
        raise Unfit(f"metadata: give both recipeId and recipeVersion for {spec.machine_id}.")
    return spec.default_recipe


def _borrow(floor: Floor, station: str, job_id: str | None, onward: Hop) -> Hop:
    spec, known = floor.specs.get(station), floor.jobs.get((station, job_id or ""))
    return Hop(
        n=0,
        step=0,
        row="",
        open=False,
        job_id=job_id or "",
        station=station,
        role=spec.role if spec else station,
        by_hand=not (spec and job_id),
        borrowed=True,
        process=spec.process if spec else station,
        recipe=known[0].hop.recipe if known else None,
        parts={unit_id: Part(fate="arrived") for unit_id in onward.parts},
        opened_at=onward.opened_at,
        phase="ended",
    )


def _catch_up(floor: Floor, route: Route, message: Earlier) -> None:
    """A sender's results belong on every attempt's row. A failure belongs only to the first that hears it."""
    event = message.event
    for hop in route.hops:
        if hop.by_hand or (hop.station, hop.job_id) != (message.machine_id, event.job_id):
            continue
        if isinstance(event, mqtt.UnitEvent) and event.unit_id not in hop.parts:
            continue
        if message.unmatched:
            floor.out.matched.append(message.id)
        if message.unmatched or (hop.borrowed and isinstance(event, mqtt.Finished | mqtt.Withdrawn)):
            job_events.apply(floor, route, hop, event)
