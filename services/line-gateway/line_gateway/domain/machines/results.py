"""Turns each `finished` into a fact for the production log, whatever the routes make of it."""

from floorline_contracts import mqtt
from floorline_contracts.facts import Work
from line_gateway.domain.facts import emit_work
from line_gateway.domain.state.line import LineState


def log_work(line: LineState, machine_id: str, event: mqtt.Finished) -> None:
    jobs, spec = line.jobs.get((machine_id, event.job_id)), line.specs.get(machine_id)
    route, hop = jobs[0] if jobs else (None, None)
    work = Work(
        station=machine_id,
        job_id=event.job_id,
        process=hop.process if hop else spec.process if spec else None,
        recipe=hop.recipe if hop else None,
        result=event.result,
        quantity=event.quantity,
        materials=event.materials,
        lots_unknown=isinstance(event, mqtt.DamagedFinished) and event.lots_unknown,
        measurements=event.measurements,
        reason=event.reason,
    )
    emit_work(line, event.unit_id, machine_id, route.correlation_id if route else None, work)
