"""Submits a route's production and scrap writes to outbox-sender, and follows their outcomes."""

from floorline_contracts.escalations import SYSTEM, CreateEscalation
from floorline_contracts.keys import AlertKey, WriteKey
from floorline_contracts.writes import SubmitWrite, Write
from line_gateway.domain import machine_alerts
from line_gateway.domain.routes import escalations
from line_gateway.domain.state.line import AlertChange, LineState
from line_gateway.domain.state.route import Hop, Route, Stop

#: The states in which a write has ended without reaching Plex.
UNSENT = ("stopped", "declined", "refused", "not_sent", "failed")
#: The `WriteKey.owner` of a machine's own write.
NO_ROUTE = "machine"
_SCRAP_ALERT = "scrap"


def write_key(line: LineState, machine_id: str, owner: str, name: str) -> str:
    return str(WriteKey(line.file.site_id, line.file.line_id, machine_id, owner, name))


def book_production(line: LineState, route: Route, hop: Hop, unit_id: str) -> None:
    machine = line.machine(hop.station)
    if machine.books_production:
        line.emit(
            SubmitWrite,
            route.correlation_id,
            # The key has the step, not the job, so a unit that two attempts both report is booked once.
            key=write_key(line, hop.station, route.id, f"production/{hop.step}/{unit_id}"),
            kind="production",
            workcenter=machine.workcenter,
            request={"quantity": route.units[unit_id].quantity},
            surface="plc",
            unit_id=unit_id,
        )


def book_scrap(line: LineState, route: Route, stop: Stop, unit_id: str, note: str | None) -> None:
    """Books a unit's scrap on the workcenter where it stopped, if any, or asks for its container first."""
    unit, machine = route.units[unit_id], line.machines.get(stop.station)
    if not machine or not machine.workcenter:
        return
    request = {"reason": line.file.scrap_reasons.get(stop.code, stop.code)}
    unit.scrap = {
        "machineId": stop.station,
        "workcenter": machine.workcenter,
        "request": request | ({"description": note} if note else {}),
    }
    if unit.container:
        submit_scrap(line, route, unit_id)
    else:
        unit.booking = {"writeId": None, "state": "not_sent", "result": "The unit has no container."}
        line.emit(
            CreateEscalation,
            route.correlation_id,
            escalation=escalations.no_container(line, route, unit_id, stop.station),
        )


def submit_scrap(line: LineState, route: Route, unit_id: str) -> None:
    unit = route.units[unit_id]
    assert unit.scrap is not None
    unit.booking = {"writeId": None, "state": "queued", "result": "On its way to the outbox."}
    line.emit(
        SubmitWrite,
        route.correlation_id,
        key=write_key(line, unit.scrap["machineId"], route.id, f"scrap/{unit_id}"),
        kind="scrap",
        workcenter=unit.scrap["workcenter"],
        request={"quantity": unit.quantity, "container": unit.container, **unit.scrap["request"]},
        surface="escalation",
        unit_id=unit_id,
    )


def on_write(line: LineState, key: WriteKey, write: Write) -> None:
    """Updates a unit's scrap booking with its write's state, and alerts on any write that was not sent."""
    route, unit_id = line.routes.get(key.owner), write.unit_id
    if write.surface != "escalation":
        if write.state in UNSENT:
            machine_alerts.writes_unsent(line, line.machine(key.machine_id), write)
    elif route and unit_id in route.units and unit_id:
        booking = {"writeId": write.id, "state": write.state, "result": write.result}
        route.units[unit_id].booking = booking
        line.changes.routes[route.id] = route
        if write.state in UNSENT:
            escalation = escalations.not_booked(line, route, unit_id, key.machine_id, booking)
            line.changes.alerts.append(
                AlertChange(AlertKey(_SCRAP_ALERT, write.id), SYSTEM, escalation, route.correlation_id)
            )
        elif write.state == "sent":
            line.changes.alerts.append(AlertChange(AlertKey(_SCRAP_ALERT, write.id), SYSTEM))
