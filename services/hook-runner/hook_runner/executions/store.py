"""Stores executions."""

from collections.abc import Callable, Sequence

from floorline_contracts.base import JsonObject
from floorline_runtime.db.database import Tx
from hook_runner.executions.runner import FinishedRun
from hook_runner.mail import store as mail

INSERT_EXECUTIONS = "INSERT INTO executions SELECT * FROM json_populate_recordset(NULL::executions, $1)"


def execution_rows(runs: Sequence[FinishedRun]) -> list[JsonObject]:
    return [{**vars(run.execution), "company_id": run.company_id} for run in runs]


class ExecutionStore:
    """Stores runs' executions, and queues their emails in the same transaction."""

    def __init__(self, wake_mail: Callable[..., object]) -> None:
        self._wake_mail = wake_mail

    async def add(self, tx: Tx, runs: Sequence[FinishedRun]) -> None:
        await tx.execute(INSERT_EXECUTIONS, execution_rows(runs))
        await self.queue_mail(tx, runs)

    async def queue_mail(self, tx: Tx, runs: Sequence[FinishedRun]) -> None:
        with_mail = [run for run in runs if run.emails_to_send]
        for run in with_mail:
            await mail.enqueue(
                tx, run.company_id, run.execution.id, run.execution.correlation_id, run.emails_to_send
            )
        if with_mail:
            tx.on_commit(lambda: self._wake_mail(*{run.company_id for run in with_mail}))
