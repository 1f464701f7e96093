"""Fills containers with counted parts, and closes them.

A container is in the production log from its first part, and again with each new lot and when it closes. In
between, only its level is reported, every few seconds.
"""

import secrets
from datetime import datetime, timedelta

from msgspec import structs

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import dumps
from floorline_contracts.facts import ContainerLevel, Work
from floorline_contracts.lines import Material
from floorline_contracts.phrases import phrase
from line_gateway.domain import limits, machine_alerts
from line_gateway.domain.facts import emit_work
from line_gateway.domain.machines import holds, orders
from line_gateway.domain.machines.materials import UsedLots
from line_gateway.domain.routes import origins, progress
from line_gateway.domain.state.claims import UnitClaim
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.output import Container

LEVEL_DELAY = timedelta(seconds=3)
MAX_CLOSED_SHOWN = 5
#: Of a container's measurements that have no limits, those beyond this size are dropped.
MAX_MEASUREMENT_BYTES = 4096
#: Crockford's base 32, which has no letter that reads as a digit.
_ID_CHARACTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def new_unit_id(prefix: str) -> str:
    """60 random bits. A running number would be given out again after a backup is restored."""
    return prefix + "".join(secrets.choice(_ID_CHARACTERS) for _ in range(12))


def fill(
    line: LineState, machine: Machine, parts: int, at: datetime, used: UsedLots, measured: JsonObject
) -> None:
    """Puts parts that were made at one time into the open container, and into as many more as they need."""
    output, cut = machine.output, orders.cut_before(machine, at)
    size = orders.container_size(line.specs.get(machine.id), orders.run_at(machine, at).order)
    if output.container and (output.container.cut != cut or (size and output.container.quantity >= size)):
        close(line, machine)
    if (earlier := output.cut_short) and earlier.cut == cut and _add_lots(line, earlier, used):
        # Late parts may lie in the container that was closed without them.
        _log(line, machine, earlier, quantity=None)
    while parts:
        container = output.container or _open(line, machine, at, cut)
        is_new, added = not container.quantity, min(parts, size - container.quantity) if size else parts
        container.quantity, parts = container.quantity + added, parts - added
        measure(line, machine, measured)
        has_new_lots = _add_lots(line, container, used)
        if container.quantity == size:
            close(line, machine)
        elif is_new or has_new_lots:
            _log(line, machine, container)
            _report_level(line, container, container.quantity)
            progress.advance(line, line.routes[container.route_id])
        else:
            container.level_due_at = container.level_due_at or line.now + LEVEL_DELAY


def measure(line: LineState, machine: Machine, measured: JsonObject) -> None:
    """The open container keeps each measurement's last value, or its first that is outside its limits."""
    if not (container := machine.output.container):
        return
    spec, kept = line.specs.get(machine.id), container.measurements
    for name, value in measured.items():
        if spec and (limit := spec.limits.get(name)):
            if kept.get(name) is None or not limits.fault_of(name, kept[name], limit):
                kept[name] = kept.get(name) if value is None else value
        elif len(dumps(kept | {name: value})) <= MAX_MEASUREMENT_BYTES:
            kept[name] = value


def close(line: LineState, machine: Machine, *, as_reject: bool = False, reason: str | None = None) -> None:
    """Makes the open container a finished unit, if there is one."""
    output, spec = machine.output, line.specs.get(machine.id)
    if not (container := output.container):
        return
    result = {"result": "reject", "reason": reason} if as_reject else {}
    work = _work(line, machine, container, measurements=container.measurements or None, **result)
    work = limits.apply(spec, work)
    emit_work(line, container.unit_id, machine.id, container.route_id, work)
    _report_level(line, container, None)
    origins.finish(line, line.routes[container.route_id], work)
    closed = structs.replace(container, measurements={}, closed_at=line.now, rejected=work.result == "reject")
    output.container, output.closed = None, [*output.closed, closed][-MAX_CLOSED_SHOWN:]
    line.changes.machines.add(machine.id)
    machine_alerts.close(line, machine, machine_alerts.HELD_CONTAINER)
    if (earlier := output.cut_short) and earlier.cut == container.cut:
        text = phrase(
            "{machine} reported parts late, which it had made before {unit} was closed. They are counted in"
            " containers of their own, such as {other_unit} with {quantity}. If they lie in {unit}, take "
            "them out and label them.",
            machine=machine.id,
            unit=earlier.unit_id,
            other_unit=container.unit_id,
            quantity=f"{container.quantity:,}",
        )
        machine_alerts.report(line, machine, machine_alerts.LATE_PARTS, text, {})


def cut_short(line: LineState, machine: Machine) -> None:
    """Closes the open container for a cut that has just been added."""
    if machine.output.container:
        close(line, machine)
        machine.output.cut_short = machine.output.closed[-1]


def machine_filling(line: LineState, route_id: str) -> Machine | None:
    """The machine whose open container is this route's unit."""
    route = line.routes.get(route_id)
    machine = line.machines.get(route.stations[0]) if route else None
    container = machine.output.container if machine else None
    return machine if container and container.route_id == route_id else None


def tick(line: LineState, machine: Machine, container: Container) -> None:
    """Reports the open container's level when that is due, and keeps an alert open while it is held."""
    if container.level_due_at and container.level_due_at <= line.now:
        _report_level(line, container, container.quantity)
        line.changes.machines.add(machine.id)
    if container.unit_id not in line.holds:
        machine_alerts.close(line, machine, machine_alerts.HELD_CONTAINER)
    elif not machine.held_lots and machine_alerts.HELD_CONTAINER not in machine.alerts:
        text = phrase(
            "{machine} is filling {unit}, which is on hold. Close it and set it aside: every part that goes"
            " in is held too. The reason for the hold: {reason_text}",
            machine=machine.id,
            unit=container.unit_id,
            reason_text=line.holds.reason_for(container.unit_id),
        )
        machine_alerts.report(line, machine, machine_alerts.HELD_CONTAINER, text, {})


def _open(line: LineState, machine: Machine, at: datetime, cut: datetime | None) -> Container:
    run, unit_id, route_id = orders.run_at(machine, at), new_unit_id("C"), origins.new_route_id()
    origins.start(line, route_id, machine.id, unit_id, run.order_ref)
    line.changes.claims.append(UnitClaim(route_id, unit_id))
    machine.output.container = Container(
        unit_id=unit_id, route_id=route_id, order_ref=run.order_ref, part=run.part, cut=cut
    )
    return machine.output.container


def _add_lots(line: LineState, container: Container, used: UsedLots) -> bool:
    """Returns whether that tells the production log anything new. A held lot holds the container."""
    new = [pair for each in used.materials if (pair := (each.material, each.lot)) not in container.lots]
    is_new_doubt = used.unknown and not container.lots_unknown
    container.lots, container.lots_unknown = container.lots + new, container.lots_unknown or used.unknown
    if new and holds.inherit_from(line, container.unit_id, {lot for _, lot in new}):
        holds.advance_routes(line, {container.unit_id})
    return bool(new or is_new_doubt)


def _work(line: LineState, machine: Machine, container: Container, **fields: object) -> Work:
    so_far = {
        "result": "ok",
        "quantity": container.quantity,
        "materials": [Material(material=material, lot=lot) for material, lot in container.lots],
        "lots_unknown": container.lots_unknown,
        "counted": True,
        "part": container.part,
    }
    return origins.new_work(line, machine.id, container.route_id, **(so_far | fields))


def _log(line: LineState, machine: Machine, container: Container, **fields: object) -> None:
    work = _work(line, machine, container, **fields)
    emit_work(line, container.unit_id, machine.id, container.route_id, work)


def _report_level(line: LineState, container: Container, quantity: int | None) -> None:
    container.level_due_at = None
    line.emit(ContainerLevel, container.route_id, unit_id=container.unit_id, quantity=quantity)
