"""The transaction in which a person changes a webhook or its queue."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from floorline_contracts.base import JsonObject
from floorline_runtime import audit
from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.http.preconditions import Preconditions
from floorline_runtime.identity.caller import Caller
from webhook_dispatcher.domain.webhooks import StoredWebhook
from webhook_dispatcher.webhooks import store
from webhook_dispatcher.webhooks.store import WebhookStore


@dataclass
class WebhookUpdate:
    """A change in progress. The caller fills in `columns` and `changes`."""

    tx: Tx
    webhook: StoredWebhook
    revision: int
    columns: dict[str, object] = field(default_factory=dict)  # to save
    changes: JsonObject = field(default_factory=dict)  # for the audit record

    def retry_now(self) -> None:
        self.columns["retry_revision"] = self.revision


class WebhookUpdater:
    def __init__(self, db: Database, webhooks: WebhookStore, on_changed: Callable[[str], object]) -> None:
        self._db = db
        self._webhooks = webhooks
        self._on_changed = on_changed

    @asynccontextmanager
    async def update(
        self, caller: Caller, webhook_id: str, action: str, preconditions: Preconditions | None = None
    ) -> AsyncIterator[WebhookUpdate]:
        """Saves and audits the change that the block makes. The company's events wait until it commits.

        The webhook gets a new revision, so its lane drops what it has read ahead and starts again.
        """
        async with self._db.queues.transaction() as tx:
            revision = await bump_revision(tx, caller.company_id)
            update = WebhookUpdate(
                tx, await self._webhooks.require(tx, caller.company_id, webhook_id), revision
            )
            if preconditions and preconditions.given:
                preconditions.check(await self._webhooks.show(tx, caller.company_id, webhook_id))
            yield update
            await store.save(tx, webhook_id, revision, **update.columns)
            name = update.changes.get("name", update.webhook.config.name)
            await audit.record(tx, caller, f"webhook.{action}", webhook_id, update.changes, name=name)
            tx.on_commit(lambda: self._on_changed(webhook_id))
