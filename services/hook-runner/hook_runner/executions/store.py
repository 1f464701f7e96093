from collections.abc import Callable

from floorline_contracts.base import JsonObject
from floorline_runtime.db.database import Tx
from hook_runner.executions.runner import Run
from hook_runner.mail import store as mail

ADD = "INSERT INTO executions SELECT * FROM json_populate_recordset(NULL::executions, $1)"


def executions_of(runs: list[Run]) -> list[JsonObject]:
    return [{**vars(run.execution), "company_id": run.company_id} for run in runs]


class Journal:
    """Stores runs: their executions, and in the same transaction the mail that they sent."""

    def __init__(self, wake_mail: Callable[..., object]) -> None:
        self._wake_mail = wake_mail

    async def add(self, tx: Tx, runs: list[Run]) -> None:
        await tx.execute(ADD, executions_of(runs))
        await self.queue_mail(tx, runs)

    async def queue_mail(self, tx: Tx, runs: list[Run]) -> None:
        senders = [run for run in runs if run.letters]
        for run in senders:
            await mail.queue(tx, run.company_id, run.execution.id, run.execution.correlation_id, run.letters)
        if senders:
            tx.on_commit(lambda: self._wake_mail(*{run.company_id for run in senders}))
