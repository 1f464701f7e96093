"""Leads one line for as long as this replica holds its lease.

The leader keeps the line's machines and live routes in memory. In each turn it gives the rules whatever has
come in, commits the outcome, and only then publishes commands and acks. Any failure ends its term, and with
it the memory, so nothing that was not committed can linger.
"""

import asyncio
import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from floorline_contracts.base import now
from floorline_contracts.escalations import ReadOpenEscalations
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.db.leases import fence
from floorline_runtime.lanes import Lane
from floorline_runtime.logs import log
from floorline_runtime.runtime import Runtime
from floorline_runtime.workers import RETRY_SEC, Wakeup, log_failure
from line_gateway import input_queue
from line_gateway.broker.session import Broker, Delivery, Link
from line_gateway.domain import inputs, turn
from line_gateway.domain.machines import messages
from line_gateway.domain.state.line import Floor, Outcome, Patience, ReadBack
from line_gateway.leader import loading
from line_gateway.leader.commit import Turn
from line_gateway.leader.input_router import Intake
from line_gateway.leader.metrics import Metrics
from line_gateway.lines.store import Lines

TICK_SEC = 0.5
_READ_BACK_SEC = 10
_GOODBYE_SEC = 2

_HAS_INPUTS = "EXISTS (SELECT FROM inputs WHERE line = lines.id)"
_NEEDS_A_LEADER = f"(state <> 'removed' OR {_HAS_INPUTS})"


@dataclass(frozen=True)
class Equipment:
    """What all the leaders in one replica share."""

    runtime: Runtime
    broker: Broker
    lines: Lines
    intake: Intake
    commits: GroupCommit[Turn, None]
    patience: Patience
    metrics: Metrics


class RulesFailed(Exception):
    """A fault of ours, on one message or input. The floor may be half changed."""

    def __init__(self, culprit: object) -> None:
        self.culprit = culprit


async def lines_to_lead(equipment: Equipment, nudge: Callable[[str], object]) -> list[str]:
    rows = await equipment.runtime.db.rows(f"SELECT id, {_HAS_INPUTS} FROM lines WHERE {_NEEDS_A_LEADER}")
    equipment.metrics.lines.set(len(rows))
    for line, has_inputs in rows:
        if has_inputs:  # its wake-up may have been lost
            nudge(line)
    return [line for line, _ in rows]


class Leader:
    floor: Floor

    def __init__(self, equipment: Equipment, lane: Lane) -> None:
        self._with = equipment
        self._db = equipment.runtime.db
        self._lane = lane
        self._line = lane.key
        self._company_id, self._site_id, self._line_id = lane.key.split("/")
        self._wakeup = Wakeup()
        self._link = Link(equipment.broker, lane, self._wakeup)
        self._since = now()
        self._read_back: ReadBack | None = None
        self._has_inputs = True
        self._removing = False
        self._tick_at = 0.0

    async def lead(self) -> None:
        async with self._db.transaction() as tx:
            await fence(tx, self._lane.lease)
            if not await tx.value(
                "UPDATE lines SET led_by = $2,"
                " state = CASE state WHEN 'removed' THEN 'removing' ELSE state END"
                f" WHERE id = $1 AND {_NEEDS_A_LEADER} RETURNING true",
                self._line,
                f"{socket.gethostname()}:{os.getpid()}",
            ):
                return
        await self._load()
        log.info("leading", line=self._line, term=self._lane.lease.term)
        duties = [self._link.stay_connected(), self._read_rows_back(), self._watch_for_inputs()]
        tasks = {asyncio.create_task(duty) for duty in duties}
        try:
            while self._lane.active and not self._is_wound_up:
                await self._take_turn()
                if not self._has_inputs and not self._link.inbox:
                    await self._wakeup.wait(TICK_SEC)
        finally:
            while tasks:  # aiomqtt's waits can swallow a cancellation
                for task in tasks:
                    task.cancel()
                _, tasks = await asyncio.wait(tasks, timeout=_GOODBYE_SEC)
        if self._lane.active:
            await self._close_line()

    @property
    def _is_wound_up(self) -> bool:
        """The line is being removed, and has nothing left that only its leader can end."""
        return (
            self._removing
            and self._link.logins_installed
            and self._link.caught_up
            and not (self._has_inputs or self._link.inbox or self.floor.routes)
            and not any(machine.has_loose_ends for machine in self.floor.machines.values())
        )

    async def _load(self) -> None:
        line = await self._with.lines.by_id(self._db, self._line)
        self.floor = Floor(self._company_id, line.file, self._lane.lease.term, now(), self._with.patience)
        await loading.live_state(self._db, self._line, self.floor)
        self.floor.out, self.floor.led_since = Outcome(), self._since
        await self._read_file()

    async def _read_file(self) -> None:
        file = (await self._with.lines.by_id(self._db, self._line)).file
        self._removing = await self._db.value("SELECT state <> 'active' FROM lines WHERE id = $1", self._line)
        self.floor.declare(file.model_copy(update={"machines": []}) if self._removing else file)
        self._link.install_logins()

    async def _watch_for_inputs(self) -> None:
        while await self._lane.wakeup.wait():
            self._has_inputs = True
            self._wakeup.set()

    async def _read_rows_back(self) -> None:
        call = ReadOpenEscalations(company_id=self._company_id, site_id=self._site_id, line_id=self._line_id)
        keys = set[str]()
        while self._read_back is None:
            try:
                page = await self._with.runtime.calls.ask("escalations-api", call, timeout=_READ_BACK_SEC)
                async with self._db.transaction() as tx:
                    await self._with.intake.on_read_back(tx, self._company_id, page.user_created)
                keys.update(page.keys)
                call.cursor = page.next_cursor
                if not page.next_cursor:
                    self._read_back = ReadBack(frozenset(keys), now())
            except Exception as error:
                log_failure(f"reading back the rows of {self._line}", error)
                await asyncio.sleep(RETRY_SEC)
        self._wakeup.set()

    async def _take_turn(self) -> None:
        started, given = time.monotonic(), {}
        if self._has_inputs:
            self._has_inputs = False
            given = await input_queue.waiting(self._db, self._line)
            self._has_inputs |= len(given) == input_queue.AT_ONCE
        deliveries, set_aside = self._link.take(), list[object]()
        while True:
            try:
                outcome = await self._decide(given, deliveries, set_aside)
                break
            except RulesFailed as failure:
                log.error("set aside", line=self._line, exc_info=failure.__cause__)
                set_aside.append(failure.culprit)
                await self._load()
        if given or outcome.changes_anything:
            await self._with.commits.submit(
                Turn(self._line, self._lane.lease, self.floor, outcome, list(given))
            )
            self._with.metrics.turn_seconds.observe(time.monotonic() - started)
            self._with.metrics.record(self._line, outcome)
        self._link.settle(deliveries)
        if self._lane.active:
            self._link.publish(outcome.sends)

    async def _decide(
        self, given: dict[int, inputs.Input], deliveries: list[Delivery], set_aside: list[object]
    ) -> Outcome:
        floor, link = self.floor, self._link
        if any(isinstance(each, inputs.LineChanged) for each in given.values()):
            await self._read_file()
        floor.now, could_send = now(), floor.may_send
        if floor.linked and not link.caught_up:
            floor.reachable.clear()
        floor.linked, floor.read_back = link.caught_up, self._read_back
        # Until we have heard what waited in the broker, nobody can be blamed for silence.
        ticks = link.listens and (time.monotonic() >= self._tick_at or floor.may_send != could_send)
        heard = [
            each
            for delivery in deliveries
            for each in messages.receive(
                floor, *delivery.source, delivery.payload, retained=delivery.retained
            )
        ]
        heard += messages.overdue(floor) if ticks else []
        earlier = await loading.for_turn(self._db, self._line, floor, given, heard)
        steps = [(each, partial(turn.apply, floor, each, earlier.get(n, ()))) for n, each in given.items()]
        # Inputs go first: a user's row is matched with stored events, and this turn's are not stored yet.
        for culprit, step in [*steps, *((each, partial(messages.hear, floor, each)) for each in heard)]:
            if culprit in set_aside:
                turn.set_aside(floor, culprit)
                continue
            try:
                step()
            except Exception as error:
                raise RulesFailed(culprit) from error
        if floor.may_send and not could_send:
            turn.greet(floor)
        if ticks:
            self._tick_at = time.monotonic() + TICK_SEC / 2
            turn.pass_time(floor)
        return turn.conclude(floor)

    async def _close_line(self) -> None:
        """If something has come up meanwhile the line stays, and is led again."""
        await self._link.end_session(self.floor.machines)
        async with self._db.transaction() as tx:
            await fence(tx, self._lane.lease)
            await tx.execute(
                "UPDATE lines SET state = 'removed' WHERE id = $1 AND state = 'removing'"
                f" AND NOT {_HAS_INPUTS}"
                " AND NOT EXISTS (SELECT FROM logins WHERE line = $1 AND NOT installed)",
                self._line,
            )
