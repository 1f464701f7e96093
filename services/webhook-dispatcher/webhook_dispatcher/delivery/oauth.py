"""Access tokens by the OAuth2 client credentials grant (RFC 6749, section 4.4)."""

import asyncio
import base64
import functools
import ssl
import time
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote_plus, urlencode

import msgspec

from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from webhook_dispatcher.webhooks.models import OAuthClient

_MAX_ANSWER_BYTES = 64 * 1024
_RENEW_AT = 0.9  # of a token's life


class NoToken(Exception):
    """Its message is fit for the communication log."""


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[ -~]+\Z")]
    expires_in: float | None = None


class _Refusal(msgspec.Struct):
    error: Annotated[str, msgspec.Meta(pattern=r"\A[a-z_]{1,60}\Z")]


class TokenSource:
    def __init__(self, outbound: Outbound, client: OAuthClient, secret: str) -> None:
        self._outbound = outbound
        self._client = client
        self._secret = secret
        self._token = ""
        self._good_until = 0.0
        self._fetching = asyncio.Lock()

    async def get(self, timeout: float, tls: ssl.SSLContext | None) -> str:
        try:
            async with asyncio.timeout(timeout), self._fetching:
                if time.monotonic() >= self._good_until:
                    asked = time.monotonic()
                    grant = _grant_in(await self._ask(timeout, tls))
                    self._token = grant.access_token
                    self._good_until = asked + _RENEW_AT * (grant.expires_in or 3600)
                return self._token
        except TimeoutError:
            raise NoToken(f"no answer within {timeout:g} s") from None

    def forget(self, token: str) -> None:
        if token == self._token:
            self._good_until = 0.0

    async def _ask(self, timeout: float, tls: ssl.SSLContext | None) -> Reply | NoReply:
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
            max_body=_MAX_ANSWER_BYTES,
            headers=headers,
            body=body,
            tls=tls,
        )


@functools.lru_cache(maxsize=2000)
def token_source(_webhook_id: str, outbound: Outbound, client: OAuthClient, secret: str) -> TokenSource:
    """A token outlives its webhook's lane, since token endpoints often ration them."""
    return TokenSource(outbound, client, secret)


def _grant_in(reply: Reply | NoReply) -> _Grant:
    """The body itself is never quoted: it may hold a token."""
    if isinstance(reply, NoReply):
        raise NoToken(reply.reason)
    unreadable = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
    with suppress(*unreadable):
        return msgspec.json.decode(reply.body, type=_Grant, strict=False)
    cause = "and no access_token"
    with suppress(*unreadable):
        cause = f"({msgspec.json.decode(reply.body, type=_Refusal).error})"
    raise NoToken(f"the token endpoint answered {reply.status} {cause}")
