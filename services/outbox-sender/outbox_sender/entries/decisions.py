"""What people decide about an entry. Each function gives the change, or raises the reason against it."""

from datetime import datetime

from floorline_contracts.base import JsonObject
from floorline_runtime.problems import Conflict, Invalid
from outbox_sender.entries.intake import valid_request
from outbox_sender.entries.models import Entry, Remark, Retry, Settlement
from outbox_sender.entries.states import FINAL, RETRYABLE, Change, joined, next_attempt, sent, to

_INSTEAD = {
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
    return Conflict(f"This {entry.noun} {_INSTEAD[entry.state]}.", code="wrong-state")


def approve(entry: Entry, by: str, remark: Remark) -> Change:
    if entry.state != "awaiting_approval":
        raise _wrong_state(entry)
    notes = [*entry.notes, joined(f"Approved by {by}.", remark.note)]
    return to(entry, "queued", "Queued.", by=by, approved_by=by, notes=notes)


def decline(entry: Entry, by: str, remark: Remark) -> Change:
    if entry.state != "awaiting_approval":
        raise _wrong_state(entry)
    return to(entry, "declined", joined(f"Declined by {by}.", remark.note), by=by)


def retry(entry: Entry, by: str, wish: Retry, corrected: JsonObject | None = None) -> Change:
    if entry.state not in RETRYABLE:
        raise _wrong_state(entry)
    if wish.waive and entry.noun == "move":
        raise Invalid("waive: plant rules apply only to writes.", field="waive")
    waived = sorted(set(wish.waive))
    notes = [f"{by} waived the plant rule on {rule}." for rule in waived]
    if corrected is not None:
        entry = entry.but(request=valid_request(entry.kind, corrected), approved_by=None)
        notes.append(f"{by} corrected the request.")
    fields: JsonObject = next_attempt(entry) | {"tries": 1, "waived": waived, "notes": notes}
    return to(entry, "queued", joined(f"Queued again by {by}.", wish.note), by=by, **fields)


def settle(entry: Entry, by: str, word: Settlement, *, at: datetime, after_restore: bool) -> Change:
    """After a restore, anything unfinished in the backup may since have been booked."""
    in_doubt = after_restore and entry.state not in (*FINAL, "sending")
    if word.booked and (entry.state == "unconfirmed" or in_doubt):
        return sent(entry, joined(f"Sent: {by} found it in Plex.", word.note), {}, by=by)
    if entry.state != "unconfirmed":
        raise _wrong_state(entry)
    if entry.deadline and at < entry.deadline:
        raise Conflict(
            f"The call may still reach Plex until {entry.deadline:%H:%M:%S} UTC. Look again after that.",
            code="call-may-be-under-way",
        )
    return to(entry, "not_sent", joined(f"Not sent: {by} found that it is not in Plex.", word.note), by=by)
