"""A reverse proxy from the pages to the public APIs, which adds the session's token as the bearer."""

from collections.abc import Mapping
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send
from yarl import URL

from escalations_api.dashboard.browser import DATA_HEADERS
from escalations_api.dashboard.sessions import Sessions
from floorline_contracts.phrases import phrase
from floorline_runtime.logs import log
from floorline_runtime.outbound.client import NoReply, Outbound
from floorline_runtime.problems import NotFound, Unavailable

THIS_SERVICE = "escalations-api"
DEMO = "demo"

READ_TIMEOUT_SEC = 15
WRITE_TIMEOUT_SEC = 150  # a hook's test or a connection check waits for a script or for Plex
MAX_RESPONSE_BYTES = 64 * 1024 * 1024

_REQUEST_HEADERS = ("accept", "content-type", "idempotency-key", "if-match", "if-none-match")
_RESPONSE_HEADERS = ("content-type", "content-disposition", "etag", "retry-after")
_ASGI_SCOPE_KEYS = ("type", "asgi", "http_version", "method", "scheme", "server", "client", "query_string")


def routes(sessions: Sessions, outbound: Outbound, urls: Mapping[str, str]) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.api_route("/via/{service}/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    async def proxy(request: Request, service: str, path: str) -> Response:
        session = await sessions.require(request)
        raw_path = "/" + request.scope["raw_path"].decode("latin-1").split("/", 3)[-1]
        headers = {name: request.headers[name] for name in _REQUEST_HEADERS if name in request.headers}
        if service not in (THIS_SERVICE, *urls) or not (raw_path.startswith("/api/") or service == DEMO):
            raise NotFound(f"{service} has no API at /{path}.")
        headers["authorization"] = f"Bearer {session.token}"
        if service == THIS_SERVICE:
            return _InProcessResponse(raw_path, headers)
        return await _forward(outbound, request, service, urls[service] + raw_path, headers)

    return router


async def _forward(
    outbound: Outbound, request: Request, name: str, url: str, headers: Mapping[str, str]
) -> Response:
    is_read = request.method == "GET"
    query = request.scope["query_string"].decode("latin-1")
    reply = await outbound.request(
        request.method,
        URL(f"{url}?{query}" if query else url, encoded=True),
        headers=headers,
        body=await request.body() or None,
        timeout=READ_TIMEOUT_SEC if is_read else WRITE_TIMEOUT_SEC,
        max_body=MAX_RESPONSE_BYTES,
    )
    if not isinstance(reply, NoReply) and not reply.whole:
        reply = NoReply("its answer broke off", may_have_arrived=True)
    if isinstance(reply, NoReply):
        log.warning("not answering", peer=name, cause=reply.reason)
        may_have_applied = reply.may_have_arrived and not is_read
        advice = (
            phrase("This may have gone through, so look before you repeat it.")
            if may_have_applied
            else phrase("Try again soon.")
        )
        raise Unavailable(
            phrase("{name} is not answering. {advice_phrase}", name=name, advice_phrase=advice),
            code="service-down",
        )
    response_headers = {name: reply.headers[name] for name in _RESPONSE_HEADERS if name in reply.headers}
    return Response(reply.body, reply.status, response_headers | DATA_HEADERS)


class _InProcessResponse(Response):
    """Dispatches the request to this service's own ASGI app, so that event streams are not buffered."""

    def __init__(self, raw_path: str, headers: Mapping[str, str]) -> None:
        super().__init__()
        self._request = {
            "path": unquote(raw_path),
            "raw_path": raw_path.encode("latin-1"),
            "headers": MutableHeaders(headers).raw,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_data_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(DATA_HEADERS)
            await send(message)

        await scope["app"](
            {key: scope[key] for key in _ASGI_SCOPE_KEYS} | self._request, receive, send_with_data_headers
        )
