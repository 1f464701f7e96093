"""Passes a page's calls to the public APIs, with the session's token as the bearer."""

from collections.abc import Mapping
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send
from yarl import URL

from escalations_api.dashboard.browser import DATA_HEADERS
from escalations_api.dashboard.sessions import Sessions
from floorline_runtime.logs import log
from floorline_runtime.outbound.client import NoReply, Outbound
from floorline_runtime.problems import NotFound, Unavailable

OWN = "escalations-api"
DEMO = "demo"

READ_SEC = 15
CHANGE_SEC = 150  # a hook's test or a connection check waits for a script or for Plex
MAX_ANSWER_BYTES = 64 * 1024 * 1024

_ASKED = ("accept", "content-type", "idempotency-key")
_ANSWERED = ("content-type", "content-disposition", "retry-after")
_CONNECTION = ("type", "asgi", "http_version", "method", "scheme", "server", "client", "query_string")


def routes(sessions: Sessions, outbound: Outbound, urls: Mapping[str, str]) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.api_route("/via/{service}/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    async def relay(request: Request, service: str, path: str) -> Response:
        session = await sessions.admit(request)
        raw_path = "/" + request.scope["raw_path"].decode("latin-1").split("/", 3)[-1]
        headers = {name: request.headers[name] for name in _ASKED if name in request.headers}
        if service not in (OWN, *urls) or not (raw_path.startswith("/api/") or service == DEMO):
            raise NotFound(f"{service} has no API at /{path}.")
        headers["authorization"] = f"Bearer {session.token}"
        if service == OWN:
            return _OwnAnswer(raw_path, headers)
        return await _call(outbound, request, service, urls[service] + raw_path, headers)

    return router


async def _call(
    outbound: Outbound, request: Request, name: str, url: str, headers: Mapping[str, str]
) -> Response:
    reading = request.method == "GET"
    query = request.scope["query_string"].decode("latin-1")
    reply = await outbound.request(
        request.method,
        URL(f"{url}?{query}" if query else url, encoded=True),
        headers=headers,
        body=await request.body() or None,
        timeout=READ_SEC if reading else CHANGE_SEC,
        max_body=MAX_ANSWER_BYTES,
    )
    if not isinstance(reply, NoReply) and not reply.whole:
        reply = NoReply("its answer broke off", may_have_arrived=True)
    if isinstance(reply, NoReply):
        log.warning("not answering", peer=name, cause=reply.reason)
        unsure = reply.may_have_arrived and not reading
        advice = "This may have gone through, so look before you repeat it." if unsure else "Try again soon."
        raise Unavailable(f"{name} is not answering. {advice}", code="service-down")
    kept = {name: reply.headers[name] for name in _ANSWERED if name in reply.headers}
    return Response(reply.body, reply.status, kept | DATA_HEADERS)


class _OwnAnswer(Response):
    """Sends the request through this service's own front door again, so streams stay streams."""

    def __init__(self, raw_path: str, headers: Mapping[str, str]) -> None:
        super().__init__()
        self._request = {
            "path": unquote(raw_path),
            "raw_path": raw_path.encode("latin-1"),
            "headers": MutableHeaders(headers).raw,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_as_data(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(DATA_HEADERS)
            await send(message)

        await scope["app"]({key: scope[key] for key in _CONNECTION} | self._request, receive, send_as_data)
