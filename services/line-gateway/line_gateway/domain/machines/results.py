"""Turns each `finished` into a fact for the production log, and finds the units of one that names none."""

from decimal import Decimal

from floorline_contracts import mqtt
from floorline_contracts.facts import PartBasis, Work
from floorline_contracts.mqtt_reader import PartialEvent
from line_gateway.domain import limits, machine_alerts
from line_gateway.domain.facts import emit_work
from line_gateway.domain.machines import holds, materials, orders
from line_gateway.domain.routes import job_events
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import HopUnit

#: Stands for a job id that is unreadable and cannot be inferred.
_NO_JOB = "(unreadable)"

#: Units in a machine's jobs, by job id and unit id.
_JobUnits = dict[tuple[str, str], HopUnit]


def on_finished(line: LineState, machine: Machine, event: mqtt.Finished) -> str | None:
    """Returns the reason if the event matches no job. It is a fact either way."""
    machine.output.named_at = line.now
    materials.note_reported(line, machine, event)
    event = materials.with_loaded(line, machine, event)
    newly_held = holds.inherit(line, machine, event)
    log_work(line, machine, event)
    refusal = job_events.on_event(line, machine.id, event)
    if newly_held:  # it may be on another route than this job's
        holds.advance_routes(line, {event.unit_id})
    return refusal


def log_work(line: LineState, machine: Machine, event: mqtt.Finished) -> None:
    jobs, spec = line.jobs.get((machine.id, event.job_id)), line.specs.get(machine.id)
    route, hop = jobs[0] if jobs else (None, None)
    unit = route.units.get(event.unit_id) if route else None
    work = Work(
        station=machine.id,
        job_id=None if event.job_id == _NO_JOB else event.job_id,
        process=hop.process if hop else spec.process if spec else None,
        recipe=hop.recipe if hop else None,
        result=event.result,
        quantity=event.quantity,
        materials=event.materials,
        lots_unknown=isinstance(event, mqtt.DamagedFinished) and event.lots_unknown,
        measurements=event.measurements,
        reason=event.reason,
        parts=part_basis(line, machine, unit.quantity if unit else None),
    )
    emit_work(
        line, event.unit_id, machine.id, route.correlation_id if route else None, limits.apply(spec, work)
    )


def part_basis(line: LineState, machine: Machine, planned: Decimal | None = None) -> PartBasis | None:
    """None for a machine that fills containers from its counter, since those counts have its parts."""
    spec, order = line.specs.get(machine.id), orders.run_at(machine, line.occurred.at).order
    if machine.output.count_received_at and orders.container_size(spec, order):
        return None
    return PartBasis(planned_quantity=planned, ideal_cycle_sec=orders.ideal_cycle_sec(spec, order))


def as_named(partial: PartialEvent) -> mqtt.Finished | None:
    """A refused `finished` as far as it can be read, if it names its unit."""
    if partial.event != "finished" or not partial.unit_id:
        return None
    return partial.as_finished(partial.job_id or _NO_JOB, partial.unit_id)


def on_refused_finished(
    line: LineState, machine: Machine, partial: PartialEvent, reason: str, *, in_order: bool
) -> None:
    """Applies a refused `finished` to the one unit that it can be about, or puts each possible one in doubt.

    Which units are in the machine is certain only if the event is `in_order`, with none missing before it.
    """
    named = as_named(partial)
    candidates = {} if named and partial.job_id else _candidates(line, machine, partial)
    unreported = [key for key, hop_unit in candidates.items() if not hop_unit.trace]
    if len(candidates) == 1 and (named or in_order) and unreported:
        reports = [partial.as_finished(*key) for key in candidates]
    else:
        reports = [partial.as_unknown_result(*key) for key in unreported]
        reports += [named] if named else []
    for report in reports:
        on_finished(line, machine, report.model_copy(update={"at": line.occurred.at}))
    if not (reports or candidates):
        machine_alerts.result_unreadable(line, machine, reason)


def _candidates(line: LineState, machine: Machine, partial: PartialEvent) -> _JobUnits:
    """The units without a known result that a report can be about: those inside, or else its only one."""
    possible: _JobUnits = {
        (job_id, unit_id): hop_unit
        for (machine_id, job_id), jobs in line.jobs.items()
        if machine_id == machine.id and partial.job_id in (None, job_id)
        for _, hop in jobs
        if hop.dispatched
        for unit_id, hop_unit in hop.units.items()
        if partial.unit_id in (None, unit_id) and not (hop_unit.released or _has_known_result(hop_unit))
    }
    inside = {key: hop_unit for key, hop_unit in possible.items() if hop_unit.seen}
    return inside or (possible if len(possible) == 1 and (partial.job_id or partial.unit_id) else {})


def _has_known_result(hop_unit: HopUnit) -> bool:
    return hop_unit.trace is not None and hop_unit.trace["result"] != "unknown"
