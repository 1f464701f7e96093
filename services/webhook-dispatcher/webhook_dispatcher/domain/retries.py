"""The retry policy: decides what follows an attempt to deliver a message."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

from webhook_dispatcher.domain.webhooks import WebhookConfig

MAX_RETRY_AFTER_SEC = 3600

AttemptOutcome = Literal["delivered", "retried", "given_up", "gone"]


@dataclass(slots=True)
class AttemptResult:
    at: datetime
    duration_ms: int
    status: int | None = None  # None if there was no response
    error: str | None = None  # None if it was delivered
    excerpt: str = ""
    retry_after: str | None = None
    permanent: bool = False  # no request can be built from this message, so a retry cannot help
    stale_connection: bool = False  # the connection that was kept from an earlier call was lost

    @property
    def is_refusal(self) -> bool:
        """Whether it counts towards `maxAttempts`. A 410 does not, since it is about the URL."""
        return self.error is not None and self.status not in (None, 410)


@dataclass(frozen=True)
class RetryDecision:
    outcome: AttemptOutcome
    wait_sec: float = 0


_DELIVERED = RetryDecision("delivered")


def after_attempt(
    result: AttemptResult, attempts: int, refusals: int, config: WebhookConfig, jitter: float
) -> RetryDecision:
    """The counts include this attempt. `jitter` is a random number from 0 to 1."""
    if result.error is None:
        return _DELIVERED
    if result.status == 410:
        return RetryDecision("gone")
    if result.stale_connection and attempts == 1:
        return RetryDecision("retried")  # at once: many devices close after each answer without saying so
    used, allowed = (
        (refusals, config.max_attempts) if result.is_refusal else (attempts - refusals, config.max_unanswered)
    )
    if result.permanent or (allowed is not None and used >= allowed):
        return RetryDecision("given_up")
    first = float(config.retry_delay_sec)
    backoff = min(first * 2 ** min(attempts - 1, 30), max(first, float(config.max_retry_delay_sec)))
    return RetryDecision("retried", max(backoff * (0.9 + 0.2 * jitter), _retry_after_sec(result)))


def _retry_after_sec(result: AttemptResult) -> float:
    if result.status not in (429, 503) or not result.retry_after:
        return 0
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if result.retry_after[0].isdigit():
            seconds = float(result.retry_after)
        else:
            moment = parsedate_to_datetime(result.retry_after)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - result.at).total_seconds()
    return min(seconds, MAX_RETRY_AFTER_SEC)
