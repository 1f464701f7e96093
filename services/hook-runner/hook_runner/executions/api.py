"""The endpoints under /api/executions."""

from typing import Annotated

from fastapi import APIRouter
from sqlalchemy import select

from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.http.callers import needs
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.identity.caller import QUALITY, Caller
from hook_runner.executions.models import Execution, ExecutionFilter
from hook_runner.records import CompanyRecords
from hook_runner.tables import executions

Quality = Annotated[Caller, needs(QUALITY)]


def routes(db: Database) -> APIRouter:
    api = api_router("Executions")
    records = CompanyRecords("execution", executions, Execution)

    @api.get("/api/executions")
    async def list_executions(caller: Quality, filters: InQuery[ExecutionFilter]) -> Page[Execution]:
        """Every run of a hook or an ERP script, real or test. It shows how an after hook ended, too."""
        query = select(executions).where(
            records.owned_by(caller.company_id),
            *matching(
                (executions.c.ref, filters.ref),
                (executions.c.script_id, filters.script_id),
                (executions.c.hook_id, filters.hook_id),
                (executions.c.tag, filters.tag),
                (executions.c.outcome, filters.outcome),
                (executions.c.test, filters.test),
            ),
        )
        return await page(db, Execution, query, filters)

    @api.get("/api/executions/{execution_id}")
    async def read_execution(caller: Quality, execution_id: str) -> Execution:
        return await records.read(db, caller.company_id, execution_id)

    return api
