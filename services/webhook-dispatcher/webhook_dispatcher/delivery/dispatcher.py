"""Runs a lane, on one replica, for each webhook that has messages, and notifies it of changes."""

from collections.abc import Collection

from floorline_runtime.db.group_commit import FencedCommit
from floorline_runtime.lanes import Lane
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from webhook_dispatcher.delivery.consumer import QueueConsumer
from webhook_dispatcher.delivery.deliverer import MessageDeliverer
from webhook_dispatcher.delivery.sender import WebhookSender
from webhook_dispatcher.delivery.store import FinishedAttempt, save_attempts
from webhook_dispatcher.domain.messages import WebhookMessage
from webhook_dispatcher.metrics import DispatcherMetrics
from webhook_dispatcher.webhooks import replay
from webhook_dispatcher.webhooks.store import WebhookStore

_CHANGED = "webhook-changed"

_WITH_WORK = """
SELECT id, revision, last_sequence FROM webhooks JOIN queues ON webhook_id = id
WHERE paused_at IS NULL AND (
    id = ANY ($1) OR (SELECT true FROM messages WHERE webhook_id = webhooks.id ORDER BY sequence DESC LIMIT 1)
)
"""


class Dispatcher:
    def __init__(
        self, runtime: Runtime, webhooks: WebhookStore, outbound: Outbound, metrics: DispatcherMetrics
    ) -> None:
        self._db = runtime.db.queues
        self._signals = runtime.signals
        self._webhooks = webhooks
        self._outbound = outbound
        self._metrics = metrics
        self._consumers: dict[str, QueueConsumer] = {}
        self._commit = FencedCommit[FinishedAttempt, None](runtime.db, save_attempts, pause_sec=0.01)
        self._lanes = runtime.lanes("webhook", self._work, self._poll)
        runtime.signals.on(_CHANGED, self._halt)

    def wake(self, webhook_id: str) -> None:
        self._lanes.wake(webhook_id)

    def on_queued(self, webhook_id: str, revision: int, messages: list[WebhookMessage]) -> None:
        consumer = self._consumers.get(webhook_id)
        if not (consumer and consumer.offer(revision, messages)):
            self.wake(webhook_id)

    def on_changed(self, webhook_id: str) -> None:
        self._signals.send(_CHANGED, webhook_id)
        self.wake(webhook_id)

    def _halt(self, webhook_ids: Collection[str]) -> None:
        for webhook_id in webhook_ids:
            if consumer := self._consumers.get(webhook_id):
                consumer.halt()

    async def _work(self, lane: Lane) -> None:
        webhook = await self._webhooks.load(self._db, lane.key)
        if webhook is None or webhook.paused:
            return
        if webhook.corrected:
            if await replay.requeue_after_correction(self._db, webhook):
                lane.wakeup.set()
            return
        deliverer = MessageDeliverer(
            lane, webhook, WebhookSender(webhook, self._outbound), self._commit, self._metrics
        )
        consumer = self._consumers[lane.key] = QueueConsumer(self._db, lane, webhook, deliverer)
        try:
            if await consumer.run():
                lane.wakeup.set()
        finally:
            del self._consumers[lane.key]

    async def _poll(self) -> list[str]:
        """Returns the webhooks that need a lane. It also halts or wakes consumers that missed a signal."""
        consumers = dict(self._consumers)
        rows = {row["id"]: row for row in await self._db.rows(_WITH_WORK, list(consumers))}
        for webhook_id, consumer in consumers.items():
            row = rows.get(webhook_id)
            if row is None or row["revision"] != consumer.webhook.revision:
                consumer.halt()
        for webhook_id, row in rows.items():
            lane, current = self._lanes.running.get(webhook_id), self._consumers.get(webhook_id)
            if lane and (current is None or current.assigned_through < row["last_sequence"]):
                lane.wakeup.set()
        return [webhook_id for webhook_id in rows if webhook_id not in consumers]
