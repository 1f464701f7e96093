"""Sends each company's queued mail. Nothing is dropped: mail waits, or fails where a person sees it."""

from dataclasses import dataclass

from prometheus_client import Counter

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.keys import AlertKey
from floorline_runtime.db.database import Tx
from floorline_runtime.db.leases import fence
from floorline_runtime.identity.caller import ADMIN
from floorline_runtime.lanes import POLL_SEC, Lane
from floorline_runtime.logs import log
from floorline_runtime.runtime import Runtime
from hook_runner.mail.models import Email, EmailState
from hook_runner.mail.smtp import Handed, MailServer, NoServer

LONGEST_WAIT_SEC = 300
#: Mail that has been put off this often gets a row.
STUCK_AFTER_ATTEMPTS = 4

_STUCK = "mail-stuck"
_IS_DUE = "state = 'queued' AND next_attempt_at <= now()"

_RECORD = """
UPDATE emails
SET state = $2, undelivered = $3, result = $4, attempts = attempts + 1,
    next_attempt_at = now() + make_interval(secs => $5)
WHERE id = $1 AND state = 'queued' RETURNING id
"""


@dataclass(frozen=True)
class Next:
    state: EmailState
    undelivered: list[str]
    result: str


def after_attempt(email: Email, outcome: Handed | NoServer) -> Next:
    if isinstance(outcome, NoServer):
        return Next("queued", email.undelivered, f"Waiting: {outcome.reason}.")
    if not outcome.refused:
        return Next("sent", [], "The mail server accepted it.")
    reasons = "; ".join(f"{address}: {refusal.reason}" for address, refusal in outcome.refused.items())
    if all(refusal.for_good for refusal in outcome.refused.values()):
        return Next("failed", list(outcome.refused), f"The mail server refused it for {reasons}.")
    return Next("queued", list(outcome.refused), f"Waiting: the mail server put it off for {reasons}.")


class MailSender:
    def __init__(self, runtime: Runtime, server: MailServer, first_wait_sec: float) -> None:
        self._db = runtime.db
        self._alerts = runtime.alerts
        self._alerts.treat_as_ongoing(_STUCK)
        self._server = server
        self._first_wait_sec = first_wait_sec
        self._attempts = Counter(
            "floorline_email_attempts",
            "Attempts to send an email, by the state that they left it in",
            ["state"],
            registry=runtime.health.registry,
        )
        due = f"SELECT DISTINCT company_id FROM emails WHERE {_IS_DUE}"
        self.wake = runtime.lanes("mail", self._work, lambda: runtime.db.values(due)).wake

    async def close_rows(self, tx: Tx, company_id: str, addresses: list[str]) -> None:
        """Closes the rows whose mail has been sent or removed."""
        exists = "SELECT true FROM emails WHERE company_id = $1 AND state = {} LIMIT 1"
        if not await tx.value(exists.format("'queued' AND attempts > 0"), company_id):
            await self._alerts.close(tx, company_id, AlertKey(_STUCK), "No mail is held up any more.")
        for address in addresses:
            await self._alerts.close(tx, company_id, _refused(address), "The mail was sent or removed.")

    async def _work(self, lane: Lane) -> None:
        due = f"SELECT * FROM emails WHERE company_id = $1 AND {_IS_DUE} ORDER BY next_attempt_at LIMIT 1"
        while lane.active:
            email = await self._db.first(Email, due, lane.key)
            if email is None:
                if not await self._wait_for_the_next(lane):
                    return
                continue
            outcome = await self._server.send(email)
            async with self._db.transaction() as tx:
                await fence(tx, lane.lease)
                await self._record(tx, lane.key, email, after_attempt(email, outcome))
            if isinstance(outcome, NoServer):
                # The rest would fare no better, so a backlog is not run through against a dead server.
                await lane.pause(self._first_wait_sec)

    async def _wait_for_the_next(self, lane: Lane) -> bool:
        seconds = await self._db.value(
            "SELECT extract(epoch FROM min(next_attempt_at) - now()) FROM emails"
            " WHERE company_id = $1 AND state = 'queued'",
            lane.key,
        )
        if seconds is not None:
            await lane.pause(min(float(seconds), POLL_SEC))
        return seconds is not None

    async def _record(self, tx: Tx, company_id: str, email: Email, then: Next) -> None:
        wait_sec = min(self._first_wait_sec * 2 ** min(email.attempts, 20), LONGEST_WAIT_SEC)
        if not await tx.value(_RECORD, email.id, then.state, then.undelivered, then.result, wait_sec):
            return
        self._attempts.labels(then.state).inc()
        if then.state != "sent":
            log.info("email not sent", email=email.id, result=then.result, correlationId=email.correlation_id)
        if then.state == "failed":
            for address in then.undelivered:
                advice = f"Mail to {address} is refused. {then.result} Retry or remove it under Emails."
                await self._raise_row(tx, company_id, _refused(address), "mail-refused", advice, email)
        elif then.state == "queued" and await self._is_stuck(tx, company_id):
            advice = f"Mail from scripts is not going out, and stays queued. {then.result}"
            await self._raise_row(tx, company_id, AlertKey(_STUCK), _STUCK, advice, email)
        delivered = [address for address in email.undelivered if address not in then.undelivered]
        await self.close_rows(tx, company_id, delivered)

    async def _is_stuck(self, tx: Tx, company_id: str) -> bool:
        """Counts over all the waiting mail, because a backlog's attempts are spread over it."""
        attempts = await tx.value(
            "SELECT sum(attempts) FROM (SELECT attempts FROM emails"
            " WHERE company_id = $1 AND state = 'queued' AND attempts > 0 LIMIT $2) AS put_off",
            company_id,
            STUCK_AFTER_ATTEMPTS,
        )
        return bool(attempts >= STUCK_AFTER_ATTEMPTS)

    async def _raise_row(
        self, tx: Tx, company_id: str, cause: AlertKey, kind: str, advice: str, email: Email
    ) -> None:
        row = NewEscalation(role=ADMIN, type=kind, description=advice[:4000], metadata={"emailId": email.id})
        await self._alerts.open(tx, company_id, cause, row, correlation_id=email.correlation_id)


def _refused(address: str) -> AlertKey:
    return AlertKey("mail-refused", address)
