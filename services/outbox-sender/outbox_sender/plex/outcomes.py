"""What a reply, or the lack of one, says about whether Plex acted on a call."""

from dataclasses import dataclass, field
from typing import Any

from floorline_contracts.base import JsonObject
from floorline_contracts.exact_json import BadJson, parse
from floorline_runtime.outbound.client import NoReply, Reply
from outbox_sender.plex.sources import Source


@dataclass(frozen=True)
class Accepted:
    facts: JsonObject = field(default_factory=dict)
    transaction_no: str | None = None
    rows: list[JsonObject] = field(default_factory=list)
    rows_are_cut: bool = False


@dataclass(frozen=True)
class Refused:
    """Plex said no, and booked nothing."""

    reason: str
    transaction_no: str | None = None


@dataclass(frozen=True)
class Unknown:
    """Plex may have acted. Unless it answered for itself (`over`), it may even still be at work."""

    reason: str
    transaction_no: str | None = None
    over: bool = False


@dataclass(frozen=True)
class Down:
    """Nothing was booked, and no other call would fare better."""

    reason: str
    credentials: bool = False


Outcome = Accepted | Refused | Unknown | Down

_MOVED = (301, 307, 308)
_CUT_SHORT = (408, 499)  # a proxy's words for a call that it gave up on
_LONGEST_REASON = 1000


def outcome_of(reply: Reply | NoReply, source: Source) -> Outcome:
    document = read(reply)
    if not isinstance(document, dict):
        return document
    number = text_of(document.get("transactionNo"))
    outputs, rows = document.get("outputs") or {}, document.get("rows") or []
    if document.get("errors"):
        return Unknown(f"Plex answered 200 with an error: {_errors(document)}", number, over=True)
    is_plex = document.keys() & {"outputs", "rows", "transactionNo"} and isinstance(rows, list)
    if not is_plex or not all(isinstance(part, dict) for part in (outputs, *rows)):
        return Unknown("the answer was not Plex's JSON")
    facts = source.facts(outputs)
    match str(facts.get("error")).lower():
        case "none" | "false" | "0":
            cut = bool(document.get("rowLimitExceeded"))
            return Accepted(facts, number, [source.facts(row) for row in rows], cut)
        case "true" | "1":
            return Refused(_coded(facts) or "it gave no reason", number)
        case flag:
            return Unknown(f"Plex's error flag was {flag[:40]!r}, neither true nor false", number, over=True)


def read(reply: Reply | NoReply) -> JsonObject | Refused | Unknown | Down:
    """The JSON object of a successful reply, or what went wrong."""
    if isinstance(reply, NoReply):
        return Unknown(reply.reason) if reply.may_have_arrived else Down(reply.reason)
    status, document = reply.status, _document(reply)
    if status in (401, 419):
        return Down(f"it rejects the user name or password (HTTP {status})", credentials=True)
    if status == 429:
        return Down("it asks for fewer calls (HTTP 429)")
    if status in _MOVED:
        return Down(f"its address has moved (HTTP {status}), so baseUrl needs correcting")
    if 200 <= status < 300:
        return document or Unknown("the answer was not Plex's JSON")
    errors, number = _errors(document), text_of(document.get("transactionNo"))
    reason = f"HTTP {status}: {errors}" if errors else f"HTTP {status}"
    if 400 <= status < 500 and status not in _CUT_SHORT:
        return Refused(reason, number)
    return Unknown(reason, number, over=bool(errors))


def text_of(value: object) -> str | None:
    return None if value is None else str(value).strip()[:_LONGEST_REASON] or None


def _document(reply: Reply) -> JsonObject:
    try:
        document = parse(reply.body) if reply.whole else None
    except BadJson:
        return {}
    return document if isinstance(document, dict) else {}


def _errors(document: JsonObject) -> str:
    listed: Any = document.get("errors")
    errors = [error for error in listed if isinstance(error, dict)] if isinstance(listed, list) else []
    return "; ".join(map(_coded, errors))[:_LONGEST_REASON]


def _coded(error: JsonObject) -> str:
    message, code = text_of(error.get("message")), text_of(error.get("code"))
    return f"{message} ({code})" if message and code else message or code or ""
