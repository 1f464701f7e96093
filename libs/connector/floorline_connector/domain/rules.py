"""The entry points of the rules: pure functions from a machine's state and a poll to its events."""

import msgspec

from floorline_connector.domain import alarms, counts, handshake, modes, tags
from floorline_connector.domain.events import ModeChanged
from floorline_connector.domain.poll import Outcome, Poll
from floorline_connector.domain.state import MachineState
from floorline_contracts.line_file import MachineSpec


def apply_poll(state: MachineState, spec: MachineSpec, poll: Poll) -> Outcome:
    source = spec.source
    assert source is not None
    outcome, readings = Outcome(_copy(state)), tags.checked(source.tags, poll.readings)
    counts.count(outcome, spec, source, poll, readings)
    handshake.advance(outcome, source, poll, readings)
    mode = modes.current(outcome.state, spec, source, readings, poll.ended)
    if poll.spool_full:  # its changes cannot be reported
        mode = ("unknown", None)
    if mode != outcome.state.mode:
        counts.report(outcome, poll.ended)
        outcome.state.mode = mode
        outcome.events.append(ModeChanged(*mode))
    elif not poll.spool_full:
        counts.report_if_due(outcome, poll.ended)
    alarms.update(outcome, source, poll, readings)
    return outcome


def resume(state: MachineState, *, was_served: bool) -> MachineState:
    """The state with which to go on from a stored one. Nothing that was read before is taken as current."""
    state = _copy(state)
    state.mode = state.alarms.unreachable_since = None
    handshake.interrupt(state.station)
    for baseline in state.counts.baselines.values():
        baseline.interrupted = True
        baseline.unserved |= not was_served
    return state


def stop(state: MachineState, now: float) -> Outcome:
    """Reports the counts that were being held back."""
    outcome = Outcome(_copy(state), must_save=True)
    counts.report(outcome, now)
    return outcome


def with_incident(state: MachineState, text: str) -> MachineState:
    outcome = Outcome(_copy(state))
    alarms.note_incident(outcome, text)
    return outcome.state


def _copy(state: MachineState) -> MachineState:
    # Several times as fast as copy.deepcopy, and JSON has no limit on an integer's size.
    return msgspec.json.decode(msgspec.json.encode(state), type=MachineState)
