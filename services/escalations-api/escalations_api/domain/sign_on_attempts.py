"""The `state`, `nonce` and PKCE verifier of one OpenID Connect sign-in.

All three are derived from a random key in the browser's cookie. So nothing is stored for a visitor who has
not signed in, any replica can take the callback, and several tabs can sign in at once.
"""

import base64
import hashlib
import hmac
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

ATTEMPT_LIFETIME = timedelta(minutes=15)


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _sign(browser_key: str, *parts: str) -> str:
    return _encode(hmac.digest(browser_key.encode(), "\n".join(parts).encode(), "sha256"))


@dataclass(frozen=True)
class SignOnAttempt:
    browser_key: str
    state: str
    #: The dashboard's address that the person asked for.
    destination: str

    @classmethod
    def begin(cls, browser_key: str, client: str, destination: str, at: datetime) -> Self:
        """`client` identifies the company and its registration at the provider."""
        expires = int((at + ATTEMPT_LIFETIME).timestamp())
        content = f"{secrets.token_urlsafe(12)}.{expires}.{_encode(destination.encode())}"
        return cls(browser_key, f"{content}.{_sign(browser_key, 'state', client, content)}", destination)

    @classmethod
    def resume(cls, browser_key: str, client: str, state: str, at: datetime) -> Self | None:
        """None unless this browser began the attempt, for this client, and it has not expired."""
        content, _, signature = state.rpartition(".")
        expected = _sign(browser_key, "state", client, content)
        if not browser_key or not hmac.compare_digest(signature.encode(), expected.encode()):
            return None
        try:  # a visitor knows their own key, and so can sign anything
            _, expires, destination = content.split(".")
            attempt = cls(browser_key, state, base64.urlsafe_b64decode(destination + "==").decode())
            return attempt if at.timestamp() < int(expires) else None
        except ValueError:
            return None

    @property
    def nonce(self) -> str:
        return _sign(self.browser_key, "nonce", self.state)

    @property
    def code_verifier(self) -> str:
        return _sign(self.browser_key, "verifier", self.state)

    @property
    def code_challenge(self) -> str:
        """By the method S256 of RFC 7636."""
        return _encode(hashlib.sha256(self.code_verifier.encode()).digest())
