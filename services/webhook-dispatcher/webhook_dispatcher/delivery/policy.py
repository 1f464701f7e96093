"""What follows an attempt."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

from webhook_dispatcher.webhooks.models import Setup

LONGEST_RETRY_AFTER_SEC = 3600


@dataclass(slots=True)
class Answer:
    """How one attempt went."""

    at: datetime
    duration_ms: int
    status: int | None = None  # None if there was no response
    error: str | None = None  # None if it was delivered
    excerpt: str = ""
    retry_after: str | None = None
    hopeless: bool = False  # no request could be made of this message

    @property
    def is_refusal(self) -> bool:
        """Whether it uses up one of `maxAttempts`. A 410 speaks of the address, not of the message."""
        return self.error is not None and self.status not in (None, 410)


@dataclass(frozen=True)
class Next:
    step: Literal["delivered", "retried", "given_up", "gone"]
    wait_sec: float = 0


_DELIVERED = Next("delivered")


def after_attempt(answer: Answer, attempts: int, refusals: int, setup: Setup, chance: float) -> Next:
    """The counts include this attempt. `chance` is a random number from 0 to 1."""
    if answer.error is None:
        return _DELIVERED
    if answer.status == 410:
        return Next("gone")
    used, allowed = (
        (refusals, setup.max_attempts) if answer.is_refusal else (attempts - refusals, setup.max_unanswered)
    )
    if answer.hopeless or (allowed is not None and used >= allowed):
        return Next("given_up")
    first = float(setup.retry_delay_sec)
    backoff = min(first * 2 ** min(attempts - 1, 30), max(first, float(setup.max_retry_delay_sec)))
    return Next("retried", max(backoff * (0.9 + 0.2 * chance), _asked_to_wait(answer)))


def _asked_to_wait(answer: Answer) -> float:
    if answer.status not in (429, 503) or not answer.retry_after:
        return 0
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if answer.retry_after[0].isdigit():
            seconds = float(answer.retry_after)
        else:
            moment = parsedate_to_datetime(answer.retry_after)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - answer.at).total_seconds()
    return min(seconds, LONGEST_RETRY_AFTER_SEC)
