"""The API for entities."""

from typing import Annotated

from fastapi import APIRouter, Body

from floorline_contracts.base import Name
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page
from floorline_runtime.http.callers import Integrator
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from webhook_dispatcher.domain.entities import Kind
from webhook_dispatcher.entities import store
from webhook_dispatcher.entities.models import Entity, EntityFilter, Fields, KindDescription, NewEntity

_ONE = "/api/entities/{kind}/{entity_id:path}"  # order numbers often contain a slash


def routes(db: Database) -> APIRouter:
    api = api_router("Entities")

    @api.put(_ONE, openapi_extra=SETUP_CHANGE)
    async def put_entity(
        caller: Integrator,
        kind: Kind,
        entity_id: Name,
        fields: Annotated[Fields, Body()],
        preconditions: IfUnchanged,
    ) -> Entity:
        """The body is the entity's fields, and replaces them. Events already accepted keep the old ones."""
        async with db.transaction() as tx:
            if preconditions.given:
                preconditions.check(await store.lock(tx, caller.company_id, kind, entity_id))
            [entity] = await store.put(
                tx, caller.company_id, [NewEntity(kind=kind, id=entity_id, fields=fields)]
            )
        return entity

    @api.post("/api/entities")
    async def put_entities(
        caller: Integrator, body: Annotated[list[NewEntity], Body(max_length=1000)]
    ) -> Page[Entity]:
        """Adds or replaces up to 1,000 entities, all or none."""
        async with db.transaction() as tx:
            return Page(items=await store.put(tx, caller.company_id, body), next_cursor=None)

    @api.get("/api/entities")
    async def list_entities(caller: Integrator, filters: InQuery[EntityFilter]) -> Page[Entity]:
        """In the order of kind and id."""
        return await store.find(db, caller.company_id, filters)

    @api.get(_ONE)
    async def read_entity(caller: Integrator, kind: Kind, entity_id: Name) -> Entity:
        return await store.read(db, caller.company_id, kind, entity_id)

    @api.delete(_ONE, status_code=204, openapi_extra=SETUP_CHANGE)
    async def remove_entity(
        caller: Integrator, kind: Kind, entity_id: Name, preconditions: IfUnchanged
    ) -> None:
        async with db.transaction() as tx:
            preconditions.check(await store.remove(tx, caller.company_id, kind, entity_id))

    @api.get("/api/entity-kinds")
    async def list_entity_kinds(caller: Integrator) -> Page[KindDescription]:
        """For a variable picker: what lies behind `station.`, `order.` and the others."""
        return Page(items=await store.describe_kinds(db, caller.company_id), next_cursor=None)

    return api
