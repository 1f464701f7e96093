"""Users and tokens, in the identity schema that every service checks tokens against."""

from typing import Any

import asyncpg
from sqlalchemy import Select, Text, column, delete, func, select, text, update

from escalations_api.accounts.models import Role, User
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.db.paging import Page, Paging, page
from floorline_runtime.identity.caller import BUILT_IN, Caller
from floorline_runtime.identity.tables import tokens, users
from floorline_runtime.problems import Conflict, NotFound

# A token that will expire is no way in: the company would be locked out later instead of now.
_AN_ADMIN_CAN_GET_IN = """
SELECT true FROM users
WHERE company_id = $1 AND NOT disabled AND roles ? 'admin' AND (
    password_hash IS NOT NULL OR EXISTS (SELECT FROM tokens WHERE user_id = users.id AND expires_at IS NULL)
)
LIMIT 1
"""

_ROLES = """
WITH granted AS (
    SELECT DISTINCT users.id, machine_of <> '' AS is_machine,
        coalesce(each ->> 'role', each #>> '{}') AS name,
        NOT disabled AND coalesce(each ->> 'access', 'work') = 'work' AS works
    FROM users, jsonb_array_elements(roles) AS each WHERE company_id = :company_id
), uses AS (
    SELECT name, (works AND NOT is_machine)::int AS people, (works AND is_machine)::int AS machines,
        0 AS waiting
    FROM granted
    UNION ALL
    SELECT role COLLATE "default", 0, 0, count(*)
    FROM rows WHERE company_id = :company_id AND status = 'pending' GROUP BY role
    UNION ALL
    SELECT unnest(CAST(:built_in AS text[])), 0, 0, 0
)
SELECT name, name = ANY (:built_in) AS built_in, sum(people) AS people, sum(machines) AS machines,
    sum(waiting)::bigint AS pending_rows
FROM uses GROUP BY name
"""


def users_of(company_id: str) -> Select[*tuple[Any, ...]]:
    return select(
        *users.c["id", "name", "full_name", "roles", "disabled", "created_at"],
        users.c.password_hash.is_not(None).label("has_password"),
        func.nullif(users.c.machine_of, "").label("machine_of"),
    ).where(users.c.company_id == company_id)


async def read(db: Queries, company_id: str, user_id: str) -> User:
    user = await db.first(User, users_of(company_id).where(users.c.id == user_id))
    if user is None:
        raise NotFound(f"There is no user {user_id}.")
    return user


async def lock_accounts(tx: Tx, company_id: str) -> None:
    """Two admins who remove each other at once must not both find that the other remains."""
    await tx.execute("SELECT FROM companies WHERE id = $1 FOR NO KEY UPDATE", company_id)


async def check_an_admin_remains(tx: Tx, company_id: str) -> None:
    if not await tx.value(_AN_ADMIN_CAN_GET_IN, company_id):
        raise Conflict(
            "This would leave no admin who can get in. First give an admin a password, or a token that"
            " does not expire.",
            code="last-admin",
        )


async def change(tx: Tx, user_id: str, fields: dict[str, Any]) -> None:
    try:
        await tx.execute(update(users).where(users.c.id == user_id).values(fields))
    except asyncpg.UniqueViolationError:
        raise Conflict(
            f"There is already a user named {fields['name']}. Choose another.",
            code="name-taken",
            field="name",
        ) from None


async def end_sessions(tx: Tx, user_id: str, *, but: bytes = b"") -> None:
    """`but` is the hash of a session that goes on."""
    await tx.execute(
        delete(tokens).where(tokens.c.user_id == user_id, tokens.c.session, tokens.c.hash != but)
    )


async def roles_in_use(db: Queries, caller: Caller, paging: Paging) -> Page[Role]:
    counted = text(_ROLES).bindparams(company_id=caller.company_id, built_in=BUILT_IN)
    roles = counted.columns(*(column(name, Text if name == "name" else None) for name in Role.model_fields))
    query = select(roles.subquery())
    name = query.selected_columns["name"]
    if not caller.is_admin:
        query = query.where(name.in_([grant.role for grant in caller.grants]))
    return await page(db, Role, query, paging, by=[name], ascending=True)
