"""What a route books in Plex, and what becomes of each booking."""

from typing import NamedTuple, Self

from floorline_contracts.escalations import SYSTEM, CreateEscalation
from floorline_contracts.keys import AlertKey
from floorline_contracts.writes import SubmitWrite, Write
from line_gateway.domain import machine_alerts
from line_gateway.domain.routes import escalations
from line_gateway.domain.state.line import Episode, Floor
from line_gateway.domain.state.route import Hop, Route, Stop

UNSENT = ("stopped", "declined", "refused", "not_sent", "failed")


class WriteKey(NamedTuple):
    """A write comes back with its key, which says whose it is."""

    site_id: str
    line_id: str
    machine_id: str
    owner: str  # a route's id, or "machine"
    rest: str

    def __str__(self) -> str:
        return "/".join(("line", *self))

    @classmethod
    def parse(cls, key: str | None) -> Self | None:
        first, *levels = (key or "").split("/", 5)
        return cls(*levels) if first == "line" and len(levels) == 5 else None


def write_key(floor: Floor, machine_id: str, owner: str, rest: str) -> str:
    return str(WriteKey(floor.line.site_id, floor.line.line_id, machine_id, owner, rest))


def book_production(floor: Floor, route: Route, hop: Hop, unit_id: str) -> None:
    machine = floor.machine(hop.station)
    if machine.books_production:
        floor.emit(
            SubmitWrite,
            route.correlation_id,
            # By step, not by job: a unit that two attempts both report is still one unit.
            key=write_key(floor, hop.station, route.id, f"production/{hop.step}/{unit_id}"),
            kind="production",
            workcenter=machine.workcenter,
            request={"quantity": route.units[unit_id].quantity},
            surface="plc",
            unit_id=unit_id,
        )


def book_scrap(floor: Floor, route: Route, stop: Stop, unit_id: str, note: str | None) -> None:
    unit, machine = route.units[unit_id], floor.machines.get(stop.at)
    if not machine or not machine.workcenter:
        return
    request = {"reason": floor.line.scrap_reasons.get(stop.code, stop.code)}
    unit.scrap = {
        "machineId": stop.at,
        "workcenter": machine.workcenter,
        "request": request | ({"description": note} if note else {}),
    }
    if unit.container:
        submit_scrap(floor, route, unit_id)
    else:
        unit.booking = {"writeId": None, "state": "not_sent", "result": "The unit has no container."}
        floor.emit(
            CreateEscalation,
            route.correlation_id,
            escalation=escalations.no_container(floor, route, unit_id, stop.at),
        )


def submit_scrap(floor: Floor, route: Route, unit_id: str) -> None:
    unit = route.units[unit_id]
    assert unit.scrap is not None
    unit.booking = {"writeId": None, "state": "queued", "result": "On its way to the outbox."}
    floor.emit(
        SubmitWrite,
        route.correlation_id,
        key=write_key(floor, unit.scrap["machineId"], route.id, f"scrap/{unit_id}"),
        kind="scrap",
        workcenter=unit.scrap["workcenter"],
        request={"quantity": unit.quantity, "container": unit.container, **unit.scrap["request"]},
        surface="escalation",
        unit_id=unit_id,
    )


def on_write(floor: Floor, key: WriteKey, write: Write) -> None:
    route, unit_id = floor.routes.get(key.owner), write.unit_id
    if write.surface != "escalation":
        if write.state in UNSENT:
            machine_alerts.writes_unsent(floor, floor.machine(key.machine_id), write)
    elif route and unit_id in route.units and unit_id:
        booking = {"writeId": write.id, "state": write.state, "result": write.result}
        route.units[unit_id].booking = booking
        floor.out.routes[route.id] = route
        if write.state in UNSENT:
            row = escalations.not_booked(floor, route, unit_id, key.machine_id, booking)
            floor.out.alerts.append(Episode(AlertKey("scrap", write.id), SYSTEM, row, route.correlation_id))
        elif write.state == "sent":
            floor.out.alerts.append(Episode(AlertKey("scrap", write.id), SYSTEM))
