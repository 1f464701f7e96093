"""Records the attempts of all lanes in shared commits."""

from dataclasses import dataclass
from datetime import datetime

from floorline_runtime.db.database import Tx
from floorline_runtime.db.leases import Lease, LeaseLost, still_held
from webhook_dispatcher.delivery.policy import Answer
from webhook_dispatcher.webhooks import store
from webhook_dispatcher.webhooks.store import StoredWebhook

_ENDINGS = ("delivered", "given_up")

_RECORD = """
WITH noted AS (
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

_KEEP_FOR_LATER = """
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
class Result:
    lease: Lease
    webhook: StoredWebhook
    message_id: str
    attempts: int
    refusals: int
    answer: Answer
    step: str
    due_at: datetime | None


async def record(tx: Tx, results: list[Result]) -> list[LeaseLost | None]:
    held = await still_held(tx, {result.lease for result in results})
    if ours := [result for result in results if result.lease in held]:
        # Pausing locks rosters, which every transaction takes before it touches a message.
        for result in sorted((r for r in ours if r.step == "gone"), key=lambda r: r.webhook.company_id):
            await _pause(tx, result.webhook)
        found = {*await _end(tx, ours), *await _keep(tx, [r for r in ours if r.step not in _ENDINGS])}
        for result in ours:
            if result.message_id not in found:  # it was skipped or purged during the call
                await tx.execute(_AMEND_LOG, result.message_id, result.attempts, result.step == "delivered")
    return [None if result.lease in held else LeaseLost(result.lease.name) for result in results]


async def _end(tx: Tx, results: list[Result]) -> list[str]:
    rows = (
        (r.message_id, r.attempts, r.webhook.company_id, a.at, a.duration_ms, a.status, a.error, a.excerpt)
        for r in results
        for a in [r.answer]
    )
    ended = [result.message_id for result in results if result.step in _ENDINGS]
    return await tx.values(_RECORD, *zip(*rows, strict=True), ended, [result.step for result in results])


async def _keep(tx: Tx, results: list[Result]) -> list[str]:
    rows = [(r.message_id, r.attempts, r.refusals, r.webhook.revision, r.due_at) for r in results]
    return await tx.values(_KEEP_FOR_LATER, *zip(*rows, strict=True)) if rows else []


async def _pause(tx: Tx, webhook: StoredWebhook) -> None:
    """Unless it has changed since: the 410 may have come from an address that it no longer has."""
    revision = await store.next_revision(tx, webhook.company_id)
    await tx.execute(
        "UPDATE webhooks SET revision = $3, paused_at = now(), paused_by = 'the receiver (410)', gone = true"
        " WHERE id = $1 AND revision = $2",
        webhook.id,
        webhook.revision,
        revision,
    )
