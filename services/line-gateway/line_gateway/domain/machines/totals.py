"""Turns a boot's running totals into the numbers of parts that are new."""

from datetime import datetime

from floorline_contracts import mqtt
from floorline_contracts.phrases import phrase
from line_gateway.domain import machine_alerts
from line_gateway.domain.state.line import LineState
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.output import Totals


def is_repeat(machine: Machine, event: mqtt.CountReported, at: datetime | None) -> bool:
    """Whether a `counted` whose `seq` is used says nothing new. Most have no stored digest to compare."""
    totals = boot.totals if (boot := machine.boots.get(event.boot_id)) else None
    return totals is not None and (at is None or at <= totals.reported_at)


def take_increments(line: LineState, machine: Machine, event: mqtt.CountReported) -> tuple[int, int] | None:
    """Returns the new good parts and rejects, or None for an event that a later one has overtaken."""
    boot = machine.boots[event.boot_id]
    totals = boot.totals = boot.totals or Totals(reported_at=event.at)
    if event.seq < totals.seq and event.at <= totals.reported_at:
        return None
    totals.seq, totals.reported_at = event.seq, max(event.at, totals.reported_at)
    return (
        _increment(line, machine, totals, "good", event.good),
        _increment(line, machine, totals, "reject", event.reject),
    )


def _increment(line: LineState, machine: Machine, totals: Totals, name: str, total: int | None) -> int:
    """A total that goes back may be a reset or a glitch, so nothing is counted on a guess."""
    highest = totals.highest.get(name, 0)
    if total is None:
        return 0
    if total >= highest:
        totals.highest[name] = total
        totals.behind.pop(name, None)
        return total - highest
    totals.behind[name] = total
    kind = phrase("good") if name == "good" else phrase("reject")
    text = phrase(
        "The {kind_phrase} count of {machine} went back from {highest} to {total}, so nothing is "
        "counted until it passes {highest} again. If its counter was reset, book by hand what it has "
        "made since, and then answer this: counting goes on from there.",
        kind_phrase=kind,
        machine=machine.id,
        highest=f"{highest:,}",
        total=f"{total:,}",
    )
    machine_alerts.report(line, machine, machine_alerts.COUNT_WENT_BACK, text, {})
    return 0


def accept_reset(machine: Machine) -> None:
    """Takes the totals that are still behind as the ones to count on from."""
    for boot in machine.boots.values():
        if totals := boot.totals:
            totals.highest, totals.behind = totals.highest | totals.behind, {}
