"""The reads, writes and audit entries that this service's endpoints have in common."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Table, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from floorline_contracts.base import JsonObject, Model
from floorline_runtime import audit
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.db.paging import Page, Paging, page
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, NotFound

#: How many hooks, secrets, hosts or templates a company may have. Every replica keeps them in memory.
MAX_RECORDS_PER_KIND = 500

RecordT = TypeVar("RecordT", bound=Model)


class CompanyRecords(Generic[RecordT]):
    """Queries on one table, each confined to one company. Another company's record is reported as missing."""

    def __init__(
        self, noun: str, table: Table, model: type[RecordT], name_of: Callable[[RecordT], str] | None = None
    ) -> None:
        """`name_of` names a record in the audit log, if its key is an id."""
        self._name_of = name_of
        self._noun = noun
        self._table = table
        self._model = model
        self._key = table.c["id" if "id" in table.c else "name"]

    def owned_by(self, company_id: str, key: str | None = None) -> ColumnElement[bool]:
        in_company = self._table.c.company_id == company_id
        return in_company if key is None else in_company & (self._key == key)

    async def find(self, db: Queries, company_id: str, key: str) -> RecordT | None:
        return await db.first(self._model, select(self._table).where(self.owned_by(company_id, key)))

    async def read(self, db: Queries, company_id: str, key: str) -> RecordT:
        record = await self.find(db, company_id, key)
        if record is None:
            raise NotFound(f"There is no {self._noun} {key[:200]}.")
        return record

    async def page_by_name(self, db: Queries, company_id: str, paging: Paging) -> Page[RecordT]:
        query = select(self._table).where(self.owned_by(company_id))
        return await page(db, self._model, query, paging, by=[self._key], ascending=True)

    async def put(self, tx: Tx, by: Caller, name: str, values: JsonObject, *, audited: JsonObject) -> RecordT:
        stored: dict[str, Any] = {**values, "updated_at": func.now()}
        record = await tx.one(
            self._model,
            insert(self._table)
            .values(company_id=by.company_id, name=name, **stored)
            .on_conflict_do_update(index_elements=["company_id", "name"], set_=stored)
            .returning(self._table),
        )
        await self.check_count(tx, by.company_id)
        await self.audit(tx, by, "saved", record, audited)
        return record

    async def remove(self, tx: Tx, by: Caller, key: str) -> RecordT:
        record = await self.read(tx, by.company_id, key)
        await tx.execute(delete(self._table).where(self.owned_by(by.company_id, key)))
        await self.audit(
            tx, by, "removed", record, record.model_dump(exclude={"etag", "source", "text", "html"})
        )
        return record

    async def count(self, db: Queries, company_id: str, **columns: object) -> int:
        query = select(func.count()).select_from(self._table).filter_by(company_id=company_id, **columns)
        return int(await db.value(query))

    async def check_count(self, tx: Tx, company_id: str) -> None:
        if await self.count(tx, company_id) > MAX_RECORDS_PER_KIND:
            raise Conflict(
                f"A company can have {MAX_RECORDS_PER_KIND} {self._noun}s. Remove one first.", code="too-many"
            )

    async def audit(self, tx: Tx, by: Caller, verb: str, record: RecordT, changes: JsonObject) -> None:
        key, name = getattr(record, self._key.name), self._name_of(record) if self._name_of else None
        await audit.record(tx, by, f"{self._noun.replace(' ', '-')}.{verb}", key, changes, name=name)
