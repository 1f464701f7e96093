"""A webhook in trouble has one row, which says how bad it is and closes when the trouble is over.

Trouble is a message that has been failing for `alertAfter`, one that was given up and not replayed, or a
pause by a 410. A person who ends the row answers for those, but a queue must not grow for ever in silence,
so a message that has waited for `remindAfter` since then is trouble too, whatever holds it up.

It is all read off the tables each time, so no crash can leave a row missing or left open.
"""

from datetime import datetime

from floorline_contracts.base import JsonObject, Model, duration, now
from floorline_contracts.escalations import AlertEnded, AmendEscalation, NewEscalation
from floorline_contracts.keys import AlertKey
from floorline_runtime.db.database import Tx
from floorline_runtime.runtime import Runtime
from webhook_dispatcher.webhooks.models import TROUBLE_ROW

REVIEW_SEC = 2

_AMEND_SEC = 60

_FAILING = "FROM messages WHERE webhook_id = webhooks.id AND failing_since IS NOT NULL"
_GIVEN_UP = """
FROM log WHERE webhook_id = webhooks.id AND outcome = 'given_up' AND replayed_at IS NULL
AND ended_at > answered_at AND sequence IS NOT NULL
"""

_SUSPECTS = f"""
WITH facts AS MATERIALIZED (
    SELECT id, company_id, setup, gone AND paused_at > answered_at AS gone,
           (SELECT min(failing_since) {_FAILING} AND failing_since > answered_at) AS failing_since,
           (SELECT max(ended_at) {_GIVEN_UP}) AS gave_up_at,
           (SELECT greatest(created_at, answered_at) FROM messages WHERE webhook_id = webhooks.id
            ORDER BY sequence LIMIT 1) AS waiting_since
    FROM webhooks
), open AS (
    SELECT subject AS id, company_id, escalation_key AS row_key FROM alerts WHERE kind = '{TROUBLE_ROW}'
)
SELECT id, company_id, row_key, gone, failing_since, gave_up_at, waiting_since, setup->>'name' AS name,
       setup->>'alertAfter' AS alert_after, setup->>'remindAfter' AS remind_after,
       setup->>'alertRole' AS alert_role
FROM facts FULL JOIN open USING (id, company_id)
WHERE gone OR waiting_since IS NOT NULL OR gave_up_at IS NOT NULL OR row_key IS NOT NULL
"""

_EXTENT = f"""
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

#: How each trouble is told, and its remedy.
_WORDS = {
    "gone": ("is paused, because its receiver says that it is gone", "Fix the URL, then resume it."),
    "paused": ("was paused by {paused_by}", "Resume it, or remove it if nobody needs it."),
    "failing": ("is failing", "Fix the receiver or the webhook's settings."),
    "gave-up": ("could not deliver everything", "Fix the cause."),
    "behind": ("is far behind", "Speed up the receiver, or set `orderBy` to send it several at once."),
}


class Suspect(Model):
    """A webhook with a row, or with a reason for one. A removed webhook has only its ids and `row_key`."""

    id: str
    company_id: str
    row_key: str | None
    name: str | None
    alert_after: str | None
    remind_after: str | None
    alert_role: str | None
    gone: bool | None
    failing_since: datetime | None
    gave_up_at: datetime | None
    waiting_since: datetime | None

    def in_trouble(self, at: datetime) -> bool:
        return bool(self.gone or self.gave_up_at or self._keeps_failing(at) or self._is_overdue(at))

    def _keeps_failing(self, at: datetime) -> bool:
        if self.failing_since is None or self.alert_after is None:
            return False
        return self.row_key is not None or at - self.failing_since >= duration(self.alert_after)

    def _is_overdue(self, at: datetime) -> bool:
        if self.waiting_since is None or self.remind_after is None:
            return False
        # An open row stays until the wait has halved, or a queue near the limit would raise many.
        return at - self.waiting_since >= duration(self.remind_after) / (2 if self.row_key else 1)


class Extent(Model):
    trouble: str
    paused_by: str | None
    backlog: int
    given_up: int
    last_error: str | None


def describe(suspect: Suspect, extent: Extent) -> tuple[str, JsonObject]:
    trouble, remedy = _WORDS[extent.trouble]
    if extent.last_error:
        remedy = f"Last error: {extent.last_error}. {remedy}"
    if extent.given_up:
        remedy += " Then replay what was given up, or resolve this row to let it go."
    description = (
        f'The webhook "{suspect.name}" {trouble.format(paused_by=extent.paused_by)}.'
        f" Waiting: {extent.backlog:,}. Given up: {extent.given_up:,}. {remedy}"
    )
    return description, {"webhookId": suspect.id, "webhookName": suspect.name, **extent.model_dump()}


class Alarms:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        self._alerts = runtime.alerts
        self._events = runtime.events
        self._told: dict[str, tuple[datetime, Extent | None]] = {}
        runtime.alerts.on_ended(TROUBLE_ROW, self._on_alert_ended)

    async def review(self) -> None:
        suspects = await self._db.all(Suspect, _SUSPECTS)
        self._told = {each.id: self._told[each.id] for each in suspects if each.id in self._told}
        if any(map(self._needs_a_word, suspects)):
            async with self._db.transaction() as tx:
                await _one_at_a_time(tx)
                for suspect in filter(self._needs_a_word, await tx.all(Suspect, _SUSPECTS)):
                    await self._speak(tx, suspect)

    async def _on_alert_ended(self, tx: Tx, webhook_id: str, ending: AlertEnded) -> None:
        """Ending the row answers for the trouble so far. Only new trouble or time raises another."""
        await tx.execute("UPDATE webhooks SET answered_at = $2 WHERE id = $1", webhook_id, ending.at)

    def _needs_a_word(self, suspect: Suspect) -> bool:
        if suspect.in_trouble(now()) != (suspect.row_key is not None):
            return True
        told = self._told.get(suspect.id)
        return suspect.row_key is not None and (not told or (now() - told[0]).total_seconds() > _AMEND_SEC)

    async def _speak(self, tx: Tx, suspect: Suspect) -> None:
        company_id, cause = suspect.company_id, AlertKey(TROUBLE_ROW, suspect.id)
        extent = await tx.first(Extent, _EXTENT, suspect.id) if suspect.in_trouble(now()) else None
        _, told = self._told.get(suspect.id, (None, None))
        self._told[suspect.id] = (now(), extent)
        if extent is None:
            note = "Nothing is failing or overdue any more." if suspect.name else "It was removed."
            await self._alerts.close(tx, company_id, cause, note)
            return
        description, metadata = describe(suspect, extent)
        if suspect.row_key is None:
            row = NewEscalation(
                role=suspect.alert_role, type=TROUBLE_ROW, description=description, metadata=metadata
            )
            await self._alerts.open(tx, company_id, cause, row)
        elif extent != told:
            await self._events.add(
                tx,
                AmendEscalation(
                    company_id=company_id, key=suspect.row_key, description=description, metadata=metadata
                ),
            )


async def _one_at_a_time(tx: Tx) -> None:
    """Or one replica could act on what it read before another closed or opened the row."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('webhook alarms'))")
