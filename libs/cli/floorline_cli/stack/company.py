"""The local stack's one company and its admin."""

from dataclasses import dataclass

from sqlalchemy import select

from floorline_runtime.identity import passwords, setup, tokens
from floorline_runtime.identity.tables import users
from floorline_runtime.problems import Unauthenticated

COMPANY = "My company"
ADMIN = "admin"


@dataclass(frozen=True)
class Admin:
    token: str
    password: str | None  # None once it is no longer the generated one


async def ensure_admin(database_url: str, *, password: str, token: str) -> Admin:
    """Founds the company on the first start. Later, keeps `token` unless it was revoked or never saved."""
    async with setup.open_identity(database_url) as db:
        founder = await db.row(select(users).order_by(users.c.created_at).limit(1))
        if founder is None:
            founded = await setup.create_company(db, COMPANY, admin=ADMIN, password=password)
            return Admin(founded.token, password)
        try:
            await tokens.Tokens(db).check(token)
        except Unauthenticated:
            token = (await tokens.issue(db, founder["id"], name="local stack")).token
        return Admin(token, password if await passwords.matches(password, founder["password_hash"]) else None)
