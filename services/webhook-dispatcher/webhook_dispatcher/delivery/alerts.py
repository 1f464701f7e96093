"""Opens, updates and closes each webhook's alert, by the rules in `domain.alerts`.

Each review works from the tables alone, so a crash cannot leave an alert missing or left open.
"""

from datetime import datetime

from floorline_contracts.base import now
from floorline_contracts.escalations import AlertEnded, AmendEscalation, NewEscalation
from floorline_contracts.keys import AlertKey
from floorline_runtime.db.database import Tx
from floorline_runtime.runtime import Runtime
from webhook_dispatcher.domain.alerts import ALERT_KIND, AlertCandidate, AlertDetails, describe_alert
from webhook_dispatcher.tables import OUTSTANDING_FAILURE

REVIEW_SEC = 2

_AMEND_SEC = 60  # how often an open alert's figures are brought up to date

_FAILING = "FROM messages WHERE webhook_id = webhooks.id AND failing_since IS NOT NULL"
_GIVEN_UP = f"FROM log WHERE {OUTSTANDING_FAILURE}"

_CANDIDATES = f"""
WITH facts AS MATERIALIZED (
    SELECT id, company_id, setup, gone AND paused_at > answered_at AS gone,
           (SELECT min(failing_since) {_FAILING} AND failing_since > answered_at) AS failing_since,
           (SELECT max(ended_at) {_GIVEN_UP}) AS gave_up_at,
           (SELECT greatest(created_at, answered_at) FROM messages WHERE webhook_id = webhooks.id
            ORDER BY sequence LIMIT 1) AS waiting_since
    FROM webhooks
), open AS (
    SELECT subject AS id, company_id, escalation_key FROM alerts WHERE kind = '{ALERT_KIND}'
)
SELECT id, company_id, escalation_key, gone, failing_since, gave_up_at, waiting_since, setup->>'name' AS name,
       setup->>'alertAfter' AS alert_after, setup->>'remindAfter' AS remind_after,
       setup->>'alertRole' AS alert_role
FROM facts FULL JOIN open USING (id, company_id)
WHERE gone OR waiting_since IS NOT NULL OR gave_up_at IS NOT NULL OR escalation_key IS NOT NULL
"""

_DETAILS = f"""
SELECT CASE WHEN gone THEN 'gone' WHEN paused_at IS NOT NULL THEN 'paused'
            WHEN EXISTS (SELECT {_FAILING}) THEN 'failing'
            WHEN EXISTS (SELECT {_GIVEN_UP}) THEN 'gave-up' ELSE 'behind' END AS trouble,
       paused_by,
       (SELECT count(*) FROM messages WHERE webhook_id = webhooks.id) AS backlog,
       (SELECT count(*) {_GIVEN_UP}) AS given_up,
       (SELECT error FROM attempts WHERE message_id = coalesce(
            (SELECT id {_FAILING} ORDER BY failing_since LIMIT 1),
            (SELECT id {_GIVEN_UP} ORDER BY ended_at DESC LIMIT 1)
        ) ORDER BY number DESC LIMIT 1) AS last_error
FROM webhooks WHERE id = $1
"""


class WebhookAlerts:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db.queues
        self._alerts = runtime.alerts
        self._events = runtime.events
        #: By webhook: when this replica last updated its alert, and with what.
        self._reported: dict[str, tuple[datetime, AlertDetails | None]] = {}
        runtime.alerts.on_ended(ALERT_KIND, self._on_alert_ended)

    async def review(self) -> None:
        candidates = await self._db.all(AlertCandidate, _CANDIDATES)
        self._reported = {
            each.id: self._reported[each.id] for each in candidates if each.id in self._reported
        }
        if any(map(self._is_outdated, candidates)):
            async with self._db.transaction() as tx:
                # Lock and read again, since another replica may have opened or closed an alert meanwhile.
                await tx.execute("SELECT pg_advisory_xact_lock(hashtext('webhook alerts'))")
                for candidate in filter(self._is_outdated, await tx.all(AlertCandidate, _CANDIDATES)):
                    await self._update_alert(tx, candidate)

    async def _on_alert_ended(self, tx: Tx, webhook_id: str, ending: AlertEnded) -> None:
        """Acknowledges the failures so far. Only a later failure, or `remindAfter`, raises another alert."""
        await tx.execute("UPDATE webhooks SET answered_at = $2 WHERE id = $1", webhook_id, ending.at)

    def _is_outdated(self, candidate: AlertCandidate) -> bool:
        """Whether the webhook's alert must be opened or closed, or is due for fresh figures."""
        is_open = candidate.escalation_key is not None
        if candidate.needs_alert(now()) != is_open:
            return True
        reported = self._reported.get(candidate.id)
        return is_open and (not reported or (now() - reported[0]).total_seconds() > _AMEND_SEC)

    async def _update_alert(self, tx: Tx, candidate: AlertCandidate) -> None:
        company_id, key = candidate.company_id, AlertKey(ALERT_KIND, candidate.id)
        details = (
            await tx.first(AlertDetails, _DETAILS, candidate.id) if candidate.needs_alert(now()) else None
        )
        _, reported = self._reported.get(candidate.id, (None, None))
        self._reported[candidate.id] = (now(), details)
        if details is None:
            note = "Nothing is failing or overdue any more." if candidate.name else "It was removed."
            await self._alerts.close(tx, company_id, key, note)
            return
        description, facets = describe_alert(candidate, details)
        if candidate.escalation_key is None:
            escalation = NewEscalation(
                role=candidate.alert_role, type=ALERT_KIND, description=description, metadata=dict(facets)
            )
            await self._alerts.open(tx, company_id, key, escalation)
        elif details != reported:
            amendment = AmendEscalation(
                company_id=company_id,
                key=candidate.escalation_key,
                description=description,
                metadata=dict(facets),
            )
            await self._events.add(tx, amendment)
