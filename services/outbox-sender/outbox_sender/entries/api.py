"""The endpoints under /api/writes and /api/moves, and the histories of requests and orders."""

from typing import Any

from fastapi import APIRouter

from floorline_contracts.base import Name
from floorline_contracts.writes import Move, State, Write
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Correlated, Page
from floorline_runtime.http.callers import Admin, Anyone
from floorline_runtime.http.routing import IdempotencyKey, InQuery, api_router
from floorline_runtime.identity.caller import Caller
from outbox_sender.domain import decisions
from outbox_sender.domain.commands import Decision, NewMove, NewWrite
from outbox_sender.domain.entry import Entry, Noun
from outbox_sender.domain.states import StateChange
from outbox_sender.entries import reading
from outbox_sender.entries.decision_saver import Decide, DecisionSaver
from outbox_sender.entries.models import (
    BulkDecision,
    CorrectedRetry,
    EntryPeriod,
    EntryStep,
    ManyRetries,
    ManySettlements,
    MoveFilter,
    SingleSettlement,
    SkippedEntry,
    WriteFilter,
)
from outbox_sender.entries.submitter import EntrySubmitter
from outbox_sender.tables import entries


def write_routes(db: Database, submitter: EntrySubmitter, decision_saver: DecisionSaver) -> APIRouter:
    api = api_router("Writes")

    @api.post("/api/writes", status_code=202, response_model=Write)
    async def submit_write(caller: Anyone, body: NewWrite, key: IdempotencyKey = None) -> Write | Move:
        """Stores a status, scrap or production write and answers at once. It is sent in the background."""
        return (await submitter.submit(caller, body, key)).to_public()

    @api.get("/api/writes")
    async def list_writes(caller: Anyone, filters: InQuery[WriteFilter]) -> Page[Write]:
        return await reading.list_entries(db, caller, "write", Write, filters)

    async def save_as_approver(caller: Caller, write_id: str, decide: Decide) -> Write | Move:
        return (await decision_saver.save_as_approver(caller, write_id, decide)).to_public()

    @api.post("/api/writes/{entry_id}/approve", response_model=Write)
    async def approve_write(caller: Anyone, entry_id: Name, body: Decision) -> Write | Move:
        """Queues it. A before hook can still stop it, but can no longer change it."""
        return await save_as_approver(
            caller, entry_id, lambda entry: decisions.approve(entry, caller.name, body)
        )

    @api.post("/api/writes/{entry_id}/decline", response_model=Write)
    async def decline_write(caller: Anyone, entry_id: Name, body: Decision) -> Write | Move:
        """This is final."""
        return await save_as_approver(
            caller, entry_id, lambda entry: decisions.decline(entry, caller.name, body)
        )

    _add_shared_routes(api, "write", Write, db, decision_saver)
    return api


def move_routes(db: Database, submitter: EntrySubmitter, decision_saver: DecisionSaver) -> APIRouter:
    api = api_router("Moves")

    @api.post("/api/moves", status_code=202, response_model=Move)
    async def submit_move(caller: Anyone, body: NewMove, key: IdempotencyKey = None) -> Write | Move:
        """Stores a move or a master unit's build and answers at once. It is sent in the background.

        It is a 409 `unit-not-available` if it would move anything that is on a quality hold.
        """
        return (await submitter.submit(caller, body, key)).to_public()

    @api.get("/api/moves")
    async def list_moves(caller: Anyone, filters: InQuery[MoveFilter]) -> Page[Move]:
        return await reading.list_entries(db, caller, "move", Move, filters)

    @api.get("/api/material-requests/{name:path}/history")
    async def material_request_history(
        caller: Anyone, name: Name, filters: InQuery[Correlated]
    ) -> Page[EntryStep]:
        """What happened to each of the request's moves."""
        return await reading.list_steps(db, caller, entries.c.material_request == name, filters)

    @api.get("/api/transport-orders/{name:path}/history")
    async def transport_order_history(
        caller: Anyone, name: Name, filters: InQuery[Correlated]
    ) -> Page[EntryStep]:
        """What happened to each of the order's moves."""
        return await reading.list_steps(db, caller, entries.c.transport_order == name, filters)

    _add_shared_routes(api, "move", Move, db, decision_saver)
    return api


def _add_shared_routes(
    api: APIRouter, noun: Noun, model: Any, db: Database, decision_saver: DecisionSaver
) -> None:
    list_path, item_path = f"/api/{noun}s", f"/api/{noun}s/{{entry_id}}"

    async def save_many(caller: Caller, ids: list[str], decide: Decide) -> BulkDecision:
        changed, problems = await decision_saver.save_many(caller, noun, ids, decide)
        return BulkDecision(
            items=[entry.to_public() for entry in changed],
            skipped=[
                SkippedEntry(id=skipped, code=problem.code, detail=problem.detail)
                for skipped, problem in problems.items()
            ],
        )

    @api.get(f"{list_path}/counts", name=f"count_{noun}s")
    async def count(caller: Anyone, filters: InQuery[EntryPeriod]) -> dict[State, int]:
        """How many are in each state, at your sites and lines."""
        return await reading.count_by_state(db, caller, noun, filters)

    @api.get(item_path, name=f"read_{noun}", response_model=model)
    async def read(caller: Anyone, entry_id: Name) -> Write | Move:
        return await reading.read_entry(db, caller, noun, entry_id)

    @api.get(f"{item_path}/history", name=f"{noun}_history")
    async def history(caller: Anyone, entry_id: Name, filters: InQuery[Correlated]) -> Page[EntryStep]:
        """Each state that it has been in, with its request and result then, and who caused it."""
        await reading.read_entry(db, caller, noun, entry_id)
        return await reading.list_steps(db, caller, entries.c.id == entry_id, filters)

    @api.post(f"{item_path}/retry", name=f"retry_{noun}", response_model=model)
    async def retry(caller: Admin, entry_id: Name, body: CorrectedRetry) -> Write | Move:
        """Queues one that is refused, not sent or failed. Its hooks run again, on `baseRequest`."""

        def decide(entry: Entry) -> StateChange:
            return decisions.retry(entry, caller.name, body, body, body.request)

        return (await decision_saver.save_one(caller, noun, entry_id, decide)).to_public()

    @api.post(f"{list_path}/retry", name=f"retry_{noun}s")
    async def retry_many(caller: Admin, body: ManyRetries) -> BulkDecision:
        """Retries those that can be, and says why the others cannot."""
        return await save_many(
            caller, body.ids, lambda entry: decisions.retry(entry, caller.name, body, body.sighting_of(entry))
        )

    @api.post(f"{item_path}/settle", name=f"settle_{noun}", response_model=model)
    async def settle(caller: Admin, entry_id: Name, body: SingleSettlement) -> Write | Move:
        """Says whether an unconfirmed one is in the ERP. Booked makes it sent, with after hooks and event.

        While the sender is paused after a restore, any unfinished one can be settled as booked.
        """
        decide = await decision_saver.prepare_settlement(caller, body, lambda _: body)
        return (await decision_saver.save_one(caller, noun, entry_id, decide)).to_public()

    @api.post(f"{list_path}/settle", name=f"settle_{noun}s")
    async def settle_many(caller: Admin, body: ManySettlements) -> BulkDecision:
        """Settles those that can be, and says why the others cannot."""
        return await save_many(
            caller, body.ids, await decision_saver.prepare_settlement(caller, body, body.sighting_of)
        )
