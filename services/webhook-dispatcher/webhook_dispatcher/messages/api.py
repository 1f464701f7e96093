"""The APIs for a webhook's queue and for the communication log."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter

from floorline_runtime import audit
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging
from floorline_runtime.http.callers import Integrator, needs
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.identity.caller import INTEGRATOR, QUALITY, Caller
from floorline_runtime.problems import Conflict
from webhook_dispatcher.messages import log, store
from webhook_dispatcher.messages.models import (
    Attempt,
    CompanyLogFilter,
    Count,
    LogEntry,
    LogFilter,
    MessageFilter,
    QueuedMessage,
    Replay,
    Skip,
)
from webhook_dispatcher.queues import store as queue_store
from webhook_dispatcher.webhooks import replay
from webhook_dispatcher.webhooks.models import Webhook
from webhook_dispatcher.webhooks.store import WebhookStore
from webhook_dispatcher.webhooks.updates import WebhookUpdater

LogReader = Annotated[Caller, needs(INTEGRATOR, QUALITY)]

_WEBHOOK = "/api/webhooks/{webhook_id}"


def queue_routes(db: Database, webhooks: WebhookStore, updater: WebhookUpdater) -> APIRouter:
    api = api_router("Queues")

    @api.get(f"{_WEBHOOK}/queue")
    async def list_queue(
        caller: Integrator, webhook_id: str, filters: InQuery[MessageFilter]
    ) -> Page[QueuedMessage]:
        """Oldest first, so the first is the head."""
        return await store.find_queued(db, await webhooks.require(db, caller.company_id, webhook_id), filters)

    @api.post(f"{_WEBHOOK}/retry")
    async def retry_now(caller: Integrator, webhook_id: str) -> Webhook:
        """Ends the wait before the next attempt."""
        async with updater.update(caller, webhook_id, "retried") as update:
            if update.webhook.paused:
                raise Conflict("This webhook is paused. Resume it, which also retries.", code="paused")
            update.retry_now()
        return await webhooks.show(db, caller.company_id, webhook_id)

    @api.post(f"{_WEBHOOK}/skip")
    async def skip_message(caller: Integrator, webhook_id: str, body: Skip) -> LogEntry:
        """Moves the head to the log, from where it can be replayed. Name it, and a second click is safe."""
        async with updater.update(caller, webhook_id, "skipped") as update:
            skipped = await queue_store.skip(update.tx, webhook_id, body.message_id, caller.name)
            if skipped is None:
                cause = "That message is not in the queue" if body.message_id else "The queue is empty"
                raise Conflict(f"{cause}, so nothing was skipped. Look in the log.", code="not-queued")
            update.changes = {"messageId": skipped}
        return await log.read(db, caller.company_id, skipped)

    @api.post(f"{_WEBHOOK}/purge")
    async def purge_queue(caller: Integrator, webhook_id: str) -> Count:
        """Moves every queued message to the log, from where it can be replayed."""
        webhook = await webhooks.require(db, caller.company_id, webhook_id)
        count = await queue_store.purge_in_batches(db, webhook, caller.name)
        async with updater.update(caller, webhook_id, "purged") as update:
            count += await queue_store.purge_rest(update.tx, webhook, caller.name)
            update.changes = {"count": count}
        return Count(count=count)

    return api


def log_routes(db: Database, webhooks: WebhookStore, on_changed: Callable[[str], object]) -> APIRouter:
    api = api_router("Communication log")

    @api.get(f"{_WEBHOOK}/log")
    async def list_webhook_log(
        caller: LogReader, webhook_id: str, filters: InQuery[LogFilter]
    ) -> Page[LogEntry]:
        await webhooks.require(db, caller.company_id, webhook_id)
        return await log.find(db, caller.company_id, webhook_id, filters)

    @api.get("/api/log")
    async def list_log(caller: LogReader, filters: InQuery[CompanyLogFilter]) -> Page[LogEntry]:
        """Of all webhooks. With `correlationId`: everything that one route, write or event caused."""
        return await log.find(db, caller.company_id, filters.webhook_id, filters)

    @api.get("/api/log/{message_id}")
    async def read_log_entry(caller: LogReader, message_id: str) -> LogEntry:
        return await log.read(db, caller.company_id, message_id)

    @api.get("/api/log/{message_id}/attempts")
    async def list_attempts(caller: LogReader, message_id: str, paging: InQuery[Paging]) -> Page[Attempt]:
        """Every attempt at a message, also while it is still queued."""
        return await store.attempts_of(db, caller.company_id, message_id, paging)

    @api.post("/api/log/{message_id}/replay", status_code=202)
    async def replay_entry(caller: Integrator, message_id: str) -> QueuedMessage:
        """Queues the event again with the same `webhook-id`, ahead of any later messages that wait."""
        async with db.queues.transaction() as tx:
            entry = await log.read(tx, caller.company_id, message_id)
            if entry.sequence is None:
                raise Conflict("A test cannot be replayed. Send another test.", code="test")
            await replay.lock(tx, entry.webhook_id)
            webhook = await webhooks.require(tx, caller.company_id, entry.webhook_id)
            if await store.is_queued(tx, webhook.id, entry.event_id):
                raise Conflict("It has been replayed, and is still in the queue.", code="already-queued")
            replayed = await replay.requeue(tx, webhook, [message_id])
            if not replayed:
                raise store.not_found(message_id)
            queued = await store.read_queued(tx, webhook, replayed[0])
            await audit.record(
                tx,
                caller,
                "webhook.replayed",
                webhook.id,
                {"messageId": message_id},
                name=webhook.config.name,
            )
        on_changed(webhook.id)
        return queued

    @api.post(f"{_WEBHOOK}/replay", status_code=202)
    async def replay_failures(caller: Integrator, webhook_id: str, body: Replay) -> Count:
        """Queues again what was given up and has not been replayed, in order and ahead of later messages."""
        async with db.queues.transaction() as tx:
            webhook = await webhooks.require(tx, caller.company_id, webhook_id)
            await replay.lock(tx, webhook_id)
            replayed = await replay.requeue(tx, webhook, await log.to_replay(tx, webhook_id, body))
            await audit.record(
                tx, caller, "webhook.replayed", webhook_id, body.model_dump(), name=webhook.config.name
            )
        on_changed(webhook_id)
        return Count(count=len(replayed))

    return api
