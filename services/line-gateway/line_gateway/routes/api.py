"""The endpoints that start, find and cancel routes."""

import hashlib
from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Path, Response
from sqlalchemy import ColumnElement

from floorline_contracts.base import Key
from floorline_contracts.exact_json import dumps
from floorline_contracts.phrases import phrase
from floorline_runtime import access, audit
from floorline_runtime.db.database import Database, Queries
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import InQuery, Json, api_router
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, Invalid, NotFound
from line_gateway import tables
from line_gateway.domain.inputs import RouteCancelRequested
from line_gateway.input_queue import InputQueue
from line_gateway.lines.store import Lines
from line_gateway.routes import store
from line_gateway.routes.models import NewRoute, RouteFilter, RouteView
from line_gateway.routes.starter import KeyTaken, RouteStarter
from line_gateway.units import store as unit_store

RouteId = Annotated[Key, Path(alias="id")]


async def _find(db: Queries, caller: Caller, route_id: str) -> store.StoredRoute:
    if not (stored := await store.by_id(db, caller.company_id, route_id)):
        raise NotFound(f"There is no route {route_id}. To look one up by its key, use /api/routes?key=.")
    return stored


def _digest(request: NewRoute) -> bytes:
    """Identifies a request, whatever the spelling of its numbers or the order of its recipes."""
    units = [(u.unit_id, u.carrier_id, u.container, u.quantity.normalize()) for u in request.units]
    fields = [
        request.site_id,
        request.line_id,
        request.stations,
        units,
        request.order_ref,
        sorted(request.recipes.items()),
    ]
    return hashlib.sha256(dumps(fields)).digest()


async def _views(db: Queries, caller: Caller, routes: Iterable[store.StoredRoute]) -> list[RouteView]:
    """The routes, with the containers that Plex has made. An ended route is not rewritten for each."""
    views = [stored.view() for stored in routes]
    ended = [unit for view in views for unit in view.units if unit.status in ("done", "manual")]
    if ended:
        containers = await unit_store.plex_containers(db, caller.company_id, {unit.unit_id for unit in ended})
        for unit in ended:
            unit.container = containers.get(unit.unit_id, unit.container)
    return views


def _conditions(filters: RouteFilter) -> list[ColumnElement[bool]]:
    column = tables.routes.c
    return [
        ~column.user_created,
        *matching((column.status, filters.status), (column.key, filters.key)),
        *([column.live.expression] if filters.status == "running" else []),
        *([column.tags.contains([store.unit_tag(filters.unit_id)])] if filters.unit_id else []),
        *([store.has_carrier(filters.carrier_id)] if filters.carrier_id else []),
    ]


def routes(db: Database, lines: Lines, input_queue: InputQueue) -> APIRouter:
    api = api_router("Routes")
    starter = RouteStarter(db, lines, input_queue)

    @api.post(
        "/api/routes",
        status_code=201,
        response_model=RouteView,
        responses={200: {"model": RouteView, "description": "The route that this key has already started"}},
    )
    async def start_route(caller: Anyone, request: NewRoute) -> RouteView | Response:
        """Answers 201, or 200 with the route that this `key` has already started.

        A unit that is running on another route, held, scrapped, or rejected and not cleared makes it a 409.
        """
        digest = _digest(request)
        try:
            return await starter.start(caller, request, digest)
        except (KeyTaken, Invalid):  # a repeat succeeds even if its plan does not fit the line any more
            if not (existing := await store.by_key(db, caller.company_id, request.key)):
                raise
        if existing.request_digest != digest:
            raise Conflict(
                f"The key {request.key} has already started a different route."
                " Give this one a key of its own.",
                code="key-reused",
                field="key",
            )
        return Json((await _views(db, caller, [existing]))[0])

    @api.get("/api/routes")
    async def list_routes(caller: Anyone, filters: InQuery[RouteFilter]) -> Page[RouteView]:
        """The routes of the lines that the caller may see."""
        visible = [
            line.id
            for line in await lines.of_company(db, caller.company_id, include_removed=True)
            if access.may_see_line(caller, line.file)
            and filters.site_id in (None, line.site_id)
            and filters.line_id in (None, line.line_id)
        ]
        column = tables.routes.c
        query = store.select_stored().where(
            column.company_id == caller.company_id, column.line.in_(visible), *_conditions(filters)
        )
        found = await page(db, store.StoredRoute, query, filters)
        return Page(items=await _views(db, caller, found.items), next_cursor=found.next_cursor)

    @api.get("/api/routes/{id}")
    async def read_route(caller: Anyone, route_id: RouteId) -> RouteView:
        stored = await _find(db, caller, route_id)
        access.require_line_reader(caller, (await lines.by_id(db, stored.line)).file)
        return (await _views(db, caller, [stored]))[0]

    @api.post("/api/routes/{id}/cancel")
    async def cancel_route(caller: Anyone, route_id: RouteId) -> RouteView:
        """Its rows and jobs are cancelled. Units on their way become `manual`, on a row for the operator."""
        async with db.transaction() as tx:
            stored = await _find(tx, caller, route_id)
            access.require_line_operator(caller, (await lines.by_id(tx, stored.line)).file)
            if not (cancelled := await store.mark_cancelled(tx, stored.id)):
                raise Conflict(
                    phrase("This route has already ended, so there is nothing to cancel."), code="route-ended"
                )
            await input_queue.add(tx, (stored.line, RouteCancelRequested(stored.id)))
            await audit.record(tx, caller, "route.cancelled", stored.id, name=cancelled.view().key)
        return (await _views(db, caller, [cancelled]))[0]

    return api
