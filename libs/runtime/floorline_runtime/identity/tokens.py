"""Bearer tokens. Only their hashes are stored."""

import asyncio
import hashlib
import secrets
import time
from datetime import timedelta

from asyncpg import Record
from sqlalchemy import insert

from floorline_contracts.base import Model, new_id, now
from floorline_runtime import access
from floorline_runtime.db.database import Database, Queries
from floorline_runtime.identity.caller import Caller, Grant
from floorline_runtime.identity.tables import tokens
from floorline_runtime.problems import Unauthenticated

#: A revoked token or a changed role takes effect within this time.
CACHE_SEC = 2.0

_LOOK_UP = """
SELECT users.*, by_badge FROM tokens JOIN users ON users.id = tokens.user_id
WHERE hash = $1 AND NOT disabled AND (expires_at IS NULL OR expires_at > now())
"""


class IssuedToken(Model):
    id: str
    token: str


def hash_of(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


async def issue(
    db: Queries,
    user_id: str,
    *,
    name: str | None = None,
    session: bool = False,
    lasts: timedelta | None = None,
    tablet_id: str | None = None,
    by_badge: bool = False,
) -> IssuedToken:
    issued = IssuedToken(id=new_id("tok"), token=f"fl_{secrets.token_urlsafe(32)}")
    await db.execute(
        insert(tokens).values(
            id=issued.id,
            user_id=user_id,
            hash=hash_of(issued.token),
            name=name,
            session=session,
            tablet_id=tablet_id,
            by_badge=by_badge,
            expires_at=now() + lasts if lasts else None,
        )
    )
    return issued


def caller_of(user: Record, *, by_badge: bool = False) -> Caller:
    """From a row of `users`. Every service's callers are made here, so a badge's limit holds in them all."""
    grants = tuple(map(Grant.model_validate, user["roles"]))
    return Caller(
        company_id=user["company_id"],
        user_id=user["id"],
        name=user["name"],
        full_name=user["full_name"] or user["name"],
        grants=access.floor_grants(grants) if by_badge else grants,
        is_machine=bool(user["machine_of"]),
    )


class Tokens:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._recent: dict[str, asyncio.Task[Caller | None]] = {}
        self._forget_at = 0.0

    async def check(self, token: str) -> Caller:
        """Returns the token's owner. Look-ups are cached, so it is cheap enough for every request."""
        if time.monotonic() > self._forget_at:
            self._recent, self._forget_at = {}, time.monotonic() + CACHE_SEC
        if token not in self._recent:
            self._recent[token] = asyncio.create_task(self._look_up(token))
        lookup = self._recent[token]
        try:
            caller = lookup.result() if lookup.done() else await asyncio.shield(lookup)
        except Exception:
            self._recent.pop(token, None)
            raise
        if caller is None:
            self._recent.pop(token, None)
            raise Unauthenticated("This token is unknown, expired or revoked. Ask an admin for a new one.")
        return caller

    async def _look_up(self, token: str) -> Caller | None:
        user = await self._db.row(_LOOK_UP, hash_of(token))
        return caller_of(user, by_badge=user["by_badge"]) if user else None
