"""Sees messages through their attempts, for one revision of one webhook."""

import asyncio
import random
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from floorline_contracts.base import now
from floorline_runtime.lanes import Lane
from floorline_runtime.logs import log
from webhook_dispatcher.delivery.policy import Answer, Next, after_attempt
from webhook_dispatcher.delivery.results import Result
from webhook_dispatcher.delivery.sender import Sender
from webhook_dispatcher.messages.models import Message
from webhook_dispatcher.metrics import Metrics
from webhook_dispatcher.webhooks.store import StoredWebhook

#: Sending runs ahead of the commits by at most this many messages. They are what a crash can repeat.
MOST_UNCOMMITTED = 32

Record = Callable[[Result], asyncio.Future[None]]


class Courier:
    def __init__(
        self, lane: Lane, webhook: StoredWebhook, sender: Sender, record: Record, metrics: Metrics
    ) -> None:
        self._lane = lane
        self._webhook = webhook
        self._sender = sender
        self._record = record
        self._metrics = metrics
        self._calls = asyncio.Semaphore(webhook.setup.concurrency)
        self._uncommitted: deque[asyncio.Future[None]] = deque()
        self._halted = asyncio.Event()
        self._failure: BaseException | None = None

    @property
    def working(self) -> bool:
        return not self._halted.is_set() and self._lane.active

    def halt(self, failure: BaseException | None = None) -> None:
        """Calls that are under way are finished and recorded, and no other begins."""
        self._failure = self._failure or failure
        self._halted.set()

    async def settle(self) -> None:
        """Waits until all is committed, so that whoever reads the queue next repeats nothing."""
        await asyncio.gather(*self._uncommitted, return_exceptions=True)
        if self._failure:
            raise self._failure

    async def deliver(self, message: Message) -> None:
        """Returns when the message has been delivered or given up, or the courier has halted."""
        while True:
            if message.due_at:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._halted.wait(), (message.due_at - now()).total_seconds())
            async with self._calls:
                while len(self._uncommitted) >= MOST_UNCOMMITTED:
                    await asyncio.wait([self._uncommitted[0]])  # unlike a plain await, it always yields
                if not self.working:
                    return
                answer = await self._sender.send(message.event, message.sequence)
            step, committed = self._note(message, answer)
            if step == "gone":
                self.halt()
            if step != "retried":
                return
            await committed

    def _note(self, message: Message, answer: Answer) -> tuple[str, asyncio.Future[None]]:
        message.attempt_count += 1
        message.refusals += answer.is_refusal
        counts = (message.attempt_count, message.refusals)
        following = after_attempt(answer, *counts, self._webhook.setup, random.random())
        if following.step == "retried":
            message.due_at = now() + timedelta(seconds=following.wait_sec)
        self._report(message, answer, following)
        committed = self._record(
            Result(
                self._lane.lease, self._webhook, message.id, *counts, answer, following.step, message.due_at
            )
        )
        self._uncommitted.append(committed)
        committed.add_done_callback(self._on_committed)
        return following.step, committed

    def _on_committed(self, committed: asyncio.Future[None]) -> None:
        self._uncommitted.remove(committed)
        if not committed.cancelled() and committed.exception():
            self.halt(committed.exception())

    def _report(self, message: Message, answer: Answer, following: Next) -> None:
        self._metrics.attempts[following.step].inc()
        self._metrics.call_seconds.observe(answer.duration_ms / 1000)
        if answer.error is None:
            waited = (answer.at - message.created_at).total_seconds()
            self._metrics.delivery_seconds.observe(waited + answer.duration_ms / 1000)
        elif following.step != "retried" or message.attempt_count == 1:
            log.warning(
                "not delivered",
                webhook=self._webhook.id,
                message=message.id,
                cause=answer.error,
                outcome=following.step,
                correlationId=message.event.correlation_id,
            )
