"""Expires rows, ends claims and moves unanswered rows. The times are in Postgres, so any replica can."""

from collections.abc import Sequence
from datetime import timedelta

from escalations_api.rows import rules
from escalations_api.rows.actions import Change, CheckTime, Command
from escalations_api.rows.desk import Desk
from floorline_contracts.base import now
from floorline_contracts.escalations import SYSTEM
from floorline_runtime.db.database import Database
from floorline_runtime.workers import Wakeup

_POLL = timedelta(seconds=2)
_SOON = "SELECT id, company_id, due_at FROM rows WHERE due_at <= $1 ORDER BY due_at LIMIT 500"


class Timer:
    def __init__(self, db: Database, desk: Desk) -> None:
        self._db = db
        self._desk = desk
        self._wakeup = Wakeup()

    def notice(self, changes: Sequence[Change]) -> None:
        horizon = now() + _POLL
        if any((due := rules.due_at(change.row)) and due < horizon for change in changes):
            self._wakeup.set()

    async def run(self) -> None:
        while True:
            moment = now()
            soon = await self._db.rows(_SOON, moment + _POLL)
            due = [
                Command(CheckTime(), company_id, SYSTEM, moment, id=row_id)
                for row_id, company_id, due_at in soon
                if due_at <= moment
            ]
            if due:
                async with self._db.transaction() as tx:
                    await self._desk.apply(tx, due)
            else:
                await self._wakeup.wait((soon[0]["due_at"] - moment if soon else _POLL).total_seconds())
