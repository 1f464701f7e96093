"""The smallest service that uses the runtime's HTTP side and its lanes. It runs under hook-runner's name."""

import os
from decimal import Decimal
from pathlib import Path

from sqlalchemy import BigInteger, Column, Numeric, Table, insert, select
from sqlalchemy.dialects.postgresql import JSON

from floorline_contracts.base import Input, JsonObject, Model, Name, Quantity, new_id
from floorline_runtime import audit
from floorline_runtime.db.columns import Id, company_id, created_at, id_column, new_metadata
from floorline_runtime.db.leases import fence
from floorline_runtime.db.paging import Correlated, Page, matching, page
from floorline_runtime.http.callers import Anyone, Integrator
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.serve import serve
from floorline_runtime.service import Service
from floorline_runtime.settings import Settings

metadata = new_metadata()
marks = Table(
    "marks",
    metadata,
    id_column(),
    company_id(),
    Column("lane_key", Id, nullable=False),
    Column("quantity", Numeric, nullable=False),
    Column("extra", JSON, nullable=False),
    Column("correlation_id", Id),
    Column("counted_by", BigInteger),
    Column("term", BigInteger),
    created_at(),
)


class NewMark(Input):
    lane_key: Name = "a"
    quantity: Quantity = Decimal(1)
    extra: JsonObject = {}
    correlation_id: Name | None = None


class Mark(NewMark, Model):
    model_config = {"extra": "ignore"}

    id: str
    counted_by: int | None
    term: int | None


class MarkFilter(Correlated):
    lane_key: Name | None = None
    oldest_first: bool = False


def wire(runtime, _settings):
    db = runtime.db

    async def count(lane):
        async with db.transaction() as tx:
            await fence(tx, lane.lease)
            await tx.execute(
                "UPDATE marks SET counted_by = $2, term = $3 WHERE lane_key = $1 AND term IS NULL",
                *(lane.key, os.getpid(), lane.lease.term),
            )

    lanes = runtime.lanes("marks", count, lambda: db.values("SELECT lane_key FROM marks WHERE term IS NULL"))
    runtime.health.watch_queue("marks", marks.c.created_at, marks.c.term.is_(None))
    api = api_router("Marks")

    @api.post("/api/marks", status_code=201)
    async def add_mark(caller: Integrator, body: NewMark) -> Mark:
        fields = {"id": new_id("mark"), "company_id": caller.company_id, **dict(body)}
        async with db.transaction() as tx:
            mark = await tx.one(Mark, insert(marks).values(fields).returning(marks))
            await audit.record(tx, caller, "mark.added", mark.id)
        lanes.wake(mark.lane_key)
        return mark

    @api.get("/api/marks")
    async def list_marks(caller: Anyone, wanted: InQuery[MarkFilter]) -> Page[Mark]:
        query = select(marks).where(
            marks.c.company_id == caller.company_id, *matching((marks.c.lane_key, wanted.lane_key))
        )
        by = (marks.c.created_at, marks.c.id) if wanted.oldest_first else ()
        return await page(db, Mark, query, wanted, by=by, ascending=wanted.oldest_first)

    @api.get("/api/marks/{mark_id}")
    async def read_mark(caller: Anyone, mark_id: str) -> Mark:
        return await db.one(Mark, select(marks).where(marks.c.id == mark_id))

    @api.post("/api/nothing", status_code=204)
    async def do_nothing(caller: Anyone) -> None:
        pass

    return [api]


SERVICE = Service(
    "hook-runner", "Counts marks", Settings, metadata, Path(__file__).parent / "revisions", wire
)

if __name__ == "__main__":
    serve(SERVICE)
