"""Pauses: entries stay queued until an admin resumes. A restore or a failover pauses every company."""

from collections.abc import Callable
from datetime import datetime
from textwrap import shorten

from pydantic import Field

from floorline_contracts.base import JsonObject, Model, time_in_text
from floorline_contracts.escalations import SYSTEM, AlertEnded, NewEscalation
from floorline_contracts.facets import EscalationType
from floorline_contracts.keys import AlertKey
from floorline_runtime import audit
from floorline_runtime.config_cache import bump_revision
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.erp_names import read_erp_name
from floorline_runtime.identity.caller import ADMIN, Caller
from floorline_runtime.runtime import Runtime
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.states import transition
from outbox_sender.domain.text import join_sentences
from outbox_sender.entries.saver import EntrySaver

_ALERT = AlertKey("sender-paused")

_RESUME_FORM: JsonObject = {
    "type": "object",
    "required": ["resume"],
    "properties": {"resume": {"type": "boolean", "const": True, "title": "Send what is queued"}},
}

_PAUSE = """
INSERT INTO pauses (company_id, by, reason, after_restore) VALUES ($1, $2, $3, $4)
ON CONFLICT (company_id) DO UPDATE SET by = $2, reason = $3, after_restore = true, since = now() WHERE $4
RETURNING *
"""


class Pause(Model):
    by: str
    reason: str
    after_restore: bool = Field(description="While it is true, a queued entry can be settled as booked")
    since: datetime


async def read_pause(db: Queries, company_id: str) -> Pause | None:
    return await db.first(Pause, "SELECT * FROM pauses WHERE company_id = $1", company_id)


class Pauses:
    def __init__(self, runtime: Runtime, saver: EntrySaver, wake_all_lanes: Callable[[], object]) -> None:
        self._runtime = runtime
        self._alerts = runtime.alerts
        self._saver = saver
        self._wake_all_lanes = wake_all_lanes
        self._restore_handled = False
        runtime.alerts.on_ended(_ALERT.kind, self._on_alert_ended)

    async def pause(self, tx: Tx, company_id: str, by: str, reason: str, *, restored: bool = False) -> bool:
        """Returns False if already paused. A restore's pause replaces an existing one instead."""
        await bump_revision(tx, company_id)
        pause = await tx.first(Pause, _PAUSE, company_id, by, reason, restored)
        if pause:
            await self._alerts.close(tx, company_id, _ALERT, "A newer pause has taken its place.")
            await self._alerts.open(
                tx, company_id, _ALERT, _escalation(pause, await read_erp_name(tx, company_id))
            )
        return pause is not None

    async def resume(self, tx: Tx, company_id: str, by: str) -> bool:
        """Returns False if it was not paused."""
        await bump_revision(tx, company_id)
        await self._alerts.close(tx, company_id, _ALERT, f"{by} resumed the sender.", by=by)
        tx.on_commit(self._wake_all_lanes)
        return bool(await tx.value("DELETE FROM pauses WHERE company_id = $1 RETURNING 1", company_id))

    async def _on_alert_ended(self, tx: Tx, _subject: str, ended: AlertEnded) -> None:
        """Resumes if that was the answer. Otherwise the alert is opened again while the pause lasts."""
        company_id = ended.company_id
        if (ended.resolution or {}).get("resume") is True:
            by = ended.resolved_by or SYSTEM
            if await self.resume(tx, company_id, by):
                await audit.record(tx, Caller.without_account(company_id, by), "sender.resumed", "sender")
        elif pause := await read_pause(tx, company_id):
            await self._alerts.open(
                tx, company_id, _ALERT, _escalation(pause, await read_erp_name(tx, company_id))
            )

    async def pause_if_restored(self) -> None:
        """Pauses every company, once for each restore. It must be called before anything is sent.

        A second replica blocks on the insert until the first has committed the pauses.
        """
        installation = self._runtime.installation
        if self._restore_handled or installation.restored_at is None:
            return
        async with self._runtime.db.queues.transaction() as tx:
            if await tx.value(
                "INSERT INTO restores VALUES ($1) ON CONFLICT DO NOTHING RETURNING 1", installation.epoch
            ):
                await self._pause_all_companies(tx, installation.restored_at)
        self._restore_handled = True

    async def _pause_all_companies(self, tx: Tx, restored_at: datetime) -> None:
        reason = (
            f"A backup was restored, or a standby database took over, at {time_in_text(restored_at)}."
            " What it shows as unsent may since have been booked."
            " Look for each in {erp}, settle those that are there as booked, then resume."
        )
        # A company that has ever saved a connection has a configuration revision.
        for company_id in await tx.values("SELECT company_id FROM config_revisions ORDER BY company_id"):
            named = reason.format(erp=await read_erp_name(tx, company_id))
            await self.pause(tx, company_id, SYSTEM, named, restored=True)
        # Calls that were under way go to a person. A read-back cannot decide them, because the containers
        # may have been moved again since the backup.
        in_flight = await tx.all(
            Entry, "SELECT * FROM entries WHERE due_at IS NOT NULL AND state <> 'queued' FOR NO KEY UPDATE"
        )
        message = "Unconfirmed: its call was under way at the moment to which the database went back."
        await self._saver.save(tx, [transition(entry, "unconfirmed", message) for entry in in_flight])


def _escalation(pause: Pause, erp_name: str) -> NewEscalation:
    return NewEscalation(
        role=ADMIN,
        type=EscalationType.SENDER_PAUSED,
        subtype="restore" if pause.after_restore else "manual",
        priority=1 if pause.after_restore else 3,
        description=shorten(join_sentences(f"Nothing is being sent to {erp_name}.", pause.reason), 4000),
        form_schema=_RESUME_FORM,
    )
