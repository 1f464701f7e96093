"""The local stack's one company and its admin."""

from dataclasses import dataclass

from sqlalchemy import select

from floorline_runtime.identity import passwords, setup, tokens
from floorline_runtime.identity.tables import users
from floorline_runtime.problems import Unauthenticated

COMPANY = "My company"
ADMIN = "admin"


@dataclass(frozen=True)
class AdminLogin:
    token: str
    password: str | None  # None if the generated password has been changed


async def ensure_admin(database_url: str, *, password: str, token: str) -> AdminLogin:
    """Creates the company on the first start. Later starts replace `token` only if it is invalid."""
    async with setup.open_identity(database_url) as db:
        first_user = await db.row(select(users).order_by(users.c.created_at).limit(1))
        if first_user is None:
            created = await setup.create_company(db, COMPANY, admin=ADMIN, password=password)
            return AdminLogin(created.token, password)
        try:
            await tokens.Tokens(db).check(token)
        except Unauthenticated:
            token = (await tokens.issue(db, first_user["id"], name="local stack")).token
        return AdminLogin(
            token, password if await passwords.matches(password, first_user["password_hash"]) else None
        )
