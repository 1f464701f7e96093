"""Applies a user's changes to a webhook's configuration and credentials."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, ValidationError, create_model
from yarl import URL

from floorline_contracts.base import Input, JsonObject, duration, explain, place
from floorline_runtime.problems import Invalid
from webhook_dispatcher.domain.signing import new_secret
from webhook_dispatcher.domain.webhooks import (
    PLAIN_HEADERS,
    Credentials,
    HeaderName,
    HeaderValue,
    NewWebhook,
    OldSecret,
    Rotation,
    StoredWebhook,
    WebhookConfig,
)

#: Changing one of these fields may fix a failing delivery, so it cancels the current retry delay.
RETRY_AT_ONCE_FIELDS = frozenset(
    {"url", "headers", "oauth", "tls", "payload", "timeoutSec", "retryDelaySec", "maxRetryDelaySec"}
)

_MAX_OLD_SECRETS = 4
_SECRET_FIELDS: dict[str, Any] = {"headers": True, "oauth": {"client_secret"}, "tls": {"key"}}


class _MergedFields(Input):
    headers: dict[HeaderName, HeaderValue | None] = Field({}, description="A null removes that header")
    oauth: JsonObject | None = Field(None, description="Any of its fields, or null to remove it")
    tls: JsonObject | None = Field(None, description="Any of its fields, or null to remove it")


_OPTIONAL: dict[str, Any] = {
    name: (Annotated[field.annotation, *field.metadata, Field(description=field.description)], None)
    for name, field in NewWebhook.model_fields.items()
    if name not in _MergedFields.model_fields
}
WebhookChange = create_model("WebhookChange", __base__=_MergedFields, **_OPTIONAL)


def split_secrets(
    webhook: NewWebhook, before: Credentials | None = None
) -> tuple[WebhookConfig, Credentials]:
    """Separates the secrets from the rest. The signing secrets are kept from `before`, or else generated."""
    if webhook.oauth and "authorization" in map(str.lower, webhook.headers):
        raise Invalid("`oauth` sets the Authorization header. Remove one of the two.", field="headers")
    credentials = Credentials(
        secret=before.secret if before else new_secret(),
        old_secrets=before.old_secrets if before else [],
        headers=_merged_headers({}, webhook.headers),
        client_secret=webhook.oauth.client_secret if webhook.oauth else None,
        tls_key=webhook.tls.key if webhook.tls else None,
    )
    return WebhookConfig.model_validate(webhook.model_dump(exclude=_SECRET_FIELDS)), credentials


def apply_change(config: WebhookConfig, credentials: Credentials, change: JsonObject) -> NewWebhook:
    """Applies a PATCH. Headers, `oauth` and `tls` are merged, since a client cannot resend their secrets."""
    current = config.model_dump()
    for part, secret in (
        ("oauth", {"clientSecret": credentials.client_secret}),
        ("tls", {"key": credentials.tls_key}),
    ):
        kept = current[part] and current[part] | secret
        patch = change.get(part, kept)
        change = change | {part: patch if patch is None else (kept or {}) | patch}
    headers = _merged_headers(credentials.headers, change.get("headers", {}))
    try:
        return NewWebhook.model_validate(current | change | {"headers": headers})
    except ValidationError as error:
        raise Invalid(explain(error), field=place(error.errors()[0]["loc"])) from None


def check_secrets_stay_on_host(before: WebhookConfig, after: NewWebhook, change: JsonObject) -> None:
    """Refuses a change that would send a stored secret to another host.

    Otherwise whoever may edit a webhook could read its secrets by pointing it at a server of their own.
    """
    host_changed = _scheme_and_host(before.url) != _scheme_and_host(after.url)
    resent = {name.lower() for name in change.get("headers", {})}
    kept = [name for name in after.headers if name.lower() not in (*resent, *PLAIN_HEADERS)]
    if host_changed and kept:
        raise Invalid(
            f"headers: stored values do not go to a new host. Give again, or remove: {', '.join(kept)}.",
            code="secret-needed",
            field="headers",
        )
    if (
        before.oauth
        and after.oauth
        and "clientSecret" not in change.get("oauth", {})
        and (
            host_changed
            or _scheme_and_host(before.oauth.token_url) != _scheme_and_host(after.oauth.token_url)
        )
    ):
        raise Invalid(
            "oauth.clientSecret: the stored one is not used with a new host. Give it again.",
            code="secret-needed",
            field="oauth.clientSecret",
        )


def alters_request(before: StoredWebhook, config: WebhookConfig, credentials: Credentials) -> bool:
    """Whether a change could make the receiver accept what it has refused."""
    fields = {"url", "oauth", "tls", "payload"}
    settings_differ = before.config.model_dump(include=fields) != config.model_dump(include=fields)
    return settings_differ or before.credentials != credentials


def _scheme_and_host(url: str) -> tuple[str, str | None]:
    return URL(url).scheme, URL(url).host


def rotate_secret(credentials: Credentials, rotation: Rotation, now: datetime) -> Credentials:
    until = now + duration(rotation.overlap) if rotation.overlap else now
    older = [OldSecret(secret=credentials.secret, until=until), *credentials.old_secrets]
    kept = [OldSecret(secret=old.secret, until=min(old.until, until)) for old in older]
    unexpired = [old for old in kept if old.until > now][:_MAX_OLD_SECRETS]
    return credentials.model_copy(
        update={"secret": rotation.secret or new_secret(), "old_secrets": unexpired}
    )


def _merged_headers(headers: Mapping[str, str], change: Mapping[str, str | None]) -> dict[str, str]:
    latest = {name.lower(): (name, value) for name, value in (*headers.items(), *change.items())}
    return {name: value for name, value in latest.values() if value is not None}
