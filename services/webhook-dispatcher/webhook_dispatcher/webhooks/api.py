import asyncio

from fastapi import APIRouter

from floorline_contracts.base import JsonObject, now
from floorline_runtime import audit
from floorline_runtime.db.database import Database
from floorline_runtime.db.paging import Page
from floorline_runtime.http.access import Integrator
from floorline_runtime.http.routing import InQuery, api_router
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.problems import Invalid
from webhook_dispatcher.delivery.tls import BadPem, context_for
from webhook_dispatcher.messages import queue
from webhook_dispatcher.webhooks import changes, store
from webhook_dispatcher.webhooks.changes import WebhookChange
from webhook_dispatcher.webhooks.editor import Editor
from webhook_dispatcher.webhooks.models import (
    Credentials,
    NewWebhook,
    Rotation,
    Setup,
    Webhook,
    WebhookFilter,
    WebhookWithSecret,
)
from webhook_dispatcher.webhooks.store import Webhooks

_ONE = "/api/webhooks/{webhook_id}"


def routes(db: Database, webhooks: Webhooks, editor: Editor, outbound: Outbound) -> APIRouter:
    api = api_router("Webhooks")

    async def with_secret(company_id: str, webhook_id: str, credentials: Credentials) -> WebhookWithSecret:
        webhook = await webhooks.show(db, company_id, webhook_id)
        return WebhookWithSecret(**dict(webhook), secret=credentials.secret)

    @api.post("/api/webhooks", status_code=201)
    async def add_webhook(caller: Integrator, body: NewWebhook) -> WebhookWithSecret:
        """It gets the matching events that are accepted from now on."""
        await _check_it_can_call(outbound, body)
        setup, credentials = changes.split(body)
        async with db.transaction() as tx:
            webhook_id = await webhooks.add(tx, caller.company_id, setup, credentials)
            await audit.record(tx, caller, "webhook.added", webhook_id, _for_the_audit(setup, credentials))
        return await with_secret(caller.company_id, webhook_id, credentials)

    @api.get("/api/webhooks")
    async def list_webhooks(caller: Integrator, wanted: InQuery[WebhookFilter]) -> Page[Webhook]:
        return await webhooks.find(db, caller.company_id, wanted)

    @api.get(_ONE)
    async def read_webhook(caller: Integrator, webhook_id: str) -> Webhook:
        return await webhooks.show(db, caller.company_id, webhook_id)

    @api.patch(_ONE)
    async def change_webhook(caller: Integrator, webhook_id: str, body: WebhookChange) -> Webhook:
        """`events`, `rules` and `orderBy` apply to later events, and the rest also to what is queued."""
        change = body.model_dump(exclude_unset=True)
        async with editor.edit(caller, webhook_id, "changed") as edit:
            before = edit.webhook
            whole = changes.changed(before.setup, before.credentials, change)
            await _check_it_can_call(outbound, whole)
            changes.check_no_secret_moves(before.setup, whole, change)
            setup, credentials = changes.split(whole, before.credentials)
            edit.columns |= {"setup": setup.model_dump(), "credentials": webhooks.seal(credentials)}
            edit.changes = {k: v for k, v in _for_the_audit(setup, credentials).items() if k in change}
            if setup.order_by != before.setup.order_by:
                edit.columns["keyed_after"] = before.last_sequence
            if changes.CURES & change.keys():
                edit.end_waits()
        return await webhooks.show(db, caller.company_id, webhook_id)

    @api.delete(_ONE, status_code=204)
    async def remove_webhook(caller: Integrator, webhook_id: str) -> None:
        """What is still queued goes to the log as purged. The log is kept."""
        await queue.purge_most(db, await webhooks.owned(db, caller.company_id, webhook_id), caller.name)
        async with editor.edit(caller, webhook_id, "removed") as edit:
            await queue.purge_rest(edit.tx, edit.webhook, caller.name)
            await store.remove(edit.tx, webhook_id)
            edit.changes = {"name": edit.webhook.setup.name}

    @api.post(f"{_ONE}/pause")
    async def pause_webhook(caller: Integrator, webhook_id: str) -> Webhook:
        """Events keep queueing, and nothing is sent until it is resumed."""
        async with editor.edit(caller, webhook_id, "paused") as edit:
            if not edit.webhook.paused:
                edit.columns |= {"paused_at": now(), "paused_by": caller.name}
        return await webhooks.show(db, caller.company_id, webhook_id)

    @api.post(f"{_ONE}/resume")
    async def resume_webhook(caller: Integrator, webhook_id: str) -> Webhook:
        async with editor.edit(caller, webhook_id, "resumed") as edit:
            edit.columns |= {"paused_at": None, "paused_by": None, "gone": False}
            edit.end_waits()
        return await webhooks.show(db, caller.company_id, webhook_id)

    @api.post(f"{_ONE}/rotate-secret")
    async def rotate_secret(caller: Integrator, webhook_id: str, body: Rotation) -> WebhookWithSecret:
        """During the overlap each call carries a signature by the new secret and one by the old."""
        async with editor.edit(caller, webhook_id, "secret-rotated") as edit:
            credentials = changes.rotated(edit.webhook.credentials, body, now())
            edit.columns["credentials"] = webhooks.seal(credentials)
            edit.changes = body.model_dump()
        return await with_secret(caller.company_id, webhook_id, credentials)

    return api


async def _check_it_can_call(outbound: Outbound, webhook: NewWebhook) -> None:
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


def _for_the_audit(setup: Setup, credentials: Credentials) -> JsonObject:
    return setup.model_dump() | {"headers": list(credentials.headers)}
