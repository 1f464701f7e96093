"""The receiving end of the numbered streams: each event is applied once, in its topic's order.

The cursor commits with the effect, and the ack follows. What was seen before is skipped. On a gap,
and every few seconds besides, the source is asked for whatever follows the cursor.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from floorline_contracts.bus import SERVICES, TOPICS, Batch, CatchUp, ServiceName
from floorline_runtime.bus.calls import Calls, NoAnswer
from floorline_runtime.bus.connection import Bus, Incoming, ack
from floorline_runtime.bus.events import BATCH_EVENTS, looks_full
from floorline_runtime.bus.handlers import Handlers
from floorline_runtime.bus.parked import ParkedEvents
from floorline_runtime.db.database import Database, Deadlock, TooSlow, will_pass
from floorline_runtime.workers import Wakeup, Workers

CATCH_UP_EVERY_SEC = 5.0
_ANSWER_SEC = 3.0
# A pause of Postgres's machine can cost any event one try. Only one that is always too slow is parked.
_SLOW_TRIES = 3
# No machine or tablet waits on what these apply, so when it is busy they gather more for each commit.
_UNHURRIED: tuple[ServiceName, ...] = ("outbox-sender", "hook-runner", "webhook-dispatcher")

# Gives the cursor as it was, and moves it past the run unless something is missing before that.
_ADVANCE = """
WITH seen AS (SELECT seq FROM stream_cursors WHERE topic = $1 FOR UPDATE), moved AS (
    UPDATE stream_cursors SET seq = $3 FROM seen
    WHERE topic = $1 AND seen.seq + 1 >= $2 AND seen.seq < $3
)
SELECT seq FROM seen
"""


@dataclass
class Run:
    topic: str
    first: int
    lines: list[str]

    @property
    def end(self) -> int:
        return self.first + len(self.lines)


def runs(batches: list[Batch]) -> Iterator[Run]:
    """Joins batches that follow each other, so that a backlog takes fewer commits."""
    run: Run | None = None
    for batch in sorted(batches, key=lambda batch: (batch.topic, batch.first)):
        lines = batch.lines.split("\n")
        if run and (run.topic, run.end) == (batch.topic, batch.first) and len(run.lines) < BATCH_EVENTS:
            run.lines += lines
            continue
        if run:
            yield run
        run = Run(batch.topic, batch.first, lines)
    if run:
        yield run


class Cursors:
    def __init__(self, db: Database, handlers: Handlers, parked: ParkedEvents) -> None:
        self._db = db
        self._handlers = handlers
        self._parked = parked

    async def create(self, topics: list[str]) -> None:
        await self._db.execute(
            "INSERT INTO stream_cursors (topic) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING", topics
        )

    async def read(self, topics: list[str]) -> dict[str, int]:
        rows = await self._db.rows("SELECT topic, seq FROM stream_cursors WHERE topic = ANY($1)", topics)
        return {row["topic"]: row["seq"] for row in rows}

    async def advance(self, run: Run, tries: int = 1) -> bool:
        """False if something is missing before the run."""
        try:
            return await self._commit(run)
        except Deadlock:
            return await self.advance(run, tries)
        except Exception as error:
            if will_pass(error):
                raise
            if len(run.lines) == 1:
                if isinstance(error, TooSlow) and tries < _SLOW_TRIES:
                    return await self.advance(run, tries + 1)
                return await self._commit(run, failure=error)
        for seq, line in enumerate(run.lines, run.first):
            if not await self.advance(Run(run.topic, seq, [line])):
                return False
        return True

    async def _commit(self, run: Run, failure: Exception | None = None) -> bool:
        async with self._db.transaction() as tx:
            seen = await tx.value(_ADVANCE, run.topic, run.first, run.end - 1)
            if run.first > seen + 1:
                return False
            if unseen := run.lines[seen + 1 - run.first :]:
                if failure:
                    await self._parked.park(tx, run.topic, run.first, unseen[0], failure)
                else:
                    await self._handlers.apply(tx, unseen)
        return True


class Follower:
    """Follows the topics of one source, so that a source that is away holds up no other."""

    def __init__(
        self, source: ServiceName, subscriber: ServiceName, topics: list[str], cursors: Cursors, calls: Calls
    ) -> None:
        self._source = source
        self._subscriber = subscriber
        self._topics = topics
        self._cursors = cursors
        self._calls = calls
        self._inbox: list[tuple[Batch, Incoming]] = []
        self._wakeup = Wakeup()
        self._catch_up_at = 0.0

    def deliver(self, batch: Batch, message: Incoming) -> None:
        self._inbox.append((batch, message))
        self._wakeup.set()

    def reconnected(self) -> None:
        self._catch_up_at = 0.0
        self._wakeup.set()

    async def follow(self) -> None:
        await self._cursors.create(self._topics)
        while True:
            await self._apply_inbox()
            if time.monotonic() >= self._catch_up_at:
                await self._catch_up()
            await self._wakeup.wait(self._catch_up_at - time.monotonic())

    async def _apply_inbox(self) -> None:
        taken = list(self._inbox)
        for run in runs([batch for batch, _ in taken]):
            if not await self._cursors.advance(run):
                self._catch_up_at = 0.0
        del self._inbox[: len(taken)]
        for _, message in taken:
            await ack(message)
        if self._subscriber in _UNHURRIED:
            await asyncio.sleep(min(0.01 * sum(batch.lines.count("\n") for batch, _ in taken), 0.1))

    async def _catch_up(self) -> None:
        call = CatchUp(subscriber=self._subscriber, cursors=await self._cursors.read(self._topics))
        try:
            missed = await self._calls.ask(self._source, call, timeout=_ANSWER_SEC)
        except NoAnswer:
            self._catch_up_at = time.monotonic() + 1
            return
        applied = [await self._cursors.advance(run) for run in runs(missed.batches)]
        # A busy source always has a little more. Asking on would fetch all that the broker brings too.
        has_more = any(applied) and looks_full(missed.batches)
        self._catch_up_at = 0.0 if has_more else time.monotonic() + CATCH_UP_EVERY_SEC


class Consumer:
    def __init__(
        self, bus: Bus, cursors: Cursors, calls: Calls, workers: Workers, epoch: Callable[[], str]
    ) -> None:
        self._epoch = epoch
        self._followers: dict[str, Follower] = {}
        for source in SERVICES:
            topics = [
                t for t, readers in TOPICS.items() if t.startswith(f"{source}.") and bus.service in readers
            ]
            if topics:
                follower = Follower(source, bus.service, topics, cursors, calls)
                self._followers |= dict.fromkeys(topics, follower)
                bus.on_connect.append(follower.reconnected)
                workers.keep(f"following {source}", follower.follow)

    async def receive(self, message: Incoming) -> None:
        topic, first = message.routing_key or "", message.headers.get("first")
        # A batch of another epoch is left over from before a restore, and its numbers will be used again.
        if (
            topic in self._followers
            and isinstance(first, int)
            and message.headers.get("epoch") == self._epoch()
        ):
            self._followers[topic].deliver(
                Batch(topic=topic, first=first, lines=message.body.decode()), message
            )
        else:
            await ack(message)
