from datetime import UTC, datetime

import pytest

from webhook_dispatcher.domain.retries import AttemptResult, RetryDecision, after_attempt
from webhook_dispatcher.domain.webhooks import WebhookConfig

NOON = datetime(2026, 1, 15, 12, tzinfo=UTC)


def decide(status, attempts, refusals, *, retry_after=None, jitter=0.5, **settings):
    result = AttemptResult(NOON, 1, status, error="failed", retry_after=retry_after)
    config = WebhookConfig(name="a", url="http://a", events=["write.sent"], **settings)
    return after_attempt(result, attempts, refusals, config, jitter)


def test_with_no_response_waits_double_up_to_a_minute_for_ever():
    steps = [decide(None, attempts, 0) for attempts in (1, 2, 3, 5, 6, 1_000_000)]
    assert steps == [RetryDecision("retried", wait) for wait in (2, 4, 8, 32, 60, 60)]


def test_waits_are_spread_even_at_the_cap():
    assert [decide(None, 99, 0, jitter=jitter).wait_sec for jitter in (0, 1)] == pytest.approx([54, 66])


@pytest.mark.parametrize(
    ("status", "attempts", "refusals", "settings", "step"),
    [
        (404, 4, 4, {}, "retried"),
        (404, 5, 5, {}, "given_up"),
        (500, 100, 1, {}, "retried"),
        (500, 2, 2, {"maxAttempts": 2}, "given_up"),
        (500, 100, 100, {"maxAttempts": None}, "retried"),
        (None, 4, 2, {"maxUnanswered": 3}, "retried"),
        (None, 5, 2, {"maxUnanswered": 3}, "given_up"),
        (410, 9, 4, {"maxUnanswered": 1}, "gone"),
    ],
)
def test_error_responses_and_silence_are_counted_apart(status, attempts, refusals, settings, step):
    assert decide(status, attempts, refusals, **settings).outcome == step


@pytest.mark.parametrize(
    ("status", "retry_after", "wait"),
    [
        (429, "120", 120),
        (503, "Thu, 15 Jan 2026 12:05:00 GMT", 300),
        (503, "Thu Jan 15 12:05:00 2026", 300),
        (503, "Thu, 15 Jan 2020 12:05:00 GMT", 2),
        (429, "9" * 500, 3600),
        (429, "0", 2),
        (429, "nan", 2),
        (429, "soon", 2),
        (500, "120", 2),
    ],
)
def test_retry_after(status, retry_after, wait):
    assert decide(status, 1, 1, retry_after=retry_after).wait_sec == wait
