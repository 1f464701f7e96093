"""A machine whose boot, jobs and unacked events survive a restart of its program."""

import asyncio
import contextlib
from typing import Protocol, Self

from floorline.machine import Job, Machine
from floorline.machine_connection import CLOSE_TIMEOUT_SEC, Connection, log
from floorline_contracts import mqtt
from floorline_contracts.base import Model

#: The most events that are in memory and on their way. Later ones wait in the journal.
MAX_IN_FLIGHT = 100
SAVE_RETRY_SEC = 1

NumberedPayload = tuple[int, bytes]


class StoredJob(Model):
    order: mqtt.Dispatch
    awaited: list[str]
    inside: list[str]


class Checkpoint(Model):
    """What a machine must remember in order to go on in the same boot."""

    boot_id: str
    seq: int = 0
    acked: int = 0
    term: int = 0
    jobs: list[StoredJob] = []


class Journal(Protocol):
    """Durable storage for one machine."""

    async def save(self, checkpoint: Checkpoint, events: list[NumberedPayload]) -> None:
        """Stores both or neither, and may delete the events through `checkpoint.acked`. Raises OSError.

        After a failure it is given the same events again.
        """

    def events_after(self, seq: int, limit: int) -> list[NumberedPayload]: ...


class DurableMachine(Machine):
    """Sends an event, a reply or a state only once the journal has what it says.

    Events that are reported with no `await` between them are stored together.
    """

    def __init__(
        self, connection: Connection, *, software: str, journal: Journal, checkpoint: Checkpoint
    ) -> None:
        super().__init__(connection, software=software)
        self.boot_id, self._seq, self._term = checkpoint.boot_id, checkpoint.seq, checkpoint.term
        for job in checkpoint.jobs:
            awaited = {unit.unit_id: unit for unit in job.order.units if unit.unit_id in job.awaited}
            self.jobs[job.order.job_id] = Job(job.order.job_id, job.order, awaited, job.inside)
        self._new_jobs = dict(self.jobs)
        self.storage_problem: str | None = None
        self._journal = journal
        self._acked = self._sent = checkpoint.acked
        self._saved = checkpoint.seq
        self._unsaved: list[NumberedPayload] = []
        self._changed, self._all_stored = asyncio.Event(), asyncio.Event()
        self._state_withheld = False
        self.save()

    async def __aenter__(self) -> Self:
        self._saver = asyncio.create_task(self._save_loop())
        self._send_stored_events()
        return await super().__aenter__()

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._save_and_wait()
            await self.connection.close()
            await self._save_and_wait()  # so that the events which were acked meanwhile are not sent again
        finally:
            self._saver.cancel()

    @property
    def unacked_count(self) -> int:
        return self._seq - self._acked

    def save(self) -> None:
        """Starts to store a checkpoint. Events and commands do so by themselves."""
        self._all_stored.clear()
        self._changed.set()

    def on_restored(self) -> None:
        """The gateway has events that this machine never numbered, so the journal is an older copy."""

    # Called by the connection

    async def stored(self) -> None:
        await self._all_stored.wait()

    def on_acked(self, seq: int) -> None:
        # An event that has not been sent is not acked, even if the gateway has seen its `seq` before.
        self._acked = max(self._acked, min(seq, self._sent))
        if seq > self._seq:
            self._seq = seq
            self.jobs.clear()
            self._new_jobs.clear()
            self.connection.send_state()
            self.on_restored()
            self.save()
        self._send_stored_events()

    def publishable_state(self) -> mqtt.State | None:
        """A state must not overtake the events that explain it."""
        self._state_withheld = not self._all_stored.is_set() or self._sent < self._saved
        return None if self._state_withheld else self.state()

    def answer(self, command: mqtt.Command) -> mqtt.Reply:
        if command.op in ("dispatch", "cancel") or command.term > self._term:
            self.save()
        return super().answer(command)

    def _send_event(self, event: mqtt.MachineEvent, payload: bytes) -> None:
        self._unsaved.append((event.seq, payload))
        self.save()

    def _send_stored_events(self) -> None:
        room = MAX_IN_FLIGHT - len(self.connection.unacked)
        if room and self._sent < self._saved:
            events = self._journal.events_after(self._sent, room)
            for seq, payload in events:
                self.connection.send_event(seq, payload)
            self._sent = events[-1][0] if events else self._saved
        if not self.connection.unacked:  # which also passes the numbers that a restore has skipped
            self._acked = self._sent
        if self._state_withheld:
            self.connection.send_state()

    def _checkpoint(self) -> Checkpoint:
        jobs = [
            StoredJob(order=job.order, awaited=list(job.awaited), inside=job.inside)
            for job in self.jobs.values()
        ]
        return Checkpoint(boot_id=self.boot_id, seq=self._seq, acked=self._acked, term=self._term, jobs=jobs)

    async def _save_loop(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            checkpoint, events = self._checkpoint(), list(self._unsaved)
            try:
                await self._journal.save(checkpoint, events)
            except OSError as error:
                if str(error) != self.storage_problem:
                    log.error(
                        "%s sends nothing until it can be stored. %s", self.connection.address.topic, error
                    )
                self.storage_problem = str(error)
                await asyncio.sleep(SAVE_RETRY_SEC)
                self._changed.set()
                continue
            del self._unsaved[: len(events)]
            self._saved, self.storage_problem = checkpoint.seq, None
            if not self._changed.is_set():
                self._all_stored.set()
            self._send_stored_events()

    async def _save_and_wait(self) -> None:
        self.save()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_TIMEOUT_SEC):
                await self.stored()
