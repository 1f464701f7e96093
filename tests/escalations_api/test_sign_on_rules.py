"""The rules of single sign-on that need no server: ID tokens, attempts and claims."""

from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet, OctKey
from joserfc.util import json_b64encode

from escalations_api.domain.id_tokens import ProviderError, read_keys, validate_id_token
from escalations_api.domain.sign_on_attempts import SignOnAttempt
from escalations_api.domain.sign_on_claims import account_names, needs_userinfo, read_identity

AT = datetime(2026, 3, 8, tzinfo=UTC)
NOW = int(AT.timestamp())
ISSUER = "https://login.example"
KEY = ECKey.generate_key(parameters={"kid": "one"})
CLAIMS = {"iss": ISSUER, "sub": "7", "aud": "floorline", "nonce": "n", "iat": NOW, "exp": NOW + 60}


def signed(key=KEY, algorithm="ES256", **changes):
    claims = {name: value for name, value in (CLAIMS | changes).items() if value is not None}
    return jwt.encode({"alg": algorithm, "kid": "one"}, claims, key)


def validate(token, keys=None):
    keys = keys or read_keys({"keys": [{"kty": "unheard-of"}, KEY.as_dict()]})
    return validate_id_token(token, keys, issuer=ISSUER, client_id="floorline", nonce="n", at=AT)


@pytest.mark.parametrize(
    "changes",
    [{}, {"aud": ["floorline"]}, {"aud": ["floorline", "api"], "azp": "floorline"}, {"iat": NOW + 90}],
)
def test_a_right_token_gives_its_claims(changes):
    assert validate(signed(**changes)) == CLAIMS | changes


@pytest.mark.parametrize(
    ("changes", "claim"),
    [
        *(({name: None}, name) for name in CLAIMS),
        ({"iss": f"{ISSUER}/"}, "iss"),
        ({"aud": "other"}, "aud"),
        ({"aud": ["floorline", "api"]}, "azp"),
        ({"azp": "other"}, "azp"),
        ({"nonce": "of another attempt"}, "nonce"),
        ({"exp": NOW - 121}, "exp"),
        ({"exp": "tomorrow"}, "exp"),
        ({"iat": NOW + 121}, "iat"),
        ({"nbf": NOW + 121}, "nbf"),
        *(({"sub": subject}, "sub") for subject in ("", 7, "a\0", "a" * 256)),
    ],
)
def test_a_missing_or_wrong_claim_is_named(changes, claim):
    with pytest.raises(ProviderError, match=f"claim {claim} "):
        validate(signed(**changes))


def test_only_a_signature_by_the_providers_private_key_passes():
    unsigned = b".".join(
        [json_b64encode({"alg": "none", "kid": "one"}), json_b64encode(CLAIMS), b""]
    ).decode()
    for token in (unsigned, signed(ECKey.generate_key()), "", "a.b.c", "W10.W10.W10"):
        with pytest.raises(ProviderError, match="not signed"):
            validate(token)
    published = OctKey.generate_key(parameters={"kid": "one"})
    with pytest.raises(ProviderError, match="not signed"):
        validate(signed(published, "HS256"), KeySet([published]))


@pytest.mark.parametrize("jwks", [{}, {"keys": []}, {"keys": 1}, {"keys": [1]}, {"keys": [{"kty": "RSA"}]}])
def test_a_key_set_without_a_key_is_named(jwks):
    with pytest.raises(ProviderError, match="no signing key"):
        read_keys(jwks)


def test_an_attempt_is_resumed_only_by_its_browser_for_its_client_and_in_time():
    attempt, other = (SignOnAttempt.begin("key", "client", "/trace?q=é.1", AT) for _ in range(2))
    assert SignOnAttempt.resume("key", "client", attempt.state, AT + timedelta(minutes=14)) == attempt
    assert len({each for one in (attempt, other) for each in (one.state, one.nonce, one.code_verifier)}) == 6
    for arguments in [
        ("another key", "client", attempt.state, AT),
        ("key", "another client", attempt.state, AT),
        ("key", "client", attempt.state, AT + timedelta(minutes=15)),
        ("key", "client", f"x{attempt.state}", AT),
        ("key", "client", "ñ", AT),
        ("", "client", SignOnAttempt.begin("", "client", "/", AT).state, AT),
    ]:
        assert SignOnAttempt.resume(*arguments) is None


@pytest.mark.parametrize(
    ("claim", "claims", "groups"),
    [
        ("groups", {"groups": ["b", "a", "a", 7, "\0"]}, ["7", "a", "b"]),
        ("groups", {"groups": "Sales, Europe"}, ["Sales, Europe"]),
        ("groups", {}, []),
        ("realm_access.roles", {"realm_access": {"roles": ["a"]}}, ["a"]),
        ("realm_access.roles", {"realm_access": "a"}, []),
        ("https://acme.example/groups", {"https://acme.example/groups": ["a"]}, ["a"]),
    ],
)
def test_groups_are_read_as_providers_send_them(claim, claims, groups):
    assert read_identity({"sub": "7"} | claims, None, claim).groups == groups
    assert read_identity({"sub": "7"}, {"sub": "7"} | claims, claim).groups == groups


def test_an_empty_list_in_the_id_token_outranks_userinfo():
    token = {"sub": "7", "name": "Ana", "groups": []}
    assert not needs_userinfo(token, "groups")
    assert read_identity(token, {"sub": "7", "groups": ["IT"]}, "groups").groups == []


@pytest.mark.parametrize(
    ("claims", "userinfo", "cause"),
    [
        ({}, {"sub": "8", "groups": ["IT"]}, "somebody else"),
        ({"_claim_names": {"groups": "src1"}}, None, "too many"),
        ({"groups": [{"id": "IT"}]}, None, "not a list of groups"),
    ],
)
def test_groups_that_cannot_be_known_are_an_error(claims, userinfo, cause):
    with pytest.raises(ProviderError, match=cause):
        read_identity({"sub": "7"} | claims, userinfo, "groups")


def test_names_and_addresses_are_made_fit_for_an_account():
    untidy = {"sub": "7", "preferred_username": 5, "name": " Ana\n\0Lima " + "a" * 300, "email": "none"}
    person = read_identity(untidy, None, "groups")
    assert (person.name, person.full_name, person.email) == ("none", "Ana Lima " + "a" * 181, None)
    unverified = {"sub": "7", "email": "ana@acme.example", "email_verified": False}
    assert read_identity(unverified, None, "groups").email is None
    assert list(islice(account_names("ana"), 2)) == ["ana", "ana-2"]
    assert next(account_names("Floorline")) == "Floorline-2"
