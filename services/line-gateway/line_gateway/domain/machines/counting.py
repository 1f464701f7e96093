"""Applies a machine's `counted` events, and what people do to its order and its open container."""

from datetime import datetime, timedelta

from floorline_contracts import mqtt
from floorline_contracts.facts import PartsCounted
from floorline_contracts.phrases import phrase
from line_gateway.domain import inputs, machine_alerts
from line_gateway.domain.facts import emit_machine_fact
from line_gateway.domain.machines import clock, containers, counted_rejects, materials, orders, totals
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.output import Order, Tally

MAX_CONTAINERS_PER_EVENT = 500
MAX_PARTS_PER_EVENT = 1_000_000_000
#: A machine that is making parts reports them at least this often.
PROMPT = timedelta(seconds=10)
#: After a longer silence, a count of more parts than this may be of any moment in that silence.
_PROMPT_PARTS_WITHOUT_CYCLE = 10
_BACKLOG_LASTS = timedelta(seconds=30)
_TALLY_DELAY = timedelta(seconds=10)
_LOG_INTERVAL = timedelta(minutes=1)
#: A machine that has named a unit within this time accounts for its parts as units, not by its counts.
_NAMES_UNITS_FOR = timedelta(days=1)
#: A close that names no container, this soon after a person closed one, is a repeat of that request.
_REPEATED_CLOSE = timedelta(seconds=3)


def on_counted(line: LineState, machine: Machine, event: mqtt.CountReported) -> str | None:
    """Returns the reason if the event's parts are not counted."""
    if not (increments := totals.take_increments(line, machine, event)):
        return None
    (good, reject), output, spec = increments, machine.output, line.specs.get(machine.id)
    at = clock.latest_moment(line)
    run = orders.run_at(machine, at)
    size = orders.container_size(spec, run.order)
    used = materials.used_between(machine, _earliest_moment(line, machine, good, run.order), at)
    used.materials.extend(each for each in event.materials or () if each not in used.materials)
    output.counted_through, output.count_received_at = line.occurred.at, line.now
    if not size and output.named_at and line.now - output.named_at < _NAMES_UNITS_FOR:
        return None
    if good + reject > MAX_PARTS_PER_EVENT or (size and good > size * MAX_CONTAINERS_PER_EVENT):
        return _refuse_jump(line, machine, good, reject)
    if good or reject:
        run.good, run.reject = run.good + good, run.reject + reject
        _add_to_tally(line, machine, good, reject, run.order)
    if reject:
        counted_rejects.add(line, machine, reject, run.order_ref)
    if not good:
        containers.measure(line, machine, event.measurements or {})
    elif size or _fills_without_size(line, machine):
        containers.fill(line, machine, good, at, used, event.measurements or {})
    return None


def _earliest_moment(line: LineState, machine: Machine, parts: int, order: Order | None) -> datetime:
    """When the first of a count's parts may have been made: right after the count before it.

    A few parts after a silence are of a machine that has just started again, as after a change of coil.
    """
    output, (at, clock_wrong) = machine.output, line.occurred
    since = output.counted_through or materials.first_loaded_at(machine) or at
    is_after_silence = at - since > PROMPT
    if output.backlog and output.backlog[1] < line.now:
        output.backlog = None
    if clock_wrong and is_after_silence and not output.backlog:
        output.backlog = (since, line.now + _BACKLOG_LASTS)
    if clock_wrong and output.backlog:  # its time is only that of its arrival
        return output.backlog[0]
    cycle_sec = orders.ideal_cycle_sec(line.specs.get(machine.id), order)
    prompt_parts = max(1, PROMPT.total_seconds() / cycle_sec) if cycle_sec else _PROMPT_PARTS_WITHOUT_CYCLE
    return at if is_after_silence and parts <= prompt_parts else min(since, at)


def _fills_without_size(line: LineState, machine: Machine) -> bool:
    """Parts that must be booked, traced or sent on gather in one container, until somebody closes it."""
    spec = line.specs.get(machine.id)
    is_needed = machine.books_production or machine.materials or (spec and spec.then)
    if not machine.output.container and (not is_needed or (spec and spec.takes_jobs)):
        return False
    if machine_alerts.NO_CONTAINER_SIZE not in machine.alerts:
        text = phrase(
            "{machine} is counting parts, but has no container size. They all go into one container, and "
            "are booked only when you close it. Give the order a container size.",
            machine=machine.id,
        )
        machine_alerts.report(line, machine, machine_alerts.NO_CONTAINER_SIZE, text, {})
    return True


def _refuse_jump(line: LineState, machine: Machine, good: int, reject: int) -> str:
    reason = phrase(
        "{machine} reported {good} more good parts and {reject} more rejects at once, and one report "
        "may have at most {max_containers_per_event} containers or {max_parts_per_event} parts.",
        machine=machine.id,
        good=f"{good:,}",
        reject=f"{reject:,}",
        max_containers_per_event=MAX_CONTAINERS_PER_EVENT,
        max_parts_per_event=f"{MAX_PARTS_PER_EVENT:,}",
    )
    machine_alerts.count_refused(
        line,
        machine,
        phrase("{reason_phrase} If it really made them, book them by hand.", reason_phrase=reason),
    )
    return reason


def _add_to_tally(line: LineState, machine: Machine, good: int, reject: int, order: Order | None) -> None:
    output, (at, clock_wrong) = machine.output, line.occurred
    if (tally := output.tally) and (
        tally.occurred_at.replace(second=0, microsecond=0) != at.replace(second=0, microsecond=0)
        or (tally.order, tally.clock_wrong) != (order, clock_wrong)
    ):
        _log_tally(line, machine)
    tally = output.tally = output.tally or Tally(
        occurred_at=at, clock_wrong=clock_wrong, order=order, due_at=line.now + _TALLY_DELAY
    )
    tally.good, tally.reject, tally.occurred_at = tally.good + good, tally.reject + reject, at


def _log_tally(line: LineState, machine: Machine) -> None:
    if tally := machine.output.tally:
        machine.output.tally = None
        line.changes.machines.add(machine.id)
        emit_machine_fact(
            line,
            PartsCounted,
            machine.id,
            occurred_at=tally.occurred_at,
            clock_wrong=tally.clock_wrong,
            good=tally.good,
            reject=tally.reject,
            ideal_cycle_sec=orders.ideal_cycle_sec(line.specs.get(machine.id), tally.order),
            order_ref=tally.order.order_ref if tally.order else None,
            part=tally.order.part if tally.order else None,
        )


def takes_log_turn(line: LineState, machine: Machine) -> bool:
    """Whether this `counted` is the one of its minute that goes into the message log."""
    if machine.output.count_logged_at and line.now - machine.output.count_logged_at < _LOG_INTERVAL:
        return False
    machine.output.count_logged_at = line.now
    return True


def on_order_changed(line: LineState, machine: Machine, change: inputs.OrderChanged) -> None:
    clock.keep_history_before(line, machine, change.at)
    line.changes.machines.add(machine.id)
    if orders.change(machine, change.order, change.at, change.by):
        containers.cut_short(line, machine)
        counted_rejects.scrap(line, machine)
    tick(line, machine)


def default_to_close(machine: Machine, at: datetime) -> str | None:
    """The container that a request which names none is for. A repeat must not close the next one."""
    output = machine.output
    is_repeat = output.closed_by_hand_at and abs(at - output.closed_by_hand_at) < _REPEATED_CLOSE
    return output.container.unit_id if output.container and not is_repeat else None


def on_close_requested(line: LineState, machine: Machine, request: inputs.ContainerCloseRequested) -> None:
    """Closes only the container that the person saw, which may have been closed or filled since."""
    clock.keep_history_before(line, machine, request.at - clock.MAX_SKEW)
    if (container := machine.output.container) and container.unit_id == request.unit_id:
        # Parts that are on their way, or whose clock is a little slow, belong to the next container.
        orders.add_cut(machine, request.at - clock.MAX_SKEW)
        machine.output.closed_by_hand_at = line.now
        containers.cut_short(line, machine)
    counted_rejects.scrap(line, machine)


def tick(line: LineState, machine: Machine) -> None:
    """Does what is due, and everything that is left for a machine that was removed from the line."""
    output, spec = machine.output, line.specs.get(machine.id)
    if not (output.has_pending_work or machine.alerts):
        return
    size = orders.container_size(spec, orders.current(machine).order)
    if size:
        machine_alerts.close(line, machine, machine_alerts.NO_CONTAINER_SIZE)
    if output.tally and (not spec or output.tally.due_at <= line.now):
        _log_tally(line, machine)
    if output.rejects and (not spec or output.rejects.due_at <= line.now):
        counted_rejects.scrap(line, machine)
    if container := output.container:
        if output.cuts and container.cut != output.cuts[-1]:  # only more late parts can go into it
            is_over = (output.count_received_at or line.now) + PROMPT <= line.now
        else:
            is_over = size is not None and container.quantity >= size
        if is_over or not spec:
            containers.close(line, machine)
        else:
            containers.tick(line, machine, container)


def before_input(line: LineState, line_input: inputs.LineInput) -> None:
    """Closes an open container that an input is about to stop, scrap or take off its route."""
    match line_input:
        case inputs.HoldChanged() | inputs.HoldDecided():
            route_ids = [decided.route_id for decided in line_input.decisions]
        case inputs.RouteCancelRequested() | inputs.UnitInDoubt() | inputs.UnitRejected():
            route_ids = [line_input.route_id]
        case _:
            return
    for machine in filter(None, [containers.machine_filling(line, route_id) for route_id in route_ids]):
        if isinstance(line_input, inputs.UnitRejected):
            containers.close(line, machine, as_reject=True, reason=line_input.reason)
        else:
            containers.close(line, machine)


def after_release(line: LineState, unit_ids: list[str]) -> None:
    """Closes an open container that was released while a held lot is loaded, to keep more of that out."""
    for machine in line.machines.values():
        if machine.held_lots and (container := machine.output.container) and container.unit_id in unit_ids:
            containers.close(line, machine)
