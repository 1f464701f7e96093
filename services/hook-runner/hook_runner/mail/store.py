"""Adds emails to the queue."""

from sqlalchemy import func, insert

from floorline_contracts.base import new_id
from floorline_runtime.db.database import Tx
from hook_runner.domain.email import Email, RenderedEmail
from hook_runner.records import CompanyRecords
from hook_runner.tables import emails

records = CompanyRecords("email", emails, Email, lambda email: email.subject)


async def enqueue(
    tx: Tx,
    company_id: str,
    execution_id: str | None,
    correlation_id: str | None,
    emails_to_send: list[RenderedEmail],
) -> None:
    common = {
        "company_id": company_id,
        "execution_id": execution_id,
        "correlation_id": correlation_id,
        "state": "queued",
        "attempts": 0,
        "next_attempt_at": func.now(),
        "result": "Queued.",
    }
    values = [
        {"id": new_id("mail"), "undelivered": each.to, **dict(each), **common} for each in emails_to_send
    ]
    await tx.execute(insert(emails).values(values))
