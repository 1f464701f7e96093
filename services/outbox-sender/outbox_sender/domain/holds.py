"""What a quality hold means for entries: which moves it stops, and the status changes that it queues."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from floorline_contracts.base import Input, Model, Name
from floorline_contracts.holds import UnitsHeld
from floorline_contracts.phrases import phrase
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.read_back import normalize
from outbox_sender.domain.states import StateChange, transition
from outbox_sender.domain.text import as_sentence

NameKind = Literal["lot", "unit", "container", "package"]

#: The `unit_id` of the name that stands for a hold's lot.
NO_UNIT = ""


class ContainerStatuses(Input):
    """The ERP's names for the status of a held container, and of one that is released with each decision."""

    hold: Name = "Hold"
    use: Name = "OK"
    rework: Name = "Rework"
    scrap: Name | None = None  # without it, a container that is released as scrap keeps the status `hold`


class HeldName(NamedTuple):
    """A name by which a move can refer to something that is held."""

    unit_id: str
    kind: NameKind
    spelling: str


class HeldItem(Model):
    """A `HeldName` that a move was found to use, with its hold."""

    name: str
    unit_id: str
    kind: NameKind
    spelling: str
    reason: str


def names_held_by(event: UnitsHeld) -> Iterator[HeldName]:
    if event.lot:  # a bought lot may be known by its container's number
        yield HeldName(NO_UNIT, "lot", event.lot)
    for unit in event.units:
        yield HeldName(unit.unit_id, "unit", unit.unit_id)
        yield from (HeldName(unit.unit_id, "container", container) for container in unit.containers)
        yield from (HeldName(unit.unit_id, "package", package) for package in unit.packages)


def names_in(move: Entry) -> list[str]:
    return [normalize(name) for name in (move.container, move.master_unit, *(move.containers or [])) if name]


def explain_hold(move: Entry, held: HeldItem) -> str:
    if held.name not in names_in(move):
        outer, inner = move.master_unit, held.spelling
    else:
        outer, inner = (held.spelling, held.unit_id) if held.kind == "package" else (None, held.spelling)
    reason = as_sentence(held.reason)
    if outer:
        return phrase(
            "{outer} contains {inner}, which is on hold: {reason_text} It cannot be moved until quality "
            "releases it.",
            outer=outer,
            inner=inner,
            reason_text=reason,
        )
    return phrase(
        "{inner} is on hold: {reason_text} It cannot be moved until quality releases it.",
        inner=inner,
        reason_text=reason,
    )


def refuse_held(move: Entry, held: HeldItem) -> StateChange:
    return replace(transition(move, "refused", f"Refused: {explain_hold(move, held)}"), stopped_by_hold=True)
