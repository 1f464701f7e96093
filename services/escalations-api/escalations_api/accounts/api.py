"""The HTTP endpoints with which an admin manages accounts and tokens."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter
from sqlalchemy import delete, func, or_, select

from escalations_api.accounts import store
from escalations_api.accounts.departures import Departures
from escalations_api.accounts.editor import AccountEditor, check_is_local
from escalations_api.accounts.models import NewToken, NewUser, Token, User, UserChange, UserFilter
from floorline_contracts.base import duration
from floorline_runtime import audit
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.paging import Page, Paging, page
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.preconditions import IfUnchanged
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE
from floorline_runtime.identity import passwords
from floorline_runtime.identity.caller import ADMIN, Caller
from floorline_runtime.identity.tables import tokens, users
from floorline_runtime.identity.tokens import IssuedToken, issue
from floorline_runtime.problems import Conflict, NotFound


@asynccontextmanager
async def _account_transaction(db: Database, caller: Caller, user_id: str) -> AsyncIterator[tuple[Tx, User]]:
    """A transaction on one account, which is rolled back if it would leave the company with no admin."""
    async with db.transaction() as tx:
        await store.lock_accounts(tx, caller.company_id)
        user = await store.read(tx, caller.company_id, user_id)
        yield tx, user
        if ADMIN in user.roles:
            await store.check_an_admin_remains(tx, caller.company_id)


def _check_is_a_person(user: User) -> None:
    if user.machine_of:
        raise Conflict(
            f"{user.name} is a machine of {user.machine_of}. Change it in that line's file.",
            code="bot-account",
        )


def user_routes(db: Database, departures: Departures, editor: AccountEditor) -> APIRouter:
    api = api_router("Accounts")

    @api.post("/api/users", status_code=201, openapi_extra=SETUP_CHANGE)
    async def create_user(caller: Admin, body: NewUser) -> User:
        """The built-in roles are `admin`, `approver`, `integrator` and `quality`. Any other name is yours."""
        password_hash = await passwords.hashed(body.password) if body.password else None
        async with db.transaction() as tx:
            await store.lock_accounts(tx, caller.company_id)
            return await editor.create(tx, caller, body, password_hash)

    @api.get("/api/users")
    async def list_users(caller: Admin, filters: InQuery[UserFilter]) -> Page[User]:
        query = store.users_of(caller.company_id)
        if filters.name:
            query = query.where(func.lower(users.c.name) == func.lower(filters.name))
        if filters.role:
            query = query.where(or_(*map(users.c.roles.contains, ([filters.role], [{"role": filters.role}]))))
        if filters.machines is not None:
            query = query.where(users.c.machine_of != "" if filters.machines else users.c.machine_of == "")
        return await page(db, User, query, filters)

    @api.get("/api/users/{user_id}")
    async def read_user(caller: Admin, user_id: str) -> User:
        return await store.read(db, caller.company_id, user_id)

    @api.patch("/api/users/{user_id}", openapi_extra=SETUP_CHANGE)
    async def change_user(caller: Admin, user_id: str, body: UserChange, preconditions: IfUnchanged) -> User:
        """A new password ends its sessions. Disabling revokes its tokens, and releases its claims."""
        password_hash = await passwords.hashed(body.password) if body.password else None
        async with _account_transaction(db, caller, user_id) as (tx, user):
            preconditions.check(user)
            _check_is_a_person(user)
            return await editor.change(tx, caller, user, body, password_hash)

    @api.delete("/api/users/{user_id}", status_code=204, openapi_extra=SETUP_CHANGE)
    async def delete_user(caller: Admin, user_id: str, preconditions: IfUnchanged) -> None:
        """Their name stays on what they did."""
        async with _account_transaction(db, caller, user_id) as (tx, user):
            preconditions.check(user)
            if not user.disabled:
                _check_is_a_person(user)
            await departures.close_account(tx, await store.read_caller(tx, user_id))
            await tx.execute(delete(users).where(users.c.id == user_id))
            await audit.record(tx, caller, "user.deleted", user_id, {"name": user.name}, name=user.name)

    return api


def token_routes(db: Database) -> APIRouter:
    api = api_router("Accounts")

    @api.post("/api/users/{user_id}/tokens", status_code=201)
    async def create_token(caller: Admin, user_id: str, body: NewToken) -> IssuedToken:
        """The token is shown only in this answer. It works on all five services."""
        lifetime = duration(body.expires_in) if body.expires_in else None
        async with db.transaction() as tx:
            await store.lock_accounts(tx, caller.company_id)
            user = await store.read(tx, caller.company_id, user_id)
            if user.disabled:
                raise Conflict(f"{user.name} is disabled. Enable the account first.", code="account-disabled")
            check_is_local(user)
            issued = await issue(tx, user_id, name=body.name, lasts=lifetime)
            await audit.record(
                tx, caller, "token.created", issued.id, {"user": user.name, "name": body.name}, name=user.name
            )
        return issued

    @api.get("/api/users/{user_id}/tokens")
    async def list_tokens(caller: Admin, user_id: str, paging: InQuery[Paging]) -> Page[Token]:
        """The account's tokens and sessions that have not expired."""
        user = await store.read(db, caller.company_id, user_id)
        unexpired = or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > func.now())
        return await page(db, Token, select(tokens).where(tokens.c.user_id == user.id, unexpired), paging)

    @api.delete("/api/users/{user_id}/tokens/{token_id}", status_code=204)
    async def revoke_token(caller: Admin, user_id: str, token_id: str) -> None:
        """It stops working within seconds, on open streams too."""
        revoke = delete(tokens).where(tokens.c.id == token_id, tokens.c.user_id == user_id)
        async with _account_transaction(db, caller, user_id) as (tx, user):
            if not await tx.value(revoke.returning(tokens.c.id)):
                raise NotFound(f"{user.name} has no token {token_id}.")
            await audit.record(tx, caller, "token.revoked", token_id, {"user": user.name}, name=user.name)

    return api
