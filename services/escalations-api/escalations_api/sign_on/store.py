"""Stores each company's OpenID provider."""

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from escalations_api.sign_on.models import SignOn
from escalations_api.tables import sign_on_providers
from floorline_contracts.base import JsonObject
from floorline_runtime.db.database import Queries, Tx

_OF_NAMED_COMPANY = """
SELECT sign_on_providers.* FROM sign_on_providers JOIN companies ON companies.id = company_id
WHERE lower(companies.name) = lower($1)
"""
_OF_ONLY_COMPANY = """
SELECT * FROM sign_on_providers WHERE NOT EXISTS (SELECT FROM companies WHERE id <> company_id)
"""


async def read(db: Queries, company_id: str) -> SignOn | None:
    query = select(sign_on_providers).where(sign_on_providers.c.company_id == company_id)
    return await db.first(SignOn, query)


async def of_named_company(db: Queries, company_name: str) -> SignOn | None:
    return await db.first(SignOn, _OF_NAMED_COMPANY, company_name)


async def of_only_company(db: Queries) -> SignOn | None:
    """None if there are several companies, so that none can offer its provider to the others' people."""
    return await db.first(SignOn, _OF_ONLY_COMPANY)


async def is_in_use(db: Queries) -> bool:
    return bool(await db.value("SELECT true FROM sign_on_providers LIMIT 1"))


async def save(tx: Tx, company_id: str, columns: JsonObject) -> SignOn:
    upsert = (
        insert(sign_on_providers)
        .values(company_id=company_id, **columns)
        .on_conflict_do_update(index_elements=["company_id"], set_=columns)
    )
    return await tx.one(SignOn, upsert.returning(sign_on_providers))


async def remove(tx: Tx, company_id: str) -> None:
    await tx.execute(delete(sign_on_providers).where(sign_on_providers.c.company_id == company_id))
