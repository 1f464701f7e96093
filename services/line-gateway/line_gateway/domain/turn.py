"""The ways into a line's rules: stored inputs and time. Machines come in by machines/messages.py."""

from collections.abc import Iterable

from floorline_contracts import mqtt
from floorline_contracts.escalations import SYSTEM, Escalation, NewEscalation, ResolveEscalation
from floorline_contracts.keys import AlertKey
from floorline_contracts.writes import Write
from line_gateway.domain import inputs, machine_alerts
from line_gateway.domain.machines import commands, dispatch, presence
from line_gateway.domain.machines.messages import EXCERPT, Heard
from line_gateway.domain.routes import answers, bookings, progress, public_events, user_handoffs
from line_gateway.domain.state.line import Episode, Floor, Outcome, Send
from line_gateway.domain.state.route import route_id_in


def apply(floor: Floor, given: inputs.Input, earlier: Iterable[user_handoffs.Earlier] = ()) -> None:
    """The routes that the input is about must be on the floor."""
    match given:
        case inputs.LineChanged():
            floor.out.machines.update(floor.machines)
        case inputs.RouteAdded():
            progress.advance(floor, floor.routes[given.route_id])
        case inputs.RouteCalledOff():
            answers.cancel(floor, floor.routes[given.route_id])
        case inputs.RowParked():
            _take(floor, Escalation.model_validate(given.row), earlier)
        case inputs.RowEnded(type="machine-command"):
            commands.on_row_ended(floor, given.key)
        case inputs.RowEnded() | inputs.RowMoved():
            route = floor.custom_rows.get(given.key) or floor.routes.get(route_id_in(given.key) or "")
            if route and isinstance(given, inputs.RowEnded):
                answers.on_row_ended(floor, route, given)
            elif route and isinstance(given, inputs.RowMoved):
                answers.on_row_moved(floor, route, given.key, given.role)
        case inputs.TroubleEnded() if given.machine_id in floor.machines:
            machine_alerts.on_row_ended(
                floor, floor.machines[given.machine_id], given.trouble, given.resolved_by
            )
        case inputs.WriteChanged() if key := bookings.WriteKey.parse(given.write["key"]):
            bookings.on_write(floor, key, Write.model_validate(given.write))


def _take(floor: Floor, row: Escalation, earlier: Iterable[user_handoffs.Earlier]) -> None:
    try:
        if row.type == "machine-command":
            commands.take(floor, row)
        elif row.key not in floor.custom_rows:
            user_handoffs.take(floor, row, earlier)
    except user_handoffs.Unfit as unfit:
        floor.emit(
            ResolveEscalation,
            row.correlation_id,
            key=row.key,
            resolution=user_handoffs.refusal(row.type, str(unfit)),
        )


def set_aside(floor: Floor, culprit: object) -> None:
    """The rules failed on this message or input. The line goes on without it, and a person is told."""
    if isinstance(culprit, Heard):
        reason = "Floorline failed on this message. The gateway's log has the cause."
        floor.log(culprit.machine_id, culprit.channel, culprit.payload, refusal=reason, digest=culprit.digest)
    row = NewEscalation(
        role=floor.line.roles.operator,
        type="line-alarm",
        subtype="gateway-fault",
        description="Floorline failed on a message and went on without it. Check the line's open routes.",
        priority=1,
        metadata={**floor.place, "setAside": repr(culprit)[:EXCERPT]},
    )
    floor.out.alerts.append(
        Episode(AlertKey("fault", f"{floor.line.site_id}/{floor.line.line_id}"), SYSTEM, row)
    )


def greet(floor: Floor) -> None:
    """On a new connection no job goes to a machine until it has been heard from, so ask each to speak."""
    for machine_id in floor.specs:
        if floor.machines[machine_id].online:
            commands.ask_for_state(floor, floor.machines[machine_id])


def pass_time(floor: Floor) -> None:
    for route_id in [route_id for route_id, when in floor.alarm_clock.items() if when <= floor.now]:
        progress.advance(floor, floor.routes[route_id])
    for machine in floor.machines.values():
        commands.expire(floor, machine)
        machine_alerts.close_recovered(floor, machine)
        dispatch.serve(floor, machine)
        if machine.id in floor.specs:
            presence.notice_silence(floor, machine)
            dispatch.notice_stall(floor, machine)


def conclude(floor: Floor) -> Outcome:
    """Ends a turn: machines get what is due to them, and everybody is told what moved."""
    out, served = floor.out, -1
    while served != len(out.events):  # one machine's failed job can open a hop at the next
        served = len(out.events)
        for machine_id in sorted(out.machines):
            dispatch.serve(floor, floor.machine(machine_id))
    for machine_id, boot_id in sorted(out.acks):
        if (boot := floor.machines[machine_id].boots.get(boot_id)) and boot.stored_through:
            out.sends.append(
                Send(machine_id, "ack", mqtt.encode(mqtt.Ack(boot_id=boot_id, seq=boot.stored_through)))
            )
    for route in out.routes.values():
        if not route.custom:
            public_events.of_moved_units(floor, route)
        if not route.live:
            floor.forget(route)
    floor.out = Outcome()
    return out
