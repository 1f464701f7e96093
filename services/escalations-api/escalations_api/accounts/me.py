"""The HTTP endpoints for the caller's own account, station and roles."""

from fastapi import APIRouter, Request

from escalations_api.accounts import roles, stations, store, throttle
from escalations_api.accounts.departures import Departures
from escalations_api.accounts.models import (
    Attendance,
    Company,
    LanguageChange,
    Me,
    PasswordChange,
    Role,
    Station,
)
from floorline_contracts.phrases import phrase
from floorline_runtime import access, audit
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page, Paging
from floorline_runtime.http.callers import Anyone
from floorline_runtime.http.middleware import TOKEN
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.identity import passwords, tokens
from floorline_runtime.problems import Invalid, Problem


class TooManyTries(Problem):
    status = 429
    code = "too-many-tries"


def routes(db: Database, events: Events, departures: Departures) -> APIRouter:
    api = api_router("Your account")

    @api.get("/api/me")
    async def read_me(caller: Anyone) -> Me:
        """Whose token this is, what they may do, and the station that they are signed in at."""
        return Me(
            **dict(await store.read(db, caller.company_id, caller.user_id)),
            company=await db.one(Company, "SELECT * FROM companies WHERE id = $1", caller.company_id),
            grants=list(caller.grants),
            is_admin=access.is_admin(caller),
            station=await stations.station_of(db, caller.user_id),
        )

    @api.put("/api/me/password", status_code=204)
    async def change_my_password(caller: Anyone, request: Request, body: PasswordChange) -> None:
        """Ends your other sessions. Tokens that an admin made go on working."""
        throttle_key = f"{caller.user_id} changing"
        if seconds := await throttle.begin_attempt(db, throttle_key):
            raise TooManyTries(
                phrase("Too many wrong passwords. Try again in {seconds} s.", seconds=seconds),
                field="currentPassword",
            )
        current = await db.value("SELECT password_hash FROM users WHERE id = $1", caller.user_id)
        if not await passwords.matches(body.current_password, current):
            raise Invalid(
                phrase("That is not your current password."), code="wrong-password", field="currentPassword"
            )
        await throttle.reset(db, throttle_key)
        password_hash = await passwords.hashed(body.password)
        async with db.transaction() as tx:
            await store.change(tx, caller.user_id, {"password_hash": password_hash})
            await store.end_sessions(tx, caller.user_id, except_hash=tokens.hash_of(request.scope[TOKEN]))
            await audit.record(tx, caller, "user.changed", caller.user_id, {"password": "changed"})

    @api.put("/api/me/language", status_code=204)
    async def change_my_language(caller: Anyone, body: LanguageChange) -> None:
        """The language of your pages and mails. The APIs' own text stays English."""
        async with db.transaction() as tx:
            await store.change(tx, caller.user_id, {"language": body.language})
            await audit.record(tx, caller, "user.changed", caller.user_id, {"language": body.language})

    @api.put("/api/me/station")
    async def sign_in_at_station(caller: Anyone, body: Station) -> Attendance:
        """Emits `operator.login`, after `operator.logout` for a station that you were at before."""
        async with db.transaction() as tx:
            return await stations.sign_in(tx, events, caller, body)

    @api.delete("/api/me/station", status_code=204)
    async def sign_out_of_station(caller: Anyone) -> None:
        """Releases your claims, and emits `operator.logout` if you were at a station."""
        async with db.transaction() as tx:
            await departures.sign_out(tx, caller)

    @api.get("/api/roles")
    async def list_roles(caller: Anyone, paging: InQuery[Paging]) -> Page[Role]:
        """The roles in use, by name. An admin gets them all, and others those that they have a grant on."""
        return await roles.in_use(db, caller, paging)

    return api
