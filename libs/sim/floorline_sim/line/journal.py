"""What the machines were told and what they did, as they saw it."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from floorline_contracts import mqtt


@dataclass(frozen=True)
class Told:
    machine_id: str
    command: mqtt.Command
    reply: mqtt.Reply
    repeat: bool  # its `cmdId` had been answered before


@dataclass(frozen=True)
class Did:
    machine_id: str
    event: mqtt.MachineEvent


class Journal:
    """It outlives reboots, and holds events that never reached the broker. `keep` bounds its length."""

    def __init__(self, keep: int | None = None, echo: Callable[[Told | Did], None] | None = None) -> None:
        self.entries: deque[Told | Did] = deque(maxlen=keep)
        self._echo = echo

    def add(self, entry: Told | Did) -> None:
        self.entries.append(entry)
        if self._echo:
            self._echo(entry)

    def commands(self, op: str | None = None, machine_id: str | None = None) -> list[Told]:
        """Without the repeats."""
        return [
            told
            for told in self.entries
            if isinstance(told, Told)
            and not told.repeat
            and op in (None, told.command.op)
            and machine_id in (None, told.machine_id)
        ]

    def events(self, name: str | None = None, machine_id: str | None = None) -> list[mqtt.MachineEvent]:
        return [
            did.event
            for did in self.entries
            if isinstance(did, Did)
            and name in (None, did.event.event)
            and machine_id in (None, did.machine_id)
        ]

    def run_twice(self) -> list[str]:
        """The jobs that started one of their units more than once."""
        starts = Counter((e.job_id, e.unit_id) for e in self.events() if isinstance(e, mqtt.Started))
        return sorted({job_id for (job_id, _), count in starts.items() if count > 1})

    def dispatched_twice(self) -> list[str]:
        """The jobs accepted under several `cmdId`s. A machine that goes by `cmdId` alone runs them twice."""
        accepted = Counter(
            told.command.args["jobId"]
            for told in self.commands("dispatch")
            if told.reply.status == "accepted"
        )
        return sorted(job_id for job_id, count in accepted.items() if count > 1)
