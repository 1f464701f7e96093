from typing import Annotated

from fastapi import APIRouter, Body

from floorline_contracts.base import Name
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page
from floorline_runtime.http.access import Integrator
from floorline_runtime.http.routing import InQuery, api_router
from webhook_dispatcher.events import catalog, store
from webhook_dispatcher.events.catalog import EventType
from webhook_dispatcher.events.intake import Intake, arrival_of
from webhook_dispatcher.events.models import EventFilter, EventRecord, Posted, Receipt


def routes(db: Database, intake: Intake) -> APIRouter:
    api = api_router("Events")

    @api.post("/api/events", status_code=202)
    async def post_events(caller: Integrator, body: Annotated[Posted, Body()]) -> Receipt | Page[Receipt]:
        """Takes one event, or a list of up to 1,000, all or none. A 202 means stored and queued."""
        arrivals = [
            arrival_of(caller.company_id, one) for one in (body if isinstance(body, list) else [body])
        ]
        receipts = [
            Receipt(id=arrival.id, repeated=not is_new)
            for arrival, is_new in zip(arrivals, await intake.post(arrivals), strict=True)
        ]
        return Page(items=receipts, next_cursor=None) if isinstance(body, list) else receipts[0]

    @api.get("/api/events")
    async def list_events(caller: Integrator, wanted: InQuery[EventFilter]) -> Page[EventRecord]:
        """Recent events, posted and Floorline's own, even those that no webhook wanted."""
        return await store.find(db, caller.company_id, wanted)

    @api.get("/api/events/{event_id:path}")
    async def read_event(caller: Integrator, event_id: Name) -> EventRecord:
        return await store.read(db, caller.company_id, event_id)

    @api.get("/api/event-types")
    async def list_event_types(caller: Integrator) -> Page[EventType]:
        """The catalog: every type that a webhook can subscribe to, with its variables and a sample."""
        return Page(items=[catalog.entry(name) for name in sorted(catalog.classes())], next_cursor=None)

    return api
