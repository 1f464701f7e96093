"""Decides a machine's mode from its fault, state and running tags, or else from the work that it does."""

from floorline_connector.domain import tags
from floorline_connector.domain.state import MachineState
from floorline_connector.readings import Readings
from floorline_contracts.line_file import MachineSpec
from floorline_contracts.mqtt import ReportedMode
from floorline_contracts.source import Source

#: With no tag for it, a machine is running until it has made no part for this long, and this many cycles.
IDLE_AFTER_SEC, IDLE_AFTER_CYCLES = 30, 3


def current(
    state: MachineState, spec: MachineSpec, source: Source, readings: Readings, now: float
) -> tuple[ReportedMode, str | None]:
    """The mode and its reason. It is unknown if nothing that was read shows it."""
    code, running, fault = (tags.value_of(readings, name) for name in ("state", "running", "fault"))
    stated = source.tags.state.modes[int(code)] if source.tags.state and code is not None else None
    if source.tags.fault and fault:
        mode = "faulted" if stated in (None, "running", "idle") else stated
        return mode, tags.fault_text(source.tags.fault, fault)
    if stated:
        return stated, None
    if running is not None:
        return "running" if running else "idle", None
    if tags.value_of(readings, "handshake.resultNumber") is not None:
        return "running" if state.station.inside else "idle", None
    if any(tags.value_of(readings, name) is not None for name in ("good", "reject")):
        idle_after = max(IDLE_AFTER_SEC, IDLE_AFTER_CYCLES * (spec.cycle_sec or spec.fastest_cycle_sec or 0))
        last_part_at = state.counts.last_part_at
        return "running" if last_part_at is not None and now - last_part_at < idle_after else "idle", None
    has_signal = source.tags.state or source.tags.running or source.tags.good or source.tags.handshake
    return "idle" if readings and not has_signal else "unknown", None
