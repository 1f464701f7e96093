"""A record of the commands that simulated machines received and the events that they emitted."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from floorline_contracts import mqtt
from floorline_sim.line.plc_text import GarbledField


@dataclass(frozen=True)
class ReceivedCommand:
    machine_id: str
    command: mqtt.Command
    reply: mqtt.Reply
    repeat: bool  # its `cmdId` had been answered before


@dataclass(frozen=True)
class EmittedEvent:
    machine_id: str
    event: mqtt.MachineEvent  # as the machine meant it
    garbled: GarbledField | None = None  # the field that was sent unreadable


class MachineHistory:
    """Recorded at the machines, so it includes events that never reached the broker. Reboots keep it."""

    def __init__(
        self,
        max_entries: int | None = None,
        on_entry: Callable[[ReceivedCommand | EmittedEvent], None] | None = None,
    ) -> None:
        self.entries: deque[ReceivedCommand | EmittedEvent] = deque(maxlen=max_entries)
        self._on_entry = on_entry

    def add(self, entry: ReceivedCommand | EmittedEvent) -> None:
        self.entries.append(entry)
        if self._on_entry:
            self._on_entry(entry)

    def commands(self, op: str | None = None, machine_id: str | None = None) -> list[ReceivedCommand]:
        """The commands received, leaving out repeats of a `cmdId`."""
        return [
            received
            for received in self.entries
            if isinstance(received, ReceivedCommand)
            and not received.repeat
            and op in (None, received.command.op)
            and machine_id in (None, received.machine_id)
        ]

    def events(self, name: str | None = None, machine_id: str | None = None) -> list[mqtt.MachineEvent]:
        return [
            emitted.event
            for emitted in self.entries
            if isinstance(emitted, EmittedEvent)
            and name in (None, emitted.event.event)
            and machine_id in (None, emitted.machine_id)
        ]

    def run_twice(self) -> list[str]:
        """The jobs that started one of their units more than once."""
        starts = Counter((e.job_id, e.unit_id) for e in self.events() if isinstance(e, mqtt.Started))
        return sorted({job_id for (job_id, _), count in starts.items() if count > 1})

    def dispatched_twice(self) -> list[str]:
        """The jobs accepted under several `cmdId`s. A machine that goes by `cmdId` alone runs them twice."""
        accepted = Counter(
            received.command.args["jobId"]
            for received in self.commands("dispatch")
            if received.reply.status == "accepted"
        )
        return sorted(job_id for job_id, count in accepted.items() if count > 1)
