"""The audit log: who changed what in a service's configuration. Each service keeps its own."""

from datetime import datetime

from fastapi import APIRouter
from sqlalchemy import insert, select

from floorline_contracts.base import JsonObject, Key, Model, new_id
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.paging import Page, Paging, matching, page
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.identity.caller import Caller
from floorline_runtime.tables import audit


class AuditRecord(Model):
    id: str
    by: str
    action: str
    target: str
    changes: JsonObject
    created_at: datetime


class AuditFilter(Paging):
    action: Key | None = None
    target: Key | None = None


async def record(tx: Tx, by: Caller, action: str, target: str, changes: JsonObject | None = None) -> None:
    """`action` is like `hook.changed`. `changes` may say that a secret changed, but never hold it."""
    await tx.execute(
        insert(audit).values(
            id=new_id("audit"),
            company_id=by.company_id,
            by=by.name,
            action=action,
            target=target,
            changes=changes or {},
        )
    )


def routes(db: Database) -> APIRouter:
    api = api_router("Operations")

    @api.get("/api/audit")
    async def list_audit_records(caller: Admin, filters: InQuery[AuditFilter]) -> Page[AuditRecord]:
        query = select(audit).where(
            audit.c.company_id == caller.company_id,
            *matching((audit.c.action, filters.action), (audit.c.target, filters.target)),
        )
        return await page(db, AuditRecord, query, filters)

    return api
