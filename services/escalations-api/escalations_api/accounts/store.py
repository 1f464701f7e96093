"""Users and tokens, in the identity schema that every service checks tokens against."""

from typing import Any

import asyncpg
from sqlalchemy import Select, delete, func, select, update

from escalations_api.accounts.models import User
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.identity.tables import tokens, users
from floorline_runtime.identity.tokens import caller_of
from floorline_runtime.problems import Conflict, NotFound

# A token that expires does not count, since the company would be locked out once it did. An admin's grant
# is always stored as the bare name (`Grant.as_written`), so a `park` grant on `admin` does not match.
_HAS_USABLE_ADMIN = """
SELECT true FROM users
WHERE company_id = $1 AND NOT disabled AND roles ? 'admin' AND (
    password_hash IS NOT NULL OR EXISTS (SELECT FROM tokens WHERE user_id = users.id AND expires_at IS NULL)
)
LIMIT 1
"""

# Enabling revokes too, since a sign-in that was under way can leave a session on a disabled account.
_REVOKE_ON_SWITCH = "DELETE FROM tokens USING users WHERE user_id = $1 AND users.id = $1 AND disabled <> $2"


def users_of(company_id: str) -> Select[*tuple[Any, ...]]:
    return select(
        *users.c["id", "name", "full_name", "language", "email", "roles", "disabled", "created_at"],
        *users.c["password_hash", "badge_hash"],
        users.c.password_hash.is_not(None).label("has_password"),
        users.c.badge_hash.is_not(None).label("has_badge"),
        users.c.sign_on_issuer.is_not(None).label("single_sign_on"),
        func.nullif(users.c.machine_of, "").label("machine_of"),
    ).where(users.c.company_id == company_id)


async def read(db: Queries, company_id: str, user_id: str) -> User:
    user = await db.first(User, users_of(company_id).where(users.c.id == user_id))
    if user is None:
        raise NotFound(f"There is no user {user_id}.")
    return user


async def read_caller(db: Queries, user_id: str) -> Caller:
    """The account as it would call with all of its roles."""
    [user] = await db.rows("SELECT * FROM users WHERE id = $1", user_id)
    return caller_of(user)


async def lock_accounts(tx: Tx, company_id: str) -> None:
    """Serializes changes to a company's accounts, so that two admins cannot remove each other at once."""
    await tx.execute("SELECT FROM companies WHERE id = $1 FOR NO KEY UPDATE", company_id)


async def check_an_admin_remains(tx: Tx, company_id: str) -> None:
    if not await tx.value(_HAS_USABLE_ADMIN, company_id):
        raise Conflict(
            "This would leave no admin who can get in. First give an admin a password, or a token that"
            " does not expire.",
            code="last-admin",
        )


async def change(tx: Tx, user_id: str, fields: dict[str, Any]) -> None:
    if "disabled" in fields:
        await tx.execute(_REVOKE_ON_SWITCH, user_id, fields["disabled"])
    try:
        await tx.execute(update(users).where(users.c.id == user_id).values(fields))
    except asyncpg.UniqueViolationError:
        raise Conflict(
            f"There is already a user named {fields['name']}. Choose another.",
            code="name-taken",
            field="name",
        ) from None


async def end_sessions(tx: Tx, user_id: str, *, except_hash: bytes = b"") -> None:
    """Revokes the account's sessions, except the one whose token has `except_hash`."""
    await tx.execute(
        delete(tokens).where(tokens.c.user_id == user_id, tokens.c.session, tokens.c.hash != except_hash)
    )
