"""Dashboard sessions. Each is an ordinary token, kept in an HttpOnly cookie.

An enrolled tablet has a second cookie, which names the device. Its sessions are short, and end when it locks.
"""

import hmac
from dataclasses import dataclass
from datetime import timedelta

from fastapi import Request, Response

from escalations_api.accounts.departures import Departures
from escalations_api.accounts.store import read_caller
from escalations_api.dashboard.browser import Cookie, check_same_origin
from escalations_api.tablets.models import Tablet
from escalations_api.tablets.operators import TabletOperators, lock_tablet, session_lifetime
from escalations_api.tablets.store import find_by_secret
from floorline_contracts.phrases import phrase
from floorline_runtime.db.database import Database
from floorline_runtime.identity import tokens
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Forbidden, Unauthenticated

#: An open page keeps its session alive, so that no shift is cut short, but not for longer than this.
MAX_LIFETIME = timedelta(days=30)
#: The same for single sign-on, since only a sign-in shows that the provider has shut somebody out.
SIGN_ON_LIFETIME = timedelta(hours=12)
#: The longest that browsers keep a cookie. Each sign-in renews it.
_TABLET_COOKIE_LIFETIME = timedelta(days=400)

# A tablet's session is extended only with that tablet's cookie, and so by that tablet's time.
_EXTEND = """
UPDATE tokens SET expires_at = least(
    now() + $2, tokens.created_at + CASE WHEN sign_on_issuer IS NULL THEN $3::interval ELSE $5::interval END
)
FROM users
WHERE users.id = user_id
    AND hash = $1 AND session AND expires_at > now() AND tablet_id IS NOT DISTINCT FROM $4
RETURNING true
"""


@dataclass(frozen=True)
class Session:
    token: str
    caller: Caller

    @property
    def csrf(self) -> str:
        return hmac.new(self.token.encode(), b"csrf", "sha256").hexdigest()


class Sessions:
    def __init__(
        self,
        db: Database,
        token_checker: tokens.Tokens,
        idle: timedelta,
        departures: Departures,
        operators: TabletOperators,
    ) -> None:
        self._db = db
        self._token_checker = token_checker
        self._idle = idle
        self.sign_on_idle = min(idle, SIGN_ON_LIFETIME)
        self._departures = departures
        self._operators = operators

    async def tablet_of(self, request: Request) -> Tablet | None:
        return await find_by_secret(self._db, Cookie("tablet", request).value)

    async def enrol(self, request: Request, response: Response, tablet_secret: str) -> None:
        """Ends the browser's session, which would otherwise never lock."""
        await self.end(request, response)
        Cookie("tablet", request).set(response, tablet_secret, _TABLET_COOKIE_LIFETIME)

    async def find(self, request: Request) -> Session | None:
        token = Cookie("session", request).value
        try:
            return Session(token, await self._token_checker.check(token)) if token else None
        except Unauthenticated:
            return None

    async def require(self, request: Request) -> Session:
        """The request's session. Any method but GET also needs the page's CSRF token.

        A GET's token is checked if it has one, so that a tab notices when somebody else has signed in.
        """
        session = await self.find(request)
        if session is None:
            raise Unauthenticated(phrase("Your session has ended. Sign in again."))
        if request.method != "GET" or "x-csrf-token" in request.headers:
            check_same_origin(request)
            if not hmac.compare_digest(
                request.headers.get("x-csrf-token", "").encode(), session.csrf.encode()
            ):
                raise Forbidden(phrase("This page is from an earlier sign-in. Reload it."), code="csrf")
        return session

    async def language_of(self, session: Session) -> str | None:
        """Read for each page, since the token's cache would show a new choice seconds late."""
        language: str | None = await self._db.value(
            "SELECT language FROM users WHERE id = $1", session.caller.user_id
        )
        return language

    async def begin(self, request: Request, response: Response, user_id: str, tablet: Tablet | None) -> None:
        """For somebody who has given their password."""
        await self._revoke(request)
        if tablet:
            async with self._db.transaction() as tx:
                tablet = await lock_tablet(tx, tablet)
                token = await self._operators.sign_in(
                    tx, tablet, await read_caller(tx, user_id), by_badge=False
                )
        else:
            token = (await tokens.issue(self._db, user_id, session=True, lasts=self._idle)).token
        self.set_cookies(request, response, token)

    async def replace(self, request: Request, response: Response, token: str) -> None:
        """Gives the browser a session that is already issued, in place of any that it has."""
        await self._revoke(request)
        self.set_cookies(request, response, token)

    def set_cookies(self, request: Request, response: Response, token: str) -> None:
        Cookie("session", request).set(response, token, MAX_LIFETIME)
        if (device := Cookie("tablet", request)).value:
            device.set(response, device.value, _TABLET_COOKIE_LIFETIME)

    async def extend(self, session: Session, tablet: Tablet | None) -> bool:
        """False if it has ended, or is an API token."""
        idle = session_lifetime(tablet) if tablet else self._idle
        token_hash, tablet_id = tokens.hash_of(session.token), tablet.id if tablet else None
        return bool(
            await self._db.value(_EXTEND, token_hash, idle, MAX_LIFETIME, tablet_id, SIGN_ON_LIFETIME)
        )

    async def sign_out(self, request: Request, response: Response) -> None:
        """Also signs the person out of their station, and releases their claims."""
        caller, tablet = (await self.require(request)).caller, await self.tablet_of(request)
        async with self._db.transaction() as tx:
            if tablet and (tablet := await lock_tablet(tx, tablet)).operator_id == caller.user_id:
                await self._operators.vacate(tx, tablet)
            await self._departures.sign_out(tx, caller)
        await self.end(request, response)

    async def end(self, request: Request, response: Response) -> None:
        await self._revoke(request)
        Cookie("session", request).clear(response)

    async def _revoke(self, request: Request) -> None:
        token_hash = tokens.hash_of(Cookie("session", request).value)
        await self._db.execute("DELETE FROM tokens WHERE hash = $1 AND session", token_hash)
