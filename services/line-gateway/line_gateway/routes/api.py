import hashlib
from typing import Annotated

from fastapi import APIRouter, Path, Response
from sqlalchemy import ColumnElement, select

from floorline_contracts.base import Key
from floorline_contracts.exact_json import dumps
from floorline_runtime import access, audit
from floorline_runtime.db.database import Database, Queries
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.http.access import Anyone
from floorline_runtime.http.routing import InQuery, Json, api_router
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, NotFound
from line_gateway import tables
from line_gateway.domain.inputs import RouteAdded, RouteCalledOff
from line_gateway.input_queue import Mailbox
from line_gateway.lines.store import Lines
from line_gateway.routes import store
from line_gateway.routes.models import NewRoute, RouteFilter, RouteView
from line_gateway.routes.planning import plan

RouteId = Annotated[Key, Path(alias="id")]


async def _find(db: Queries, caller: Caller, route_id: str) -> store.Stored:
    if not (stored := await store.by_id(db, caller.company_id, route_id)):
        raise NotFound(f"There is no route {route_id}. To look one up by its key, use /api/routes?key=.")
    return stored


def _digest(asked: NewRoute) -> bytes:
    """The same for the same route, however its numbers are spelled or its recipes are ordered."""
    units = [(u.unit_id, u.carrier_id, u.container, u.quantity.normalize()) for u in asked.units]
    essence = [
        asked.site_id,
        asked.line_id,
        asked.stations,
        units,
        asked.order_ref,
        sorted(asked.recipes.items()),
    ]
    return hashlib.sha256(dumps(essence)).digest()


def _conditions(wanted: RouteFilter) -> list[ColumnElement[bool]]:
    column = tables.routes.c
    tags = [store.unit_tag(wanted.unit_id)] if wanted.unit_id else []
    tags += [store.carrier_tag(wanted.carrier_id)] if wanted.carrier_id else []
    return [
        ~column.custom,
        *matching((column.status, wanted.status), (column.key, wanted.key)),
        *([column.live.expression] if wanted.status == "running" else []),
        *([column.tags.contains(tags)] if tags else []),
    ]


def routes(db: Database, lines: Lines, mailbox: Mailbox) -> APIRouter:
    api = api_router("Routes")

    @api.post("/api/routes", status_code=201, response_model=RouteView)
    async def start_route(caller: Anyone, asked: NewRoute) -> RouteView | Response:
        """Answers 201, or 200 with the route that this `key` has already started."""
        digest = _digest(asked)
        async with db.transaction() as tx:
            line = await lines.get(tx, caller.company_id, asked.site_id, asked.line_id, hold=True)
            access.require_line_operator(caller, line.file)
            # The key comes first: a repeat must get its answer even if the line has changed since.
            earlier = await store.by_key(tx, caller.company_id, asked.key)
            if not earlier and (added := await store.add(tx, line.id, plan(line.file, asked), digest)):
                await mailbox.leave(tx, (line.id, RouteAdded(added.id)))
                return added.view()
            earlier = earlier or await store.by_key(tx, caller.company_id, asked.key)
        if not earlier or earlier.request_digest != digest:
            raise Conflict(
                f"The key {asked.key} has already started a different route. Give this one a key of its own.",
                code="key-reused",
                field="key",
            )
        return Json(earlier.view())

    @api.get("/api/routes")
    async def list_routes(caller: Anyone, wanted: InQuery[RouteFilter]) -> Page[RouteView]:
        """The routes of the lines that the caller may see."""
        seen = [
            line.id
            for line in await lines.of_company(db, caller.company_id, removed_too=True)
            if access.may_see_line(caller, line.file)
            and wanted.site_id in (None, line.site_id)
            and wanted.line_id in (None, line.line_id)
        ]
        column = tables.routes.c
        query = select(tables.routes).where(
            column.company_id == caller.company_id, column.line.in_(seen), *_conditions(wanted)
        )
        found = await page(db, store.Stored, query, wanted)
        return Page(items=[stored.view() for stored in found.items], next_cursor=found.next_cursor)

    @api.get("/api/routes/{id}")
    async def read_route(caller: Anyone, route_id: RouteId) -> RouteView:
        stored = await _find(db, caller, route_id)
        access.require_line_reader(caller, (await lines.by_id(db, stored.line)).file)
        return stored.view()

    @api.post("/api/routes/{id}/cancel")
    async def cancel_route(caller: Anyone, route_id: RouteId) -> RouteView:
        """Its rows and jobs are cancelled. Units on their way become `manual`, on a row for the operator."""
        async with db.transaction() as tx:
            stored = await _find(tx, caller, route_id)
            access.require_line_operator(caller, (await lines.by_id(tx, stored.line)).file)
            if not (cancelled := await store.mark_cancelled(tx, stored.id)):
                raise Conflict(
                    "This route has already ended, so there is nothing to cancel.", code="route-ended"
                )
            await mailbox.leave(tx, (stored.line, RouteCalledOff(stored.id)))
            await audit.record(tx, caller, "route.cancelled", stored.id)
        return cancelled.view()

    return api
