"""The entry points of a line's rules: queued inputs, the passing of time, and the end of a turn.

Machines' messages enter through machines/messages.py.
"""

from collections.abc import Iterable
from datetime import timedelta

from floorline_contracts import mqtt
from floorline_contracts.escalations import SYSTEM, Escalation, NewEscalation, ResolveEscalation
from floorline_contracts.facets import EscalationType, GatewayFaultFacets
from floorline_contracts.keys import AlertKey, WriteKey, route_id_in
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import Write
from line_gateway.domain import inputs, machine_alerts, outcomes
from line_gateway.domain.machines import (
    alarms,
    commands,
    counting,
    dispatch,
    holds,
    made,
    materials,
    messages,
    mode_history,
    presence,
    standstill,
    totals,
)
from line_gateway.domain.machines.messages import MAX_EXCERPT, IncomingMessage
from line_gateway.domain.routes import (
    answers,
    bookings,
    outside_changes,
    progress,
    public_events,
    user_handoffs,
)
from line_gateway.domain.routes.user_handoffs import InvalidEscalation, StoredJobEvent
from line_gateway.domain.state import route_patches
from line_gateway.domain.state.line import AlertChange, LineState, OutgoingMessage, TurnChanges
from line_gateway.domain.state.machine import Machine

_FAULT_ALERT = "fault"
#: Each unit's bookings come in after its route has ended, and would each load a large route again.
_KEEP_ENDED_ROUTE = timedelta(minutes=1)

#: An answer to one of these asks nothing of its route, which may have been pruned.
_NOTICES = (EscalationType.OFF_ROUTE, EscalationType.LINE_ALARM)


def apply_input(
    line: LineState, line_input: inputs.LineInput, stored_events: Iterable[StoredJobEvent] = ()
) -> None:
    """Applies one queued input. The caller must have loaded the routes that it concerns into `line`."""
    counting.before_input(line, line_input)
    match line_input:
        case inputs.LineChanged():
            presence.on_line_changed(line)
        case inputs.RouteAdded(route_id):
            progress.advance(line, line.routes[route_id])
        case inputs.RouteCancelRequested(route_id):
            answers.cancel_route(line, line.routes[route_id])
        case inputs.UserEscalationCreated(escalation, scrapped):
            _on_user_escalation(line, Escalation.model_validate(escalation), stored_events, scrapped)
        case inputs.HoldChanged():
            holds.on_changed(line, line_input)
            counting.after_release(line, line_input.released)
        case inputs.HoldDecided():
            holds.on_decided(line, line_input)
        case inputs.MaterialChanged(machine_id):
            materials.on_changed(line, line.machine(machine_id), line_input)
        case inputs.OrderChanged(machine_id):
            counting.on_order_changed(line, line.machine(machine_id), line_input)
        case inputs.ContainerCloseRequested(machine_id):
            counting.on_close_requested(line, line.machine(machine_id), line_input)
        case inputs.UnitMade():
            made.on_claimed(line, line_input)
        case inputs.SerialRepeated():
            made.on_repeated(line, line_input)
        case inputs.EscalationEnded(type=EscalationType.MACHINE_COMMAND):
            commands.on_escalation_ended(line, line_input.key)
        case inputs.EscalationEnded() | inputs.RoleChanged():
            _on_escalation_changed(line, line_input)
        case inputs.MachineAlertEnded(machine_id) if machine_id in line.machines:
            _on_alert_ended(line, line.machines[machine_id], line_input)
            outcomes.report(line, line_input, "carried-out")
        case inputs.MachineAlertEnded():
            outcomes.report(line, line_input, "not-carried-out")
        case inputs.WriteChanged(write) if write_key := WriteKey.parse(write["key"]):
            bookings.on_write(line, write_key, Write.model_validate(write))
        case _ if isinstance(line_input, inputs.UnitInput):
            outside_changes.apply(line, line.routes[line_input.route_id], line_input)


def _on_alert_ended(line: LineState, machine: Machine, ended: inputs.MachineAlertEnded) -> None:
    if ended.cause.startswith(machine_alerts.ALARM_CAUSES):
        alarms.on_escalation_ended(line, machine, ended.cause, ended.resolved_by, ended.ended_at)
    elif ended.cause == machine_alerts.ALARM_FLOOD:
        alarms.on_flood_escalation_ended(line, machine, ended.resolved_by)
    else:
        machine_alerts.on_escalation_ended(line, machine, ended.cause)
    if ended.ladder_unfinished:
        standstill.follow_up(line, machine, ended.cause, ended.resolved_by)
    if ended.cause == machine_alerts.COUNT_WENT_BACK and ended.resolved_by:
        totals.accept_reset(machine)


def _on_escalation_changed(line: LineState, change: inputs.EscalationEnded | inputs.RoleChanged) -> None:
    route = line.user_routes.get(change.key) or line.routes.get(route_id_in(change.key) or "")
    if route and isinstance(change, inputs.EscalationEnded):
        outcomes.report(line, change, answers.on_escalation_ended(line, route, change))
    elif route and isinstance(change, inputs.RoleChanged):
        answers.on_role_changed(line, route, change.key, change.role)
    elif isinstance(change, inputs.EscalationEnded) and change.type in _NOTICES:
        outcomes.report(line, change, "carried-out")
    else:
        outcomes.report(line, change, "not-carried-out")


def _on_user_escalation(
    line: LineState, escalation: Escalation, stored_events: Iterable[StoredJobEvent], scrapped: list[str]
) -> None:
    try:
        if escalation.type == EscalationType.MACHINE_COMMAND:
            commands.on_escalation_created(line, escalation)
        elif escalation.key not in line.user_routes:
            user_handoffs.on_escalation_created(line, escalation, stored_events, scrapped)
    except InvalidEscalation as error:
        line.emit(
            ResolveEscalation,
            escalation.correlation_id,
            key=escalation.key,
            resolution=user_handoffs.refusal_resolution(escalation.type, str(error)),
        )


def skip(line: LineState, culprit: object) -> None:
    """Skips a message or input on which the rules raised an exception, and alerts the operator."""
    if isinstance(culprit, IncomingMessage):
        messages.skip(line, culprit)
    elif isinstance(culprit, inputs.HoldChanged):
        holds.record(line, culprit)
    outcomes.report(line, culprit, "not-carried-out")
    facets: GatewayFaultFacets = {**line.place_facets, "setAside": repr(culprit)[:MAX_EXCERPT]}
    escalation = NewEscalation(
        role=line.file.roles.operator,
        type=EscalationType.LINE_ALARM,
        subtype="gateway-fault",
        description=phrase(
            "Floorline failed on a message and went on without it. Check the line's open routes."
        ),
        priority=1,
        metadata=dict(facets),
    )
    key = AlertKey(_FAULT_ALERT, f"{line.file.site_id}/{line.file.line_id}")
    line.changes.alerts.append(AlertChange(key, SYSTEM, escalation))


def request_states(line: LineState) -> None:
    """Asks each online machine for its state. On a new connection it gets no job until it sends something."""
    for machine_id in line.specs:
        if line.machines[machine_id].online:
            commands.request_state(line, line.machines[machine_id])


def tick(line: LineState) -> None:
    """Applies the rules that depend on time: deadlines, expiries, resends and silence."""
    for route_id, timers in list(line.recheck_at.items()):
        if due := [key for key, when in timers.items() if when <= line.now]:
            for key in due:
                del timers[key]
            route = line.routes[route_id]
            progress.recheck(line, route, [route.hops[index] for index in due if index is not None])
    for route_id in [route_id for route_id, when in line.evict_at.items() if when <= line.now]:
        if route_id not in line.changes.routes:
            line.remove_route(line.routes[route_id])
    for machine in line.machines.values():
        commands.expire(line, machine)
        counting.tick(line, machine)
        machine_alerts.close_recovered(line, machine)
        dispatch.drive(line, machine)
        if machine.id in line.specs:
            presence.check_silence(line, machine)
            alarms.check_flood(line, machine)
            standstill.check_fault(line, machine)
            dispatch.check_stall(line, machine)
    mode_history.tick(line)


def finish_turn(line: LineState) -> TurnChanges:
    """Drives the changed machines, adds acks and `unit.moved` events, and returns the turn's changes."""
    changes, event_count = line.changes, -1
    while event_count != len(changes.events):  # one machine's failed job can open a hop at the next
        event_count = len(changes.events)
        for machine_id in sorted(changes.machines):
            dispatch.drive(line, line.machine(machine_id))
    for machine_id, boot_id in sorted(changes.acks):
        if (boot := line.machines[machine_id].boots.get(boot_id)) and boot.stored_through:
            ack = mqtt.Ack(boot_id=boot_id, seq=boot.stored_through)
            changes.outgoing.append(OutgoingMessage(machine_id, "ack", mqtt.encode(ack)))
    for route in changes.routes.values():
        if not route.user_created:
            public_events.emit_unit_changes(line, route)
        outcomes.report_retries(line, route)
        changed = route.take_unsaved()
        if line.is_large(route) and (patch := route_patches.next_patch(route, changed)):
            changes.patches[route.id] = patch
        if route.live:
            line.evict_at.pop(route.id, None)
        elif line.is_large(route) and not route.user_created:
            line.evict_at[route.id] = line.now + _KEEP_ENDED_ROUTE
        else:
            line.remove_route(route)
    line.changes = TurnChanges()
    return changes
