"""Replay: queues logged messages again, in their first order and ahead of any later ones that wait."""

from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Database, Tx
from webhook_dispatcher.domain.matching import WebhookMatcher
from webhook_dispatcher.domain.variables import Variables
from webhook_dispatcher.domain.webhooks import StoredWebhook
from webhook_dispatcher.events import store as event_store
from webhook_dispatcher.queues import store as queue_store
from webhook_dispatcher.tables import OUTSTANDING_FAILURE
from webhook_dispatcher.webhooks import store

_EVENTS_READ_AT_ONCE = 200

# Marking the entry locks it, so that pruning cannot delete it, and then its event, during the replay.
_MARK_REPLAYED = f"""
WITH marked AS (UPDATE log SET replayed_at = now() WHERE id = ANY ($1) RETURNING *)
SELECT marked.sequence, {event_store.COLUMNS}
FROM marked,
LATERAL (SELECT * FROM events WHERE (company_id, id) = (marked.company_id, marked.event_id) LIMIT 1) AS event
"""

_NOT_OVERTAKEN = f"""
SELECT log.id FROM webhooks JOIN log ON {OUTSTANDING_FAILURE}
WHERE webhooks.id = $1 AND (ended_at, sequence) > ALL (
    SELECT ended_at, sequence FROM log
    WHERE webhook_id = $1 AND outcome = 'delivered' AND sequence IS NOT NULL
    ORDER BY ended_at DESC, sequence DESC LIMIT 1
)
ORDER BY sequence
"""

_SET_REVISION = "UPDATE webhooks SET revision = $2 WHERE id = $1 RETURNING true"


async def lock(tx: Tx, webhook_id: str) -> None:
    """Makes a webhook's replays take turns. Call it before choosing entries, so no two choose the same."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('replay'), hashtext($1))", webhook_id)


async def requeue(tx: Tx, webhook: StoredWebhook, entry_ids: list[str]) -> list[str]:
    """Returns the new messages' ids. An entry whose message is in the queue already adds none.

    Each message takes its old sequence number, which is its place in the queue. Only the last step locks the
    company's revision, so a long replay does not hold up ingest.
    """
    matcher = WebhookMatcher(webhook.id, webhook.revision, webhook.config)
    message_ids: list[str] = []
    for start in range(0, len(entry_ids), _EVENTS_READ_AT_ONCE):
        rows = await tx.rows(_MARK_REPLAYED, entry_ids[start : start + _EVENTS_READ_AT_ONCE])
        messages = []
        for row in sorted(rows, key=lambda row: row["sequence"]):
            message = matcher.message_for(Variables.of(event_store.from_row(row)))
            message.sequence = row["sequence"]
            messages.append(message)
        message_ids += await queue_store.restore(tx, webhook, messages)
    if message_ids:
        # The new revision makes the webhook's lane read its queue from the start.
        revision = await bump_revision(tx, webhook.company_id)
        if not await tx.value(_SET_REVISION, webhook.id, revision):
            raise store.not_found(webhook.id)
        # With nothing to go ahead of, they get new numbers, so that the receiver sees its numbers rise.
        if not await queue_store.is_longer_than(tx, webhook.id, min(len(message_ids), queue_store.BATCH)):
            await queue_store.renumber(tx, webhook.id)
    return message_ids


async def requeue_after_correction(db: Database, webhook: StoredWebhook) -> bool:
    """Replays what was given up since the last delivery, so that no message overtakes it after a correction.

    The webhook's lane calls it before sending, when no attempt is under way. While the queue is empty nothing
    can overtake, so it does nothing and returns False.
    """
    if not await queue_store.is_longer_than(db, webhook.id, 0):
        return False
    async with db.transaction() as tx:
        await lock(tx, webhook.id)
        await requeue(tx, webhook, await tx.values(_NOT_OVERTAKEN, webhook.id))
        await tx.execute("UPDATE webhooks SET corrected = false WHERE id = $1", webhook.id)
    return True
