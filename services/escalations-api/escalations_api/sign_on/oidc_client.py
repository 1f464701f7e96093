"""The OpenID Connect relying party: the authorization code flow with PKCE, on the guarded transport.

Nothing is cached. Sign-ins are rare, and so a provider's new key or endpoint works at once.
"""

import base64
import json
import re
import secrets
from urllib.parse import quote_plus, urlencode

from pydantic import BaseModel, ValidationError

from escalations_api.domain.id_tokens import ProviderError, read_keys, validate_id_token
from escalations_api.domain.sign_on_attempts import SignOnAttempt
from escalations_api.domain.sign_on_claims import ProviderIdentity, needs_userinfo, read_identity
from escalations_api.sign_on.models import DISCOVERY_PATH, SignOn
from floorline_contracts.base import JsonObject, explain, now
from floorline_runtime.outbound.client import NoReply, Outbound
from floorline_runtime.outbound.guard import is_loopback_host
from floorline_runtime.vault import Vault

TIMEOUT_SEC = 10
MAX_RESPONSE_BYTES = 256 * 1024

_CLIENT_ERRORS = ("invalid_client", "unauthorized_client")


class OAuthError(ProviderError):
    """An error response of OAuth 2.0. Only its code is shown, since its description may quote a secret."""

    def __init__(self, endpoint: str, code: object) -> None:
        self.code = (
            code if isinstance(code, str) and re.fullmatch(r"\w{1,60}", code, re.ASCII) else "an error"
        )
        advice = " Check the client's id and secret." if self.code in _CLIENT_ERRORS else ""
        super().__init__(f"The provider's {endpoint} answered {self.code}.{advice}")


class _ProviderMetadata(BaseModel):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None
    authorization_response_iss_parameter_supported: bool | None = None


class OidcClient:
    """Its calls raise `ProviderError`."""

    def __init__(self, outbound: Outbound, vault: Vault) -> None:
        self._outbound = outbound
        self._vault = vault

    def check_url(self, text: str) -> None:
        """Raises ValueError unless the address may be trusted with a secret."""
        url = self._outbound.check_url(text)
        if url.scheme != "https" and not is_loopback_host(url.host or ""):
            raise ValueError("must begin with https://")

    async def authorization_url(self, provider: SignOn, attempt: SignOnAttempt, redirect_uri: str) -> str:
        endpoint = (await self._discover(provider)).authorization_endpoint
        query = {
            "response_type": "code",
            "client_id": provider.client_id,
            "redirect_uri": redirect_uri,
            "scope": " ".join(provider.scopes),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": attempt.code_challenge,
            "code_challenge_method": "S256",
        }
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    async def identify(
        self, provider: SignOn, attempt: SignOnAttempt, redirect_uri: str, answer: dict[str, str]
    ) -> ProviderIdentity:
        """`answer` is the query with which the provider sent the browser back."""
        if "error" in answer or "code" not in answer:
            raise OAuthError("sign-in page", answer.get("error"))
        metadata = await self._discover(provider)
        names_issuer = "iss" in answer or metadata.authorization_response_iss_parameter_supported
        if names_issuer and answer.get("iss") != provider.issuer:  # RFC 9207
            raise ProviderError("The answer came from another provider than the one that was asked.")
        tokens = await self._redeem(provider, metadata, answer["code"], attempt.code_verifier, redirect_uri)
        claims = validate_id_token(
            _token_in(tokens, "id_token"),
            read_keys(await self._call("key set", metadata.jwks_uri)),
            issuer=provider.issuer,
            client_id=provider.client_id,
            nonce=attempt.nonce,
            at=now(),
        )
        userinfo = None
        if metadata.userinfo_endpoint and needs_userinfo(claims, provider.groups_claim):
            bearer = {"Authorization": f"Bearer {_token_in(tokens, 'access_token')}"}
            userinfo = await self._call("userinfo endpoint", metadata.userinfo_endpoint, bearer)
        return read_identity(claims, userinfo, provider.groups_claim)

    async def check(self, provider: SignOn) -> None:
        """Tries the client's secret with a made-up code, which most providers judge after the secret."""
        metadata = await self._discover(provider)
        read_keys(await self._call("key set", metadata.jwks_uri))
        try:
            await self._redeem(provider, metadata, "check", secrets.token_urlsafe(32), provider.issuer)
        except OAuthError as error:
            if error.code in _CLIENT_ERRORS:
                raise

    async def _discover(self, provider: SignOn) -> _ProviderMetadata:
        document = await self._call("discovery document", provider.issuer.rstrip("/") + DISCOVERY_PATH)
        try:
            metadata = _ProviderMetadata.model_validate(document)
        except ValidationError as error:
            raise ProviderError(f"The provider's discovery document is wrong: {explain(error)}.") from None
        if metadata.issuer != provider.issuer:
            raise ProviderError(
                f"The provider calls itself {metadata.issuer[:500]!a}. Give that as the issuer."
            )
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint"):
            try:
                if (url := getattr(metadata, name)) is not None:
                    self.check_url(url)
            except ValueError as error:
                raise ProviderError(f"The provider's {name} cannot be used: {error}.") from None
        return metadata

    async def _redeem(
        self, provider: SignOn, metadata: _ProviderMetadata, code: str, verifier: str, redirect_uri: str
    ) -> JsonObject:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "code_verifier": verifier,
            "redirect_uri": redirect_uri,
        }
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        secret = self._vault.open(provider.sealed_client_secret)
        methods = metadata.token_endpoint_auth_methods_supported
        if methods and "client_secret_basic" not in methods:
            form |= {"client_id": provider.client_id, "client_secret": secret}
        else:
            pair = f"{quote_plus(provider.client_id)}:{quote_plus(secret)}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        return await self._call("token endpoint", metadata.token_endpoint, headers, urlencode(form).encode())

    async def _call(
        self, endpoint: str, url: str, headers: dict[str, str] | None = None, body: bytes | None = None
    ) -> JsonObject:
        reply = await self._outbound.request(
            "POST" if body else "GET",
            url,
            timeout=TIMEOUT_SEC,
            max_body=MAX_RESPONSE_BYTES,
            headers={"Accept": "application/json"} | (headers or {}),
            body=body,
        )
        if isinstance(reply, NoReply):
            raise ProviderError(f"The provider's {endpoint} did not answer: {reply.reason}.")
        if not reply.whole:
            raise ProviderError(
                f"The answer of the provider's {endpoint} broke off, or is over {MAX_RESPONSE_BYTES:,} bytes."
            )
        try:
            document = json.loads(reply.body)
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict):
            raise ProviderError(f"The provider's {endpoint} answered {reply.status}, with no JSON object.")
        if reply.status != 200:
            raise OAuthError(endpoint, document.get("error"))
        return document


def _token_in(response: JsonObject, name: str) -> str:
    token = response.get(name)
    if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
        raise ProviderError(f"The provider's token endpoint gave no {name}.")
    return token
