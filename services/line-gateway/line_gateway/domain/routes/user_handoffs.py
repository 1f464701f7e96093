"""Handoffs that a user's own workflow creates. Each is carried out as a route of one hop."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Annotated, NamedTuple

from pydantic import Field, ValidationError

from floorline_contracts import mqtt
from floorline_contracts.base import JsonObject, Key, Model, Name, Quantity, explain, new_id
from floorline_contracts.escalations import Escalation
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.keys import ROUTE_ID_PREFIX, route_id_in
from floorline_contracts.line_file import LineFile, MachineSpec
from line_gateway.domain.routes import job_events, transitions
from line_gateway.domain.routes.escalations import unit_list
from line_gateway.domain.routes.progress import advance
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.route import Hop, HopUnit, Route, Unit


class InvalidEscalation(Exception):
    """A user-created escalation cannot be carried out. The message goes into its resolution."""


class StoredJobEvent(NamedTuple):
    """A logged event about one of a handoff's jobs, received before the handoff was created."""

    id: int
    machine_id: str
    event: job_events.JobEvent
    unmatched: bool


class HandoffUnit(mqtt.JobUnit):
    quantity: Quantity = Decimal(1)


class HandoffMetadata(Model):
    units: Annotated[list[HandoffUnit], Field(min_length=1, max_length=mqtt.MAX_UNITS)]
    job_id: Name | None = None
    sender_job_id: Key | None = None
    from_machine: Name | None = None
    to_machine: Name | None = None
    recipe_id: Name | None = None
    recipe_version: Name | None = None
    process: Name | None = None
    order_ref: Name | None = None
    attempt: int = Field(1, ge=1, le=1_000_000)


def machine_for(file: LineFile, role: str, machine_id: str | None) -> MachineSpec:
    """Finds the machine that an escalation is for, or raises `InvalidEscalation`.

    It must have the escalation's role: a `park` grant on a role may command only that role's machines.
    """
    with_role = [spec for spec in file.machines if spec.role == role]
    if machine_id is None and len(with_role) == 1:
        return with_role[0]
    if machine_id is None:
        raise InvalidEscalation(
            f"{len(with_role)} machines of {file.line_id} have the role {role}. Name the one you mean."
        )
    if not (spec := file.machine(machine_id)):
        raise InvalidEscalation(f"{file.line_id} has no machine {machine_id}.")
    if spec.role != role:
        raise InvalidEscalation(
            f"{machine_id} does not have the role {role}. Park the row on the machine's own role."
        )
    return spec


def refusal_resolution(escalation_type: str, reason: str) -> JsonObject:
    if escalation_type == EscalationType.HANDOFF:
        return {"received": False, "errorCode": "dispatch-refused", "units": [], "reason": reason}
    return {"status": "refused", "reason": reason}


def on_escalation_created(
    line: LineState,
    escalation: Escalation,
    stored_events: Iterable[StoredJobEvent],
    scrapped: Collection[str],
) -> None:
    """Starts a route for the handoff, or raises `InvalidEscalation`.

    A handoff for people gets one too, so that its sender's results and failures reach it.
    """
    to_machine = escalation.metadata.get(Facet.TO_MACHINE)
    for_a_machine = any(spec.role == escalation.role for spec in line.file.machines) or (
        escalation.role not in line.file.people and isinstance(to_machine, str) and to_machine in line.specs
    )
    try:
        handoff = HandoffMetadata.model_validate(escalation.metadata)
    except ValidationError as error:
        if for_a_machine:
            raise InvalidEscalation(f"metadata.{explain(error)}") from None
        return
    if held := [unit.unit_id for unit in handoff.units if unit.unit_id in line.holds]:
        raise InvalidEscalation(f"{unit_list(held)}: on hold ({line.holds.reason_for(held[0])}).")
    if scrapped:
        raise InvalidEscalation(f"{unit_list(scrapped)}: scrapped. Give a replacement a unit id of its own.")
    spec = machine_for(line.file, escalation.role, handoff.to_machine) if for_a_machine else None
    route = _create_route(line, escalation, handoff, spec)
    for message in stored_events:
        _replay(line, route, message)
    advance(line, route)


def _create_route(
    line: LineState, escalation: Escalation, handoff: HandoffMetadata, spec: MachineSpec | None
) -> Route:
    units = {u.unit_id: Unit(carrier_id=u.carrier_id, quantity=u.quantity) for u in handoff.units}
    job_id, source = handoff.job_id or escalation.id, handoff.from_machine
    if spec and len(units) < len(handoff.units):
        raise InvalidEscalation("metadata.units: a unit is listed twice.")
    if spec and (
        route_id_in(job_id)
        or any(not job.hop.observed_only for job in line.jobs.get((spec.machine_id, job_id), ()))
    ):
        raise InvalidEscalation(f"The jobId {job_id} is taken. Give each attempt a job id of its own.")
    hop = Hop(
        index=1 if source else 0,
        step=1 if source else 0,
        attempt=handoff.attempt,
        sender=0 if source else None,
        escalation_key=escalation.key,
        job_id=job_id,
        station=spec.machine_id if spec else escalation.role,
        role=escalation.role,
        by_hand=spec is None,
        process=handoff.process or (spec.process if spec else escalation.role),
        recipe=_recipe(handoff, spec).model_dump() if spec else None,
        units={unit_id: HopUnit() for unit_id in units},
        opened_at=escalation.created_at,
        phase="queued" if spec else "ended",
    )
    route = Route(
        id=new_id(ROUTE_ID_PREFIX),
        key=escalation.key,
        correlation_id=escalation.correlation_id or escalation.id,
        stations=[source, hop.station] if source else [hop.station],
        order_ref=handoff.order_ref,
        user_created=True,
        units=units,
    )
    if source:
        transitions.add_hop(line, route, _observed_sender_hop(line, source, handoff.sender_job_id, hop))
    transitions.add_hop(line, route, hop)
    line.routes[route.id] = line.user_routes[escalation.key] = route
    return route


def _recipe(handoff: HandoffMetadata, spec: MachineSpec) -> mqtt.Recipe:
    if handoff.recipe_id and handoff.recipe_version:
        recipe = mqtt.Recipe(id=handoff.recipe_id, version=handoff.recipe_version)
        if not spec.has_recipe(recipe):
            raise InvalidEscalation(f"{spec.machine_id} has no recipe {recipe.id} version {recipe.version}.")
        return recipe
    if handoff.recipe_id or handoff.recipe_version or not spec.default_recipe:
        raise InvalidEscalation(f"metadata: give both recipeId and recipeVersion for {spec.machine_id}.")
    return spec.default_recipe


def _observed_sender_hop(line: LineState, station: str, job_id: str | None, onward: Hop) -> Hop:
    """A hop that stands for the sender's job, so that this route receives that job's events."""
    spec, known = line.specs.get(station), line.jobs.get((station, job_id or ""))
    return Hop(
        index=0,
        step=0,
        escalation_key="",
        escalation_open=False,
        job_id=job_id or "",
        station=station,
        role=(spec and spec.role) or station,
        by_hand=not (spec and job_id),
        observed_only=True,
        process=spec.process if spec else station,
        recipe=known[0].hop.recipe if known else None,
        units={unit_id: HopUnit(status="arrived") for unit_id in onward.units},
        opened_at=onward.opened_at,
        phase="ended",
    )


def _replay(line: LineState, route: Route, message: StoredJobEvent) -> None:
    """Applies an event from before the handoff was created.

    A sender's results apply to every attempt's handoff. A failure applies only to the first that matches it.
    """
    event = message.event
    for hop in route.hops:
        if hop.by_hand or (hop.station, hop.job_id) != (message.machine_id, event.job_id):
            continue
        if isinstance(event, mqtt.UnitEvent) and event.unit_id not in hop.units:
            continue
        if message.unmatched:
            line.changes.matched_messages.append(message.id)
        is_result = isinstance(event, mqtt.Finished | mqtt.Released | mqtt.Withdrawn)
        if message.unmatched or (hop.observed_only and is_result):
            job_events.apply(line, route, hop, event)
