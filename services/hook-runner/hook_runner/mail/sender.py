"""Sends queued email, in one lane for each company.

No email is dropped. A temporary failure is retried with exponential backoff and, if it lasts, raises a
`mail-stuck` alert. A permanent refusal raises a `mail-refused` alert for the address.
"""

from prometheus_client import Counter

from floorline_contracts.escalations import NewEscalation
from floorline_contracts.facets import EscalationType, MailFacets
from floorline_contracts.keys import AlertKey
from floorline_contracts.mail import SendEmail
from floorline_runtime.db.database import Tx
from floorline_runtime.db.leases import fence
from floorline_runtime.identity.caller import ADMIN
from floorline_runtime.lanes import POLL_SEC, Lane
from floorline_runtime.logs import log
from floorline_runtime.runtime import Runtime
from hook_runner.domain.delivery import EmailStatus, SmtpUnavailable, status_after_attempt
from hook_runner.domain.email import Email, RenderedEmail
from hook_runner.mail import store
from hook_runner.mail.smtp import MailServer

MAX_RETRY_SEC = 300
#: `mail-stuck` is raised once a company's queued emails have failed this many attempts between them.
STUCK_AFTER_ATTEMPTS = 4

_STUCK = AlertKey(EscalationType.MAIL_STUCK)

_QUEUED = "FROM emails WHERE company_id = $1 AND state = 'queued'"
# Only a clock that was stepped back puts a first attempt in the future, or a retry beyond the longest wait.
_IS_DUE = f"(attempts = 0 OR next_attempt_at NOT BETWEEN now() AND now() + interval '{MAX_RETRY_SEC + 1} s')"
_COMPANIES_WITH_DUE_MAIL = f"SELECT DISTINCT company_id FROM emails WHERE state = 'queued' AND {_IS_DUE}"
_NEXT_DUE = f"SELECT * {_QUEUED} AND {_IS_DUE} ORDER BY next_attempt_at LIMIT 1"
_SECONDS_UNTIL_DUE = f"SELECT extract(epoch FROM min(next_attempt_at) - now()) {_QUEUED}"
_FAILED_ATTEMPTS = (
    f"SELECT coalesce(sum(attempts), 0) FROM (SELECT attempts {_QUEUED} AND attempts > 0 LIMIT $2) AS failed"
)

_RECORD_ATTEMPT = """
UPDATE emails
SET state = $2, undelivered = $3, result = $4, attempts = attempts + 1,
    next_attempt_at = now() + make_interval(secs => $5)
WHERE id = $1 AND state = 'queued' RETURNING id
"""


class MailSender:
    def __init__(self, runtime: Runtime, server: MailServer, first_retry_sec: float) -> None:
        self._db = runtime.db.queues
        self._alerts = runtime.alerts
        # Every failed attempt finds the mail stuck again, so an ended escalation would be back at once.
        self._alerts.treat_as_ongoing(_STUCK.kind)
        self._server = server
        self._first_retry_sec = first_retry_sec
        self._attempts = Counter(
            "floorline_email_attempts",
            "Attempts to send an email, by the state that they left it in",
            ["state"],
            registry=runtime.health.registry,
        )
        self.wake = runtime.lanes(
            "mail", self._work_lane, lambda: self._db.values(_COMPANIES_WITH_DUE_MAIL)
        ).wake

    async def enqueue(self, tx: Tx, requests: list[SendEmail]) -> None:
        """Queues the emails that other services ask for."""
        for request in requests:
            email = RenderedEmail(
                template=None, to=[request.to], subject=request.subject_line, text=request.text, html=None
            )
            await store.enqueue(tx, request.company_id, None, request.correlation_id, [email])
        tx.on_commit(lambda: self.wake(*{request.company_id for request in requests}))

    async def close_alerts(self, tx: Tx, company_id: str, addresses: list[str]) -> None:
        """Call it when mail to these addresses has been sent or removed."""
        if not await _has_failed_attempts(tx, company_id, at_least=1):
            await self._alerts.close(tx, company_id, _STUCK, "No mail is held up any more.")
        for address in addresses:
            await self._alerts.close(tx, company_id, _refused_key(address), "The mail was sent or removed.")

    async def _work_lane(self, lane: Lane) -> None:
        while lane.active:
            email = await self._db.first(Email, _NEXT_DUE, lane.key)
            if email is None:
                seconds = await self._db.value(_SECONDS_UNTIL_DUE, lane.key)
                if seconds is None:
                    return
                await lane.pause(min(float(seconds), POLL_SEC))
                continue
            outcome = await self._server.send(email)
            async with self._db.transaction() as tx:
                await fence(tx, lane.lease)
                await self._record_attempt(tx, lane.key, email, status_after_attempt(email, outcome))
            if isinstance(outcome, SmtpUnavailable):
                # The other emails would fail too, so pause instead of trying a whole backlog at once.
                await lane.pause(self._first_retry_sec)

    async def _record_attempt(self, tx: Tx, company_id: str, email: Email, status: EmailStatus) -> None:
        retry_sec = min(self._first_retry_sec * 2 ** min(email.attempts, 20), MAX_RETRY_SEC)
        if not await tx.value(
            _RECORD_ATTEMPT, email.id, status.state, status.undelivered, status.result, retry_sec
        ):
            return  # it was removed during the attempt
        self._attempts.labels(status.state).inc()
        if status.state != "sent":
            log.info(
                "email not sent", email=email.id, result=status.result, correlationId=email.correlation_id
            )
        if status.state == "failed":
            for address in status.undelivered:
                text = f"Mail to {address} is refused. {status.result} Retry or remove it under Emails."
                await self._open_alert(tx, company_id, _refused_key(address), text, email)
        elif status.state == "queued" and await _has_failed_attempts(tx, company_id, STUCK_AFTER_ATTEMPTS):
            text = f"Mail is not going out, and stays queued. {status.result}"
            await self._open_alert(tx, company_id, _STUCK, text, email)
        delivered = [address for address in email.undelivered if address not in status.undelivered]
        await self.close_alerts(tx, company_id, delivered)

    async def _open_alert(self, tx: Tx, company_id: str, key: AlertKey, text: str, email: Email) -> None:
        facets = MailFacets(emailId=email.id)
        escalation = NewEscalation(role=ADMIN, type=key.kind, description=text[:4000], metadata=dict(facets))
        await self._alerts.open(tx, company_id, key, escalation, correlation_id=email.correlation_id)


async def _has_failed_attempts(tx: Tx, company_id: str, at_least: int) -> bool:
    """Counts over all the queued emails, because in a backlog each may have been tried only once."""
    attempts: int = await tx.value(_FAILED_ATTEMPTS, company_id, at_least)
    return attempts >= at_least


def _refused_key(address: str) -> AlertKey:
    return AlertKey(EscalationType.MAIL_REFUSED, address)
