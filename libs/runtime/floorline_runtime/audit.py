"""The audit log: who changed what in a service's configuration. Each service keeps its own."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import ColumnElement, func, insert, or_, select

from floorline_contracts.base import JsonObject, Key, Model, new_id
from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.db.paging import Page, Paging, matching, page
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.identity.caller import Caller
from floorline_runtime.identity.tables import tablets, users
from floorline_runtime.tables import audit


class AuditRecord(Model):
    id: str
    by: str
    action: str
    target: str
    target_name: str = Field(description="What the target was called at the time")
    changes: JsonObject
    created_at: datetime


class ActionFilter(Paging):
    action: list[Key] = Field([], max_length=50, description="Any of these")


class AuditFilter(ActionFilter):
    target: Key | None = Field(None, description="An id or a name. `SITE/LINE` includes the line's machines")
    by: Key | None = None
    search: Key | None = Field(None, description="Part of a name, of who made the change or of what changed")


async def record(
    tx: Tx,
    by: Caller,
    action: str,
    target: str,
    changes: JsonObject | None = None,
    *,
    name: str | None = None,
) -> None:
    """`action` is like `hook.changed`. `changes` may say that a secret changed, but never hold it.

    `name` is for a `target` that is an id. That of an existing account or tablet is looked up.
    """
    looked_up = [
        select(table.c.name).filter_by(id=target, company_id=by.company_id).scalar_subquery()
        for table in (users, tablets)
    ]
    await tx.execute(
        insert(audit).values(
            id=new_id("audit"),
            company_id=by.company_id,
            by=by.name,
            action=action,
            target=target,
            target_name=name or func.coalesce(*looked_up, target),
            changes=changes or {},
        )
    )


async def find(db: Queries, company_id: str, filters: AuditFilter) -> Page[AuditRecord]:
    query = select(audit).where(audit.c.company_id == company_id, *matching((audit.c.by, filters.by)))
    if filters.action:
        query = query.where(audit.c.action.in_(filters.action))
    if target := filters.target:
        is_part = audit.c.target.startswith(f"{target}/", autoescape=True)
        query = query.where(or_(audit.c.target == target, audit.c.target_name == target, is_part))
    if filters.search:
        query = query.where(_mentions(company_id, filters.search.strip()))
    return await page(db, AuditRecord, query, filters)


def _mentions(company_id: str, text: str) -> ColumnElement[bool]:
    """A target is found by any name that it has had, and a person also by their full name."""
    named = audit.alias()
    targets = select(named.c.target).where(
        named.c.company_id == company_id, named.c.target_name.icontains(text, autoescape=True)
    )
    people = select().where(
        users.c.company_id == company_id,
        or_(*(name.icontains(text, autoescape=True) for name in (users.c.name, users.c.full_name))),
    )
    return or_(
        audit.c.by.icontains(text, autoescape=True),
        audit.c.by.in_(people.add_columns(users.c.name)),
        audit.c.target_name.in_(people.add_columns(users.c.name)),
        audit.c.target == text,
        audit.c.target.in_(targets),
        audit.c.target.in_(people.add_columns(users.c.id)),
    )


def routes(db: Database) -> APIRouter:
    api = api_router("Operations")

    @api.get("/api/audit")
    async def list_audit_records(caller: Admin, filters: InQuery[AuditFilter]) -> Page[AuditRecord]:
        return await find(db, caller.company_id, filters)

    return api
