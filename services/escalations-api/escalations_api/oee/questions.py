"""Asks a line's operator for the reason of each long stop, once, as soon as the stop is long."""

from datetime import datetime, timedelta

from escalations_api.domain import stop_reasons
from escalations_api.oee.history import HistoryReader, LoggedMachine, MachineHistory, find_machines
from escalations_api.sites import store as sites
from escalations_api.tables import machines
from floorline_contracts.base import now
from floorline_contracts.facets import EscalationType
from floorline_contracts.keys import AlertKey
from floorline_contracts.phrases import phrase
from floorline_runtime.alerts import Alerts
from floorline_runtime.db.database import Database, Tx

REVIEW_EVERY_SEC = 2
#: A machine that delivers days of buffered events must not bury its operator in questions.
_MAX_AGE = timedelta(days=2)
_MAX_AT_ONCE = 10

_NEXT_DUE = """
SELECT id, review_from FROM machines WHERE review_at <= $1
ORDER BY review_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
"""
# A machine whose clock is a little fast reports changes that are still to come.
_REVIEWED = """
UPDATE machines SET review_from = $2,
    review_at = least($3, (SELECT min(at) FROM machine_modes WHERE machine = $1 AND at >= $2))
WHERE id = $1
"""
_SET_ASKED = """
INSERT INTO stop_notes (machine, at, asked) VALUES ($1, $2, $3)
ON CONFLICT (machine, at) DO UPDATE SET asked = $3
"""


def _alert_key(machine: LoggedMachine, at: datetime) -> AlertKey:
    return AlertKey(EscalationType.STOP_REASON, f"{machine.id}/{at.isoformat()}")


class ReasonQuestions:
    def __init__(self, db: Database, alerts: Alerts) -> None:
        self._db = db
        self._alerts = alerts

    async def review_due(self) -> None:
        """Reviews the stops of each machine whose `review_at` has come. The log's writer sets that."""
        began = now()
        while True:
            async with self._db.transaction() as tx:
                if not (due := await tx.row(_NEXT_DUE, began)):
                    return
                [machine] = await find_machines(tx, machines.c.id == due["id"])
                await self._review(tx, machine, due["review_from"])

    async def _review(self, tx: Tx, machine: LoggedMachine, since: datetime) -> None:
        at, again_at = now(), None
        if machine.reasons and not machine.removed_at:
            schedule = await sites.schedule(tx, machine.key.company_id, machine.key.site_id)
            # A second earlier, to take in the stop that a change at `since` has ended.
            since = min(at, max(since, at - _MAX_AGE)) - timedelta(seconds=1)
            history = await HistoryReader(tx, schedule, at).read(machine, since, at)
            await self.withdraw_needless(tx, machine, history)
            await self._ask(tx, machine, history)
            if (stop := history.open_stop) and stop.is_small:
                again_at = at + max(machine.ask_after - stop.lost, timedelta(seconds=1))
        await tx.execute(_REVIEWED, machine.id, at, again_at)

    async def _ask(self, tx: Tx, machine: LoggedMachine, history: MachineHistory) -> None:
        unasked = [
            stop
            for stop in history.stops
            if not (stop.is_small or any(note.asked or note.split or note.reason for note in stop.notes))
            and stop.lost > machine.ask_after
        ]
        for stop in unasked[-_MAX_AT_ONCE:]:
            question = stop_reasons.question(machine.key, stop, machine.operator_role, machine.reasons)
            await tx.execute(_SET_ASKED, machine.id, stop.start, True)
            await self._alerts.open(tx, machine.key.company_id, _alert_key(machine, stop.start), question)

    async def withdraw_needless(self, tx: Tx, machine: LoggedMachine, history: MachineHistory) -> None:
        """Closes the questions about stops that have a reason, or that late events have shown to be small."""
        for stop in history.stops:
            waiting = [note for note in stop.notes if note.asked]
            for note in waiting if stop.reason or stop.is_small else waiting[1:]:
                why = (
                    phrase("The reason is {reason_text}.", reason_text=stop.reason)
                    if stop.reason
                    else phrase("Late reports have changed the stop.")
                )
                await tx.execute(_SET_ASKED, machine.id, note.at, False)
                await self._alerts.close(tx, machine.key.company_id, _alert_key(machine, note.at), why)
