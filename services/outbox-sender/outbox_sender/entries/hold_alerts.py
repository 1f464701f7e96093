"""The alerts about a move that a hold has stopped, and about a container's status that was not set."""

from floorline_contracts.keys import AlertKey
from floorline_runtime.alerts import Alerts
from floorline_runtime.db.database import Tx
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.escalations import held_move_escalation, status_not_set_escalation
from outbox_sender.domain.states import RETRYABLE, StateChange

_NOT_SET = (*RETRYABLE, "stopped")

_FIRST_NOT_SET = f"""
SELECT * FROM entries AS unset
WHERE state IN {_NOT_SET} AND company_id = $1 AND correlation_id = $2 AND kind = 'container_status'
  AND NOT EXISTS (
    SELECT FROM entries WHERE subjects && unset.subjects AND kind = 'container_status' AND seq > unset.seq
  )
LIMIT 1
"""


async def update_hold_alerts(tx: Tx, alerts: Alerts, changes: list[StateChange]) -> None:
    """Runs no statement for a write, nor for a move that goes at its first attempt."""
    has_failure: dict[tuple[str, str], bool] = {}
    for change in changes:
        entry, key = change.after, AlertKey("move-held", change.after.id)
        if change.stopped_by_hold:
            escalation = held_move_escalation(entry)
            await alerts.open(tx, entry.company_id, key, escalation, correlation_id=entry.correlation_id)
        elif entry.moves_material and entry.state == "sent" and entry.attempt > 1:
            await alerts.close(tx, entry.company_id, key, entry.result)
        elif entry.kind == "container_status" and entry.state in (*_NOT_SET, "sent"):
            hold = (entry.company_id, entry.correlation_id)
            has_failure[hold] = has_failure.get(hold, False) or entry.state != "sent"
    for (company_id, hold_id), failed in sorted(has_failure.items()):
        await _update_status_alert(tx, alerts, company_id, hold_id, failed)


async def _update_status_alert(tx: Tx, alerts: Alerts, company_id: str, hold_id: str, failed: bool) -> None:
    """A hold has one alert, since one cause can fail thousands of its containers."""
    # Without the lock, one replica could close the alert just as another adds a failure to it.
    await tx.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", f"status-not-set/{hold_id}")
    key = AlertKey("status-not-set", hold_id)
    unset = await tx.first(Entry, _FIRST_NOT_SET, company_id, hold_id)
    if not unset:
        await alerts.close(tx, company_id, key, "Each status that failed has been retried or replaced.")
    elif failed:
        await alerts.open(tx, company_id, key, status_not_set_escalation(unset), correlation_id=hold_id)
