"""What must exist before anybody can call an API: a company, its first admin and their token."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from sqlalchemy.dialects.postgresql import insert

from floorline_contracts.base import new_id
from floorline_runtime.db.database import Database, Queries
from floorline_runtime.db.schema import migrate
from floorline_runtime.identity import passwords, tokens
from floorline_runtime.identity.caller import ADMIN, Grant
from floorline_runtime.identity.tables import IDENTITY, companies, users
from floorline_runtime.problems import Conflict


@dataclass(frozen=True)
class Founded:
    company_id: str
    admin_id: str
    token: str


@asynccontextmanager
async def open_identity(database_url: str) -> AsyncIterator[Database]:
    """For a command that runs beside the services, or before they ever have."""
    await migrate(database_url, IDENTITY)
    async with Database(database_url, IDENTITY.schema) as db:
        yield db


async def create_company(db: Database, name: str, *, admin: str = "admin", password: str | None) -> Founded:
    password_hash = await passwords.hashed(password) if password else None
    async with db.transaction() as tx:
        company_id = await tx.value(
            insert(companies)
            .values(id=new_id("co"), name=name)
            .on_conflict_do_nothing()
            .returning(companies.c.id)
        )
        if company_id is None:
            raise Conflict(f"There is already a company named {name}.", code="name-taken", field="name")
        admin_id = await create_user(tx, company_id, admin, [Grant(role=ADMIN)], password_hash=password_hash)
        return Founded(company_id, admin_id, (await tokens.issue(tx, admin_id, name="first token")).token)


async def create_user(
    db: Queries,
    company_id: str,
    name: str,
    grants: Sequence[Grant],
    *,
    full_name: str | None = None,
    password_hash: str | None = None,
) -> str:
    user_id: str | None = await db.value(
        insert(users)
        .values(
            id=new_id("user"),
            company_id=company_id,
            name=name,
            full_name=full_name,
            password_hash=password_hash,
            roles=[grant.as_written() for grant in grants],
        )
        .on_conflict_do_nothing()
        .returning(users.c.id)
    )
    if user_id is None:
        raise Conflict(
            f"There is already a user named {name}. Choose another.", code="name-taken", field="name"
        )
    return user_id
