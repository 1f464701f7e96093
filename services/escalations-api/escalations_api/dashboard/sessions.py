"""Dashboard sessions. Each is an ordinary token, kept in an HttpOnly cookie."""

import hmac
from dataclasses import dataclass
from datetime import timedelta

from fastapi import Request, Response

from escalations_api.dashboard.browser import Cookie, check_same_origin
from floorline_contracts.phrases import phrase
from floorline_runtime.db.database import Database
from floorline_runtime.identity import tokens
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Forbidden, Unauthenticated

#: An open page keeps its session alive, so that no shift is cut short, but not for longer than this.
MAX_LIFETIME = timedelta(days=30)

_EXTEND = """
UPDATE tokens SET expires_at = least(now() + $2, created_at + $3)
WHERE hash = $1 AND session AND expires_at > now()
"""


@dataclass(frozen=True)
class Session:
    token: str
    caller: Caller

    @property
    def csrf(self) -> str:
        return hmac.new(self.token.encode(), b"csrf", "sha256").hexdigest()


class Sessions:
    def __init__(self, db: Database, token_checker: tokens.Tokens, idle: timedelta) -> None:
        self._db = db
        self._token_checker = token_checker
        self._idle = idle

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

    async def begin(self, request: Request, response: Response, user_id: str) -> None:
        await self._revoke(request)
        issued = await tokens.issue(self._db, user_id, session=True, lasts=self._idle)
        Cookie("session", request).set(response, issued.token, MAX_LIFETIME)

    async def extend(self, session: Session) -> None:
        await self._db.execute(_EXTEND, tokens.hash_of(session.token), self._idle, MAX_LIFETIME)

    async def end(self, request: Request, response: Response) -> None:
        await self._revoke(request)
        Cookie("session", request).clear(response)

    async def _revoke(self, request: Request) -> None:
        token_hash = tokens.hash_of(Cookie("session", request).value)
        await self._db.execute("DELETE FROM tokens WHERE hash = $1 AND session", token_hash)
