"""The input and output of the rules for one poll of a PLC."""

from dataclasses import dataclass, field
from typing import NamedTuple

from floorline_connector.domain.events import Event
from floorline_connector.domain.state import MachineState
from floorline_connector.readings import Readings
from floorline_contracts.mqtt import UnitVerdict


@dataclass(frozen=True, slots=True)
class Poll:
    """One attempt to read every tag, and what else has happened since the one before."""

    started: float
    ended: float
    readings: Readings = field(default_factory=dict)
    failure: str | None = None  # why the PLC as a whole could not be read
    write_failure: str | None = None  # why the last write did not succeed
    verdict: UnitVerdict | None = None
    acknowledged: tuple[str, ...] = ()  # the ids of alarms that a person has seen
    spool_full: bool = False


class TagWrite(NamedTuple):
    tag: str
    value: int


@dataclass(slots=True)
class Outcome:
    """What a poll leads to. `state` and `events` are stored together, and only then is `write` made."""

    state: MachineState
    events: list[Event] = field(default_factory=list)
    must_save: bool = False  # the state has to be stored even if there are no events
    write: TagWrite | None = None
    read_again: bool = False  # without waiting for the next poll's time
