"""The HTTP endpoints for escalations. Their public names and descriptions call an escalation a row."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from escalations_api.domain.commands import AddItem, Cancel, Claim, Reassign, Release, Resolve, TakeOver
from escalations_api.domain.escalation import StoredEscalation
from escalations_api.escalations import claims, history, models, store
from escalations_api.escalations.feed import ChangeFeed
from escalations_api.escalations.models import BulkResults, EscalationWithItems, HistoryEntry
from escalations_api.escalations.search import EscalationFilter, search
from escalations_api.escalations.user_commands import UserCommands
from floorline_contracts.base import duration
from floorline_contracts.escalations import Escalation, NewItem
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.middleware import TOKEN
from floorline_runtime.http.routing import InQuery, Json, api_router

MAX_WAIT_SEC = 3600

Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SEC, description="Seconds to wait for the row to end")]


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


async def _with_items(db: Database, escalation: StoredEscalation, status: int = 200) -> Response:
    """Items that do not fit in one portion are streamed, so that a slow reader holds only one in memory."""
    items = await history.read_items(db, escalation)
    response = Json({**escalation.model_dump(), "items": items}, status)
    if len(items) >= escalation.item_count:
        return response

    async def in_portions(text: bytes, count: int) -> AsyncIterator[bytes]:
        yield text
        while portion := await history.read_items_after(db, escalation, count):
            count, text = count + len(portion), b"," + dumps(portion)[1:-1]
            del portion
            yield text
        yield b"]}"

    opening = bytes(response.body).removesuffix(b"]}")
    return StreamingResponse(in_portions(opening, len(items)), status, media_type=Json.media_type)


def write_routes(db: Database, commands: UserCommands) -> APIRouter:
    api = api_router("Rows")

    @api.post(
        "/api/escalations",
        status_code=201,
        response_model=EscalationWithItems,
        responses={200: {"model": EscalationWithItems, "description": "The row that already has this key"}},
    )
    async def park_row(caller: Anyone, body: models.CreateBody) -> Response:
        """Needs the grant to park on the role, at the `siteId` and `lineId` in the metadata."""
        status, escalation = await commands.create(caller, body)
        return await _with_items(db, escalation, status)

    @api.post("/api/escalations/{row_id}/claim", response_model=EscalationWithItems)
    async def claim_row(caller: Anyone, row_id: str, body: models.ClaimBody) -> Response:
        """Keeps others from answering the row for a while. Claim it again to extend that."""
        return await _with_items(db, await commands.act(caller, row_id, Claim(duration(body.duration))))

    @api.post("/api/escalations/{row_id}/resolve", response_model=EscalationWithItems)
    async def resolve_row(caller: Anyone, row_id: str, body: models.ResolveBody) -> Response:
        """The resolution must fit the row's `formSchema`, and its `decision` be in `metadata.decisions`."""
        return await _with_items(db, await commands.act(caller, row_id, Resolve(body.resolution)))

    @api.post("/api/escalations/{row_id}/release", response_model=EscalationWithItems)
    async def release_row(caller: Anyone, row_id: str) -> Response:
        """Gives up your claim. An admin can release anybody's."""
        return await _with_items(db, await commands.act(caller, row_id, Release()))

    @api.post("/api/escalations/{row_id}/take-over", response_model=EscalationWithItems)
    async def take_over_row(caller: Anyone, row_id: str, body: models.TakeOverBody) -> Response:
        """Claims a row that another person holds. For the line's supervisor, and its ladder's roles."""
        action = TakeOver(
            body.claimed_by, duration(body.duration), await claims.supervisor_role_of(db, row_id)
        )
        return await _with_items(db, await commands.act(caller, row_id, action))

    @api.post("/api/escalations/{row_id}/reassign", response_model=EscalationWithItems)
    async def reassign_row(caller: Anyone, row_id: str, body: models.ReassignBody) -> Response:
        """Moves the row to a role that you may park on, and ends any claim."""
        return await _with_items(db, await commands.act(caller, row_id, Reassign(body.role)))

    @api.post("/api/escalations/{row_id}/cancel", response_model=EscalationWithItems)
    async def cancel_row(caller: Anyone, row_id: str, body: models.CancelBody) -> Response:
        """Whoever parked the row can cancel it even while somebody holds it."""
        return await _with_items(db, await commands.act(caller, row_id, Cancel(body.reason)))

    @api.post("/api/escalations/{row_id}/items", response_model=EscalationWithItems)
    async def add_item(caller: Anyone, row_id: str, body: NewItem) -> Response:
        """Adds an item and merges its facets into the row. A repeated `key` changes nothing."""
        return await _with_items(db, await commands.act(caller, row_id, AddItem(body)))

    return api


def read_routes(db: Database, feed: ChangeFeed) -> APIRouter:
    api = api_router("Rows")

    @api.get("/api/escalations")
    async def list_rows(caller: Anyone, filters: InQuery[EscalationFilter]) -> Page[Escalation]:
        """The rows that you may see. For a recall use `/api/trace/lots`, which is whole or refused."""
        return await search(db, caller, filters)

    @api.get("/api/escalations/{row_id}", response_model=EscalationWithItems)
    async def read_row(_caller: Anyone, request: Request, row_id: str, wait: Wait = 0) -> Response:
        """With `wait`, a row that comes back `pending` has not ended yet: ask again."""
        escalation = await feed.wait_until_ended(request.scope[TOKEN], row_id, wait, request.is_disconnected)
        return await _with_items(db, escalation)

    @api.get("/api/escalations/{row_id}/history")
    async def list_row_history(caller: Anyone, row_id: str, paging: InQuery[Paging]) -> Page[HistoryEntry]:
        """Who did what to the row, oldest first."""
        return await history.read_page(db, await store.read_as(db, caller, row_id), paging)

    @api.get("/api/stream", response_class=_EventStream)
    async def stream_rows(caller: Anyone, request: Request) -> _EventStream:
        """Server-sent events about the rows that you may see.

        - `row`: a row as it now is, without its items.
        - `gone`: `{id}` of a row that moved to a role that you do not have.
        - `sync`: load your list again. It comes first, and every 10 s in case a change was missed.
        - `ping`: nothing has happened for 2 s.
        - `revoked`: the token no longer works, and the stream ends.

        While a part of Floorline is not answering, `sync` and `ping` name it in `{down: […]}`. If a server
        answers and takes no work, `causes` says why: `disk-full`, `read-only` or `resource-alarm`.
        """
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return _EventStream(feed.stream(caller, request.scope[TOKEN]), headers=headers)

    return api


def bulk_routes(commands: UserCommands) -> APIRouter:
    """Each row succeeds or is refused by itself."""
    api = api_router("Rows in bulk")

    @api.post("/api/bulk/escalations")
    async def park_rows(caller: Anyone, body: models.BulkCreateBody) -> BulkResults:
        return await commands.create_many(caller, body.rows)

    @api.post("/api/bulk/escalations/claim")
    async def claim_rows(caller: Anyone, body: models.BulkClaimBody) -> BulkResults:
        return await commands.act_on_many(caller, body.ids, Claim(duration(body.duration)))

    @api.post("/api/bulk/escalations/release")
    async def release_rows(caller: Anyone, body: models.BulkBody) -> BulkResults:
        return await commands.act_on_many(caller, body.ids, Release())

    @api.post("/api/bulk/escalations/reassign")
    async def reassign_rows(caller: Anyone, body: models.BulkReassignBody) -> BulkResults:
        return await commands.act_on_many(caller, body.ids, Reassign(body.role))

    @api.post("/api/bulk/escalations/resolve")
    async def resolve_rows(caller: Anyone, body: models.BulkResolveBody) -> BulkResults:
        return await commands.act_on_many(caller, body.ids, Resolve(body.resolution))

    @api.post("/api/bulk/escalations/cancel")
    async def cancel_rows(caller: Anyone, body: models.BulkCancelBody) -> BulkResults:
        return await commands.act_on_many(caller, body.ids, Cancel(body.reason))

    return api
