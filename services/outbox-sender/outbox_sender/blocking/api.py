"""The endpoints under /api/sender."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from floorline_contracts.base import Input, Model, ZonedTime
from floorline_runtime import access, audit
from floorline_runtime.config_cache import lock_revision
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Admin, Anyone
from floorline_runtime.http.routing import api_router
from floorline_runtime.problems import Conflict
from outbox_sender.blocking.pauses import Pause, Pauses, read_pause
from outbox_sender.domain.commands import Remark
from outbox_sender.domain.text import join_sentences

_READ_ERP = """
SELECT CASE WHEN script_id IS NULL THEN 'plex' ELSE 'script' END AS kind, name, signed_in AS verified
FROM connections WHERE company_id = $1
"""


class Outage(Model):
    reason: str
    credentials: bool = Field(
        description="The ERP rejects the credentials. Nothing is tried until a save or a check"
    )
    since: datetime


class Erp(Model):
    kind: Literal["plex", "script"]
    name: str
    verified: bool = Field(description="It has accepted the credentials since the connection was saved")


class SenderStatus(Model):
    id: Literal["sender"] = "sender"
    plex_is_set_up: bool = Field(description="There is a connection, of either kind")
    erp: Erp | None
    paused: Pause | None
    outage: Outage | None


class Resumption(Input):
    since: ZonedTime | None = Field(
        None, description="The `since` of the pause that you saw. Required after a restore or a failover"
    )


def routes(db: Database, pauses: Pauses) -> APIRouter:
    api = api_router("Sender")

    async def read_status(company_id: str) -> SenderStatus:
        erp = await db.first(Erp, _READ_ERP, company_id)
        return SenderStatus(
            plex_is_set_up=erp is not None,
            erp=erp,
            paused=await read_pause(db, company_id),
            outage=await db.first(
                Outage, "SELECT * FROM outages WHERE company_id = $1 AND blocking", company_id
            ),
        )

    @api.get("/api/sender")
    async def read_sender(caller: Anyone) -> SenderStatus:
        """Whether anything keeps writes and moves from the ERP."""
        access.to_see_work(caller).require_anywhere()
        return await read_status(caller.company_id)

    @api.post("/api/sender/pause")
    async def pause_sender(caller: Admin, body: Remark) -> SenderStatus:
        """Writes and moves are still accepted, and stay queued. Calls that are under way finish."""
        async with db.transaction() as tx:
            reason = join_sentences(f"{caller.name} paused the sender.", body.note)
            if not await pauses.pause(tx, caller.company_id, caller.name, reason):
                raise Conflict("The sender is already paused.", code="wrong-state")
            await audit.record(tx, caller, "sender.paused", "sender", body.model_dump())
        return await read_status(caller.company_id)

    @api.post("/api/sender/resume")
    async def resume_sender(caller: Admin, body: Resumption | None = None) -> SenderStatus:
        """Sends what is queued. After a restore, first settle as booked whatever is already in the ERP."""
        async with db.transaction() as tx:
            await lock_revision(tx, caller.company_id)
            pause = await read_pause(tx, caller.company_id)
            seen_since = body and body.since
            if pause and pause.after_restore and not seen_since:
                detail = f"To end this pause, send its `since` from GET /api/sender. {pause.reason}"
                raise Conflict(detail, code="stale-decision")
            if pause and seen_since not in (None, pause.since):
                detail = f"This is a newer pause than the one that you saw, so it goes on. {pause.reason}"
                raise Conflict(detail, code="stale-decision")
            if not await pauses.resume(tx, caller.company_id, caller.name):
                raise Conflict("The sender is not paused.", code="wrong-state")
            await audit.record(tx, caller, "sender.resumed", "sender")
        return await read_status(caller.company_id)

    return api
