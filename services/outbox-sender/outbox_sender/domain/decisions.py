"""People's decisions on an entry. Each function returns the change, or raises the reason against it."""

from collections.abc import Collection
from datetime import datetime

from floorline_contracts.base import JsonObject, time_in_text
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import State
from floorline_runtime.problems import Conflict, Invalid
from outbox_sender.domain.commands import Decision, Retry, Settlement, Sighting
from outbox_sender.domain.entry import Entry, require_valid_request
from outbox_sender.domain.states import (
    FINAL,
    RETRYABLE,
    TRANSITIONS,
    StateChange,
    mark_sent,
    next_attempt_fields,
    transition,
)
from outbox_sender.domain.text import join_sentences

#: After a restore, an entry in any of these states may have been sent since the backup.
_IN_DOUBT = TRANSITIONS.keys() - {*FINAL, "sending"}

_WRONG_STATE_ADVICE = {
    "awaiting_approval": "awaits approval. Approve or decline it",
    "queued": "is queued, and will be sent",
    "sending": "is on its way to {erp}. Wait for its outcome",
    "sent": "is already in {erp}",
    "stopped": "was stopped by a hook, which is final. Fix the cause and submit a new one",
    "declined": "was declined, which is final. Submit a new one",
    "superseded": "was superseded by a newer status, which is final",
    "refused": "was refused. An admin can retry it",
    "not_sent": "was not sent. An admin can retry it",
    "failed": "failed. An admin can retry it",
    "unconfirmed": "may have reached {erp}. Look there, and settle it first",
}


def _wrong_state(entry: Entry) -> Conflict:
    advice = _WRONG_STATE_ADVICE[entry.state].format(erp=entry.erp_name)
    return Conflict(f"This {entry.noun} {advice}.", code="wrong-state")


def _require_as_seen(entry: Entry, seen: Sighting, states: Collection[State]) -> None:
    """Raises unless the entry is in one of these states, and is what the person decided on."""
    if entry.state not in states:
        raise _wrong_state(entry)
    if seen.attempt != entry.attempt:
        change = f"is at attempt {entry.attempt}, and your decision is about attempt {seen.attempt}"
    elif seen.seen_request not in (None, entry.request):
        change = "has another request than the one that you saw"
    else:
        return
    raise Conflict(
        f"This {entry.noun} {change}, so nothing was changed. Look at it again.", code="stale-decision"
    )


def approve(entry: Entry, by: str, decision: Decision) -> StateChange:
    """Every later attempt starts from the approved request, even if a hook had patched it before."""
    _require_as_seen(entry, decision, ["awaiting_approval"])
    notes = [*entry.notes, join_sentences(phrase("Approved by {by}.", by=by), decision.note)]
    return transition(
        entry, "queued", phrase("Queued."), by=by, approved_by=by, notes=notes, base_request=entry.request
    )


def decline(entry: Entry, by: str, decision: Decision) -> StateChange:
    _require_as_seen(entry, decision, ["awaiting_approval"])
    return transition(
        entry, "declined", join_sentences(phrase("Declined by {by}.", by=by), decision.note), by=by
    )


def retry(
    entry: Entry, by: str, command: Retry, seen: Sighting, corrected: JsonObject | None = None
) -> StateChange:
    _require_as_seen(entry, seen, RETRYABLE)
    if command.waive and entry.noun == "move":
        raise Invalid("waive: plant rules apply only to writes.", field="waive")
    waived = sorted(set(command.waive))
    notes = [f"{by} waived the plant rule on {rule}." for rule in waived]
    if corrected is not None:
        entry = entry.replace(base_request=require_valid_request(entry.kind, corrected), approved_by=None)
        notes.append(f"{by} corrected the request.")
    fields: JsonObject = next_attempt_fields(entry) | {"tries": 1, "waived": waived, "notes": notes}
    return transition(
        entry, "queued", join_sentences(phrase("Queued again by {by}.", by=by), command.note), by=by, **fields
    )


def settle(
    entry: Entry, by: str, settlement: Settlement, seen: Sighting, *, at: datetime, after_restore: bool
) -> StateChange:
    """Applies a person's finding on whether an unconfirmed entry is in Plex."""
    _require_as_seen(entry, seen, _IN_DOUBT if after_restore and settlement.booked else ["unconfirmed"])
    if settlement.booked:
        return mark_sent(
            entry,
            join_sentences(
                phrase("Sent: {by} found it in {erp}.", by=by, erp=entry.erp_name), settlement.note
            ),
            {},
            by=by,
        )
    if entry.deadline and at < entry.deadline:
        raise Conflict(
            f"The call may still reach {entry.erp_name} until {time_in_text(entry.deadline)}."
            " Look again after that.",
            code="call-may-be-under-way",
        )
    return transition(
        entry,
        "not_sent",
        join_sentences(
            phrase("Not sent: {by} found that it is not in {erp}.", by=by, erp=entry.erp_name),
            settlement.note,
        ),
        by=by,
        cause="not-booked",
    )


def contradiction(entry: Entry, by: str, settlement: Settlement, attempt: int) -> str | None:
    """For an answer about an attempt that has been settled already: how it disagrees, if it does."""
    if settlement.booked == (entry.state == "sent" and entry.attempt == attempt):
        return None
    answer = "booked, so it may be booked twice" if settlement.booked else "not booked, so it may be missing"
    return (
        f"An answer by {by} came after attempt {attempt} had been settled the other way, and changed nothing."
        f" It says that the attempt was {answer}."
    )
