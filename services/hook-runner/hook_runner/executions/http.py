"""The Python side of a script's `http`: checks a request, sends it, and shapes the answer."""

from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from http import HTTPStatus
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints
from yarl import URL

from floorline_contracts.base import Input, JsonObject
from floorline_contracts.exact_json import dumps
from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from hook_runner.domain.hosts import is_allowed
from hook_runner.domain.http_bodies import MAX_REPLY_BYTES, TOO_LONG, decode_body
from hook_runner.domain.urls import MAX_URL_CHARACTERS, request_url

_RESERVED_HEADERS = {"host", "content-length", "transfer-encoding", "connection"}
_REDIRECTS = {301, 302, 303, 307, 308}
_CONTENT_TYPES = {
    "text": "text/plain; charset=utf-8",
    "json": "application/json",
    "form": "application/x-www-form-urlencoded;charset=UTF-8",
    "bytes": "application/octet-stream",
}


class HttpCall(Input):
    method: Literal["get", "head", "delete", "post", "put", "patch"]
    url: str = Field(max_length=MAX_URL_CHARACTERS)
    body: Any = None
    body_kind: Literal["text", "json", "form", "bytes"] = "json"  # bytes travel as base64
    headers: dict[
        Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")],
        Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f]*$")],
    ] = {}
    timeout_sec: Decimal = Field(Decimal(300), gt=0, le=300)
    read_only: bool = Field(False, strict=True)
    redirect: Literal["manual", "follow"] = "manual"


#: Called before each request leaves. It stops the request by raising.
BeforeRequest = Callable[[HttpCall], Awaitable[None]]


class RequestFailed(ValueError):
    """A request that has no usable answer. The script's error says whether it may have arrived."""

    def __init__(self, reason: str, *, may_have_arrived: bool) -> None:
        super().__init__(reason)
        self.may_have_arrived = may_have_arrived


@dataclass(frozen=True)
class CheckedRequest:
    call: HttpCall
    url: URL
    headers: dict[str, str]
    body: bytes | None

    async def send(self, outbound: Outbound) -> Reply | NoReply:
        return await outbound.request(
            self.call.method,
            self.url,
            headers=self.headers,
            body=self.body,
            timeout=float(self.call.timeout_sec),
            max_body=MAX_REPLY_BYTES,
        )


def check_request(call: HttpCall, outbound: Outbound, allowed_hosts: set[str]) -> CheckedRequest:
    address = request_url(call.url)
    outbound.check_url(address)
    url = URL(address, encoded=True)  # yarl would otherwise respell it, which breaks a signed address
    if not is_allowed(url, allowed_hosts):
        raise ValueError(f"{url.host}:{url.port} is not among the company's allowed hosts")
    headers = {name.lower(): value for name, value in call.headers.items()}
    if reserved := _RESERVED_HEADERS & headers.keys():
        raise ValueError(f"the header {min(reserved)} is set by Floorline")
    if call.body is None:
        return CheckedRequest(call, url, headers, None)
    headers.setdefault("content-type", _CONTENT_TYPES[call.body_kind])
    body = dumps(call.body) if call.body_kind == "json" else str(call.body).encode()
    return CheckedRequest(call, url, headers, b64decode(body) if call.body_kind == "bytes" else body)


def redirected_call(request: CheckedRequest, reply: Reply) -> HttpCall | None:
    """The call that follows a redirect, if the script asked for that. Headers stay within their origin."""
    call = request.call
    if call.redirect != "follow" or reply.status not in _REDIRECTS or "location" not in reply.headers:
        return None
    address = request_url(_replace_surrogates(reply.headers["location"]), base=str(request.url))
    changes: JsonObject = {"url": address}
    if URL(address).origin() != request.url.origin():
        changes["headers"] = {}
    if (reply.status == 303 and call.method != "head") or (reply.status < 303 and call.method == "post"):
        changes |= {"method": "get", "body": None}
    return call.model_copy(update=changes)


def script_response(request: CheckedRequest, reply: Reply) -> JsonObject:
    if not reply.whole:
        raise ValueError(TOO_LONG)
    headers: dict[str, str] = {}
    for raw_name, raw_value in reply.headers.items():
        name, value = _replace_surrogates(raw_name).lower(), _replace_surrogates(raw_value)
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    status_text = ""
    with suppress(ValueError):
        status_text = HTTPStatus(reply.status).phrase
    return {
        "status": reply.status,
        "statusText": status_text,
        "ok": 200 <= reply.status < 300,
        "url": str(request.url),
        "headers": headers,
        "body": decode_body(reply.body, headers.get("content-type", ""), headers.get("content-encoding", "")),
    }


def _replace_surrogates(header: str) -> str:
    """A header's bytes that are not UTF-8 can arrive as surrogates, which JSON cannot carry."""
    return header.encode(errors="replace").decode()
