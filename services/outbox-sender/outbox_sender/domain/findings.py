"""How the answer of a script's `find` settles an unconfirmed entry, with no person involved."""

from dataclasses import dataclass

from floorline_contracts.phrases import phrase
from outbox_sender.domain.calls import WaitPolicy, on_accepted, on_failed
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.outcomes import Accepted
from outbox_sender.domain.states import StateChange, next_attempt_fields, transition
from outbox_sender.domain.text import as_sentence

#: A script whose `book` always breaks off would otherwise hold up its workcenter for ever.
MAX_WRITE_TRIES = 5
#: While the ERP otherwise seems to be up. After that many, a person is asked.
MAX_UNANSWERED_FINDS = 10
_ASK_AGAIN_SEC = 2


@dataclass(frozen=True)
class NotFound:
    """The ERP has no booking with the entry's id."""


@dataclass(frozen=True)
class Unanswered:
    """The look-up did not get through, and is worth repeating."""

    reason: str


@dataclass(frozen=True)
class CannotTell:
    """The script looked, and could not decide."""

    reason: str


@dataclass(frozen=True)
class NoFind:
    """The script has no `find`."""


Finding = Accepted | NotFound | Unanswered | CannotTell | NoFind


def after_find(entry: Entry, finding: Finding, waits: WaitPolicy, seconds_left: float) -> StateChange:
    """The ERP may book the entry until its deadline, so before then only "found" counts."""
    match finding:
        case Accepted():
            preface = phrase("The call's outcome was unknown, and a look-up found the booking.")
            return on_accepted(entry.replace(call_id=None), finding, preface)
        case NoFind():
            return transition(entry, "unconfirmed", None)
        case _ if seconds_left:
            return transition(entry, "unconfirmed", None, due_in=seconds_left)
        case NotFound():
            return _on_not_found(entry.replace(call_id=None), waits)
        case Unanswered() if entry.unanswered_finds + 1 < MAX_UNANSWERED_FINDS:
            count = entry.unanswered_finds + 1
            return transition(entry, "unconfirmed", None, due_in=_ASK_AGAIN_SEC, unanswered_finds=count)
    message = f"Unconfirmed: it may have reached {entry.erp_name}, and a look-up could not tell"
    return transition(entry, "unconfirmed", as_sentence(f"{message}: {finding.reason}"))


def _on_not_found(entry: Entry, waits: WaitPolicy) -> StateChange:
    """The new attempt stays at the head of its lane, so the order is kept."""
    reason = f"its outcome was unknown, and a look-up shows that it is not in {entry.erp_name}"
    if entry.noun == "move":
        return on_failed(entry, reason, waits)
    if entry.tries >= MAX_WRITE_TRIES:
        return transition(entry, "not_sent", f"Not sent after {MAX_WRITE_TRIES} tries: {reason}.")
    message = f"Try {entry.tries} of {MAX_WRITE_TRIES} failed: {reason}. It goes again."
    return transition(entry, "queued", message, tries=entry.tries + 1, **next_attempt_fields(entry))
