"""Bootstrapping without the API: creates a company with its first admin, and resets passwords."""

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
from floorline_runtime.problems import Conflict, NotFound


@dataclass(frozen=True)
class CreatedCompany:
    company_id: str
    admin_id: str
    token: str


@asynccontextmanager
async def open_identity(database_url: str) -> AsyncIterator[Database]:
    """For a command that runs beside the services, or before they ever have."""
    await migrate(database_url, IDENTITY)
    async with Database(database_url, IDENTITY.schema) as db:
        yield db


async def create_company(
    db: Database, name: str, *, admin: str = "admin", password: str | None
) -> CreatedCompany:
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
        return CreatedCompany(
            company_id, admin_id, (await tokens.issue(tx, admin_id, name="first token")).token
        )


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


async def reset_password(db: Database, name: str, company: str | None) -> str:
    """Gives the new password. The user's sessions end; their API tokens stay."""
    found = await db.rows(
        "SELECT users.id, disabled, sign_on_issuer, companies.name AS company"
        " FROM users JOIN companies ON companies.id = company_id"
        " WHERE lower(users.name) = lower($1) AND machine_of = ''"
        " AND ($2::text IS NULL OR lower(companies.name) = lower($2)) ORDER BY company",
        name,
        company,
    )
    if not found:
        raise NotFound(f"There is no user named {name}{f' in {company}' if company else ''}.")
    if len(found) > 1:
        raise Conflict(f"Name the company: {name} exists in {', '.join(user['company'] for user in found)}.")
    if found[0]["disabled"]:
        raise Conflict(f"{name} is disabled. An admin must enable the account first.")
    if found[0]["sign_on_issuer"]:
        raise Conflict(f"{name} uses single sign-on, and has no password here. Name a local account.")
    password = passwords.generate()
    password_hash = await passwords.hashed(password)
    async with db.transaction() as tx:
        await tx.execute("UPDATE users SET password_hash = $2 WHERE id = $1", found[0]["id"], password_hash)
        await tx.execute("DELETE FROM tokens WHERE user_id = $1 AND session", found[0]["id"])
    return password
