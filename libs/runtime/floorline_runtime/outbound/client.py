"""The HTTP client for outbound calls. A call is bounded in time and size, never retried or redirected."""

import ssl
from collections.abc import AsyncIterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from http.cookiejar import CookieJar
from typing import Self

import httpx
from yarl import URL

from floorline_runtime.outbound.guard import check_url
from floorline_runtime.outbound.own_networks import OwnNetworks, read_own_networks
from floorline_runtime.outbound.proxy import ForwardProxy
from floorline_runtime.outbound.responses import decode_headers
from floorline_runtime.outbound.transport import (
    INVALID_ADDRESS,
    OPTIONS,
    TARGET,
    CallOptions,
    GuardedTransport,
    Resolver,
    StaleConnection,
)
from floorline_runtime.settings import Settings

_REPLY_HEADERS = "floorline.headers"


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # case-insensitive; bytes that are not UTF-8 become lone surrogates
    body: bytes
    whole: bool  # False if the body was longer than `max_body` or broke off, or the answer was malformed


@dataclass(frozen=True)
class NoReply:
    reason: str
    may_have_arrived: bool  # False only if no connection was made
    stale_connection: bool = False  # a reused connection was lost, so a new one may well work


class Outbound:
    """An async context manager that owns one connection pool. A failed call is a `NoReply`, not an error."""

    def __init__(
        self,
        *,
        allow_loopback: bool,
        proxy: ForwardProxy | None = None,
        resolver: Resolver | None = None,
        own: OwnNetworks | None = None,
    ) -> None:
        self._allow_loopback = allow_loopback
        self._own = own or OwnNetworks()
        self._proxy = proxy
        self._resolver = resolver

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        url = settings.proxy
        proxy = ForwardProxy(url.get_secret_value(), settings.no_proxy) if url else None
        own = read_own_networks(settings.allowed_containers) if settings.refuse_own_network else OwnNetworks()
        return cls(allow_loopback=settings.allow_loopback, proxy=proxy, own=own)

    async def __aenter__(self) -> Self:
        self._transport = GuardedTransport(
            allow_loopback=self._allow_loopback, proxy=self._proxy, resolver=self._resolver, own=self._own
        )
        self._client = httpx.AsyncClient(
            transport=self._transport,
            trust_env=False,
            cookies=_NullCookieJar(),
            event_hooks={"response": [_set_headers_aside]},
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    def check_url(self, url: str) -> URL:
        return check_url(url, allow_loopback=self._allow_loopback, own_networks=self._own.networks)

    async def request(
        self,
        method: str,
        url: str | URL,
        *,
        timeout: float,
        max_body: int,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> Reply | NoReply:
        """Makes one call. `timeout` covers all of it. Calls share connections if `tls` is the same object."""
        try:
            url = URL(url)
            httpx_url = httpx.URL(str(url))
        except (ValueError, httpx.InvalidURL):
            return NoReply(INVALID_ADDRESS, may_have_arrived=False)
        request = httpx.Request(
            method,
            httpx_url,
            headers=httpx.Headers(headers, encoding="utf-8"),
            stream=httpx.ByteStream(body or b""),  # the transport adds Host and Content-Length
            extensions={OPTIONS: CallOptions(timeout, tls), TARGET: url.raw_path_qs.encode()},
        )
        try:
            response = await self._client.send(request, stream=True)
        except httpx.TransportError as error:
            return _no_reply(error)
        async with aclosing(response):
            content, whole = await _read_body(response.aiter_raw(), max_body)
        return Reply(response.status_code, response.extensions[_REPLY_HEADERS], content, whole)

    async def post_direct(
        self,
        url: URL,
        *,
        timeout: float,
        max_body: int,
        headers: Mapping[str, str],
        body: bytes,
        tls: ssl.SSLContext | None,
        max_silence: float | None = None,
    ) -> Reply | NoReply:
        """Like `request("POST", …)`, but calls the guarded transport without httpx's client in between.

        It is for webhook delivery alone, where that client's CPU time would limit the throughput.
        After the status line, a silence of `max_silence` seconds ends the reply.
        """
        options = CallOptions(timeout, tls, max_silence)
        try:
            response = await self._transport.send("POST", url, headers, body, options)
        except httpx.TransportError as error:
            return _no_reply(error)
        async with aclosing(response):
            content, whole = await _read_body(response, max_body)
        return Reply(response.status, response.headers, content, whole)


class _NullCookieJar(CookieJar):
    """Stores no cookies, because one client makes the calls of every company."""

    def extract_cookies(self, response: object, request: object) -> None:
        pass


async def _set_headers_aside(response: httpx.Response) -> None:
    """Response hook that keeps the headers for the `Reply`, then hides `Location` from httpx.

    httpx parses that header even when it follows no redirect, and a malformed one would cost us the reply.
    """
    response.extensions[_REPLY_HEADERS] = decode_headers(response.headers.raw)
    response.headers.pop("location", None)


def _no_reply(error: httpx.TransportError) -> NoReply:
    return NoReply(
        str(error),
        may_have_arrived=not isinstance(error, httpx.ConnectError),
        stale_connection=isinstance(error, StaleConnection),
    )


async def _read_body(chunks: AsyncIterable[bytes], max_body: int) -> tuple[bytes, bool]:
    """Returns at most `max_body` bytes, and whether they are the whole body."""
    body = bytearray()
    try:
        async for chunk in chunks:
            body += chunk
            if len(body) > max_body:
                return bytes(body[:max_body]), False
    except httpx.TransportError:
        return bytes(body), False
    return bytes(body), True
