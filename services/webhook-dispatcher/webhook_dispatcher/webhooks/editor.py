"""The one way in which a person changes a webhook or its queue."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from floorline_contracts.base import JsonObject
from floorline_runtime import audit
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.identity.caller import Caller
from webhook_dispatcher.webhooks import store
from webhook_dispatcher.webhooks.store import StoredWebhook, Webhooks


@dataclass
class Edit:
    tx: Tx
    webhook: StoredWebhook
    revision: int
    columns: dict[str, object] = field(default_factory=dict)  # to save
    changes: JsonObject = field(default_factory=dict)  # for the audit record

    def end_waits(self) -> None:
        self.columns["retry_revision"] = self.revision


class Editor:
    def __init__(self, db: Database, webhooks: Webhooks, on_changed: Callable[[str], object]) -> None:
        self._db = db
        self._webhooks = webhooks
        self._on_changed = on_changed

    @asynccontextmanager
    async def edit(self, caller: Caller, webhook_id: str, action: str) -> AsyncIterator[Edit]:
        """The webhook gets a new revision, so its lane drops what it has read ahead and starts afresh."""
        async with self._db.transaction() as tx:
            revision = await store.next_revision(tx, caller.company_id)
            edit = Edit(tx, await self._webhooks.owned(tx, caller.company_id, webhook_id), revision)
            yield edit
            await store.save(tx, webhook_id, revision, **edit.columns)
            await audit.record(tx, caller, f"webhook.{action}", webhook_id, edit.changes)
        self._on_changed(webhook_id)
