"""The pure rules of ladders, and of the emails that they send."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from escalations_api.domain import emails, ladder, rules
from floorline_contracts.escalations import SYSTEM, NewEscalation
from floorline_contracts.lines import LadderRules
from floorline_runtime.i18n import catalog
from tests.escalations_api.helpers import LINE_1

START = datetime(2027, 1, 4, 6, tzinfo=UTC)


def at(minutes):
    return START + timedelta(minutes=minutes)


def ladder_of(*steps):
    return LadderRules(steps=[{"after": a, "role": role} for a, role in steps], machine_roles=["cut-cell"])


RULES = ladder_of(("5m", "lead"), ("15m", "manager"))


def raised(minute, kind="line-alarm", *, after=(), facets=None, **fields):
    metadata = {**LINE_1, "machineId": "cut-01", **(facets or {})}
    new = NewEscalation(**{"role": "operator", "type": kind, "priority": 1, "metadata": metadata, **fields})
    command = rules.create_command(new, "co", SYSTEM, at=at(minute), now=at(minute), correlation_id=None)
    return ladder.start(command.action.escalation, RULES, after, at(minute))


def ended(escalation, minute):
    escalation = [escalation, *(c.escalation for c in rules.apply_deadlines(escalation, at(minute)))][-1]
    return escalation.model_copy(update={"status": "resolved", "ended_at": at(minute)})


def progress(escalation):
    return escalation.escalated_to, escalation.next_step_at


def test_steps_are_taken_in_order_whatever_the_claim_and_the_role_stays():
    claimed = raised(0).model_copy(update={"claimed_by": "ana", "claimed_until": at(30)})
    changes = rules.apply_deadlines(claimed, at(20))
    assert [(c.action, c.detail["step"], c.detail["to"]) for c in changes] == [
        ("escalated", 1, "lead"),
        ("escalated", 2, "manager"),
    ]
    last = changes[-1].escalation
    assert (last.role, last.claimed_by, rules.apply_deadlines(last, at(29))) == ("operator", "ana", [])


@pytest.mark.parametrize(
    "fields", [{"priority": 2}, {"role": "admin"}, {"role": "cut-cell"}, {"metadata": {"siteId": "site-1"}}]
)
def test_what_does_not_climb(fields):
    assert raised(0, **fields).ladder is None


def test_a_follow_up_goes_on_but_a_new_trip_and_another_alarm_start_afresh():
    trip = {"alarmId": "A", "since": at(0).isoformat()}
    first = [ended(raised(0, facets=trip), 7)]
    follow_up = raised(7, after=first, facets=trip | {"acknowledgedBy": "ana"}, priority=2)
    assert progress(follow_up) == (["lead"], at(15))
    assert progress(raised(9, after=first, facets=trip | {"since": at(9).isoformat()})) == ([], at(14))
    assert progress(raised(7, after=first, facets=trip | {"alarmId": "A2"})) == ([], at(12))


def test_a_step_that_falls_between_two_escalations_is_still_taken():
    trip = {"alarmId": "A", "since": at(0).isoformat()}
    follow_up = raised(6, after=[ended(raised(0, facets=trip), 4)], facets=trip)
    assert [change.detail["to"] for change in rules.apply_deadlines(follow_up, at(6))] == ["lead"]


def test_a_fault_goes_on_from_the_stop_that_stood_for_it_and_otherwise_counts_from_its_start():
    stop, fault = [ended(raised(0, "handoff-error"), 7)], {"faultedSince": at(1).isoformat()}
    assert progress(raised(8, "machine-faulted", after=stop, facets=fault)) == (["lead"], at(15))
    assert progress(raised(8, "handoff-error", after=stop, facets=fault)) == (["lead"], at(15))
    elsewhere = fault | {"machineId": "cut-011"}
    assert progress(raised(2, "machine-faulted", after=stop, facets=elsewhere)) == ([], at(6))


def test_a_changed_ladder_calls_nobody_twice():
    [step] = rules.apply_deadlines(raised(0), at(5))
    changed = ladder.replan(step.escalation, ladder_of(("6m", "lead"), ("8m", "boss")))
    assert ([each.role for each in changed.ladder], progress(changed)) == (
        ["lead", "boss"],
        (["lead"], at(8)),
    )
    assert progress(ladder.replan(changed, ladder_of())) == (["lead"], None)


@pytest.mark.parametrize("text", ["Jam {x}\r\nBcc: eve@example.com\u2028" + "long " * 99, "卡" * 400])
def test_a_subject_is_one_short_line(text):
    [step] = rules.apply_deadlines(raised(0, description=text), at(5))
    email = emails.compose(step, "lead", "lee@example.com", catalog("en"), UTC)
    assert (email.subject_line.isprintable(), len(email.subject_line) <= 150) == (True, True)
    assert (text[:7] in email.subject_line, text in email.text) == (True, True)


def test_an_email_gives_times_in_the_zone_of_the_site():
    text = "Until 2027-01-04 03:00:00 UTC, not 2027-13-04 03:00:00 UTC."
    [step] = rules.apply_deadlines(raised(0, description=text), at(5))
    email = emails.compose(step, "lead", "lee@example.com", catalog("en"), ZoneInfo("America/Detroit"))
    assert email.text.startswith("Until 2027-01-03 22:00:00 EST, not 2027-13-04 03:00:00 UTC.")
