"""Submits a route's production and scrap writes to outbox-sender, and follows their outcomes.

The unit's record (domain/units.py) has the last word on both. It drops production that was booked before, and
releases a scrap only once no production write can still change the unit's container.
"""

from decimal import Decimal

from pydantic import ConfigDict, TypeAdapter, ValidationError

from floorline_contracts.base import JsonObject, Name
from floorline_contracts.escalations import SYSTEM, AmendEscalation, CreateEscalation, ResolveEscalation
from floorline_contracts.facts import UnitScrapped
from floorline_contracts.keys import AlertKey, WriteKey
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import SubmitWrite, Write
from line_gateway.domain import facts, machine_alerts
from line_gateway.domain.inputs import ContainerNamed, EscalationEnded, ScrapReleased
from line_gateway.domain.routes import escalations, scrap_escalations
from line_gateway.domain.state.line import AlertChange, LineState
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import Hop, Route, Stop

#: The states in which a write has ended without reaching Plex.
UNSENT = ("stopped", "declined", "refused", "not_sent", "failed")
#: The `WriteKey.owner` of a machine's own write.
NO_ROUTE = "machine"
#: The first release raised an alert of this kind for an unsent scrap write. Some may still be open.
_SCRAP_ALERT = "scrap"

_NAME = TypeAdapter[str](Name, config=ConfigDict(str_strip_whitespace=True))


def write_key(line: LineState, machine_id: str, owner: str, name: str) -> str:
    return str(WriteKey(line.file.site_id, line.file.line_id, machine_id, owner, name))


def is_route_production(write: SubmitWrite | Write) -> bool:
    """Whether `book_production` made this write, as opposed to a machine's own event or a user's call."""
    key = WriteKey.parse(write.key) if write.kind == "production" and write.surface == "plc" else None
    return key is not None and key.owner != NO_ROUTE


def book_production(line: LineState, route: Route, hop: Hop, unit_id: str) -> None:
    """Books a good unit's quantity on the step's machine, also if a person did the step in its place."""
    if (machine := line.machines.get(route.stations[hop.step])) and machine.books_production:
        submit_production(line, route, unit_id, machine.id, machine.workcenter, str(hop.step))


def submit_production(
    line: LineState, route: Route, unit_id: str, machine_id: str, workcenter: str | None, step: str
) -> None:
    """`step` tells the write's key from those of the unit's other steps on this route."""
    if workcenter and (quantity := route.units[unit_id].quantity):
        line.emit(
            SubmitWrite,
            route.correlation_id,
            key=write_key(line, machine_id, route.id, f"production/{step}/{unit_id}"),
            kind="production",
            workcenter=workcenter,
            request={"quantity": quantity},
            surface="plc",
            unit_id=unit_id,
        )


def book_scrap(
    line: LineState, route: Route, stop: Stop, unit_id: str, note: str | None, reason: str | None, by: str
) -> None:
    """Logs a unit's scrap, and prepares its write. `note` and `reason` are the deciding person's."""
    unit, table = route.units[unit_id], line.file.scrap_reasons
    chosen = _as_name(reason)
    rejected_for = (stop.detail or "").strip() if stop.code == "sender-rejected" else ""
    booked_as = (
        chosen or table.get(rejected_for) or table.get(stop.code) or _as_name(rejected_for) or stop.code
    )
    facts.emit_fact(
        line,
        UnitScrapped,
        unit_id,
        by,
        route.correlation_id,
        station=stop.station,
        reason=chosen or rejected_for or booked_as,
        quantity=unit.quantity,
    )
    if not unit.quantity:
        return
    remarks = [f"Rejected for: {rejected_for}" if rejected_for not in ("", booked_as) else None, note]
    description = "\n".join(filter(None, remarks))[:4000]
    machine = _scrap_machine(line, route, stop, unit_id)
    request: JsonObject = {"quantity": unit.quantity, "reason": booked_as}
    unit.scrap = {
        "machineId": machine.id if machine else stop.station,
        "workcenter": machine.workcenter if machine else None,
        "request": request | ({"description": description} if description else {}),
        "awaitsRelease": True,
    }
    if scrap_escalations.workcenters_of(line):
        _set_booking(
            line, route, unit_id, "queued", phrase("It goes to the outbox after the unit's production.")
        )


def book_scrap_in_place(
    line: LineState, route: Route, unit_id: str, note: str | None, cause: str, by: str
) -> None:
    """As `book_scrap`, for a unit that is in no stop. Its reason is `cause`, as `scrapReasons` maps it."""
    unit = route.units[unit_id]
    unit.station = unit.station or route.stations[0]
    place = Stop(
        number=0,
        units=[unit_id],
        code="cancelled",
        station=unit.station,
        step=0,
        sender=unit.hop,
        failed_hop=None,
        since=line.now,
    )
    book_scrap(line, route, place, unit_id, note, line.file.scrap_reasons.get(cause, cause), by)


def _scrap_machine(line: LineState, route: Route, stop: Stop, unit_id: str) -> Machine | None:
    """The machine with a workcenter where the unit stopped, or else the last whose step it had."""
    candidates, hop = [stop.station], route.sender_of(stop)
    while hop:
        if hop.units[unit_id].status == "arrived":
            candidates.append(route.stations[hop.step])
        hop = route.sender_of(hop)
    return next((each for each in map(line.machines.get, candidates) if each and each.workcenter), None)


def on_scrap_released(line: LineState, route: Route, released: ScrapReleased) -> None:
    unit_id, unit = released.unit_id, route.units[released.unit_id]
    if not unit.scrap or not unit.scrap.pop("awaitsRelease", False):
        return
    if released.duplicate:
        _set_booking(line, route, unit_id, "not_sent", phrase("Its scrap is booked by another route."))
        return
    unit.container = None if released.container_unknown else released.container or unit.container
    if not unit.scrap["workcenter"] and released.workcenter:
        unit.scrap |= {"machineId": released.machine_id, "workcenter": released.workcenter}
    if unit.scrap["workcenter"] or scrap_escalations.workcenters_of(line):
        _submit_or_ask(line, route, unit_id)
    else:
        unit.scrap = unit.booking = None
        _mark_changed(line, route, unit_id)


def _submit_or_ask(line: LineState, route: Route, unit_id: str) -> None:
    unit = route.units[unit_id]
    assert unit.scrap is not None
    if not unit.scrap["workcenter"] or not unit.container:
        missing = "container" if unit.scrap["workcenter"] else "workcenter"
        _set_booking(line, route, unit_id, "not_sent", f"The unit has no {missing}.")
        _ask(line, route, unit_id)
        return
    _set_booking(line, route, unit_id, "queued", phrase("On its way to the outbox."))
    line.emit(
        SubmitWrite,
        route.correlation_id,
        key=write_key(line, _machine_in_key(unit.scrap), route.id, f"scrap/{unit_id}"),
        kind="scrap",
        workcenter=unit.scrap["workcenter"],
        request={"quantity": unit.quantity, "container": unit.container, **unit.scrap["request"]},
        surface="escalation",
        unit_id=unit_id,
    )


def _machine_in_key(scrap: JsonObject) -> str:
    """A person's role may stand in for the machine, and it may hold the character that separates a key."""
    return str(scrap["machineId"]).replace("/", "-")


def _ask(line: LineState, route: Route, unit_id: str) -> None:
    """Creates the unit's `scrap-not-booked` escalation, unless one is open."""
    scrap = route.units[unit_id].scrap
    if scrap is not None and "escalationKey" not in scrap:
        escalation = scrap_escalations.not_booked(line, route, unit_id)
        scrap["escalationKey"] = escalation.key
        line.emit(CreateEscalation, route.correlation_id, escalation=escalation)


def on_scrap_answer(line: LineState, route: Route, ended: EscalationEnded) -> None:
    """Applies the ending of a `scrap-not-booked`. It is asked again until it gets an answer or a note."""
    answer = ended.resolution if ended.status == "resolved" else {}
    note = answer["note"].strip() if isinstance(answer.get("note"), str) else ""
    for unit_id in ended.units:
        unit = route.units.get(unit_id)
        if not unit or not unit.scrap or not unit.booking or unit.booking["state"] not in UNSENT:
            if unit and unit.scrap:  # its write has been retried, and a new failure needs a new escalation
                unit.scrap.pop("escalationKey", None)
                _mark_changed(line, route, unit_id)
            continue
        unit.scrap.pop("escalationKey", None)
        if unit.booking["writeId"] is None and (answer.get("container") or answer.get("workcenter")):
            if "container" in answer:
                unit.container = _as_name(answer["container"])
            if not unit.scrap["workcenter"] and answer.get("workcenter") in scrap_escalations.workcenters_of(
                line
            ):
                unit.scrap["workcenter"] = answer["workcenter"]
            _submit_or_ask(line, route, unit_id)
        elif note:
            unit.booking = unit.booking | {
                "result": phrase("Not booked by Floorline. {by}: {note_text}", by=ended.by, note_text=note)[
                    :4000
                ]
            }
        else:
            _ask(line, route, unit_id)
        _mark_changed(line, route, unit_id)


def on_container_named(line: LineState, route: Route, named: ContainerNamed) -> None:
    """Gives a unit the container that Plex made.

    A scrap that is with a person is not booked on it unasked, since she may be booking it by hand.
    """
    unit = route.units[named.unit_id]
    if unit.status != "scrapped":
        unit.container = named.container
        _mark_changed(line, route, named.unit_id)
    elif unit.scrap and not unit.container and (key := unit.scrap.get("escalationKey")):
        asked = scrap_escalations.not_booked(line, route, named.unit_id).description
        update = phrase(
            "{erp} has since made the container {container} for it.",
            erp=line.erp_name,
            container=named.container,
        )
        description = f"{asked} {update}"
        line.emit(AmendEscalation, route.correlation_id, key=key, description=description)
    elif unit.scrap and not unit.scrap.get("awaitsRelease") and unit.container != named.container:
        text = phrase(
            "{erp} made the container {container} for {unit} after that unit was scrapped, so it shows "
            "those parts as good. Correct that in {erp}.",
            erp=line.erp_name,
            container=named.container,
            unit=named.unit_id,
        )
        _alert(line, route, named.unit_id, unit.scrap["machineId"], "late-production", text)


def on_recount(line: LineState, route: Route, hop: Hop, unit_id: str, counted: Decimal) -> None:
    """Tells the operator that a machine has given a good unit another quantity than it was booked with."""
    hop_unit, machine = hop.units[unit_id], line.machines.get(hop.station)
    if not (machine and machine.books_production and hop_unit.trace) or hop.observed_only:
        return
    earlier = hop_unit.trace.get("quantity", route.units[unit_id].quantity)
    if hop_unit.trace["result"] == "ok" and counted != earlier:
        hop_unit.trace = hop_unit.trace | {"quantity": counted}
        text = phrase(
            "{station} reported {unit} again, with the quantity {counted} in place of {earlier}. Its "
            "production is not booked again. Count it, and correct {erp} if need be.",
            station=hop.station,
            unit=unit_id,
            counted=counted,
            earlier=earlier,
            erp=line.erp_name,
        )
        _alert(line, route, unit_id, hop.station, "late-count", text)


def _alert(line: LineState, route: Route, unit_id: str, station: str, subtype: str, text: str) -> None:
    alarm = escalations.unit_alarm(line, route, [unit_id], station, subtype, text)
    line.emit(CreateEscalation, route.correlation_id, escalation=alarm)


def on_write(line: LineState, key: WriteKey, write: Write) -> None:
    """Updates a unit's scrap booking with its write's state, and tells the operator of any unsent write."""
    route, unit_id = line.routes.get(key.owner), write.unit_id
    if write.surface != "escalation":
        if write.state in UNSENT:
            machine_alerts.writes_unsent(line, line.machine(key.machine_id), write)
    elif route and unit_id in route.units and unit_id:
        _set_booking(line, route, unit_id, write.state, write.result, write.id)
        if write.state in UNSENT:
            _ask(line, route, unit_id)
        elif write.state == "sent":
            line.changes.alerts.append(AlertChange(AlertKey(_SCRAP_ALERT, write.id), SYSTEM))
            if asked := (route.units[unit_id].scrap or {}).pop("escalationKey", None):
                resolution = {"note": phrase("The write has reached {erp}.", erp=line.erp_name)}
                line.emit(ResolveEscalation, route.correlation_id, key=asked, resolution=resolution)


def _set_booking(
    line: LineState, route: Route, unit_id: str, state: str, result: str, write_id: str | None = None
) -> None:
    route.units[unit_id].booking = {"writeId": write_id, "state": state, "result": result}
    _mark_changed(line, route, unit_id)


def _mark_changed(line: LineState, route: Route, unit_id: str) -> None:
    """Saves the unit, also if only its `scrap` was changed in place."""
    route.index.touch_unit(unit_id)
    line.changes.routes[route.id] = route


def _as_name(value: object) -> str | None:
    try:
        return _NAME.validate_python(value)
    except ValidationError:
        return None
