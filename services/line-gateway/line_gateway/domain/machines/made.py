"""Applies a machine's `made` events.

The work is logged at once. The unit gets its route a turn later, since only its record (domain/units.py) can
tell whether another line or route has had the serial.
"""

from floorline_contracts import mqtt
from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, Facet
from floorline_contracts.facts import Work
from floorline_contracts.keys import AlertKey
from floorline_contracts.phrases import phrase
from line_gateway.domain import limits
from line_gateway.domain.facts import emit_work
from line_gateway.domain.forms import NOTE_FORM
from line_gateway.domain.inputs import SerialRepeated, UnitMade
from line_gateway.domain.machines import clock, holds, materials, orders, results
from line_gateway.domain.routes import origins
from line_gateway.domain.state.claims import MadeReport, UnitClaim
from line_gateway.domain.state.line import AlertChange, EventTime, LineState
from line_gateway.domain.state.machine import Machine

_REPEATED_ALERT = "repeated-serial"


def on_made(line: LineState, machine: Machine, event: mqtt.Made) -> None:
    materials.note_reported(line, machine, event)
    route_id = origins.new_route_id()
    work = log_work(line, machine, event, route_id)
    if holds.inherit_from(line, event.unit_id, {used.lot for used in work.materials}):
        holds.advance_routes(line, {event.unit_id})
    run, parts = (
        orders.run_at(machine, clock.latest_moment(line)),
        1 if work.quantity is None else work.quantity,
    )
    run.good += parts if work.result == "ok" else 0
    run.reject += parts if work.result == "reject" else 0
    machine.output.named_at = line.now
    report = MadeReport(
        work=work.model_dump(),
        quantity_unknown=isinstance(event, mqtt.DamagedResult) and event.quantity_unknown,
        order_ref=run.order_ref,
        occurred_at=line.occurred.at,
        clock_wrong=line.occurred.clock_wrong,
    )
    line.changes.claims.append(UnitClaim(route_id, event.unit_id, report))


def log_work(line: LineState, machine: Machine, event: mqtt.Made, route_id: str) -> Work:
    used = materials.consumed(line, machine, event)
    work = origins.new_work(
        line,
        machine.id,
        route_id,
        result=event.result,
        quantity=event.quantity,
        materials=used.materials,
        lots_unknown=used.unknown,
        measurements=event.measurements,
        reason=event.reason,
        parts=results.part_basis(line, machine),
    )
    work = limits.apply(line.specs.get(machine.id), work)
    emit_work(line, event.unit_id, machine.id, route_id, work)
    return work


def on_claimed(line: LineState, made: UnitMade) -> None:
    """Starts the route of a unit whose serial is new."""
    report, work = made.report, Work.model_validate(made.report.work)
    with clock.handling(line, EventTime(report.occurred_at, report.clock_wrong)):
        route = origins.start(line, made.route_id, work.station, made.unit_id, report.order_ref)
        origins.finish(line, route, work, quantity_unknown=report.quantity_unknown)


def on_repeated(line: LineState, repeat: SerialRepeated) -> None:
    """Puts the second part on an alert. The unit's record stops the first, if that is still on a route."""
    machine_id, unit_id = repeat.machine_id, repeat.unit_id
    escalation = NewEscalation(
        role=line.file.roles.operator,
        type=EscalationType.LINE_ALARM,
        subtype=_REPEATED_ALERT,
        description=(
            phrase(
                "{machine} has made {unit}, but that serial was already in use. The new part is not "
                "booked and goes nowhere. Find every part with this serial, and mark the new ones again "
                "or scrap them by hand.",
                machine=machine_id,
                unit=unit_id,
            )
        ),
        priority=1,
        metadata={**line.place_facets, "machineId": machine_id, Facet.UNITS.value: [{"unitId": unit_id}]},
        form_schema=NOTE_FORM,
    )
    key = AlertKey(_REPEATED_ALERT, f"{line.file.site_id}/{line.file.line_id}/{machine_id}/{unit_id}")
    line.changes.alerts.append(AlertChange(key, machine_id, escalation))
