from typing import Annotated, Any

from fastapi import APIRouter, Header

from floorline_contracts.base import Key, Name
from floorline_contracts.writes import Move, State, Write
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Correlated, Page
from floorline_runtime.http.access import Admin, Anyone
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.identity.caller import Caller
from outbox_sender import access
from outbox_sender.entries import decisions, reading
from outbox_sender.entries.desk import Decide, Desk
from outbox_sender.entries.intake import Intake
from outbox_sender.entries.models import (
    Changed,
    CorrectedRetry,
    Entry,
    ManyRetries,
    ManySettlements,
    MoveFilter,
    NewMove,
    NewWrite,
    Noun,
    Period,
    Remark,
    Settlement,
    Skipped,
    Step,
    WriteFilter,
)
from outbox_sender.entries.states import Change
from outbox_sender.tables import entries

IdempotencyKey = Annotated[
    Key | None,
    Header(
        alias="Idempotency-Key",
        description="Sent again with the same body, it gives the same record. With another, it is a 409.",
    ),
]


def write_routes(db: Database, intake: Intake, desk: Desk) -> APIRouter:
    api = api_router("Writes")

    @api.post("/api/writes", status_code=202, response_model=Write)
    async def submit_write(caller: Anyone, body: NewWrite, key: IdempotencyKey = None) -> Write | Move:
        """Stores a status, scrap or production write and answers at once. It is sent in the background."""
        return (await intake.submit(caller, body, key)).shown()

    @api.get("/api/writes")
    async def list_writes(caller: Anyone, wanted: InQuery[WriteFilter]) -> Page[Write]:
        return await reading.listed(db, caller, "write", Write, wanted)

    async def as_approver(caller: Caller, write_id: str, decide: Decide) -> Write | Move:
        reach = access.to_approve(caller)

        def within_reach(entry: Entry) -> Change:
            reach.require(entry.site_id)
            return decide(entry)

        return (await desk.decide_one(caller, "write", write_id, within_reach)).shown()

    @api.post("/api/writes/{entry_id}/approve", response_model=Write)
    async def approve_write(caller: Anyone, entry_id: Name, body: Remark) -> Write | Move:
        """Queues it. A before hook can still stop it, but can no longer change it."""
        return await as_approver(caller, entry_id, lambda entry: decisions.approve(entry, caller.name, body))

    @api.post("/api/writes/{entry_id}/decline", response_model=Write)
    async def decline_write(caller: Anyone, entry_id: Name, body: Remark) -> Write | Move:
        """This is final."""
        return await as_approver(caller, entry_id, lambda entry: decisions.decline(entry, caller.name, body))

    _add_shared_routes(api, "write", Write, db, desk)
    return api


def move_routes(db: Database, intake: Intake, desk: Desk) -> APIRouter:
    api = api_router("Moves")

    @api.post("/api/moves", status_code=202, response_model=Move)
    async def submit_move(caller: Anyone, body: NewMove, key: IdempotencyKey = None) -> Write | Move:
        """Stores a move or a master unit's build and answers at once. It is sent in the background."""
        return (await intake.submit(caller, body, key)).shown()

    @api.get("/api/moves")
    async def list_moves(caller: Anyone, wanted: InQuery[MoveFilter]) -> Page[Move]:
        return await reading.listed(db, caller, "move", Move, wanted)

    @api.get("/api/material-requests/{name:path}/history")
    async def material_request_history(caller: Anyone, name: Name, wanted: InQuery[Correlated]) -> Page[Step]:
        """What happened to each of the request's moves."""
        return await reading.history(db, caller, entries.c.material_request == name, wanted)

    @api.get("/api/transport-orders/{name:path}/history")
    async def transport_order_history(caller: Anyone, name: Name, wanted: InQuery[Correlated]) -> Page[Step]:
        """What happened to each of the order's moves."""
        return await reading.history(db, caller, entries.c.transport_order == name, wanted)

    _add_shared_routes(api, "move", Move, db, desk)
    return api


def _add_shared_routes(api: APIRouter, noun: Noun, model: Any, db: Database, desk: Desk) -> None:
    many, one = f"/api/{noun}s", f"/api/{noun}s/{{entry_id}}"

    async def decide_many(caller: Caller, ids: list[str], decide: Decide) -> Changed:
        changed, problems = await desk.decide(caller, noun, ids, decide)
        return Changed(
            items=[entry.shown() for entry in changed],
            skipped=[
                Skipped(id=skipped, code=why.code, detail=why.detail) for skipped, why in problems.items()
            ],
        )

    @api.get(f"{many}/counts", name=f"count_{noun}s")
    async def count(caller: Anyone, wanted: InQuery[Period]) -> dict[State, int]:
        """How many are in each state, at your sites."""
        return await reading.counts(db, caller, noun, wanted)

    @api.get(one, name=f"read_{noun}", response_model=model)
    async def read(caller: Anyone, entry_id: Name) -> Write | Move:
        return await reading.one(db, caller, noun, entry_id)

    @api.get(f"{one}/history", name=f"{noun}_history")
    async def history(caller: Anyone, entry_id: Name, wanted: InQuery[Correlated]) -> Page[Step]:
        """Each state that it has been in, with its result then and who caused it."""
        await reading.one(db, caller, noun, entry_id)
        return await reading.history(db, caller, entries.c.id == entry_id, wanted)

    @api.post(f"{one}/retry", name=f"retry_{noun}", response_model=model)
    async def retry(caller: Admin, entry_id: Name, body: CorrectedRetry) -> Write | Move:
        """Queues one that is refused, not sent or failed. Its hooks run again on the last patch."""

        def decide(entry: Entry) -> Change:
            return decisions.retry(entry, caller.name, body, body.request)

        return (await desk.decide_one(caller, noun, entry_id, decide)).shown()

    @api.post(f"{many}/retry", name=f"retry_{noun}s")
    async def retry_many(caller: Admin, body: ManyRetries) -> Changed:
        """Retries those that can be, and says why the others cannot."""
        return await decide_many(caller, body.ids, lambda entry: decisions.retry(entry, caller.name, body))

    @api.post(f"{one}/settle", name=f"settle_{noun}", response_model=model)
    async def settle(caller: Admin, entry_id: Name, body: Settlement) -> Write | Move:
        """Says whether an unconfirmed one is in Plex. Booked makes it sent, with its after hooks and event.

        While the sender is paused after a restore, any unfinished one can be settled as booked.
        """
        return (await desk.decide_one(caller, noun, entry_id, await desk.settling(caller, body))).shown()

    @api.post(f"{many}/settle", name=f"settle_{noun}s")
    async def settle_many(caller: Admin, body: ManySettlements) -> Changed:
        """Settles those that can be, and says why the others cannot."""
        return await decide_many(caller, body.ids, await desk.settling(caller, body))
