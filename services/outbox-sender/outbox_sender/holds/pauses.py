"""A pause keeps a company's entries queued until an admin resumes. Every restore begins with one."""

from collections.abc import Callable
from datetime import datetime
from textwrap import shorten

from pydantic import Field

from floorline_contracts.base import JsonObject, Model
from floorline_contracts.escalations import SYSTEM, AlertEnded, NewEscalation
from floorline_contracts.keys import AlertKey
from floorline_runtime import audit
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.caller import ADMIN, Caller
from floorline_runtime.runtime import Runtime
from outbox_sender.entries.models import Entry
from outbox_sender.entries.recorder import Recorder
from outbox_sender.entries.states import joined, to
from outbox_sender.setup import revise

PAUSED = "sender-paused"
_ALERT = AlertKey(PAUSED)

_FORM: JsonObject = {
    "type": "object",
    "required": ["resume"],
    "properties": {"resume": {"type": "boolean", "const": True, "title": "Send what is queued to Plex"}},
}

_PAUSE = """
INSERT INTO pauses (company_id, by, reason, after_restore) VALUES ($1, $2, $3, $4)
ON CONFLICT (company_id) DO UPDATE SET by = $2, reason = $3, after_restore = true WHERE $4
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
    def __init__(self, runtime: Runtime, recorder: Recorder, wake_all: Callable[[], object]) -> None:
        self._runtime = runtime
        self._alerts = runtime.alerts
        self._recorder = recorder
        self._wake_all = wake_all
        self._restore_noticed = False
        runtime.alerts.on_ended(_ALERT.kind, self._on_alert_ended)

    async def pause(self, tx: Tx, company_id: str, by: str, reason: str, *, restored: bool = False) -> bool:
        """False if it was paused already, which only a restore overrides."""
        await revise(tx, company_id)
        pause = await tx.first(Pause, _PAUSE, company_id, by, reason, restored)
        if pause:
            await self._alerts.close(tx, company_id, _ALERT, "A newer pause has taken its place.")
            await self._alerts.open(tx, company_id, _ALERT, _row(pause))
        return pause is not None

    async def resume(self, tx: Tx, company_id: str, by: str) -> bool:
        """False if it was not paused."""
        await revise(tx, company_id)
        await self._alerts.close(tx, company_id, _ALERT, f"{by} resumed the sender.", by=by)
        tx.on_commit(self._wake_all)
        return bool(await tx.value("DELETE FROM pauses WHERE company_id = $1 RETURNING 1", company_id))

    async def _on_alert_ended(self, tx: Tx, _subject: str, ending: AlertEnded) -> None:
        company_id = ending.company_id
        if (ending.resolution or {}).get("resume") is True:
            by = ending.resolved_by or SYSTEM
            if await self.resume(tx, company_id, by):
                await audit.record(tx, Caller(company_id, "", by, by, ()), "sender.resumed", "sender")
        elif pause := await read_pause(tx, company_id):
            await self._alerts.open(tx, company_id, _ALERT, _row(pause))

    async def notice_restore(self) -> None:
        """Comes before any sending. A second replica waits here for the first one's commit."""
        installation = self._runtime.installation
        if self._restore_noticed or installation.restored_at is None:
            return
        async with self._runtime.db.transaction() as tx:
            if await tx.value(
                "INSERT INTO restores VALUES ($1) ON CONFLICT DO NOTHING RETURNING 1", installation.epoch
            ):
                await self._pause_everyone(tx, installation.restored_at)
        self._restore_noticed = True

    async def _pause_everyone(self, tx: Tx, restored_at: datetime) -> None:
        reason = (
            f"A backup was restored on {restored_at:%Y-%m-%d at %H:%M} UTC. What it shows as unsent may since"
            " have been booked. Look for each in Plex, settle those that are there as booked, then resume."
        )
        for company_id in await tx.values("SELECT company_id FROM revisions ORDER BY company_id"):
            await self.pause(tx, company_id, SYSTEM, reason, restored=True)
        # No read-back can settle these: moves that the backup knows nothing of may have followed them.
        in_flight = await tx.all(
            Entry, "SELECT * FROM entries WHERE due_at IS NOT NULL AND state <> 'queued' FOR NO KEY UPDATE"
        )
        why = "Unconfirmed: its call was under way when the restored backup was taken."
        await self._recorder.apply(tx, *(to(entry, "unconfirmed", why) for entry in in_flight))


def _row(pause: Pause) -> NewEscalation:
    return NewEscalation(
        role=ADMIN,
        type=PAUSED,
        subtype="restore" if pause.after_restore else "manual",
        priority=1 if pause.after_restore else 3,
        description=shorten(joined("Nothing is being sent to Plex.", pause.reason), 4000),
        form_schema=_FORM,
    )
