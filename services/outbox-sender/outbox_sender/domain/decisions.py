"""People's decisions on an entry. Each function returns the change, or raises the reason against it."""

from datetime import datetime

from floorline_contracts.base import JsonObject
from floorline_runtime.problems import Conflict, Invalid
from outbox_sender.domain.commands import Remark, Retry, Settlement
from outbox_sender.domain.entry import Entry, require_valid_request
from outbox_sender.domain.states import (
    FINAL,
    RETRYABLE,
    StateChange,
    mark_sent,
    next_attempt_fields,
    transition,
)
from outbox_sender.domain.text import join_sentences

_WRONG_STATE_ADVICE = {
    "awaiting_approval": "awaits approval. Approve or decline it",
    "queued": "is queued, and will be sent",
    "sending": "is on its way to Plex. Wait for its outcome",
    "sent": "is already in Plex",
    "stopped": "was stopped by a hook, which is final. Fix the cause and submit a new one",
    "declined": "was declined, which is final. Submit a new one",
    "refused": "was refused. An admin can retry it",
    "not_sent": "was not sent. An admin can retry it",
    "failed": "failed. An admin can retry it",
    "unconfirmed": "may have reached Plex. Look there, and settle it first",
}


def _wrong_state(entry: Entry) -> Conflict:
    return Conflict(f"This {entry.noun} {_WRONG_STATE_ADVICE[entry.state]}.", code="wrong-state")


def approve(entry: Entry, by: str, remark: Remark) -> StateChange:
    if entry.state != "awaiting_approval":
        raise _wrong_state(entry)
    notes = [*entry.notes, join_sentences(f"Approved by {by}.", remark.note)]
    return transition(entry, "queued", "Queued.", by=by, approved_by=by, notes=notes)


def decline(entry: Entry, by: str, remark: Remark) -> StateChange:
    if entry.state != "awaiting_approval":
        raise _wrong_state(entry)
    return transition(entry, "declined", join_sentences(f"Declined by {by}.", remark.note), by=by)


def retry(entry: Entry, by: str, command: Retry, corrected: JsonObject | None = None) -> StateChange:
    if entry.state not in RETRYABLE:
        raise _wrong_state(entry)
    if command.waive and entry.noun == "move":
        raise Invalid("waive: plant rules apply only to writes.", field="waive")
    waived = sorted(set(command.waive))
    notes = [f"{by} waived the plant rule on {rule}." for rule in waived]
    if corrected is not None:
        entry = entry.replace(request=require_valid_request(entry.kind, corrected), approved_by=None)
        notes.append(f"{by} corrected the request.")
    fields: JsonObject = next_attempt_fields(entry) | {"tries": 1, "waived": waived, "notes": notes}
    return transition(
        entry, "queued", join_sentences(f"Queued again by {by}.", command.note), by=by, **fields
    )


def settle(
    entry: Entry, by: str, settlement: Settlement, *, at: datetime, after_restore: bool
) -> StateChange:
    """Applies a person's finding on whether an unconfirmed entry is in Plex.

    After a restore any unfinished entry can be settled as booked: it may have been sent since the backup.
    """
    in_doubt = after_restore and entry.state not in (*FINAL, "sending")
    if settlement.booked and (entry.state == "unconfirmed" or in_doubt):
        return mark_sent(entry, join_sentences(f"Sent: {by} found it in Plex.", settlement.note), {}, by=by)
    if entry.state != "unconfirmed":
        raise _wrong_state(entry)
    if entry.deadline and at < entry.deadline:
        raise Conflict(
            f"The call may still reach Plex until {entry.deadline:%H:%M:%S} UTC. Look again after that.",
            code="call-may-be-under-way",
        )
    return transition(
        entry,
        "not_sent",
        join_sentences(f"Not sent: {by} found that it is not in Plex.", settlement.note),
        by=by,
    )
