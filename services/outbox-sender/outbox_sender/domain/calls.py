"""How the outcome of a call changes its entry. These rules keep anything from being booked twice."""

from dataclasses import dataclass

from floorline_contracts.base import JsonObject
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import ReadBack
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.outcomes import Accepted, CallOutcome, Down, Refused, Unknown, text_of
from outbox_sender.domain.states import StateChange, mark_sent, next_attempt_fields, transition
from outbox_sender.domain.text import as_sentence, join_sentences

#: A call starts within this long of its entry being saved as `sending`, or it is not made.
CALL_START_SEC = 3.0
MAX_MOVE_TRIES = 3
_READ_BACK_EVERY_SEC = 2
_GRACE_FACTOR = 3


@dataclass(frozen=True)
class CallNotMade:
    """The entry was saved as `sending`, but the call was never made."""


@dataclass(frozen=True)
class CallReport:
    """How one call ended, according to the replica that made it."""

    call_id: str
    outcome: CallOutcome | CallNotMade
    read_back: ReadBack | None = None
    waited_sec: float = 0
    request: JsonObject | None = None  # as the call had it, if the entry may have had another since


@dataclass(frozen=True)
class WaitPolicy:
    """How long to wait after a call that failed or was not answered."""

    move_retry_sec: float  # before a failed move's second try
    timeout_sec: float

    def grace_sec(self, waited_sec: float) -> float:
        """How long the ERP may keep working on a call that it never answered. A slow ERP gets longer."""
        return max(self.timeout_sec, _GRACE_FACTOR * waited_sec)


def after_call(entry: Entry, report: CallReport, waits: WaitPolicy) -> StateChange:
    """The usual case: the entry is still waiting for this call's outcome."""
    entry = entry.replace(call_id=None, read_back=report.read_back)
    match report.outcome:
        case Accepted() as accepted:
            return on_accepted(entry, accepted)
        case Refused(reason, number):
            return on_failed(
                entry.replace(transaction_no=number),
                phrase("{erp} said no: {reason_text}", erp=entry.erp_name, reason_text=reason),
                waits,
            )
        case Unknown(reason, may_still_start=True):
            seconds_left = max(0, CALL_START_SEC + waits.timeout_sec - report.waited_sec)
            return _on_unknown(entry, reason, seconds_left + waits.grace_sec(waits.timeout_sec))
        case Unknown(reason, number, finished):
            grace_sec = 0 if finished else waits.grace_sec(report.waited_sec)
            return _on_unknown(entry.replace(transaction_no=number), reason, grace_sec)
        case Down() as down:
            return requeue_for_outage(entry, down)
        case CallNotMade():
            return transition(entry, "queued", phrase("Queued."))


def after_late_call(
    entry: Entry, report: CallReport, waits: WaitPolicy
) -> tuple[StateChange | None, str | None]:
    """For an entry that another replica or a person may have changed since the call began.

    Returns the change, if any, and the description of any conflict that a person must correct in the ERP.
    """
    outcome, is_current_call = report.outcome, entry.call_id == report.call_id
    if is_current_call and entry.state == "sending":
        return after_call(entry, report, waits), None
    if isinstance(outcome, Accepted):
        return _on_accepted_late(entry, report, outcome, is_current_call)
    if not is_current_call or isinstance(outcome, Unknown):
        return None, None
    entry = entry.replace(call_id=None)
    if entry.state == "sent":
        return _on_conflict(
            entry, phrase("It is marked as sent, but its call turned out to have booked nothing.")
        )
    if entry.state != "unconfirmed":
        return None, None
    # An entry that is still due blocks its lane, so nothing newer has been sent and it can be queued again.
    if isinstance(outcome, Refused):
        return after_call(entry, report, waits), None
    if entry.due_at:
        # A new attempt, so that what a person has found out about this call cannot settle the next one.
        return after_call(entry.replace(**next_attempt_fields(entry)), report, waits), None
    return transition(
        entry,
        "not_sent",
        phrase("Not sent: its call turned out never to have reached {erp}.", erp=entry.erp_name),
    ), None


def after_interrupted_call(entry: Entry, seconds_left: float) -> StateChange:
    """For an entry that a lane finds in `sending`.

    The replica that saved it may be frozen and still make the call, so the lane waits for the deadline.
    A script's "not found" leads to a new attempt with no person involved, so it gets a timeout's grace too.
    """
    reason = phrase(
        "Unconfirmed: the sender was interrupted during the call, so it may have reached {erp}.",
        erp=entry.erp_name,
    )
    if not (entry.script_id and entry.deadline):
        return transition(entry, "unconfirmed", reason, due_in=seconds_left)
    timeout_sec = (entry.deadline - entry.updated_at).total_seconds() - CALL_START_SEC
    deadline_in = seconds_left + _GRACE_FACTOR * timeout_sec
    return transition(entry, "unconfirmed", reason, due_in=seconds_left, deadline_in=deadline_in)


def requeue_for_outage(entry: Entry, down: Down) -> StateChange:
    return transition(
        entry,
        "queued",
        as_sentence(
            phrase("Queued until {erp} is back: {reason_text}", erp=entry.erp_name, reason_text=down.reason)
        ),
    )


def after_read_back(move: Entry, read_back: ReadBack, waits: WaitPolicy, seconds_left: float) -> StateChange:
    """For an unconfirmed move. It may be made until the deadline, so before then only a match counts."""
    move = move.replace(read_back=read_back)
    if read_back.matches:
        return mark_sent(
            move,
            phrase(
                "Sent: the call's outcome was unknown, and a read-back settled it. {detail_phrase}",
                detail_phrase=read_back.detail,
            ),
            {},
        )
    if seconds_left:
        return transition(move, "unconfirmed", None, due_in=min(seconds_left, _READ_BACK_EVERY_SEC))
    if read_back.matches is False:
        return on_failed(
            move,
            phrase(
                "a read-back shows that the call did nothing. {detail_phrase}", detail_phrase=read_back.detail
            ),
            waits,
        )
    return transition(
        move,
        "unconfirmed",
        phrase(
            "Unconfirmed: it may have reached {erp}. {detail_phrase}",
            erp=move.erp_name,
            detail_phrase=read_back.detail,
        ),
    )


def on_accepted(entry: Entry, accepted: Accepted, remark: str | None = None) -> StateChange:
    number, serial = accepted.transaction_no, text_of(accepted.facts.get("serialNo"))
    read_back = entry.read_back
    message = join_sentences(
        phrase("Sent to {erp} (transaction {number}).", erp=entry.erp_name, number=number)
        if number
        else phrase("Sent to {erp}.", erp=entry.erp_name),
        remark,
        serial and phrase("It made the container {serial}.", serial=serial),
        phrase("The read-back disagrees.") if read_back and read_back.matches is False else None,
        read_back.detail if read_back else None,
    )
    entry = with_master_unit(entry, accepted).replace(transaction_no=number, serial_no=serial)
    return mark_sent(entry, message, accepted.facts)


def with_master_unit(entry: Entry, accepted: Accepted) -> Entry:
    """Adds the number that the ERP gave to a master unit that was built without one."""
    built = text_of(accepted.facts.get("masterUnit"))
    return entry.replace(master_unit=built) if built else entry


def on_failed(entry: Entry, reason: str, waits: WaitPolicy) -> StateChange:
    if entry.noun == "write":
        return transition(entry, "failed", as_sentence(f"Failed: {reason}"))
    if entry.tries >= MAX_MOVE_TRIES:
        return transition(
            entry,
            "failed",
            as_sentence(
                phrase(
                    "Failed after {max_move_tries} tries: {reason_text}",
                    max_move_tries=MAX_MOVE_TRIES,
                    reason_text=reason,
                )
            ),
        )
    message = join_sentences(
        phrase(
            "Try {tries} of {max_move_tries} failed: {reason_text}",
            tries=entry.tries,
            max_move_tries=MAX_MOVE_TRIES,
            reason_text=reason,
        ),
        *entry.notes,
        phrase("It goes again."),
    )
    wait = waits.move_retry_sec * entry.tries
    return transition(
        entry, "queued", message, due_in=wait, tries=entry.tries + 1, **next_attempt_fields(entry)
    )


def _on_unknown(entry: Entry, reason: str, grace_sec: float) -> StateChange:
    message = as_sentence(
        phrase(
            "Unconfirmed: it may have reached {erp}: {reason_text}", erp=entry.erp_name, reason_text=reason
        )
    )
    if not entry.is_looked_up:
        return transition(entry, "unconfirmed", message, deadline_in=grace_sec)
    return transition(
        entry, "unconfirmed", message, due_in=min(grace_sec, _READ_BACK_EVERY_SEC), deadline_in=grace_sec
    )


def _on_accepted_late(
    entry: Entry, report: CallReport, accepted: Accepted, is_current_call: bool
) -> tuple[StateChange | None, str | None]:
    number = accepted.transaction_no
    if entry.state == "sent" and not is_current_call and entry.transaction_no == number:
        return None, None  # this outcome was already saved, by a commit whose reply was lost
    if is_current_call or entry.state not in ("sending", "unconfirmed", "sent"):
        booked = entry.replace(
            call_id=None, read_back=report.read_back, request=report.request or entry.request
        )
        return on_accepted(booked, accepted), None
    return _on_conflict(
        entry,
        phrase(
            "{erp} accepted an earlier call too (transaction {number}), so it may be there twice.",
            erp=entry.erp_name,
            number=number,
        ),
    )


def _on_conflict(entry: Entry, message: str) -> tuple[StateChange | None, str]:
    """Adds the conflict to the result. An entry that is still due is left for its lane to change."""
    if entry.due_at:
        return None, message
    return transition(entry, entry.state, None, result=join_sentences(entry.result, message)), message
