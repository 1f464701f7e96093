"""The task of one machine: it polls the PLC, applies the rules, stores their outcome, and writes tags."""

import asyncio
import contextlib
import logging
import random
import time

from floorline_connector.domain import rules
from floorline_connector.domain.poll import Poll, TagWrite
from floorline_connector.drivers.base import Driver, SourceError, Written
from floorline_connector.drivers.factory import create_driver
from floorline_connector.journal import MachineJournal
from floorline_connector.plc_machine import PlcMachine
from floorline_connector.readings import Readings
from floorline_connector.served_machine import MachineStatus, ServedMachine
from floorline_connector.state_store import StateStore

log = logging.getLogger("floorline.connector")

#: With this many unacked events a machine reports only changes of lot, and its totals run on.
MAX_SPOOLED_EVENTS = 50_000
#: Room for those changes of lot. Beyond it the PLC is not read.
SPOOL_RESERVE = 5_000
#: The state is also stored this often, so that a restart knows how recently each counter was read.
CHECKPOINT_EVERY_SEC = 60
FIRST_RECONNECT_SEC, MAX_RECONNECT_SEC = 0.25, 4
#: The least time between two readings, which keeps a PLC whose numbers never settle from filling a core.
MIN_POLL_SEC = 0.02
RESTART_SEC = 5


class Poller:
    """Runs from its creation until `stop`."""

    def __init__(self, served: ServedMachine, store: StateStore) -> None:
        assert served.spec.source is not None
        self.served = served
        self._source = served.spec.source
        self._store = store
        self._machine: PlcMachine | None = None
        self._driver: Driver | None = None
        self._problem: str | None = "It has not been read yet."
        self._write_failure: str | None = None
        self._stopping = False
        self._task = asyncio.create_task(self._run(), name=served.login.topic)

    @property
    def status(self) -> MachineStatus:
        if not (machine := self._machine):
            return MachineStatus(self._problem)
        return MachineStatus(
            plc_problem=self._problem,
            broker_problem=machine.connection.problem,
            storage_problem=machine.storage_problem,
            unreadable_tags=tuple(machine.journal.state.alarms.failing_since),
            unacked_events=machine.unacked_count,
        )

    async def stop(self) -> None:
        if not self._stopping:  # a second cancellation would cut its last save short
            self._stopping = True
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        """After a fault of its own it starts again from the stored state."""
        while not self._stopping:
            try:
                await self._serve()
            except Exception:
                log.exception("%s failed, and starts again", self.served.login.topic)
                self._problem = "The connector failed, and starts again. Its log says why."
                await asyncio.sleep(RESTART_SEC)

    async def _serve(self) -> None:
        journal = await MachineJournal.open(self._store, self.served.login.topic, self.served.term)
        self._machine = PlcMachine(self.served, journal)
        async with self._machine as machine:
            try:
                await self._poll_until_stopped(machine)
            finally:
                machine.apply(rules.stop(journal.state, journal.now()))
                await self._disconnect()

    async def _poll_until_stopped(self, machine: PlcMachine) -> None:
        reconnect_sec, poll_sec = FIRST_RECONNECT_SEC, self._source.poll_sec
        # Polls keep to a fixed beat. Its offset is random, so that machines behind one device take turns.
        offset = random.uniform(0, poll_sec)
        while not self._stopping:  # a driver's library may swallow the cancellation
            read_again = await self._poll(machine)
            if self._problem:
                await asyncio.sleep(reconnect_sec)
                reconnect_sec = min(reconnect_sec * 2, MAX_RECONNECT_SEC)
            elif read_again:
                await asyncio.sleep(MIN_POLL_SEC)
            else:
                reconnect_sec = FIRST_RECONNECT_SEC
                until_beat = MIN_POLL_SEC + (offset - time.monotonic() - MIN_POLL_SEC) % poll_sec
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(until_beat):
                        await machine.poll_now.wait()

    async def _poll(self, machine: PlcMachine) -> bool:
        """Returns whether the rules want the next reading at once."""
        journal, started = machine.journal, machine.journal.now()
        if machine.unacked_count < MAX_SPOOLED_EVENTS + SPOOL_RESERVE:
            readings = await self._read()
        else:
            readings, self._problem = {}, "It is not being read, because its spool of unsent events is full."
        verdict, acknowledged = machine.take_answers()
        poll = Poll(
            started,
            journal.now(),
            readings,
            failure=self._problem,
            write_failure=self._write_failure,
            verdict=verdict,
            acknowledged=acknowledged,
            spool_full=machine.unacked_count >= MAX_SPOOLED_EVENTS,
        )
        outcome = rules.apply_poll(journal.state, self.served.spec, poll)
        outcome.must_save |= poll.ended - journal.saved_at >= CHECKPOINT_EVERY_SEC
        machine.apply(outcome)
        await machine.stored()
        # After a long wait for the disk, the reading that called for the write may be out of date.
        if outcome.write and journal.now() - poll.ended <= self._source.timeout_sec:
            await self._write(outcome.write)
        return outcome.read_again

    async def _read(self) -> Readings:
        """Reads every tag, or none if the PLC cannot be read."""
        try:
            if not self._driver:
                self._driver = create_driver(self._source, self.served.options)
                await self._driver.connect()
            readings = await self._driver.read()
        except SourceError as error:
            if error.cause != self._problem:
                log.warning("%s cannot be read, and is tried again. %s", self.served.login.topic, error.cause)
            self._problem = error.cause
            await self._disconnect()
            return {}
        self._problem = None
        return readings

    async def _write(self, write: TagWrite) -> None:
        assert self._driver is not None
        outcome = await self._driver.write(*write)
        self._write_failure = None if isinstance(outcome, Written) else outcome.cause

    async def _disconnect(self) -> None:
        driver, self._driver = self._driver, None
        if driver:
            await driver.close()
