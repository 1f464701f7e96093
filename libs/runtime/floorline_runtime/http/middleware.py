"""ASGI middleware that every request passes: authentication, a body limit, and an answer at shutdown."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from floorline_contracts.phrases import phrase
from floorline_runtime.http.errors import problem_response
from floorline_runtime.identity.tokens import Tokens
from floorline_runtime.problems import Malformed, Problem, TooLarge, Unauthenticated, Unavailable

#: Keys in the ASGI scope of a request under /api/: the authenticated `Caller`, and its bearer token.
CALLER = "floorline.caller"
TOKEN = "floorline.token"


class AuthAndBodyLimitMiddleware:
    """Runs before routing, so a route under /api/ cannot be left open by mistake."""

    def __init__(self, app: ASGIApp, service: str, tokens: Tokens, max_body_bytes: int) -> None:
        self._app = app
        self._prefix = f"/{service}"
        self._tokens = tokens
        self._max_body_bytes = max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)
            return message

        try:
            await self._check_request(scope)
        except Problem as problem:
            await problem_response(problem)(scope, receive, send)
        else:
            await self._app(scope, receive_within_limit, send)

    async def _check_request(self, scope: Scope) -> None:
        headers = dict(scope["headers"])
        # A reverse proxy that serves all services on one port puts the service's name before the path.
        scope["root_path"] = self._prefix if scope["path"].startswith(f"{self._prefix}/") else ""
        if scope["path"].startswith(f"{scope['root_path']}/api/"):
            scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
            if scheme.lower() != "bearer":
                raise Unauthenticated("Send a token in the header `Authorization: Bearer TOKEN`.")
            scope[TOKEN] = token.strip()
            scope[CALLER] = await self._tokens.check(scope[TOKEN])
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise Malformed("The address holds a NUL character (%00). Remove it.")
        self._check_size(int(headers.get(b"content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > self._max_body_bytes:
            raise TooLarge(f"The body is over the limit of {self._max_body_bytes:,} bytes. Send it in parts.")


class ShutdownMiddleware:
    """Answers 503 to a request that a shutdown cuts off. Uvicorn's own 500 would not be retried."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_and_note(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        except asyncio.CancelledError:
            if has_begun:
                raise
            await problem_response(Unavailable(phrase("The service is stopping. Try again.")))(
                scope, receive, send
            )
