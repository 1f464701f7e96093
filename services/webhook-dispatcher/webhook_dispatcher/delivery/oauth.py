"""Access tokens by the OAuth2 client credentials grant (RFC 6749, section 4.4)."""

import asyncio
import base64
import functools
import json
import ssl
import time
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote_plus, urlencode

import msgspec

from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from webhook_dispatcher.domain.webhooks import OAuthClient

_MAX_RESPONSE_BYTES = 64 * 1024
_RENEW_AT_FRACTION = 0.9  # of a token's life


class NoToken(Exception):
    """No access token could be had. The message has no secret, so it can go in the communication log."""


class _TokenResponse(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[ -~]+\Z")]
    expires_in: float | None = None


class _ErrorResponse(msgspec.Struct):
    error: Annotated[str, msgspec.Meta(pattern=r"\A[a-z_]{1,60}\Z")]


class TokenSource:
    """Caches one client's access token, and renews it shortly before it expires."""

    def __init__(self, outbound: Outbound, client: OAuthClient, secret: str) -> None:
        self._outbound = outbound
        self._client = client
        self._secret = secret
        self._token = ""
        self._renew_at = 0.0
        self._fetching = asyncio.Lock()

    async def get(self, timeout: float, tls: ssl.SSLContext | None) -> str:
        try:
            async with asyncio.timeout(timeout), self._fetching:
                if time.monotonic() >= self._renew_at:
                    requested_at = time.monotonic()
                    response = _parse_token(await self._request_token(timeout, tls))
                    self._token = response.access_token
                    self._renew_at = requested_at + _RENEW_AT_FRACTION * (response.expires_in or 3600)
                return self._token
        except TimeoutError:
            raise NoToken(f"no answer within {timeout:g} s") from None

    def invalidate(self, token: str) -> None:
        if token == self._token:
            self._renew_at = 0.0

    async def _request_token(self, timeout: float, tls: ssl.SSLContext | None) -> Reply | NoReply:
        client = self._client
        form = {"grant_type": "client_credentials", "scope": client.scope, "audience": client.audience}
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        if client.send_in == "body":
            form |= {"client_id": client.client_id, "client_secret": self._secret}
        else:
            pair = f"{quote_plus(client.client_id)}:{quote_plus(self._secret)}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        body = urlencode({name: value for name, value in form.items() if value}).encode()
        return await self._outbound.request(
            "POST",
            client.token_url,
            timeout=timeout,
            max_body=_MAX_RESPONSE_BYTES,
            headers=headers,
            body=body,
            tls=tls,
        )


@functools.lru_cache(maxsize=2000)
def token_source(_webhook_id: str, outbound: Outbound, client: OAuthClient, secret: str) -> TokenSource:
    """Cached, so that a token outlives its webhook's lane: token endpoints are often rate-limited."""
    return TokenSource(outbound, client, secret)


def _parse_token(reply: Reply | NoReply) -> _TokenResponse:
    """Parses the token endpoint's reply. Errors never quote the body, which may contain a token."""
    if isinstance(reply, NoReply):
        raise NoToken(reply.reason)
    unreadable = (msgspec.DecodeError, RecursionError)
    with suppress(*unreadable):
        return msgspec.json.decode(_as_text(reply.body), type=_TokenResponse, strict=False)
    cause = "and no access_token"
    with suppress(*unreadable):
        cause = f"({msgspec.json.decode(_as_text(reply.body), type=_ErrorResponse).error})"
    raise NoToken(f"the token endpoint answered {reply.status} {cause}")


def _as_text(body: bytes) -> str:
    """Allows for a byte order mark, UTF-16, padding with NUL, and stray bytes in the fields not read."""
    return body.decode(json.detect_encoding(body), errors="replace").strip("\0")
