"""Consumes one webhook's queue, until the webhook changes or the queue stays empty.

The queue is split into partitions, each delivered in order: one for each value of `orderBy`, or just one.
Every message numbered up to `assigned_through` is either finished or assigned to its partition. A partition
buffers a few of its messages and reads the rest when it gets to them, so a backlog takes no more memory.
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from floorline_runtime.db.database import Database
from floorline_runtime.lanes import Lane
from webhook_dispatcher.delivery.deliverer import MessageDeliverer
from webhook_dispatcher.domain.messages import WebhookMessage
from webhook_dispatcher.domain.webhooks import StoredWebhook
from webhook_dispatcher.queues import store as queue_store

MAX_PARTITIONS = 256
READ_AHEAD_MESSAGES = 200
READ_AHEAD_SIZE = 128 * 1024
_IDLE_SEC = 20

_LATEST = "SELECT revision, last_sequence FROM webhooks JOIN queues ON webhook_id = id WHERE id = $1"


@dataclass(slots=True)
class _Partition:
    read_through: int  # the last sequence number that it has buffered
    known_through: int  # the last that belongs to it
    buffer: deque[WebhookMessage] = field(default_factory=deque)
    size: int = 0

    def push(self, message: WebhookMessage) -> None:
        self.buffer.append(message)
        self.size += message.event.size
        self.read_through = message.sequence

    def pop(self) -> WebhookMessage:
        message = self.buffer.popleft()
        self.size -= message.event.size
        return message

    @property
    def has_room(self) -> bool:
        return len(self.buffer) < READ_AHEAD_MESSAGES and self.size < READ_AHEAD_SIZE


class QueueConsumer:
    def __init__(self, db: Database, lane: Lane, webhook: StoredWebhook, deliverer: MessageDeliverer) -> None:
        self.webhook = webhook
        self._deliverer = deliverer
        self.assigned_through = 0
        self._db = db
        self._lane = lane
        self._partitions: dict[str | None, _Partition] = {}  # the key None takes messages of every key
        self._tasks: set[asyncio.Task[None]] = set()
        self._behind = True  # the queue may have messages beyond `assigned_through`

    async def run(self) -> bool:
        """Returns False when the queue has been empty for a while, and True if it was cut short."""
        try:
            await self._assign_until_idle()
        except Exception as error:
            self._deliverer.halt(error)
        except asyncio.CancelledError:
            for task in self._tasks:
                task.cancel()
            raise
        was_idle = self._deliverer.active
        self._deliverer.halt()
        await asyncio.gather(*self._tasks)
        await self._deliverer.flush()
        return not was_idle

    def halt(self) -> None:
        self._deliverer.halt()
        self._lane.wakeup.set()

    def offer(self, revision: int, messages: list[WebhookMessage]) -> bool:
        """Takes just-committed messages from ingest, to save a read. False if some must be read anyway."""
        if revision != self.webhook.revision or not self._deliverer.active:
            return False
        for message in messages:
            key = message.order_key
            if message.sequence != self.assigned_through + 1 or not (
                key in self._partitions or self._can_add_partition
            ):
                return False
            partition = self._partition(key)
            if partition.read_through == partition.known_through and partition.has_room:
                partition.push(message)
            self.assigned_through = partition.known_through = message.sequence
        return True

    @property
    def _can_add_partition(self) -> bool:
        return None not in self._partitions and len(self._partitions) < MAX_PARTITIONS

    async def _assign_until_idle(self) -> None:
        while self._deliverer.active:
            if self._behind and self._can_add_partition:
                await self._assign_next()
                continue
            assigned_through = self.assigned_through
            if await self._lane.pause(_IDLE_SEC):
                self._behind = True
            elif assigned_through == self.assigned_through and not self._partitions and not self._behind:
                return

    async def _assign_next(self) -> None:
        """Assigns the next messages in the queue to their partitions."""
        webhook = self.webhook
        latest = await self._db.row(_LATEST, webhook.id)
        if latest is None or latest["revision"] != webhook.revision:
            self._deliverer.halt()
            return
        through = latest["last_sequence"]
        found: dict[str | None, int] = {}
        if webhook.config.order_by is None:
            found[None] = through
        elif self.assigned_through < webhook.keyed_after:
            # These were keyed by an earlier `orderBy`, so they are delivered first, as one partition.
            found[None] = webhook.keyed_after
        elif self.assigned_through < through:
            found = await queue_store.keys_ahead(
                self._db, webhook.id, self.assigned_through, through, limit=MAX_PARTITIONS
            )
        # `offer` may have advanced `assigned_through` during the reads above.
        for key, last in found.items():
            if last > self.assigned_through:
                self._partition(key).known_through = last
        self.assigned_through = max(self.assigned_through, max(found.values(), default=through))
        self._behind = self.assigned_through < through

    def _partition(self, key: str | None) -> _Partition:
        """The key's partition, which is created and started if there is none."""
        if key not in self._partitions:
            self._partitions[key] = _Partition(self.assigned_through, self.assigned_through)
            task = asyncio.create_task(self._drain(key, self._partitions[key]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return self._partitions[key]

    async def _drain(self, key: str | None, partition: _Partition) -> None:
        try:
            while self._deliverer.active:
                if partition.buffer:
                    await self._deliverer.deliver(partition.pop())
                elif partition.read_through < partition.known_through:
                    await self._refill(key, partition)
                else:
                    break
        except Exception as error:
            self._deliverer.halt(error)
        if not self._deliverer.active:
            # The lane can become active again, but this partition's messages would then be passed over.
            self._deliverer.halt()
        del self._partitions[key]
        if self._behind or not self._deliverer.active:
            self._lane.wakeup.set()

    async def _refill(self, key: str | None, partition: _Partition) -> None:
        span = (partition.read_through, partition.known_through)
        messages = await queue_store.read_ahead(
            self._db, self.webhook, key, *span, limit=READ_AHEAD_MESSAGES, size=READ_AHEAD_SIZE
        )
        for message in messages:
            partition.push(message)
        if not messages:
            partition.read_through = span[1]
