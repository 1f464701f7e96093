"""Applies escalations' deadlines: expiry, the end of a claim, automatic reassignment and ladders' steps.

The deadlines are stored in Postgres, so every replica runs a timer and any of them can apply one.
"""

from collections.abc import Sequence
from datetime import timedelta

from escalations_api.domain import rules
from escalations_api.domain.commands import ApplyDeadlines, EscalationChange, EscalationCommand
from escalations_api.escalations.executor import CommandExecutor
from floorline_contracts.base import now
from floorline_contracts.escalations import SYSTEM
from floorline_runtime.db.database import Database
from floorline_runtime.workers import Wakeup

_POLL_INTERVAL = timedelta(seconds=2)
_DUE_BY = "SELECT id, company_id, due_at FROM escalations WHERE due_at <= $1 ORDER BY due_at LIMIT 500"


class DeadlineTimer:
    def __init__(self, db: Database, executor: CommandExecutor) -> None:
        self._db = db.queues
        self._executor = executor
        self._wakeup = Wakeup()

    def wake_if_due_soon(self, changes: Sequence[EscalationChange]) -> None:
        next_poll = now() + _POLL_INTERVAL
        if any((due := rules.due_at(change.escalation)) and due < next_poll for change in changes):
            self._wakeup.set()

    async def run(self) -> None:
        while True:
            moment = now()
            upcoming = await self._db.rows(_DUE_BY, moment + _POLL_INTERVAL)
            commands = [
                EscalationCommand(ApplyDeadlines(), company_id, SYSTEM, moment, id=escalation_id)
                for escalation_id, company_id, due_at in upcoming
                if due_at <= moment
            ]
            if commands:
                async with self._db.transaction() as tx:
                    await self._executor.execute(tx, commands)
            else:
                delay = upcoming[0]["due_at"] - moment if upcoming else _POLL_INTERVAL
                await self._wakeup.wait(delay.total_seconds())
