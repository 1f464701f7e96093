"""A machine's order, now and at the time of an event that comes late."""

from bisect import bisect_right
from datetime import datetime, timedelta

from floorline_contracts.line_file import MachineSpec
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.output import Order, OrderRun

#: How many orders, and how many cuts, are remembered for events that a machine has buffered.
MAX_REMEMBERED = 20


def run_at(machine: Machine, at: datetime) -> OrderRun:
    """An event from before every remembered order gets none, rather than a wrong one."""
    runs = machine.output.runs
    if not runs:
        runs.append(OrderRun())
    return next((run for run in reversed(runs) if run.since is None or run.since <= at), OrderRun())


def current(machine: Machine) -> OrderRun:
    return machine.output.runs[-1] if machine.output.runs else OrderRun()


def change(machine: Machine, order: Order | None, at: datetime, by: str) -> bool:
    """Returns whether a new run begins. A new size or cycle time for the same order and part begins none."""
    run, new = current(machine), OrderRun(order=order, by=by)
    if (run.order_ref, run.part) == (new.order_ref, new.part):
        run.order = order
        return False
    new.since = add_cut(machine, at)
    machine.output.runs = [*(machine.output.runs or [run]), new][-MAX_REMEMBERED:]
    return True


def add_cut(machine: Machine, at: datetime) -> datetime:
    """Returns the cut's time, which is after every earlier cut's."""
    cuts = machine.output.cuts
    at = max(at, cuts[-1] + timedelta(microseconds=1)) if cuts else at
    machine.output.cuts = [*cuts, at][-MAX_REMEMBERED:]
    return at


def cut_before(machine: Machine, at: datetime) -> datetime | None:
    index = bisect_right(machine.output.cuts, at)
    return machine.output.cuts[index - 1] if index else None


def container_size(spec: MachineSpec | None, order: Order | None) -> int | None:
    return (order and order.container_size) or (spec.container_size if spec else None)


def ideal_cycle_sec(spec: MachineSpec | None, order: Order | None) -> float | None:
    return (order and order.ideal_cycle_sec) or (spec.fastest_cycle_sec if spec else None)
