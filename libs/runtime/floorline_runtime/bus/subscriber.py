"""The receiving end of the numbered streams: each event is applied once, in its topic's order.

Batches arrive live from the broker. When one shows a gap, and every few seconds besides, a separate
task asks the source service for whatever follows the cursor.
"""

import asyncio
from collections import deque
from collections.abc import Callable

from floorline_contracts.bus import SERVICES, TOPICS, Batch, CatchUp, ServiceName, topics_of
from floorline_contracts.facts import Fact
from floorline_runtime.bus.calls import Calls, NoAnswer
from floorline_runtime.bus.connection import EVENT_PREFETCH, Bus, Incoming, ack
from floorline_runtime.bus.cursors import Cursors
from floorline_runtime.bus.relay import may_be_truncated
from floorline_runtime.workers import RETRY_SEC, Wakeup, Workers

CATCH_UP_EVERY_SEC = 5.0
# The wait for an answer doubles after each timeout, so that even the largest event gets enough time.
_FIRST_TIMEOUT_SEC = 3.0
_MAX_TIMEOUT_SEC = 96.0


class SourceReader:
    """Reads topics of one source service, so that a source that is down delays no other."""

    def __init__(
        self,
        source: ServiceName,
        subscriber: ServiceName,
        topics: list[str],
        cursors: Cursors,
        calls: Calls,
        epoch: Callable[[], str],
    ) -> None:
        self.prefers_large_batches = False
        self._source = source
        self._subscriber = subscriber
        self._topics = topics
        self._cursors = cursors
        self._calls = calls
        self._epoch = epoch
        self._live: list[tuple[Batch, Incoming]] = []
        #: Live batches that came after a gap. Any that overflow are fetched from the source instead.
        self._after_gap: deque[Batch] = deque(maxlen=EVENT_PREFETCH)
        self._applying = asyncio.Lock()
        self._live_arrived = Wakeup()
        self._catch_up_wanted = Wakeup()

    def deliver(self, batch: Batch, message: Incoming) -> None:
        self._live.append((batch, message))
        self._live_arrived.set()

    def catch_up_now(self) -> None:
        self._catch_up_wanted.set()

    async def apply_live(self) -> None:
        await self._cursors.create(self._topics)
        while self._live or await self._live_arrived.wait():
            taken = list(self._live)
            async with self._applying:
                await self._apply([batch for batch, _ in taken])
            del self._live[: len(taken)]
            for _, message in taken:
                await ack(message)
            if self.prefers_large_batches:
                await asyncio.sleep(min(0.01 * sum(batch.lines.count("\n") for batch, _ in taken), 0.1))

    async def keep_catching_up(self) -> None:
        await self._cursors.create(self._topics)
        timeout = _FIRST_TIMEOUT_SEC
        while True:
            try:
                has_more = await self._catch_up(timeout)
            except NoAnswer:
                timeout = min(2 * timeout, _MAX_TIMEOUT_SEC)
                await asyncio.sleep(RETRY_SEC)
            else:
                timeout = _FIRST_TIMEOUT_SEC
                if not has_more:
                    await self._catch_up_wanted.wait(CATCH_UP_EVERY_SEC)

    async def _catch_up(self, timeout: float) -> bool:
        """Returns whether to ask again at once. A busy source's few newest events come by the broker."""
        cursors = await self._cursors.read(self._topics)
        call = CatchUp(subscriber=self._subscriber, cursors=cursors, epoch=self._epoch())
        reply = await self._calls.ask(self._source, call, timeout=timeout)
        async with self._applying:
            for topic, start in reply.starts.items():
                await self._cursors.skip_to(topic, start)
            after_gap = list(self._after_gap)
            self._after_gap.clear()
            await self._apply([*reply.batches, *after_gap], ask_about_gaps=False)
        return may_be_truncated(reply.batches) and await self._cursors.read(self._topics) != cursors

    async def _apply(self, batches: list[Batch], *, ask_about_gaps: bool = True) -> None:
        if after_gap := await self._cursors.apply(batches):
            self._after_gap += after_gap
            if ask_about_gaps:
                self.catch_up_now()


class Subscriber:
    """Subscribes a service to its topics, with one `SourceReader` for each source.

    A source's facts get a reader of their own, since one job's can be megabytes, and must not delay a jam.
    """

    def __init__(
        self, bus: Bus, cursors: Cursors, calls: Calls, workers: Workers, epoch: Callable[[], str]
    ) -> None:
        self._epoch = epoch
        self._readers: dict[str, SourceReader] = {}
        for source in SERVICES:
            groups: dict[str, list[str]] = {}
            for topic in topics_of(source):
                if bus.service in TOPICS[topic]:
                    name = topic if topic == f"{source}.{Fact.subject}" else source
                    groups.setdefault(name, []).append(topic)
            for name, topics in groups.items():
                reader = SourceReader(source, bus.service, topics, cursors, calls, epoch)
                self._readers |= dict.fromkeys(topics, reader)
                bus.on_connect.append(reader.catch_up_now)
                workers.run_forever(f"applying events of {name}", reader.apply_live)
                workers.run_forever(f"catching up with {name}", reader.keep_catching_up)

    def prefer_large_batches(self) -> None:
        """Under load, pauses up to 0.1 s between commits. For a service whose delay no operator feels."""
        for reader in self._readers.values():
            reader.prefers_large_batches = True

    async def receive(self, message: Incoming) -> None:
        topic, first = message.routing_key or "", message.headers.get("first")
        # A batch of another epoch is left over from before a restore, and its numbers will be used again.
        reader = self._readers.get(topic) if message.headers.get("epoch") == self._epoch() else None
        if reader and isinstance(first, int):
            reader.deliver(Batch(topic=topic, first=first, lines=message.body.decode()), message)
            return
        if reader:  # the relay's notice of a batch that is too large for the broker
            reader.catch_up_now()
        await ack(message)
