"""Gives each webhook that has messages a lane, on one replica, and tells the lanes what is new."""

from collections.abc import Collection

from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.lanes import Lane
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from webhook_dispatcher.delivery import results
from webhook_dispatcher.delivery.courier import Courier
from webhook_dispatcher.delivery.run import Run
from webhook_dispatcher.delivery.sender import Sender
from webhook_dispatcher.messages.models import Message
from webhook_dispatcher.metrics import Metrics
from webhook_dispatcher.webhooks.store import Webhooks

_CHANGED = "webhook-changed"

_WITH_WORK = """
SELECT id, revision, last_sequence FROM webhooks JOIN queues ON webhook_id = id
WHERE paused_at IS NULL AND (
    id = ANY ($1) OR (SELECT true FROM messages WHERE webhook_id = webhooks.id ORDER BY sequence DESC LIMIT 1)
)
"""


class Dispatcher:
    def __init__(self, runtime: Runtime, webhooks: Webhooks, outbound: Outbound, metrics: Metrics) -> None:
        self._db = runtime.db
        self._signals = runtime.signals
        self._webhooks = webhooks
        self._outbound = outbound
        self._metrics = metrics
        self._runs: dict[str, Run] = {}
        self._results = GroupCommit(runtime.db, results.record, pause_sec=0.01)
        self._lanes = runtime.lanes("webhook", self._work, self._poll)
        runtime.signals.on(_CHANGED, self._halt)

    def wake(self, webhook_id: str) -> None:
        self._lanes.wake(webhook_id)

    def queued(self, webhook_id: str, revision: int, messages: list[Message]) -> None:
        run = self._runs.get(webhook_id)
        if not (run and run.offer(revision, messages)):
            self.wake(webhook_id)

    def changed(self, webhook_id: str) -> None:
        self._signals.send(_CHANGED, webhook_id)
        self.wake(webhook_id)

    def _halt(self, webhook_ids: Collection[str]) -> None:
        for webhook_id in webhook_ids:
            if run := self._runs.get(webhook_id):
                run.halt()

    async def _work(self, lane: Lane) -> None:
        webhook = await self._webhooks.load(self._db, lane.key)
        if webhook is None or webhook.paused:
            return
        courier = Courier(lane, webhook, Sender(webhook, self._outbound), self._results.submit, self._metrics)
        run = self._runs[lane.key] = Run(self._db, lane, webhook, courier)
        try:
            if await run.work():
                lane.wakeup.set()
        finally:
            del self._runs[lane.key]

    async def _poll(self) -> list[str]:
        """Also makes up for lost signals, to lanes that are running."""
        runs = dict(self._runs)
        rows = {row["id"]: row for row in await self._db.rows(_WITH_WORK, list(runs))}
        for webhook_id, run in runs.items():
            row = rows.get(webhook_id)
            if row is None or row["revision"] != run.webhook.revision:
                run.halt()
        for webhook_id, row in rows.items():
            lane, running = self._lanes.running.get(webhook_id), self._runs.get(webhook_id)
            if lane and (running is None or running.seen < row["last_sequence"]):
                lane.wakeup.set()
        return [webhook_id for webhook_id in rows if webhook_id not in runs]
