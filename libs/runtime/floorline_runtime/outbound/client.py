"""One HTTP call, bounded in time and size. It follows no redirect and never repeats a POST by itself."""

import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

from floorline_runtime.outbound.guard import AddressRefused, check_address, check_url

_CONNECT_SEC = 10
# Below the 5 s after which common servers drop an idle connection, so a call rarely meets a stale one.
_KEEP_ALIVE_SEC = 3
_NEVER_LEFT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
    whole: bool  # False if the body was longer than asked for, or broke off


@dataclass(frozen=True)
class NoReply:
    reason: str
    may_have_arrived: bool  # False only if no connection was made


class Outbound:
    def __init__(self, *, allow_loopback: bool, resolver: AbstractResolver | None = None) -> None:
        self._allow_loopback = allow_loopback
        self._resolver = resolver

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,  # a shared limit would let hung receivers starve the others
                keepalive_timeout=_KEEP_ALIVE_SEC,
                resolver=self._resolver,
                socket_factory=self._guarded_socket,
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            headers={"User-Agent": "Floorline", "Accept-Encoding": "identity"},
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def check_url(self, url: str) -> URL:
        return check_url(url, allow_loopback=self._allow_loopback)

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
        """`timeout` is for the whole call. Connections are reused for as long as `tls` is the same object."""
        # Connecting gets less than the whole, so that "never left" can be told from "no answer".
        limits = aiohttp.ClientTimeout(
            total=timeout, connect=min(_CONNECT_SEC, 0.8 * timeout), ceil_threshold=float("inf")
        )
        try:
            response = await self._session.request(
                method,
                url,
                headers=headers,
                data=body,
                timeout=limits,
                allow_redirects=False,
                ssl=tls or True,
            )
        except _NEVER_LEFT as error:
            return NoReply(_why_not_connected(error), may_have_arrived=False)
        except TimeoutError:
            return NoReply(f"no answer within {timeout:g} s", may_have_arrived=True)
        except aiohttp.ClientResponseError:
            return NoReply("the answer was not HTTP", may_have_arrived=True)
        except aiohttp.ClientError as error:
            return NoReply(f"the connection was lost ({type(error).__name__})", may_have_arrived=True)
        async with response:
            return await _read(response, max_body)

    def _guarded_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        """Sees the very address that is about to be dialled, whatever its name resolved to before."""
        family, kind, protocol, _, endpoint = address
        check_address(str(endpoint[0]), allow_loopback=self._allow_loopback)
        return socket.socket(family, kind, protocol)


async def _read(response: aiohttp.ClientResponse, most: int) -> Reply:
    body = bytearray()
    try:
        while len(body) <= most and (chunk := await response.content.read(most + 1 - len(body))):
            body += chunk
        whole = len(body) <= most
    except (TimeoutError, aiohttp.ClientError):
        whole = False
    return Reply(response.status, response.headers, bytes(body[:most]), whole)


def _why_not_connected(error: Exception) -> str:
    if isinstance(error, aiohttp.InvalidURL):
        return "the address is not valid"
    if not isinstance(error, aiohttp.ClientConnectorError):
        return "could not connect in time"
    if isinstance(error.os_error, AddressRefused):
        return str(error.os_error)
    return f"could not connect to {error.host}:{error.port} ({error.os_error})"
