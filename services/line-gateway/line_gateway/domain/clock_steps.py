"""Moves a line's timers when the gateway's clock is stepped, so that each keeps the time that it had left.

Times that only record when something happened, and those on a machine's clock, stay as they are.
`machines/clock.py` moves those of lots and orders after a step back.
"""

from dataclasses import replace
from datetime import timedelta

from line_gateway.domain.state.document import shift
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import Route


def shift_timers(line: LineState, step: timedelta) -> None:
    """`line.now` must be the time after the step."""
    line.clock_stepped_by += step
    line.led_since += step
    if snapshot := line.escalation_snapshot:
        line.escalation_snapshot = replace(snapshot, at=snapshot.at + step)
    for times in (line.evict_at, line.sent_at):
        times.update({key: when + step for key, when in times.items()})
    for timers in line.recheck_at.values():
        timers.update(dict.fromkeys(timers, line.now))  # each is set again from its shifted deadline
    for machine in line.machines.values():
        _shift_machine(machine, step)
        line.changes.machines.add(machine.id)
    for route in line.routes.values():
        if route.live:
            _shift_route(route, step)
            line.changes.routes[route.id] = route


def _shift_machine(machine: Machine, step: timedelta) -> None:
    shift(machine, step, "last_seen_at", "offline_since", "prompt_reply_at", "queue_stalled_since")
    shift(machine, step, "faulted_since", "fault_unseen_since")
    machine.alerts = {cause: closes_at and closes_at + step for cause, closes_at in machine.alerts.items()}
    for boot in machine.boots.values():
        shift(boot, step, "waiting_since")
    for command in machine.commands.values():
        shift(command, step, "issued_at", "expires_at")
    for request in machine.requests:
        shift(request, step, "created_at", "received_at", "expires_at")
    output = machine.output
    shift(output, step, "rejects_scrapped_at", "count_received_at", "count_logged_at", "named_at")
    shift(output.container, step, "level_due_at")
    shift(output.tally, step, "due_at")
    shift(output.rejects, step, "due_at")
    if output.backlog:
        output.backlog = (output.backlog[0] + step, output.backlog[1] + step)


def _shift_route(route: Route, step: timedelta) -> None:
    route.off_route_amendments = {key: when + step for key, when in route.off_route_amendments.items()}
    for hop in route.hops:
        shift(hop, step, "cancel_after", "drop_at", "result_deadline", "renewed_at")
        if hop.phase != "ended":  # a machine's jobs are ordered by it
            shift(hop, step, "opened_at")
