"""Stores and reads webhooks."""

from datetime import datetime
from typing import Any

from sqlalchemy import Select, delete, func, insert, literal_column, select, text, update

from floorline_contracts.base import JsonObject, Model, new_id
from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.cipher import secret_version
from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.db.paging import Page, matching, page
from floorline_runtime.problems import NotFound
from floorline_runtime.vault import Vault
from webhook_dispatcher.domain.webhooks import PLAIN_HEADERS, Credentials, StoredWebhook, WebhookConfig
from webhook_dispatcher.tables import OUTSTANDING_FAILURE, attempts, log, messages, queues, webhooks
from webhook_dispatcher.webhooks.models import Webhook, WebhookFilter

_NAME = func.json_extract_path_text(webhooks.c.setup, "name")

# A webhook's last error if it has given up on a message and has delivered no later one.
_ERROR_OF_LAST_GIVEN_UP = """(
SELECT error FROM (
    SELECT id, attempt_count FROM log
    WHERE webhook_id = webhooks.id AND outcome = 'given_up' AND replayed_at IS NULL AND sequence IS NOT NULL
    ORDER BY ended_at DESC, id DESC LIMIT 1
) AS latest JOIN attempts ON (message_id, number) = (latest.id, attempt_count)
WHERE NOT EXISTS (
    SELECT FROM log
    WHERE webhook_id = webhooks.id AND id > latest.id AND outcome = 'delivered' AND sequence IS NOT NULL
)
)"""


class _WebhookRow(Model):
    id: str
    setup: JsonObject
    credentials: bytes
    paused_at: datetime | None
    paused_by: str | None
    backlog: int
    given_up: int
    failing_since: datetime | None
    last_error: str | None
    created_at: datetime


def not_found(webhook_id: str) -> NotFound:
    return NotFound(f"There is no webhook {webhook_id}. GET /api/webhooks lists them.")


async def count_named(db: Queries, company_id: str, name: str) -> int:
    query = select(func.count()).where(webhooks.c.company_id == company_id, *matching((_NAME, name)))
    return int(await db.value(query))


async def save(tx: Tx, webhook_id: str, revision: int, **columns: object) -> None:
    await tx.execute(update(webhooks).filter_by(id=webhook_id).values(revision=revision, **columns))


async def remove(tx: Tx, webhook_id: str) -> None:
    await tx.execute(delete(webhooks).filter_by(id=webhook_id))


class WebhookStore:
    """The reads and writes that need the vault, to encrypt or decrypt a webhook's credentials."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    async def seal(self, tx: Tx, credentials: Credentials) -> bytes:
        return await self._vault.seal(tx, dumps(credentials).decode())

    async def add(self, tx: Tx, company_id: str, config: WebhookConfig, credentials: Credentials) -> str:
        webhook_id = new_id("wh")
        await tx.execute(
            insert(webhooks).values(
                id=webhook_id,
                company_id=company_id,
                setup=config.model_dump(),
                credentials=await self.seal(tx, credentials),
                revision=await bump_revision(tx, company_id),
            )
        )
        await tx.execute(insert(queues).values(webhook_id=webhook_id))
        return webhook_id

    async def load(self, db: Queries, webhook_id: str) -> StoredWebhook | None:
        row = await db.row("SELECT * FROM webhooks JOIN queues ON webhook_id = id WHERE id = $1", webhook_id)
        if row is None:
            return None
        return StoredWebhook(
            id=row["id"],
            company_id=row["company_id"],
            config=WebhookConfig.model_validate(row["setup"]),
            credentials=self._decrypt(row["credentials"]),
            revision=row["revision"],
            retry_revision=row["retry_revision"],
            keyed_after=row["keyed_after"],
            last_sequence=row["last_sequence"],
            paused=row["paused_at"] is not None,
            corrected=row["corrected"],
        )

    async def require(self, db: Queries, company_id: str, webhook_id: str) -> StoredWebhook:
        """Raises `NotFound` unless the webhook exists and belongs to the company."""
        webhook = await self.load(db, webhook_id)
        if webhook is None or webhook.company_id != company_id:
            raise not_found(webhook_id)
        return webhook

    async def show(self, db: Queries, company_id: str, webhook_id: str) -> Webhook:
        row = await db.first(
            _WebhookRow, _select_with_queue_status(company_id).where(webhooks.c.id == webhook_id)
        )
        if row is None:
            raise not_found(webhook_id)
        return self._to_response(row)

    async def find(self, db: Queries, company_id: str, filters: WebhookFilter) -> Page[Webhook]:
        found = await page(
            db,
            _WebhookRow,
            _select_with_queue_status(company_id).where(*matching((_NAME, filters.name))),
            filters,
        )
        return Page(items=[self._to_response(row) for row in found.items], next_cursor=found.next_cursor)

    def _decrypt(self, sealed: bytes) -> Credentials:
        return Credentials.model_validate(loads(self._vault.open(sealed)))

    def _to_response(self, row: _WebhookRow) -> Webhook:
        headers = self._decrypt(row.credentials).headers
        return Webhook.model_validate(
            row.setup
            | row.model_dump(exclude={"setup", "credentials"})
            | {
                "credentialsVersion": secret_version(row.credentials),
                "headerNames": list(headers),
                "plainHeaders": {name: headers[name] for name in headers if name.lower() in PLAIN_HEADERS},
                "status": "paused" if row.paused_at else "failing" if row.last_error else "active",
            }
        )


def _select_with_queue_status(company_id: str) -> Select[*tuple[Any, ...]]:
    queued = messages.c.webhook_id == webhooks.c.id
    failing = select().where(queued, messages.c.failing_since.is_not(None)).order_by(messages.c.failing_since)
    last_attempt = (attempts.c.message_id == messages.c.id) & (attempts.c.number == messages.c.attempt_count)
    return select(
        webhooks,
        select(func.count()).where(queued).label("backlog"),
        failing.add_columns(messages.c.failing_since).limit(1).label("failing_since"),
        select(func.count()).select_from(log).where(text(OUTSTANDING_FAILURE)).label("given_up"),
        func.coalesce(
            failing.add_columns(attempts.c.error).where(last_attempt).limit(1).scalar_subquery(),
            literal_column(_ERROR_OF_LAST_GIVEN_UP),
        ).label("last_error"),
    ).where(webhooks.c.company_id == company_id)
