"""Works through one webhook's queue, for as long as the webhook stays as it is.

The queue is split into strands, each delivered in order: one for each value of `orderBy`, or just one.
Every message numbered up to `seen` is either done or known to its strand. A strand holds a few of its
messages in memory and reads the rest when it gets there, so a long or stuck one costs nothing more.
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from floorline_runtime.db.database import Database
from floorline_runtime.lanes import Lane
from webhook_dispatcher.delivery.courier import Courier
from webhook_dispatcher.messages import queue
from webhook_dispatcher.messages.models import Message
from webhook_dispatcher.webhooks.store import StoredWebhook

MOST_STRANDS = 256
READ_AHEAD_MESSAGES = 200
READ_AHEAD_SIZE = 128 * 1024
_IDLE_SEC = 20

_LATEST = "SELECT revision, last_sequence FROM webhooks JOIN queues ON webhook_id = id WHERE id = $1"


@dataclass(slots=True)
class _Strand:
    read_through: int
    known_through: int
    ready: deque[Message] = field(default_factory=deque)
    size: int = 0

    def hold(self, message: Message) -> None:
        self.ready.append(message)
        self.size += message.event.size
        self.read_through = message.sequence

    def take(self) -> Message:
        message = self.ready.popleft()
        self.size -= message.event.size
        return message

    @property
    def has_room(self) -> bool:
        return len(self.ready) < READ_AHEAD_MESSAGES and self.size < READ_AHEAD_SIZE


class Run:
    def __init__(self, db: Database, lane: Lane, webhook: StoredWebhook, courier: Courier) -> None:
        self.webhook = webhook
        self.courier = courier
        self.seen = 0
        self._db = db
        self._lane = lane
        self._strands: dict[str | None, _Strand] = {}  # the key None takes messages of every key
        self._tasks: set[asyncio.Task[None]] = set()
        self._behind = True

    async def work(self) -> bool:
        """Returns False when the queue has been empty for a while, and True if it was cut short."""
        try:
            await self._watch()
        except Exception as error:
            self.courier.halt(error)
        except asyncio.CancelledError:
            for task in self._tasks:
                task.cancel()
            raise
        was_idle = self.courier.working
        self.courier.halt()
        await asyncio.gather(*self._tasks)
        await self.courier.settle()
        return not was_idle

    def halt(self) -> None:
        self.courier.halt()
        self._lane.wakeup.set()

    def offer(self, revision: int, messages: list[Message]) -> bool:
        """Takes just-committed messages straight from the intake. False if it must read some itself."""
        if revision != self.webhook.revision or not self.courier.working:
            return False
        for message in messages:
            key = message.order_key
            if message.sequence != self.seen + 1 or not (key in self._strands or self._can_branch):
                return False
            strand = self._strand(key)
            if strand.read_through == strand.known_through and strand.has_room:
                strand.hold(message)
            self.seen = strand.known_through = message.sequence
        return True

    @property
    def _can_branch(self) -> bool:
        return None not in self._strands and len(self._strands) < MOST_STRANDS

    async def _watch(self) -> None:
        while self.courier.working:
            if self._behind and self._can_branch:
                await self._look_ahead()
                continue
            seen = self.seen
            if await self._lane.pause(_IDLE_SEC):
                self._behind = True
            elif seen == self.seen and not self._strands and not self._behind:
                return

    async def _look_ahead(self) -> None:
        webhook = self.webhook
        latest = await self._db.row(_LATEST, webhook.id)
        if latest is None or latest["revision"] != webhook.revision:
            self.courier.halt()
            return
        through = latest["last_sequence"]
        found: dict[str | None, int] = {}
        if webhook.setup.order_by is None:
            found[None] = through
        elif self.seen < webhook.keyed_after:
            # Their keys mean something else, so they go first, in one order.
            found[None] = webhook.keyed_after
        elif self.seen < through:
            found = await queue.keys_ahead(self._db, webhook.id, self.seen, through, most=MOST_STRANDS)
        # An offer may have moved `seen` on meanwhile.
        for key, last in found.items():
            if last > self.seen:
                self._strand(key).known_through = last
        self.seen = max(self.seen, max(found.values(), default=through))
        self._behind = self.seen < through

    def _strand(self, key: str | None) -> _Strand:
        if key not in self._strands:
            self._strands[key] = _Strand(self.seen, self.seen)
            task = asyncio.create_task(self._follow(key, self._strands[key]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return self._strands[key]

    async def _follow(self, key: str | None, strand: _Strand) -> None:
        try:
            while self.courier.working:
                if strand.ready:
                    await self.courier.deliver(strand.take())
                elif strand.read_through < strand.known_through:
                    await self._refill(key, strand)
                else:
                    break
        except Exception as error:
            self.courier.halt(error)
        if not self.courier.working:
            self.courier.halt()  # for good: a lease can come back, and this strand's messages would not
        del self._strands[key]
        if self._behind or not self.courier.working:
            self._lane.wakeup.set()

    async def _refill(self, key: str | None, strand: _Strand) -> None:
        span = (strand.read_through, strand.known_through)
        messages = await queue.read_ahead(
            self._db, self.webhook, key, *span, most=READ_AHEAD_MESSAGES, size=READ_AHEAD_SIZE
        )
        for message in messages:
            strand.hold(message)
        if not messages:
            strand.read_through = span[1]
