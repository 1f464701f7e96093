"""Classifies Plex's HTTP reply, or the lack of one, as an outcome."""

from typing import Any

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import BadJson, parse
from floorline_runtime.outbound.client import NoReply, Reply
from outbox_sender.domain.outcomes import (
    MAX_TEXT_LENGTH,
    Accepted,
    CallOutcome,
    Down,
    Refused,
    Unknown,
    Up,
    text_of,
)
from outbox_sender.plex.sources import DataSource

_REDIRECTS = (301, 307, 308)
_PROXY_TIMEOUTS = (408, 499)  # a proxy gave up on the call, which Plex may still have received
_BLOCKED = (403, 407, 451)  # without Plex's JSON, these come from a firewall or a proxy
_TOO_LARGE = (413, 414, 431)  # whoever answers, it is about this call alone
_NO_SUCH_REQUEST = (404, 405, 501)  # from a gateway that passes on only the calls that execute
_ACCOUNT_DENIED = "DATA_SOURCE_API_ACCESS_DENIED"
#: The facts that name what a booking made. Plex leaves them empty if it made nothing.
_MADE = {"serialNo": "container", "masterUnit": "master unit"}


def outcome_of(reply: Reply | NoReply, source: DataSource) -> CallOutcome:
    document = read_reply(reply)
    if not isinstance(document, dict):
        return document
    number = text_of(document.get("transactionNo"))
    outputs, rows = document.get("outputs") or {}, document.get("rows") or []
    if document.get("errors"):
        return Unknown(f"Plex answered 200 with an error: {_errors_text(document)}", number, finished=True)
    is_plex = document.keys() & {"outputs", "rows", "transactionNo"} and isinstance(rows, list)
    if not is_plex or not all(isinstance(part, dict) for part in (outputs, *rows)):
        return Unknown("the answer was not Plex's JSON")
    facts = source.to_facts(outputs)
    match str(facts.get("error")).lower():
        case "none" if made := _left_empty(facts):
            return Unknown(f"Plex named no {made}, and did not say whether it booked", number, finished=True)
        case "none" | "false" | "0":
            truncated = bool(document.get("rowLimitExceeded") or document.get("rowLimitedExceeded"))
            return Accepted(facts, number, [source.to_facts(row) for row in rows], truncated)
        case "true" | "1":
            return Refused(_message_with_code(facts) or "it gave no reason", number)
        case flag:
            return Unknown(
                f"Plex's error flag was {flag[:40]!r}, neither true nor false", number, finished=True
            )


def ping_outcome_of(reply: Reply | NoReply) -> Up | Unknown | Down:
    if isinstance(reply, NoReply):
        return Down(reply.reason)
    match read_reply(reply):
        case dict():
            return Up(signed_in=True)
        case Refused(_, number):
            return Up(signed_in=bool(number))  # only Plex itself gives a transaction number
        case Down() | Unknown() as failure if reply.status not in _NO_SUCH_REQUEST:
            return failure
    return Up(signed_in=False)


def read_reply(reply: Reply | NoReply) -> JsonObject | Refused | Unknown | Down:
    """The JSON object of a successful reply, or what went wrong."""
    if isinstance(reply, NoReply):
        return Unknown(reply.reason) if reply.may_have_arrived else Down(reply.reason)
    status, document = reply.status, _parse_body(reply)
    if status in (401, 419):
        return Down(f"it rejects the user name or password (HTTP {status})", credentials=True)
    if status == 429:
        return Down("it asks for fewer calls (HTTP 429)")
    if status in _REDIRECTS:
        return Down(f"its address has moved (HTTP {status}), so baseUrl needs correcting")
    if 200 <= status < 300:
        return document or Unknown("the answer was not Plex's JSON")
    errors, number = _errors_text(document), text_of(document.get("transactionNo"))
    reason = f"HTTP {status}: {errors}" if errors else f"HTTP {status}"
    if not 400 <= status < 500 or status in _PROXY_TIMEOUTS:
        return Unknown(reason, number, finished=bool(errors))
    if any(error.get("code") == _ACCOUNT_DENIED for error in _errors(document)):
        return Down(f"the account may not use the Data Source API ({reason})")
    is_page = reply.body.lstrip().startswith(b"<")
    if not errors and status not in _TOO_LARGE and (status in _BLOCKED or is_page):
        reason = f"something else answers in its place, such as a firewall or a proxy ({reason})"
        return Down(reason, intercepted=True)
    return Refused(reason, number)


def _left_empty(facts: JsonObject) -> str | None:
    return next((made for fact, made in _MADE.items() if fact in facts and not text_of(facts[fact])), None)


def _parse_body(reply: Reply) -> JsonObject:
    try:
        document = parse(reply.body) if reply.whole else None
    except BadJson:
        return {}
    return document if isinstance(document, dict) else {}


def _errors(document: JsonObject) -> list[JsonObject]:
    listed: Any = document.get("errors")
    return [error for error in listed if isinstance(error, dict)] if isinstance(listed, list) else []


def _errors_text(document: JsonObject) -> str:
    return "; ".join(map(_message_with_code, _errors(document)))[:MAX_TEXT_LENGTH]


def _message_with_code(error: JsonObject) -> str:
    message, code = text_of(error.get("message")), text_of(error.get("code"))
    return f"{message} ({code})" if message and code else message or code or ""
