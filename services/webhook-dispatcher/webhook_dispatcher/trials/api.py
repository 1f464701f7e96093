"""The API for previews and tests."""

from dataclasses import replace

from fastapi import APIRouter

from floorline_contracts.base import JsonObject, new_id, now
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Integrator
from floorline_runtime.http.routing import api_router
from floorline_runtime.outbound.client import Outbound
from webhook_dispatcher.delivery.sender import WebhookSender
from webhook_dispatcher.domain import catalog
from webhook_dispatcher.domain.events import IncomingEvent
from webhook_dispatcher.domain.variables import Variables, snapshot
from webhook_dispatcher.entities import store as entity_store
from webhook_dispatcher.events import store as event_store
from webhook_dispatcher.messages import log
from webhook_dispatcher.messages.models import LogEntry
from webhook_dispatcher.trials.models import Preview, TestCall, WebhookDraft
from webhook_dispatcher.trials.preview import preview
from webhook_dispatcher.webhooks.store import WebhookStore


def routes(db: Database, webhooks: WebhookStore, outbound: Outbound) -> APIRouter:
    api = api_router("Webhooks")

    async def sample_event(company_id: str, event_type: str, data: JsonObject | None = None) -> Variables:
        event_id = new_id("test")
        data = catalog.entry(event_type).sample if data is None else data
        # On `db.queues`, because ingest shares this statement's cached plan.
        [linked] = await entity_store.load_linked(db.queues, company_id, [data])
        return snapshot(
            IncomingEvent(company_id, event_id, event_type, now(), "test", event_id, data), linked
        )

    async def stored_event(company_id: str, event_id: str) -> Variables:
        e = await event_store.read(db, company_id, event_id)
        return snapshot(
            IncomingEvent(company_id, e.id, e.type, e.timestamp, e.source, e.correlation_id, e.data), e.linked
        )

    @api.post("/api/webhooks/preview")
    async def preview_draft(caller: Integrator, draft: WebhookDraft) -> Preview:
        """Shows whether rules match and what a payload becomes. Nothing is saved or sent."""
        if draft.type:
            return preview(draft, await sample_event(caller.company_id, draft.type, draft.data))
        return preview(draft, await stored_event(caller.company_id, draft.event_id or ""))

    @api.post("/api/webhooks/{webhook_id}/test")
    async def send_test(caller: Integrator, webhook_id: str, body: TestCall) -> LogEntry:
        """Calls the receiver once, now, past the rules, the queue and any pause, and gives the result."""
        webhook = await webhooks.require(db, caller.company_id, webhook_id)
        sample = await sample_event(caller.company_id, body.type or webhook.config.events[0])
        # The default type is `webhook.test`, so that a receiver cannot mistake the sample for a real event.
        event = replace(sample.event, type=body.type or "webhook.test")
        result = await WebhookSender(webhook, outbound).send(event, sequence=None)
        async with db.transaction() as tx:
            await event_store.add(tx, caller.company_id, [event])
            entry_id = await log.add_test(tx, webhook, event.id, result)
        return await log.read(db, caller.company_id, entry_id)

    return api
