"""POST /api/events."""

from datetime import UTC
from typing import Annotated

from fastapi import APIRouter, Body

from floorline_contracts.base import new_id, now
from floorline_runtime.db.paging import Page
from floorline_runtime.http.callers import Integrator
from floorline_runtime.http.routing import api_router, hot_path
from webhook_dispatcher.domain.events import IncomingEvent
from webhook_dispatcher.ingest.ingester import EventIngester
from webhook_dispatcher.ingest.models import EventReceipt, Posted, PostedEvent


def routes(ingester: EventIngester) -> APIRouter:
    api = api_router("Events")

    @api.post("/api/events", status_code=202)
    @hot_path
    async def post_events(
        caller: Integrator, body: Annotated[Posted, Body()]
    ) -> EventReceipt | Page[EventReceipt]:
        """Takes one event, or a list of up to 1,000, all or none. A 202 means stored and queued."""
        events = [
            _incoming_event(caller.company_id, posted)
            for posted in (body if isinstance(body, list) else [body])
        ]
        receipts = [
            EventReceipt(id=event.id, repeated=not is_new)
            for event, is_new in zip(events, await ingester.post(events), strict=True)
        ]
        return Page(items=receipts, next_cursor=None) if isinstance(body, list) else receipts[0]

    return api


def _incoming_event(company_id: str, posted: PostedEvent) -> IncomingEvent:
    event_id = posted.id or new_id("evt")
    timestamp = posted.timestamp.astimezone(UTC) if posted.timestamp else now()
    correlation_id = posted.correlation_id or event_id
    return IncomingEvent(company_id, event_id, posted.type, timestamp, "posted", correlation_id, posted.data)
