"""What each ending of a call makes of its entry. All of it is pure."""

from dataclasses import dataclass

from floorline_contracts.writes import ReadBack
from outbox_sender.entries.models import Entry
from outbox_sender.entries.states import Change, joined, next_attempt, sent, sentence, to
from outbox_sender.plex.outcomes import Accepted, Down, Outcome, Refused, Unknown, text_of

MOVE_TRIES = 3
_LOOK_AGAIN_SEC = 2


@dataclass(frozen=True)
class NeverLeft:
    """The call was recorded, and then not made."""


@dataclass(frozen=True)
class Ending:
    call_id: str
    outcome: Outcome | NeverLeft
    read_back: ReadBack | None = None
    waited_sec: float = 0


@dataclass(frozen=True)
class Patience:
    retry_sec: float  # before a failed move's second try
    timeout_sec: float

    def linger_sec(self, waited_sec: float) -> float:
        """For how long Plex may go on with a call that it never answered. A slow Plex gets longer."""
        return max(self.timeout_sec, 3 * waited_sec)


def on_time(entry: Entry, ending: Ending, patience: Patience) -> Change:
    """The entry still waits for this call."""
    entry = entry.but(call_id=None, read_back=ending.read_back)
    match ending.outcome:
        case Accepted() as accepted:
            return _accepted(entry, accepted)
        case Refused(reason, number):
            return _failed(entry.but(transaction_no=number), f"Plex said no: {reason}", patience)
        case Unknown(reason, number, over):
            linger_sec = 0 if over else patience.linger_sec(ending.waited_sec)
            return _unknown(entry.but(transaction_no=number), reason, linger_sec)
        case Down() as down:
            return waiting(entry, down)
        case NeverLeft():
            return to(entry, "queued", "Queued.")


def late(entry: Entry, ending: Ending, patience: Patience) -> tuple[Change | None, str | None]:
    """Others have dealt with the entry meanwhile. Also gives any conflict that a person must put right."""
    outcome, awaited = ending.outcome, entry.call_id == ending.call_id
    if awaited and entry.state == "sending":
        return on_time(entry, ending, patience), None
    if isinstance(outcome, Accepted):
        return _accepted_late(entry, ending, outcome, awaited)
    if not awaited or isinstance(outcome, Unknown):
        return None, None
    entry = entry.but(call_id=None)
    if entry.state == "sent":
        return _conflict(entry, "It is marked as sent, but its call turned out to have booked nothing.")
    if entry.state != "unconfirmed":
        return None, None
    if isinstance(outcome, Refused) or entry.due_at:  # while it is due, nothing newer has overtaken it
        return on_time(entry, ending, patience), None
    return to(entry, "not_sent", "Not sent: its call turned out never to have reached Plex."), None


def orphaned(entry: Entry, seconds_left: float) -> Change:
    """Its sender may be frozen with the call in hand, so the lane waits for the deadline."""
    why = "Unconfirmed: the sender was interrupted during the call, so it may have reached Plex."
    return to(entry, "unconfirmed", why, due_in=seconds_left)


def waiting(entry: Entry, down: Down) -> Change:
    return to(entry, "queued", sentence(f"Queued until Plex is back: {down.reason}"))


def after_read_back(move: Entry, found: ReadBack, patience: Patience, seconds_left: float) -> Change:
    """Until its deadline Plex may still make the move, so only finding it made settles anything."""
    move = move.but(read_back=found)
    if found.matches:
        return sent(
            move, f"Sent: the call's outcome was unknown, and a read-back settled it. {found.detail}", {}
        )
    if seconds_left:
        return to(move, "unconfirmed", None, due_in=min(seconds_left, _LOOK_AGAIN_SEC))
    if found.matches is False:
        return _failed(move, f"a read-back shows that the call did nothing. {found.detail}", patience)
    return to(move, "unconfirmed", f"Unconfirmed: it may have reached Plex. {found.detail}")


def _accepted(entry: Entry, accepted: Accepted) -> Change:
    number, serial = accepted.transaction_no, text_of(accepted.facts.get("serialNo"))
    found = entry.read_back
    saying = joined(
        f"Sent to Plex (transaction {number})." if number else "Sent to Plex.",
        serial and f"It made the container {serial}.",
        "The read-back disagrees." if found and found.matches is False else None,
        found.detail if found else None,
    )
    entry = with_master_unit(entry, accepted).but(transaction_no=number, serial_no=serial)
    return sent(entry, saying, accepted.facts)


def with_master_unit(entry: Entry, accepted: Accepted) -> Entry:
    """Plex numbers a master unit that was built without a number."""
    built = text_of(accepted.facts.get("masterUnit"))
    return entry.but(master_unit=built) if built else entry


def _failed(entry: Entry, why: str, patience: Patience) -> Change:
    if entry.noun == "write":
        return to(entry, "failed", sentence(f"Failed: {why}"))
    if entry.tries >= MOVE_TRIES:
        return to(entry, "failed", sentence(f"Failed after {MOVE_TRIES} tries: {why}"))
    saying = joined(f"Try {entry.tries} of {MOVE_TRIES} failed: {why}", *entry.notes, "It goes again.")
    wait = patience.retry_sec * entry.tries
    return to(entry, "queued", saying, due_in=wait, tries=entry.tries + 1, **next_attempt(entry))


def _unknown(entry: Entry, reason: str, linger_sec: float) -> Change:
    saying = sentence(f"Unconfirmed: it may have reached Plex: {reason}")
    if entry.noun == "write":
        return to(entry, "unconfirmed", saying, deadline_in=linger_sec)
    return to(entry, "unconfirmed", saying, due_in=min(linger_sec, _LOOK_AGAIN_SEC), deadline_in=linger_sec)


def _accepted_late(
    entry: Entry, ending: Ending, accepted: Accepted, awaited: bool
) -> tuple[Change | None, str | None]:
    number = accepted.transaction_no
    if entry.state == "sent" and not awaited and entry.transaction_no == number:
        return None, None  # an earlier commit of this same ending went through after all
    if awaited or entry.state not in ("sending", "unconfirmed", "sent"):
        return _accepted(entry.but(call_id=None, read_back=ending.read_back), accepted), None
    return _conflict(
        entry, f"Plex accepted an earlier call too (transaction {number}), so it may be there twice."
    )


def _conflict(entry: Entry, saying: str) -> tuple[Change | None, str]:
    """An entry whose next call is open is left to that call."""
    if entry.due_at:
        return None, saying
    return to(entry, entry.state, None, result=joined(entry.result, saying)), saying
