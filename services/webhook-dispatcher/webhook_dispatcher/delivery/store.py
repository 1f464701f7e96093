"""Stores the delivery attempts of all lanes, in shared commits."""

from dataclasses import dataclass
from datetime import datetime

from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Tx
from webhook_dispatcher.domain.retries import AttemptOutcome, AttemptResult
from webhook_dispatcher.domain.webhooks import StoredWebhook

_FINAL_OUTCOMES = ("delivered", "given_up")

_INSERT_AND_DEQUEUE = """
WITH inserted AS (
    INSERT INTO attempts (message_id, number, company_id, at, duration_ms, status, error, excerpt)
    SELECT * FROM unnest(
        $1::text[], $2::bigint[], $3::text[], $4::timestamptz[], $5::int[], $6::int[], $7::text[], $8::text[]
    )
    ON CONFLICT DO NOTHING
), ended AS (
    DELETE FROM messages WHERE id = ANY ($9) RETURNING *, array_position($1, id) AS place
)
INSERT INTO log (id, company_id, webhook_id, sequence, event_id, created_at, attempt_count, outcome)
SELECT id, company_id, webhook_id, sequence, event_id, created_at, $2[place], ($10::text[])[place] FROM ended
RETURNING id
"""

_RESCHEDULE = """
UPDATE messages SET
    attempt_count = ($2::bigint[])[array_position($1, id)],
    refusals = ($3::bigint[])[array_position($1, id)],
    tried_revision = ($4::bigint[])[array_position($1, id)],
    due_at = ($5::timestamptz[])[array_position($1, id)],
    failing_since = coalesce(failing_since, now())
WHERE id = ANY ($1)
RETURNING id
"""

_AMEND_LOG = """
UPDATE log SET attempt_count = $2, outcome = CASE WHEN $3 THEN 'delivered' ELSE outcome END WHERE id = $1
"""


@dataclass(slots=True)
class FinishedAttempt:
    """An attempt to store, with its message's state after it."""

    webhook: StoredWebhook
    message_id: str
    number: int
    refusals: int
    result: AttemptResult
    outcome: AttemptOutcome
    due_at: datetime | None


async def save_attempts(tx: Tx, attempts: list[FinishedAttempt]) -> None:
    # Lock order: pausing locks the company's revision, which every transaction locks before any message.
    for attempt in sorted((a for a in attempts if a.outcome == "gone"), key=lambda a: a.webhook.company_id):
        await _pause(tx, attempt.webhook)
    unfinished = [attempt for attempt in attempts if attempt.outcome not in _FINAL_OUTCOMES]
    found = {*await _insert_and_dequeue(tx, attempts), *await _reschedule(tx, unfinished)}
    for attempt in attempts:
        if attempt.message_id not in found:  # it was skipped or purged during the call
            await tx.execute(_AMEND_LOG, attempt.message_id, attempt.number, attempt.outcome == "delivered")


async def _insert_and_dequeue(tx: Tx, attempts: list[FinishedAttempt]) -> list[str]:
    """Inserts the attempts, transfers finished messages to the log, and returns those messages' ids."""
    rows = (
        (a.message_id, a.number, a.webhook.company_id, r.at, r.duration_ms, r.status, r.error, r.excerpt)
        for a in attempts
        for r in [a.result]
    )
    finished = [attempt.message_id for attempt in attempts if attempt.outcome in _FINAL_OUTCOMES]
    outcomes = [attempt.outcome for attempt in attempts]
    return await tx.values(_INSERT_AND_DEQUEUE, *zip(*rows, strict=True), finished, outcomes)


async def _reschedule(tx: Tx, attempts: list[FinishedAttempt]) -> list[str]:
    """Returns the ids of the messages that were still queued."""
    rows = [(a.message_id, a.number, a.refusals, a.webhook.revision, a.due_at) for a in attempts]
    return await tx.values(_RESCHEDULE, *zip(*rows, strict=True)) if rows else []


async def _pause(tx: Tx, webhook: StoredWebhook) -> None:
    """Pauses the webhook after a 410, unless it has changed since: the 410 may be from its previous URL."""
    revision = await bump_revision(tx, webhook.company_id)
    await tx.execute(
        "UPDATE webhooks SET revision = $3, paused_at = now(), paused_by = 'the receiver (410)', gone = true"
        " WHERE id = $1 AND revision = $2",
        webhook.id,
        webhook.revision,
        revision,
    )
