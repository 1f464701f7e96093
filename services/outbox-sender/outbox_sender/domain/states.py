"""An entry's state machine. A transition is returned as a `StateChange`, for the caller to save."""

from dataclasses import dataclass
from typing import Literal

from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import SYSTEM
from floorline_contracts.writes import State
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.text import join_sentences

RETRYABLE: tuple[State, ...] = ("refused", "not_sent", "failed")
REJECTED: tuple[State, ...] = ("stopped", "declined", "refused")
FINAL: tuple[State, ...] = ("sent", "stopped", "declined", "superseded")

UnsentCause = Literal[
    "stopped", "declined", "refused", "not_sent", "failed", "plant-rule", "hooks-unreadable", "not-booked"
]

#: The states that may follow each state. Any state may also lead to `sent`, because proof that the ERP
#: has booked the entry must be recorded however late it arrives.
TRANSITIONS: dict[State, tuple[State, ...]] = {
    "awaiting_approval": ("queued", "declined"),
    "queued": ("awaiting_approval", "sending", "stopped", "superseded", "refused", "not_sent"),
    "sending": ("queued", "failed", "unconfirmed"),
    "unconfirmed": ("queued", "failed", "not_sent"),
    **dict.fromkeys(RETRYABLE, ("queued",)),
    **dict.fromkeys(FINAL, ()),
}


@dataclass(frozen=True)
class StateChange:
    """An entry before and after a transition.

    `due_in` and `deadline_in` are seconds from the commit, on Postgres's clock, which all replicas share.
    """

    before: Entry
    after: Entry
    by: str
    due_in: float | None  # None takes the entry out of its lane
    deadline_in: float | None  # None leaves the deadline as it is
    config_revision: int | None = None  # if set, it is saved only while this is the company's revision
    stopped_by_hold: bool = False
    cause: UnsentCause | None = None  # why it ends unsent, where its state does not say enough

    @property
    def in_history(self) -> bool:
        """Whether it adds a step to the history. The start of a call does not; its outcome does."""
        before, after = self.before, self.after
        return after.state != "sending" and (before.state, before.result) != (after.state, after.result)

    @property
    def emits_event(self) -> bool:
        """Whether it is published. `sending` is not, nor is the return to `queued` of an unmade call."""
        before, after = self.before, self.after
        call_not_made = (before.state, before.attempt, after.state) == ("sending", after.attempt, "queued")
        return after.state not in ("sending", before.state) and not call_not_made


def transition(
    entry: Entry,
    state: State,
    message: str | None,
    *,
    by: str = SYSTEM,
    due_in: float | None = None,
    deadline_in: float | None = None,
    cause: UnsentCause | None = None,
    **fields: object,
) -> StateChange:
    """The new `result` is `message` followed by the attempt's notes. With no message it is unchanged."""
    if state not in (*TRANSITIONS[entry.state], entry.state, "sent"):
        raise ValueError(f"{entry.id} cannot go from {entry.state} to {state}")
    after = entry.replace(state=state, version=entry.version + 1, **fields)
    if message is not None:
        after.result = join_sentences(message, *after.notes)
    if state in ("queued", "sending"):
        due_in = due_in or 0
    return StateChange(entry, after, by, due_in, deadline_in, cause=cause)


def next_attempt_fields(entry: Entry) -> JsonObject:
    """The fields that a new attempt resets. Patches are dropped, or the hooks would apply them twice."""
    return {
        "request": entry.request if entry.base_request is None else entry.base_request,
        "attempt": entry.attempt + 1,
        "hooks_ran": False,
        "notes": [],
        "broken_rule": None,
        "transaction_no": None,
        "read_back": None,
    }


def mark_sent(entry: Entry, message: str, facts: JsonObject, *, by: str = SYSTEM) -> StateChange:
    """The transition to `sent`. It also builds the after hooks' `context.result` from the `facts`."""
    change = transition(entry, "sent", message, by=by, broken_rule=None)
    if entry.noun == "write":
        change.after.answer = {
            "state": "sent",
            "resultCode": facts.get("code"),
            "resultMessage": facts.get("message"),
            "plexLogKey": facts.get("logKey"),
        }
    else:
        change.after.answer = {
            "status": "sent",
            "result": change.after.result,
            "readBack": entry.read_back and entry.read_back.model_dump(),
            "dataSourceId": entry.data_source_id,
        }
    return change
