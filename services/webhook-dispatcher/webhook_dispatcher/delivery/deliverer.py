"""Delivers single messages, with their retries, for one revision of one webhook."""

import asyncio
import random
from collections import deque
from contextlib import suppress
from datetime import timedelta

from floorline_contracts.base import now
from floorline_runtime.db.group_commit import FencedCommit
from floorline_runtime.lanes import Lane
from floorline_runtime.logs import log
from webhook_dispatcher.delivery.sender import WebhookSender
from webhook_dispatcher.delivery.store import FinishedAttempt
from webhook_dispatcher.domain.messages import WebhookMessage
from webhook_dispatcher.domain.retries import AttemptOutcome, AttemptResult, RetryDecision, after_attempt
from webhook_dispatcher.domain.webhooks import StoredWebhook
from webhook_dispatcher.metrics import DispatcherMetrics

#: Sending runs ahead of the commits by at most this many messages. A crash can repeat that many.
MAX_UNCOMMITTED = 32


class MessageDeliverer:
    """Shared by a webhook's partitions, so it limits their calls and uncommitted attempts together."""

    def __init__(
        self,
        lane: Lane,
        webhook: StoredWebhook,
        sender: WebhookSender,
        commit: FencedCommit[FinishedAttempt, None],
        metrics: DispatcherMetrics,
    ) -> None:
        self._lane = lane
        self._webhook = webhook
        self._sender = sender
        self._commit = commit
        self._metrics = metrics
        self._calls = asyncio.Semaphore(webhook.config.concurrency)
        self._uncommitted: deque[asyncio.Future[None]] = deque()
        self._halted = asyncio.Event()
        self._failure: BaseException | None = None

    @property
    def active(self) -> bool:
        return not self._halted.is_set() and self._lane.active

    def halt(self, failure: BaseException | None = None) -> None:
        """Stops new calls, permanently. Calls that are under way are finished and recorded."""
        self._failure = self._failure or failure
        self._halted.set()

    async def flush(self) -> None:
        """Waits until every attempt is committed, so that the queue's next reader repeats nothing."""
        await asyncio.gather(*self._uncommitted, return_exceptions=True)
        if self._failure:
            raise self._failure

    async def deliver(self, message: WebhookMessage) -> None:
        """Returns when the message has been delivered or given up, or after `halt`."""
        while True:
            if message.due_at:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._halted.wait(), (message.due_at - now()).total_seconds())
            async with self._calls:
                while len(self._uncommitted) >= MAX_UNCOMMITTED:
                    await asyncio.wait([self._uncommitted[0]])  # unlike a plain await, it always yields
                if not self.active:
                    return
                result = await self._sender.send(message.event, message.sequence)
            outcome, committed = self._record(message, result)
            if outcome == "gone":
                self.halt()
            if outcome != "retried":
                return
            await committed

    def _record(
        self, message: WebhookMessage, result: AttemptResult
    ) -> tuple[AttemptOutcome, asyncio.Future[None]]:
        message.attempt_count += 1
        message.refusals += result.is_refusal
        counts = (message.attempt_count, message.refusals)
        decision = after_attempt(result, *counts, self._webhook.config, random.random())
        if decision.outcome == "retried":
            message.due_at = now() + timedelta(seconds=decision.wait_sec)
        self._log_and_measure(message, result, decision)
        committed = self._commit.submit(
            self._lane.lease,
            FinishedAttempt(self._webhook, message.id, *counts, result, decision.outcome, message.due_at),
        )
        self._uncommitted.append(committed)
        committed.add_done_callback(self._on_committed)
        return decision.outcome, committed

    def _on_committed(self, committed: asyncio.Future[None]) -> None:
        self._uncommitted.remove(committed)
        if not committed.cancelled() and committed.exception():
            self.halt(committed.exception())

    def _log_and_measure(
        self, message: WebhookMessage, result: AttemptResult, decision: RetryDecision
    ) -> None:
        self._metrics.attempts[decision.outcome].inc()
        self._metrics.call_seconds.observe(result.duration_ms / 1000)
        if result.error is None:
            waited = (result.at - message.created_at).total_seconds()
            self._metrics.delivery_seconds.observe(waited + result.duration_ms / 1000)
        elif decision.outcome != "retried" or message.attempt_count == 1:
            log.warning(
                "not delivered",
                webhook=self._webhook.id,
                message=message.id,
                cause=result.error,
                outcome=decision.outcome,
                correlationId=message.event.correlation_id,
            )
