"""Tells routine work, which may wait briefly to share a commit, from what a person or a machine waits for.

It decides only when a turn begins, never what the turn does. Whatever is not known to be routine is urgent.
"""

import msgspec

from floorline_contracts.facets import EscalationType
from floorline_contracts.mqtt import FAULT_MODES
from line_gateway.domain import inputs

_PROGRESS_EVENTS = ("arrived", "started", "released", "counted")


class _Gist(msgspec.Struct):
    """The fields that tell how urgent a message is. Its others are skipped without being decoded."""

    event: str | None = None
    result: str | None = None
    mode: str | None = None
    status: str | None = None


_GIST = msgspec.json.Decoder(_Gist)


def is_routine_message(channel: str, payload: bytes) -> bool:
    try:
        gist = _GIST.decode(payload.partition(b"\0")[0])
    except (ValueError, RecursionError):
        return False
    if channel == "reply":
        return gist.status == "accepted"
    if channel == "state" or gist.event == "mode":
        return gist.mode not in (None, *FAULT_MODES)
    return gist.event in _PROGRESS_EVENTS or gist.result == "ok"


def is_routine_input(line_input: inputs.LineInput) -> bool:
    match line_input:
        case inputs.EscalationEnded(type=EscalationType.HANDOFF, resolution=receipt):
            return receipt.get("received") is True
        case inputs.UnitMade(report=report):
            return bool(report.work["result"] == "ok")
    return isinstance(line_input, inputs.RouteAdded | inputs.WriteChanged | inputs.ContainerNamed)
