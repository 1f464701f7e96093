"""The rules by which a script's `find` settles an unconfirmed entry."""

from datetime import timedelta

import pytest

from floorline_contracts.base import now
from outbox_sender.domain.calls import (
    CALL_START_SEC,
    CallReport,
    WaitPolicy,
    after_call,
    after_interrupted_call,
)
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.escalations import needs_settling
from outbox_sender.domain.findings import (
    MAX_UNANSWERED_FINDS,
    MAX_WRITE_TRIES,
    CannotTell,
    NotFound,
    Unanswered,
    after_find,
)
from outbox_sender.domain.outcomes import Accepted, Unknown

WAITS = WaitPolicy(move_retry_sec=2, timeout_sec=20)


def entry(**fields):
    at = now()
    usual = {"id": "write_1", "company_id": "c", "lane": "l", "correlation_id": "t", "surface": "manual"}
    usual |= {"kind": "production", "request": {"quantity": 1}, "state": "unconfirmed", "script_id": "s"}
    deadline = at + timedelta(seconds=CALL_START_SEC + 20)
    return Entry(**usual | fields, created_at=at, updated_at=at, deadline=deadline)


@pytest.mark.parametrize("finding", [NotFound(), Unanswered("lost"), CannotTell("half made")])
def test_before_the_deadline_only_found_counts(finding):
    change = after_find(entry(), finding, WAITS, seconds_left=7)
    assert (change.after.state, change.due_in) == ("unconfirmed", 7)
    assert after_find(entry(), Accepted(), WAITS, seconds_left=7).after.state == "sent"


def test_not_found_makes_a_new_attempt_a_limited_number_of_times():
    tried = [after_find(entry(tries=tries), NotFound(), WAITS, 0).after for tries in (1, MAX_WRITE_TRIES)]
    assert [(each.state, each.attempt) for each in tried] == [("queued", 2), ("not_sent", 1)]


@pytest.mark.parametrize(
    ("finding", "unanswered", "is_asked_again"),
    [
        (Unanswered("lost"), 0, True),
        (Unanswered("lost"), MAX_UNANSWERED_FINDS - 1, False),
        (CannotTell("odd"), 0, False),
    ],
)
def test_a_person_is_asked_only_when_looking_up_has_failed(finding, unanswered, is_asked_again):
    change = after_find(entry(unanswered_finds=unanswered), finding, WAITS, 0)
    saved = change.after.replace(due_at=change.due_in and now())
    assert needs_settling(saved) != is_asked_again


def test_an_interrupted_script_gets_the_wait_of_a_timeout():
    assert after_interrupted_call(entry(state="sending"), 5).deadline_in == 5 + WAITS.grace_sec(20)
    assert after_interrupted_call(entry(state="sending", script_id=None), 5).deadline_in is None


def test_so_does_one_that_may_still_be_running_when_hook_runner_fails_to_answer():
    report = CallReport("call_1", Unknown("its database is away", may_still_start=True), waited_sec=1)
    change = after_call(entry(state="sending"), report, WAITS)
    assert change.deadline_in == CALL_START_SEC + 20 - 1 + WAITS.grace_sec(20)
