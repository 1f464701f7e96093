"""Validates an ID token, as section 3.1.3.7 of OpenID Connect Core 1.0 requires."""

from datetime import datetime
from typing import cast

from joserfc import jwt
from joserfc.errors import ClaimError, JoseError
from joserfc.jwk import KeySet, KeySetSerialization
from joserfc.jws import JWSRegistry

from floorline_contracts.base import JsonObject

#: Only public-key signatures, so neither an unsigned token nor one keyed with a public value passes.
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512")
CLOCK_SKEW_SEC = 120
MAX_SUBJECT_LENGTH = 255

# joserfc raises these besides its own errors when a key or a header has the wrong shape.
_MALFORMED = (JoseError, ValueError, TypeError, KeyError, AttributeError, RecursionError)


class ProviderError(Exception):
    """The provider gave no usable answer. The message is for an admin, and holds no token or secret."""


def read_keys(jwks: JsonObject) -> KeySet:
    try:
        return KeySet.import_key_set(cast(KeySetSerialization, jwks))
    except _MALFORMED:
        raise ProviderError("The provider publishes no signing key that can be read.") from None


def validate_id_token(
    token: str, keys: KeySet, *, issuer: str, client_id: str, nonce: str, at: datetime
) -> JsonObject:
    """Returns the token's claims."""
    # Providers add header fields of their own.
    registry = JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
    try:
        claims = jwt.decode(token, keys, registry=registry).claims
    except _MALFORMED:
        raise ProviderError(
            f"The ID token is not signed with one of the provider's keys, by {', '.join(ALGORITHMS)}."
        ) from None
    audience = claims.get("aud")
    rules = jwt.JWTClaimsRegistry(
        now=int(at.timestamp()),
        leeway=CLOCK_SKEW_SEC,
        iss={"essential": True, "value": issuer},
        sub={"essential": True},
        aud={"essential": True, "value": client_id},
        azp={"essential": isinstance(audience, list) and len(audience) > 1, "value": client_id},
        nonce={"essential": True, "value": nonce},
        exp={"essential": True},
        iat={"essential": True},
    )
    try:
        rules.validate(claims)
    except ClaimError as error:
        advice = " Compare the two servers' clocks." if error.claim in ("exp", "iat", "nbf") else ""
        raise ProviderError(f"The ID token's claim {error.claim} is missing or wrong.{advice}") from None
    if len(claims["sub"]) > MAX_SUBJECT_LENGTH or not claims["sub"].isprintable():
        raise ProviderError(
            f"The ID token's claim sub is not up to {MAX_SUBJECT_LENGTH} printable characters."
        )
    return claims
