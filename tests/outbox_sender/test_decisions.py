"""The pure rules: what a reply means, what a late outcome does, what a read-back shows."""

from decimal import Decimal

import pytest

from floorline_contracts.base import now
from floorline_contracts.writes import ReadBack
from floorline_runtime.outbound.client import NoReply, Reply
from outbox_sender.domain.calls import (
    CallNotMade,
    CallReport,
    WaitPolicy,
    after_call,
    after_late_call,
    after_read_back,
)
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.escalations import unconfirmed_escalation
from outbox_sender.domain.outcomes import Accepted, Down, Refused, Unknown
from outbox_sender.domain.read_back import compare_locations
from outbox_sender.domain.states import FINAL, TRANSITIONS, transition
from outbox_sender.plex.replies import outcome_of
from outbox_sender.plex.sources import DEFAULTS, SourceOverride, resolve_sources

WAITS = WaitPolicy(move_retry_sec=2, timeout_sec=20)
ERROR = b'{"errors": [{"code": "X", "message": "No."}], "transactionNo": "43"}'


def entry(**fields):
    known = {"id": "write_1", "company_id": "c", "lane": "c/cut", "kind": "scrap", "surface": "manual"}
    return Entry(**known | {"request": {}} | fields, correlation_id="r", created_at=now(), updated_at=now())


def reply(status, body=b"", whole=True):
    return Reply(status, {}, body, whole)


@pytest.mark.parametrize(
    ("received", "meaning"),
    [
        (reply(200, b'{"outputs": {}, "transactionNo": "42"}'), Accepted),
        (reply(200, b'\xef\xbb\xbf{"outputs": {"Result_Error": 0}, "rows": null}'), Accepted),
        (reply(200, b'{"outputs": {"Result_Error": true}}'), Refused),
        (reply(200, b'{"outputs": {"Result_Error": 1}}'), Refused),
        (reply(200, b'{"outputs": {"Result_Error": "maybe"}}'), Unknown),
        (reply(200, b'{"outputs": {}}', whole=False), Unknown),
        *[
            (reply(200, body), Unknown)
            for body in (b"", b"{}", b"[]", b"<p>", b'{"ok": true}', b'{"rows": 1}')
        ],
        *[(reply(status, ERROR), Refused) for status in (400, 403, 404, 405)],
        *[(reply(status, ERROR), Down) for status in (401, 419, 429, 301, 308)],
        *[(reply(status, ERROR), Unknown) for status in (200, 302, 408, 500, 502, 503, 504)],
        (NoReply("timeout", may_have_arrived=True), Unknown),
        (NoReply("refused", may_have_arrived=False), Down),
    ],
)
def test_what_a_reply_means(received, meaning):
    assert type(outcome_of(received, DEFAULTS["scrap"])) is meaning


def test_a_refusal_keeps_its_reason_code_and_number_under_mapped_names():
    source = resolve_sources({"scrap": SourceOverride(outputs={"Bad": "error", "Why": "message"})})["scrap"]
    body = b'{"outputs": {"Bad": true, "Why": "On hold", "Result_Code": 7}, "transactionNo": "42"}'
    assert outcome_of(reply(200, body), source) == Refused("On hold (7)", "42")


def test_an_override_renames_drops_and_adds_inputs_and_keeps_the_rest():
    inputs = {"Qty": "request.quantity", "Scrap_Reason": None, "Note": "request.description"}
    source = resolve_sources({"scrap": SourceOverride(inputs=inputs, constants={"Rework": False})})["scrap"]
    variables = {"request.quantity": 2, "request.reason": "jam", "request.container": "S1"}
    assert source.body(variables) == {"Serial_No": "S1", "Qty": 2, "Rework": False}


@pytest.mark.parametrize(
    ("state", "fields", "outcome", "becomes", "is_a_conflict"),
    [
        ("sending", {}, CallNotMade(), "queued", False),
        ("unconfirmed", {}, Accepted(), "sent", False),
        ("unconfirmed", {}, Refused("no"), "failed", False),
        ("unconfirmed", {}, Unknown("timeout"), None, False),
        ("unconfirmed", {"due_at": now()}, CallNotMade(), "queued", False),
        ("unconfirmed", {}, CallNotMade(), "not_sent", False),
        # A person has settled it, rightly or wrongly.
        ("sent", {}, Accepted(), "sent", False),
        ("sent", {}, CallNotMade(), "sent", True),
        ("not_sent", {}, Refused("no"), None, False),
        ("not_sent", {}, Accepted(), "sent", False),
        ("queued", {"due_at": now()}, Accepted(), "sent", False),
        # It has been retried, and another call has been made.
        ("failed", {"call_id": None}, Accepted(), "sent", False),
        ("sending", {"call_id": "next", "due_at": now()}, Accepted(), None, True),
        ("sending", {"call_id": "next", "due_at": now()}, CallNotMade(), None, False),
        ("sent", {"call_id": None, "transaction_no": "2"}, Accepted({}, "1"), "sent", True),
        # This very outcome was stored by a commit whose answer got lost.
        ("sent", {"call_id": None, "transaction_no": "1"}, Accepted({}, "1"), None, False),
        ("failed", {"call_id": None}, Refused("no"), None, False),
    ],
)
def test_a_late_outcome(state, fields, outcome, becomes, is_a_conflict):
    change, conflict = after_late_call(
        entry(state=state, **{"call_id": "mine"} | fields), CallReport("mine", outcome), WAITS
    )
    assert (change and change.after.state, bool(conflict)) == (becomes, is_a_conflict)
    if state == "sent" and change:
        assert not change.emits_event  # or its after hooks would run again


def test_an_accepted_move_that_plex_shows_elsewhere_is_sent_and_says_so():
    found = ReadBack(matches=False, detail="Plex shows S1 at B.")
    change = after_call(
        entry(kind="container_move", state="sending"), CallReport("c", Accepted(), found), WAITS
    )
    assert change.after.result == "Sent to Plex. The read-back disagrees. Plex shows S1 at B."


@pytest.mark.parametrize(
    ("kind", "locations", "matches"),
    [
        ("container_move", {"S1": "A-01", "S2": "a-01 "}, True),
        ("container_move", {"S1": "B", "S2": ""}, False),
        ("container_move", {"S1": "A-01", "S2": "B"}, None),
        ("container_move", {}, None),
        ("container_move", None, None),
        ("master_unit_build", {"s1": "A", "S2": "A", "S3": "A"}, True),
        ("master_unit_build", {"S1": "A"}, None),
        ("master_unit_build", None, False),
    ],
)
def test_a_read_back_answers_only_for_all_or_nothing(kind, locations, matches):
    move = entry(kind=kind, master_unit="M1", containers=["S1", "S2"], request={"location": "A-01"})
    assert compare_locations(move, locations).matches is matches


def test_only_a_queued_entry_is_sent_and_a_final_one_is_never_queued():
    assert [state for state, following in TRANSITIONS.items() if "sending" in following] == ["queued"]
    for state in FINAL:
        with pytest.raises(ValueError, match="cannot go"):
            transition(entry(state=state), "queued", None)


@pytest.mark.parametrize("name", ["scrap", "masterUnitKey"])
def test_a_refusal_is_one_from_any_source_and_despite_a_mistyped_mapping(name):
    source = resolve_sources({"scrap": SourceOverride(outputs={"ResultError": "error"})})[name]
    body = b'{"outputs": {"Result_Error": true, "Result_Message": "On hold", "Master_Unit_Key": null}}'
    assert outcome_of(reply(200, body), source) == Refused("On hold")


@pytest.mark.parametrize(
    ("outcome", "waited_sec", "first_look", "deadline"),
    [(Unknown("500", finished=True), 9, 0, 0), (Unknown("lost"), 1, 2, 20), (Unknown("timeout"), 20, 2, 60)],
)
def test_the_slower_plex_was_the_longer_it_may_still_make_a_move(outcome, waited_sec, first_look, deadline):
    move = entry(kind="container_move", state="sending")
    change = after_call(move, CallReport("c", outcome, waited_sec=waited_sec), WAITS)
    assert (change.due_in, change.deadline_in) == (first_look, deadline)


@pytest.mark.parametrize(
    ("matches", "seconds_left", "state", "due_in"),
    [
        (True, 30, "sent", None),
        (False, 30, "unconfirmed", 2),
        (None, 1, "unconfirmed", 1),
        (False, 0, "queued", 2),
        (None, 0, "unconfirmed", None),
    ],
)
def test_before_its_deadline_only_a_move_found_made_is_settled(matches, seconds_left, state, due_in):
    move, found = entry(kind="container_move", state="unconfirmed"), ReadBack(matches=matches, detail="Seen.")
    change = after_read_back(move, found, WAITS, seconds_left)
    assert (change.after.state, change.due_in) == (state, due_in)


def test_an_escalation_spells_a_quantity_as_plex_shows_it():
    write = entry(kind="production", workcenter="cut", request={"quantity": Decimal("1E+2")})
    assert "production of 100 on cut" in unconfirmed_escalation(write).description
