"""Finds out when a hold is in force, and raises alerts about one that stays out of force."""

import asyncio
import time
from datetime import timedelta

from escalations_api.domain.holds import StoredHold, not_in_force_alert
from escalations_api.log import holds
from escalations_api.trace.completeness import Completeness
from floorline_contracts.holds import HoldApplied
from floorline_contracts.keys import AlertKey
from floorline_contracts.phrases import phrase
from floorline_runtime.alerts import Alerts
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.identity.caller import ADMIN, QUALITY
from floorline_runtime.workers import Workers

WAIT_SEC = 5.0
ALERT_AFTER = timedelta(seconds=15)
_CHECK_EVERY_SEC = 1.0
_FIRST_PAUSE_SEC = 0.02
_MAX_PAUSE_SEC = 0.2

#: Each role has an alert of its own. Its subject is the hold's id.
_ALERT_KINDS = {ADMIN: "hold-not-in-force", QUALITY: "hold-not-in-force-quality"}

_READ = "SELECT * FROM holds WHERE id = $1"
_UNCONFIRMED = "SELECT * FROM holds WHERE unconfirmed_since IS NOT NULL"
_APPLY = """
UPDATE holds SET applied = applied || jsonb_build_object($3::text, greatest((applied->>$3)::int, $4::int))
WHERE company_id = $1 AND id = $2
"""
_APPLY_RELEASES = """
UPDATE hold_units SET release_applied_at = $4
WHERE company_id = $1 AND hold_id = $2 AND release_revision <= $3 AND release_applied_at IS NULL
"""
_CONFIRM = """
UPDATE holds SET confirmed_revision = $2, unconfirmed_since = CASE WHEN revision > $2 THEN now() END
WHERE id = $1 AND confirmed_revision < $2
"""
_LOCK_IF_OVERDUE = """
SELECT * FROM holds WHERE id = $1 AND ended_at IS NULL AND unconfirmed_since < now() - $2::interval FOR UPDATE
"""


class HoldEnforcement:
    """A revision is confirmed once every enforcer has applied it, and the log has caught up after that.

    The order matters: until a line applies a hold, it can make more units from the held ones.
    """

    def __init__(self, db: Database, alerts: Alerts, workers: Workers) -> None:
        self._db = db.queues
        self._alerts = alerts
        self._completeness = Completeness(db)
        self._wakeup = workers.every("confirming holds", _CHECK_EVERY_SEC, self._check)
        for kind in _ALERT_KINDS.values():
            alerts.treat_as_ongoing(kind)

    async def record_acks(self, tx: Tx, acks: list[HoldApplied]) -> None:
        for ack in sorted(acks, key=lambda ack: ack.company_id):
            await holds.lock(tx, ack.company_id)
            await tx.execute(_APPLY, ack.company_id, ack.hold_id, ack.service, ack.revision)
            if ack.service == "line-gateway":
                await tx.execute(_APPLY_RELEASES, ack.company_id, ack.hold_id, ack.revision, ack.at)
        tx.on_commit(self._wakeup.set)

    async def wait_for(self, hold_id: str) -> StoredHold:
        """The hold once its latest revision is confirmed, or as it is after a few seconds."""
        deadline, pause = time.monotonic() + WAIT_SEC, _FIRST_PAUSE_SEC
        while (
            hold := await self._db.one(StoredHold, _READ, hold_id)
        ).waiting_for and time.monotonic() < deadline:
            await asyncio.sleep(pause)
            pause = min(2 * pause, _MAX_PAUSE_SEC)
        return hold

    async def close_alerts(self, tx: Tx, hold: StoredHold, note: str) -> None:
        for kind in _ALERT_KINDS.values():
            await self._alerts.close(tx, hold.company_id, AlertKey(kind, hold.id), note)

    async def _check(self) -> None:
        unconfirmed = await self._db.all(StoredHold, _UNCONFIRMED)
        applied = [hold for hold in unconfirmed if hold.applied_revision > hold.confirmed_revision]
        if applied and (await self._completeness.catch_up()).whole:
            for hold in applied:
                async with self._db.transaction() as tx:
                    await tx.execute(_CONFIRM, hold.id, hold.applied_revision)
                    if not (await tx.one(StoredHold, _READ, hold.id)).waiting_for:
                        await self.close_alerts(tx, hold, phrase("The hold is in force."))
        for hold in unconfirmed:
            if hold.ended_at is None:
                await self._alert_if_overdue(hold.id)

    async def _alert_if_overdue(self, hold_id: str) -> None:
        async with self._db.transaction() as tx:
            if hold := await tx.first(StoredHold, _LOCK_IF_OVERDUE, hold_id, ALERT_AFTER):
                for role, kind in _ALERT_KINDS.items():
                    key, alert = AlertKey(kind, hold.id), not_in_force_alert(hold, role)
                    await self._alerts.open(tx, hold.company_id, key, alert, correlation_id=hold.id)
