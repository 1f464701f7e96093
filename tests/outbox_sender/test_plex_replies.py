"""Which of Plex's replies are a booking, a refusal, an unknown outcome or an outage."""

import pytest

from floorline_contracts.exact_json import dumps
from floorline_runtime.outbound.client import Reply
from outbox_sender.domain.outcomes import Accepted, Down, Refused, Unknown, Up
from outbox_sender.plex.replies import outcome_of, ping_outcome_of
from outbox_sender.plex.sources import DEFAULTS

PAGE = b"\n<html><h1>Access denied</h1></html>"


def reply(status, body):
    return Reply(status, {}, body if isinstance(body, bytes) else dumps(body), whole=True)


def error(code):
    return {"errors": [{"code": code, "message": "No."}], "transactionNo": "7"}


@pytest.mark.parametrize(
    ("source", "outputs", "expected"),
    [
        ("production", {"Recorded_Serial_No": ""}, Unknown),
        ("production", {"Recorded_Serial_No": " "}, Unknown),
        ("production", {"Recorded_Serial_No": None, "Result_Error": None}, Unknown),
        ("production", {"Recorded_Serial_No": "", "Result_Error": False}, Accepted),
        ("production", {"Recorded_Serial_No": "", "Result_Error": True}, Refused),
        ("production", {"Recorded_Serial_No": "P1"}, Accepted),
        ("masterUnitBuild", {"Master_Unit_No": ""}, Unknown),
        ("scrap", {}, Accepted),
    ],
)
def test_a_booking_that_names_nothing_needs_an_explicit_success(source, outputs, expected):
    assert type(outcome_of(reply(200, {"outputs": outputs}), DEFAULTS[source])) is expected


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (403, error("DATA_SOURCE_API_ACCESS_DENIED"), Down),
        (403, error("DATA_SOURCE_ACCESS_DENIED"), Refused),
        (403, PAGE, Down),
        (403, b"", Down),
        (403, {"message": "Forbidden"}, Down),
        (407, b"", Down),
        (404, PAGE, Down),
        (404, error("DATA_SOURCE_NOT_FOUND"), Refused),
        (413, PAGE, Refused),
        (408, PAGE, Unknown),
        (200, PAGE, Unknown),
    ],
)
def test_a_refusal_that_is_not_about_the_call_is_an_outage(status, body, expected):
    assert type(outcome_of(reply(status, body), DEFAULTS["scrap"])) is expected


@pytest.mark.parametrize(
    ("status", "body", "signed_in"),
    [
        (200, {"id": 1}, True),
        (404, error("DATA_SOURCE_NOT_FOUND"), True),
        (404, PAGE, False),
        (501, PAGE, False),
    ],
)
def test_only_plex_itself_proves_the_credentials(status, body, signed_in):
    assert ping_outcome_of(reply(status, body)) == Up(signed_in)


@pytest.mark.parametrize("flag", ["rowLimitExceeded", "rowLimitedExceeded"])
def test_both_spellings_of_the_row_limit_are_read(flag):
    assert outcome_of(reply(200, {"rows": [], flag: True}), DEFAULTS["masterUnitContents"]).truncated
