"""The httpx transport for all outbound calls, built on aiohttp's connection pool.

aiohttp's socket factory lets the address guard check the address that is really dialled, and its pool does
not slow down with the number of open connections, as httpx's own does.
"""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from ipaddress import ip_address
from typing import TypeAlias

import aiohttp
import httpx
from aiohttp.abc import AbstractResolver
from yarl import URL

from floorline_runtime.outbound.connections import RecordingConnector, expected_response
from floorline_runtime.outbound.guard import AddressRefused, Networks, check_address
from floorline_runtime.outbound.own_networks import OwnNetworks
from floorline_runtime.outbound.proxy import ForwardProxy
from floorline_runtime.outbound.raw_response import RawResponse
from floorline_runtime.outbound.responses import MalformedResponse, ResponseStream
from floorline_runtime.outbound.tls import client_context, describe_tls_error

Resolver: TypeAlias = AbstractResolver

#: The httpx request extension that holds a call's `CallOptions`.
OPTIONS = "floorline.options"
#: httpx's standard extension for a path and query that must be sent byte for byte.
TARGET = "target"

INVALID_ADDRESS = "the address is not valid"

_MAX_CONNECT_SEC = 10
_MAX_RESOLVE_SEC = 2
# Below the 5 s after which common servers drop an idle connection, so a call rarely meets a stale one.
_KEEP_ALIVE_SEC = 3


@dataclass(frozen=True, slots=True)
class CallOptions:
    timeout: float  # seconds for the whole call, from connecting to the last byte of the body
    tls: ssl.SSLContext | None  # None verifies against the system's certificate authorities
    max_silence: float | None = None  # seconds to wait for more of a response whose status line has come


class StaleConnection(httpx.ReadError):
    """A reused connection ended without an answer. Usually the server had closed it before the request."""


class GuardedTransport(httpx.AsyncBaseTransport):
    """Sends each request once, and only to an address that the guard allows.

    Failures are `httpx.TransportError`s whose text is fit to show to a user. `httpx.ConnectError` is raised
    only if no connection was made, so it proves that the request never left.
    """

    def __init__(
        self,
        *,
        allow_loopback: bool,
        own: OwnNetworks,
        proxy: ForwardProxy | None = None,
        resolver: Resolver | None = None,
    ) -> None:
        self._allow_loopback = allow_loopback
        self._own = own
        self._proxy = proxy
        self._resolver = resolver or aiohttp.ThreadedResolver()
        self._direct = _new_session(
            self._resolver, socket_factory=partial(self._guarded_socket, own.networks)
        )
        # The socket factory is not told the host's name, so the allowed containers have a pool of their own.
        self._to_containers = _new_session(self._resolver, socket_factory=partial(self._guarded_socket, ()))
        # The proxy's own address is the operator's setting, so it is not guarded: it may be on this machine.
        self._proxied = _new_session(self._resolver, proxy=proxy.url) if proxy else None

    @cached_property
    def _default_tls(self) -> ssl.SSLContext:
        return client_context()

    async def aclose(self) -> None:
        await self._direct.close()
        await self._to_containers.close()
        if self._proxied:
            await self._proxied.close()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
        target: bytes = request.extensions.get(TARGET, request.url.raw_path)
        response = await self.send(
            request.method,
            URL(origin + target.decode(), encoded=True),
            [(name.decode(), value.decode()) for name, value in request.headers.raw],
            await request.aread() or None,
            request.extensions[OPTIONS],
        )
        return httpx.Response(response.status, headers=response.raw_headers, stream=response)

    async def send(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str] | Iterable[tuple[str, str]],
        body: bytes | None,
        options: CallOptions,
    ) -> ResponseStream | MalformedResponse:
        """Once a status line has come, it is returned whatever follows it."""
        raw = RawResponse(options.max_silence)
        expectation = expected_response.set(raw)
        try:
            return await self._send(method, url, headers, body, options)
        except httpx.TransportError as error:
            if raw.status is not None:
                return MalformedResponse(raw.status, raw)
            if raw.connection_reused and isinstance(error, httpx.ReadError):
                raise StaleConnection(str(error)) from error
            raise
        finally:
            expected_response.reset(expectation)

    async def _send(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str] | Iterable[tuple[str, str]],
        body: bytes | None,
        options: CallOptions,
    ) -> ResponseStream:
        session, seconds = self._direct, options.timeout
        if url.raw_host in self._own.allowed_hosts:
            session = self._to_containers
        elif self._proxied and self._proxy and self._proxy.is_used_for(url.raw_host or ""):
            started = time.monotonic()
            await self._check_proxied_target(url, min(_MAX_RESOLVE_SEC, seconds / 2))
            session, seconds = self._proxied, max(seconds - (time.monotonic() - started), seconds / 2)
        try:
            response = await session.request(
                method,
                url,
                headers=headers,
                data=body,
                timeout=_client_timeout(seconds),
                allow_redirects=False,
                middlewares=() if method == "POST" else None,  # aiohttp never resends a POST
                ssl=options.tls or (self._default_tls if url.scheme == "https" else True),
            )
        except aiohttp.ClientError as error:
            raise _as_httpx_error(error) from error
        except TimeoutError as error:
            raise httpx.ReadTimeout(f"no answer within {options.timeout:g} s") from error
        return ResponseStream(response)

    def _guarded_socket(self, own_networks: Networks, address: aiohttp.AddrInfoType) -> socket.socket:
        """The socket factory. It runs after name resolution, so DNS rebinding cannot get past the guard."""
        family, kind, protocol, _, endpoint = address
        check_address(str(endpoint[0]), allow_loopback=self._allow_loopback, own_networks=own_networks)
        return socket.socket(family, kind, protocol)

    async def _check_proxied_target(self, url: URL, timeout: float) -> None:
        """The guard for a call whose socket the proxy opens. It checks every address that the host has here.

        A plant's DNS may not know outside names. HTTPS goes ahead then, since only a server with a trusted
        certificate for the name gets the request.
        """
        host = url.raw_host or ""
        try:
            addresses = [str(ip_address(host))]
        except ValueError:
            try:
                async with asyncio.timeout(timeout):
                    found = await self._resolver.resolve(host, url.port or 0, socket.AF_UNSPEC)
            except (OSError, UnicodeError):
                found = []
            addresses = [each["host"] for each in found]
        if not addresses and url.scheme != "https":
            raise httpx.ConnectError(
                f"{host} cannot be resolved here, so its address cannot be checked. Use https"
            )
        try:
            for address in addresses:
                check_address(address, allow_loopback=self._allow_loopback, own_networks=self._own.networks)
        except AddressRefused as refusal:
            raise httpx.ConnectError(str(refusal)) from None


@lru_cache(maxsize=64)
def _client_timeout(seconds: float) -> aiohttp.ClientTimeout:
    """Connecting must time out before the whole call does, to tell "never left" from "no answer"."""
    return aiohttp.ClientTimeout(
        total=seconds,
        connect=min(_MAX_CONNECT_SEC, 0.8 * seconds),
        ceil_threshold=float("inf"),  # aiohttp would round longer timeouts up to a whole second
    )


def _new_session(
    resolver: Resolver, *, socket_factory: aiohttp.SocketFactoryType | None = None, proxy: URL | None = None
) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=RecordingConnector(
            limit=0,  # a shared limit would let hung receivers starve the others
            keepalive_timeout=_KEEP_ALIVE_SEC,
            resolver=resolver,
            socket_factory=socket_factory,
        ),
        proxy=proxy,
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        headers={"User-Agent": "Floorline", "Accept-Encoding": "identity"},
        middlewares=(_prevent_retry,),
    )


async def _prevent_retry(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Middleware that hides a lost connection from aiohttp, which would resend a GET, PUT or DELETE.

    If that second attempt failed to connect, a request that had arrived would be reported as never sent.
    """
    try:
        return await handler(request)
    except aiohttp.ClientError as error:
        raise _as_httpx_error(error) from error


def _cause(error: OSError) -> str:
    """The system's words, without Python's "[Errno 111]"."""
    if isinstance(error, ssl.SSLError):
        return describe_tls_error(error)
    if not error.errno:
        return str(error)
    return str(error.strerror) if isinstance(error, socket.gaierror) else os.strerror(error.errno)


def _as_httpx_error(error: aiohttp.ClientError) -> httpx.TransportError:
    match error:
        case aiohttp.InvalidURL():
            return httpx.ConnectError(INVALID_ADDRESS)
        case aiohttp.ConnectionTimeoutError():
            return httpx.ConnectError("could not connect in time")
        case aiohttp.ClientConnectorError(os_error=AddressRefused() as refusal):
            return httpx.ConnectError(str(refusal))
        case aiohttp.ClientProxyConnectionError():
            return httpx.ConnectError(f"could not connect to the proxy ({_cause(error.os_error)})")
        case aiohttp.ClientHttpProxyError():
            return httpx.ConnectError(f"the proxy opened no tunnel (HTTP {error.status})")
        case aiohttp.ClientConnectorError():
            return httpx.ConnectError(
                f"could not connect to {error.host}:{error.port} ({_cause(error.os_error)})"
            )
        case aiohttp.ClientResponseError():
            return httpx.RemoteProtocolError("the answer was not HTTP")
        case _:
            return httpx.ReadError("the connection was lost")
