"""The HTTP endpoints for quality holds."""

from fastapi import APIRouter, Response

from escalations_api.holds import store
from escalations_api.holds.actions import HoldActions
from escalations_api.holds.models import (
    FoundBody,
    FoundResult,
    Hold,
    HoldBody,
    HoldFilters,
    HoldUnit,
    HoldUnitFilters,
    PlacedHold,
    ReleaseBody,
)
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.routing import IdempotencyKey, InQuery, Json, api_router


def routes(db: Database, actions: HoldActions) -> APIRouter:
    api = api_router("Holds")

    @api.post(
        "/api/holds",
        status_code=201,
        response_model=PlacedHold,
        responses={
            200: {"model": PlacedHold, "description": "A repeat of one that has been released"},
            202: {"model": PlacedHold, "description": "Stored, and not yet in force"},
        },
    )
    async def place_hold(caller: Anyone, body: HoldBody, key: IdempotencyKey = None) -> Response:
        """Holds a lot or some units, and all that is made from them. Needs `quality` wherever they are.

        It is a 201 only if the hold is in force everywhere. A repeat of one that has been released is a 200.
        """
        hold = await actions.place(caller, body, key)
        return Json(hold, 201 if hold.in_force else 202 if hold.status == "open" else 200)

    @api.get("/api/holds")
    async def list_holds(caller: Anyone, filters: InQuery[HoldFilters]) -> Page[Hold]:
        """Newest first. It has those of lots, and those that have a unit where you have a role."""
        return await store.search(db, caller, filters)

    @api.get("/api/holds/{hold_id}")
    async def read_hold(caller: Anyone, hold_id: str) -> Hold:
        [hold] = await store.with_counts(db, [await store.require(db, caller, hold_id)])
        return hold

    @api.get("/api/holds/{hold_id}/units")
    async def list_hold_units(
        caller: Anyone, hold_id: str, filters: InQuery[HoldUnitFilters]
    ) -> Page[HoldUnit]:
        """Those that are where you have a role, by site, line, station and package."""
        return await store.units_by_place(db, caller, await store.require(db, caller, hold_id), filters)

    @api.post("/api/holds/{hold_id}/found")
    async def mark_found(caller: Anyone, hold_id: str, body: FoundBody) -> FoundResult:
        """Ticks off held units that somebody has fetched. Needs a role where they are."""
        return await actions.tick_off(caller, hold_id, body)

    @api.post("/api/holds/{hold_id}/release")
    async def release_hold(caller: Anyone, hold_id: str, body: ReleaseBody) -> Hold:
        """Releases some units, but not what was made from them, or the whole hold. Needs `quality` there."""
        return await actions.release(caller, hold_id, body)

    return api
