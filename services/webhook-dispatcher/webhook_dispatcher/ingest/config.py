"""What ingest caches for each company: its webhooks, and whether it has any entities."""

from typing import NamedTuple

from floorline_runtime.db.database import Tx
from webhook_dispatcher.domain.matching import WebhookIndex, WebhookMatcher
from webhook_dispatcher.domain.webhooks import WebhookConfig
from webhook_dispatcher.entities import store as entity_store

# A revision is compared for equality, not order: restoring a backup can take a webhook back to an older one.
_WEBHOOKS = """
SELECT id, revision, paused_at IS NOT NULL,
       CASE WHEN (id, revision) NOT IN (SELECT * FROM unnest($2::text[], $3::bigint[])) THEN setup END
FROM webhooks WHERE company_id = $1
"""


class IngestConfig(NamedTuple):
    webhooks: WebhookIndex
    has_entities: bool  # if false, accepting an event needs no lookup of entities


async def load_ingest_config(
    tx: Tx, company_id: str, _revision: int, previous: IngestConfig | None
) -> IngestConfig:
    """The loader for `ConfigCache`. It parses only the webhooks that differ from `previous`."""
    cached = previous.webhooks.matchers if previous else {}
    rows = await tx.rows(_WEBHOOKS, company_id, list(cached), [each.revision for each in cached.values()])
    matchers = [
        WebhookMatcher(webhook_id, revision, WebhookConfig.model_validate(config), paused=paused)
        if config
        else cached[webhook_id]
        for webhook_id, revision, paused, config in rows
    ]
    return IngestConfig(WebhookIndex(matchers), await entity_store.has_entities(tx, company_id))
