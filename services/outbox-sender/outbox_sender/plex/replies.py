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
    text_of,
)
from outbox_sender.plex.sources import DataSource

_REDIRECTS = (301, 307, 308)
_PROXY_TIMEOUTS = (408, 499)  # a proxy gave up on the call, which Plex may still have received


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
        case "none" | "false" | "0":
            truncated = bool(document.get("rowLimitExceeded"))
            return Accepted(facts, number, [source.to_facts(row) for row in rows], truncated)
        case "true" | "1":
            return Refused(_message_with_code(facts) or "it gave no reason", number)
        case flag:
            return Unknown(
                f"Plex's error flag was {flag[:40]!r}, neither true nor false", number, finished=True
            )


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
    if 400 <= status < 500 and status not in _PROXY_TIMEOUTS:
        return Refused(reason, number)
    return Unknown(reason, number, finished=bool(errors))


def _parse_body(reply: Reply) -> JsonObject:
    try:
        document = parse(reply.body) if reply.whole else None
    except BadJson:
        return {}
    return document if isinstance(document, dict) else {}


def _errors_text(document: JsonObject) -> str:
    listed: Any = document.get("errors")
    errors = [error for error in listed if isinstance(error, dict)] if isinstance(listed, list) else []
    return "; ".join(map(_message_with_code, errors))[:MAX_TEXT_LENGTH]


def _message_with_code(error: JsonObject) -> str:
    message, code = text_of(error.get("message")), text_of(error.get("code"))
    return f"{message} ({code})" if message and code else message or code or ""
