"""The API that reads stored events and the catalog of event types."""

from fastapi import APIRouter

from floorline_contracts.base import Name
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page
from floorline_runtime.http.callers import Integrator
from floorline_runtime.http.routing import InQuery, api_router
from webhook_dispatcher.domain import catalog
from webhook_dispatcher.domain.catalog import EventType
from webhook_dispatcher.events import store
from webhook_dispatcher.events.models import EventFilter, EventRecord


def routes(db: Database) -> APIRouter:
    api = api_router("Events")

    @api.get("/api/events")
    async def list_events(caller: Integrator, filters: InQuery[EventFilter]) -> Page[EventRecord]:
        """Recent events, posted and Floorline's own, even those that no webhook wanted."""
        return await store.find(db, caller.company_id, filters)

    @api.get("/api/events/{event_id:path}")
    async def read_event(caller: Integrator, event_id: Name) -> EventRecord:
        return await store.read(db, caller.company_id, event_id)

    @api.get("/api/event-types")
    async def list_event_types(caller: Integrator) -> Page[EventType]:
        """The catalog: every type that a webhook can subscribe to, with its variables and a sample."""
        return Page(items=[catalog.entry(name) for name in sorted(catalog.classes())], next_cursor=None)

    return api
