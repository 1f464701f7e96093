"""Splits what a user wrote into what can be read back and what cannot, and applies changes to both."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, ValidationError, create_model
from yarl import URL

from floorline_contracts.base import Input, JsonObject, duration, explain, place
from floorline_runtime.problems import Invalid
from webhook_dispatcher.delivery.signing import new_secret
from webhook_dispatcher.webhooks.models import (
    PLAIN_HEADERS,
    Credentials,
    HeaderName,
    HeaderValue,
    NewWebhook,
    OldSecret,
    Rotation,
    Setup,
)

#: Changing one of these may cure what is failing, so it ends the wait for the next attempt.
CURES = frozenset(
    {"url", "headers", "oauth", "tls", "payload", "timeoutSec", "retryDelaySec", "maxRetryDelaySec"}
)

_MOST_OLD_SECRETS = 4
_SECRET_FIELDS: dict[str, Any] = {"headers": True, "oauth": {"client_secret"}, "tls": {"key"}}


class _Change(Input):
    headers: dict[HeaderName, HeaderValue | None] = Field({}, description="A null removes that header")
    oauth: JsonObject | None = Field(None, description="Any of its fields, or null to remove it")
    tls: JsonObject | None = Field(None, description="Any of its fields, or null to remove it")


_OPTIONAL: dict[str, Any] = {
    name: (Annotated[field.annotation, *field.metadata, Field(description=field.description)], None)
    for name, field in NewWebhook.model_fields.items()
    if name not in _Change.model_fields
}
WebhookChange = create_model("WebhookChange", __base__=_Change, **_OPTIONAL)


def split(given: NewWebhook, before: Credentials | None = None) -> tuple[Setup, Credentials]:
    if given.oauth and "authorization" in map(str.lower, given.headers):
        raise Invalid("`oauth` sets the Authorization header. Remove one of the two.", field="headers")
    credentials = Credentials(
        secret=before.secret if before else new_secret(),
        old_secrets=before.old_secrets if before else [],
        headers=_merged_headers({}, given.headers),
        client_secret=given.oauth.client_secret if given.oauth else None,
        tls_key=given.tls.key if given.tls else None,
    )
    return Setup.model_validate(given.model_dump(exclude=_SECRET_FIELDS)), credentials


def changed(setup: Setup, credentials: Credentials, change: JsonObject) -> NewWebhook:
    """Headers, `oauth` and `tls` are merged, since their secrets cannot be read and sent back."""
    whole = setup.model_dump()
    for part, secret in (
        ("oauth", {"clientSecret": credentials.client_secret}),
        ("tls", {"key": credentials.tls_key}),
    ):
        kept = whole[part] and whole[part] | secret
        given = change.get(part, kept)
        change = change | {part: given if given is None else (kept or {}) | given}
    headers = _merged_headers(credentials.headers, change.get("headers", {}))
    try:
        return NewWebhook.model_validate(whole | change | {"headers": headers})
    except ValidationError as error:
        raise Invalid(explain(error), field=place(error.errors()[0]["loc"])) from None


def check_no_secret_moves(before: Setup, after: NewWebhook, change: JsonObject) -> None:
    """Or whoever may edit a webhook could read its secrets, by pointing it at a server of their own."""
    moved = _server(before.url) != _server(after.url)
    given = {name.lower() for name in change.get("headers", {})}
    kept = [name for name in after.headers if name.lower() not in (*given, *PLAIN_HEADERS)]
    if moved and kept:
        raise Invalid(
            f"headers: stored values do not go to a new host. Give again, or remove: {', '.join(kept)}.",
            code="secret-needed",
            field="headers",
        )
    if (
        before.oauth
        and after.oauth
        and "clientSecret" not in change.get("oauth", {})
        and (moved or _server(before.oauth.token_url) != _server(after.oauth.token_url))
    ):
        raise Invalid(
            "oauth.clientSecret: the stored one is not used with a new host. Give it again.",
            code="secret-needed",
            field="oauth.clientSecret",
        )


def _server(url: str) -> tuple[str, str | None]:
    return URL(url).scheme, URL(url).host


def rotated(credentials: Credentials, rotation: Rotation, now: datetime) -> Credentials:
    until = now + duration(rotation.overlap) if rotation.overlap else now
    older = [OldSecret(secret=credentials.secret, until=until), *credentials.old_secrets]
    kept = [OldSecret(secret=old.secret, until=min(old.until, until)) for old in older]
    still_good = [old for old in kept if old.until > now][:_MOST_OLD_SECRETS]
    return credentials.model_copy(update={"secret": new_secret(), "old_secrets": still_good})


def _merged_headers(headers: Mapping[str, str], change: Mapping[str, str | None]) -> dict[str, str]:
    latest = {name.lower(): (name, value) for name, value in (*headers.items(), *change.items())}
    return {name: value for name, value in latest.values() if value is not None}
