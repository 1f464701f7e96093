"""The API that adds, changes, pauses and removes webhooks."""

import asyncio

from fastapi import APIRouter

from floorline_contracts.base import JsonObject, now
from floorline_runtime import audit
from floorline_runtime.config_cache import lock_revision
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page
from floorline_runtime.http.callers import Integrator
from floorline_runtime.http.preconditions import IfNamesakes, IfUnchanged, check_namesakes
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.http.setup_changes import SETUP_CHANGE, compare_secret, is_dry_run
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.problems import Invalid
from webhook_dispatcher.domain import changes
from webhook_dispatcher.domain.changes import WebhookChange
from webhook_dispatcher.domain.webhooks import Credentials, NewWebhook, Rotation, WebhookConfig
from webhook_dispatcher.queues import store as queue_store
from webhook_dispatcher.webhooks import store
from webhook_dispatcher.webhooks.models import Webhook, WebhookFilter, WebhookWithSecret
from webhook_dispatcher.webhooks.store import WebhookStore
from webhook_dispatcher.webhooks.tls import BadPem, context_for
from webhook_dispatcher.webhooks.updates import WebhookUpdater

_ONE = "/api/webhooks/{webhook_id}"


def routes(db: Database, webhooks: WebhookStore, updater: WebhookUpdater, outbound: Outbound) -> APIRouter:
    api = api_router("Webhooks")

    async def with_secret(company_id: str, webhook_id: str, credentials: Credentials) -> WebhookWithSecret:
        webhook = await webhooks.show(db, company_id, webhook_id)
        return WebhookWithSecret(**dict(webhook), secret=credentials.secret)

    @api.post("/api/webhooks", status_code=201, openapi_extra=SETUP_CHANGE)
    async def add_webhook(
        caller: Integrator, body: NewWebhook, namesakes: IfNamesakes = None
    ) -> WebhookWithSecret:
        """It gets the matching events that are accepted from now on."""
        await _check_urls_and_tls(outbound, body)
        config, credentials = changes.split_secrets(body)
        async with db.transaction() as tx:
            await lock_revision(tx, caller.company_id)
            check_namesakes(namesakes, await store.count_named(tx, caller.company_id, config.name))
            webhook_id = await webhooks.add(tx, caller.company_id, config, credentials)
            await audit.record(
                tx, caller, "webhook.added", webhook_id, _audit_details(config, credentials), name=config.name
            )
        return await with_secret(caller.company_id, webhook_id, credentials)

    @api.get("/api/webhooks")
    async def list_webhooks(caller: Integrator, filters: InQuery[WebhookFilter]) -> Page[Webhook]:
        return await webhooks.find(db, caller.company_id, filters)

    @api.get(_ONE)
    async def read_webhook(caller: Integrator, webhook_id: str) -> Webhook:
        return await webhooks.show(db, caller.company_id, webhook_id)

    @api.get(f"{_ONE}/audit")
    async def list_webhook_audit_records(
        caller: Integrator, webhook_id: str, filters: InQuery[audit.ActionFilter]
    ) -> Page[audit.AuditRecord]:
        """Who changed this webhook. Unlike the whole audit log, it is open to integrators."""
        webhook = await webhooks.require(db, caller.company_id, webhook_id)
        return await audit.find(db, caller.company_id, audit.AuditFilter(**dict(filters), target=webhook.id))

    @api.patch(_ONE, openapi_extra=SETUP_CHANGE)
    async def change_webhook(
        caller: Integrator, webhook_id: str, body: WebhookChange, preconditions: IfUnchanged
    ) -> Webhook:
        """`events`, `rules` and `orderBy` apply to later events, and the rest also to what is queued."""
        change = body.model_dump(exclude_unset=True)
        async with updater.update(caller, webhook_id, "changed", preconditions) as update:
            before = update.webhook
            after = changes.apply_change(before.config, before.credentials, change)
            await _check_urls_and_tls(outbound, after)
            changes.check_secrets_stay_on_host(before.config, after, change)
            config, credentials = changes.split_secrets(after, before.credentials)
            _compare_secrets(before.credentials, credentials)
            update.columns["setup"] = config.model_dump()
            update.columns["credentials"] = await webhooks.seal(update.tx, credentials)
            update.changes = {k: v for k, v in _audit_details(config, credentials).items() if k in change}
            if config.order_by != before.config.order_by:
                update.columns["keyed_after"] = before.last_sequence
            if changes.alters_request(before, config, credentials):
                update.columns["corrected"] = True
            if changes.RETRY_AT_ONCE_FIELDS & change.keys():
                update.retry_now()
        return await webhooks.show(db, caller.company_id, webhook_id)

    @api.delete(_ONE, status_code=204, openapi_extra=SETUP_CHANGE)
    async def remove_webhook(caller: Integrator, webhook_id: str, preconditions: IfUnchanged) -> None:
        """What is still queued goes to the log as purged. The log is kept."""
        webhook = await webhooks.require(db, caller.company_id, webhook_id)
        preconditions.check(await webhooks.show(db, caller.company_id, webhook_id))
        if is_dry_run():
            return  # nothing else refuses it, and a purge would lock the whole queue
        await queue_store.purge_in_batches(db, webhook, caller.name)
        async with updater.update(caller, webhook_id, "removed", preconditions) as update:
            await queue_store.purge_rest(update.tx, update.webhook, caller.name)
            await store.remove(update.tx, webhook_id)
            update.changes = {"name": update.webhook.config.name}

    @api.post(f"{_ONE}/pause")
    async def pause_webhook(caller: Integrator, webhook_id: str, preconditions: IfUnchanged) -> Webhook:
        """Events keep queueing, and nothing is sent until it is resumed."""
        async with updater.update(caller, webhook_id, "paused", preconditions) as update:
            if not update.webhook.paused:
                update.columns |= {"paused_at": now(), "paused_by": caller.name}
        return await webhooks.show(db, caller.company_id, webhook_id)

    @api.post(f"{_ONE}/resume")
    async def resume_webhook(caller: Integrator, webhook_id: str, preconditions: IfUnchanged) -> Webhook:
        async with updater.update(caller, webhook_id, "resumed", preconditions) as update:
            update.columns |= {"paused_at": None, "paused_by": None, "gone": False}
            update.retry_now()
        return await webhooks.show(db, caller.company_id, webhook_id)

    @api.post(f"{_ONE}/rotate-secret", openapi_extra=SETUP_CHANGE)
    async def rotate_secret(
        caller: Integrator, webhook_id: str, body: Rotation, preconditions: IfUnchanged
    ) -> WebhookWithSecret:
        """During the overlap each call carries a signature by the new secret and one by the old."""
        async with updater.update(caller, webhook_id, "secret-rotated", preconditions) as update:
            credentials = changes.rotate_secret(update.webhook.credentials, body, now())
            _compare_secrets(update.webhook.credentials, credentials)
            update.columns["credentials"] = await webhooks.seal(update.tx, credentials)
            update.changes = body.model_dump()
        return await with_secret(caller.company_id, webhook_id, credentials)

    return api


async def _check_urls_and_tls(outbound: Outbound, webhook: NewWebhook) -> None:
    urls = {"url": webhook.url} | ({"oauth.tokenUrl": webhook.oauth.token_url} if webhook.oauth else {})
    for field, url in urls.items():
        try:
            outbound.check_url(url)
        except ValueError as error:
            raise Invalid(f"{field}: {error}", field=field) from None
    if tls := webhook.tls:
        try:
            await asyncio.to_thread(context_for, tls.ca, tls.certificate, tls.key)
        except BadPem as error:
            raise Invalid(f"tls.{error.field}: {error}", field=f"tls.{error.field}") from None


def _compare_secrets(stored: Credentials, given: Credentials) -> None:
    compare_secret("secret", stored.secret, given.secret)
    compare_secret("oauth.clientSecret", stored.client_secret, given.client_secret)
    compare_secret("tls.key", stored.tls_key, given.tls_key)
    for name, value in given.headers.items():
        compare_secret(f"headers.{name}", stored.headers.get(name), value)


def _audit_details(config: WebhookConfig, credentials: Credentials) -> JsonObject:
    return config.model_dump() | {"headers": list(credentials.headers)}
