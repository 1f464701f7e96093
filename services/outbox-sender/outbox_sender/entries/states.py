"""The state machine of an entry, and a change to one as a value."""

from dataclasses import dataclass

from floorline_contracts.base import JsonObject
from floorline_contracts.escalations import SYSTEM
from floorline_contracts.writes import State
from outbox_sender.entries.models import Entry

RETRYABLE: tuple[State, ...] = ("refused", "not_sent", "failed")
REJECTED: tuple[State, ...] = ("stopped", "declined", "refused")
FINAL: tuple[State, ...] = ("sent", "stopped", "declined")

#: Any state can also lead to `sent`: word that Plex has it, however late, is a fact.
NEXT: dict[State, tuple[State, ...]] = {
    "awaiting_approval": ("queued", "declined"),
    "queued": ("awaiting_approval", "sending", "stopped", "refused", "not_sent"),
    "sending": ("queued", "failed", "unconfirmed"),
    "unconfirmed": ("queued", "failed", "not_sent"),
    **dict.fromkeys(RETRYABLE, ("queued",)),
    **dict.fromkeys(FINAL, ()),
}


@dataclass(frozen=True)
class Change:
    """Its times count from the commit, on Postgres's clock, which all replicas share."""

    before: Entry
    after: Entry
    by: str
    due_in: float | None
    deadline_in: float | None  # None leaves the deadline as it is

    @property
    def is_a_step(self) -> bool:
        """Whether it belongs in the history. Each call's start does not, since its outcome will."""
        before, after = self.before, self.after
        return after.state != "sending" and (before.state, before.result) != (after.state, after.result)

    @property
    def is_news(self) -> bool:
        """Whether it gets an event. A call that never left has, for others, been queued all along."""
        before, after = self.before, self.after
        put_back = (before.state, before.attempt, after.state) == ("sending", after.attempt, "queued")
        return after.state not in ("sending", before.state) and not put_back


def to(
    entry: Entry,
    state: State,
    saying: str | None,
    *,
    by: str = SYSTEM,
    due_in: float | None = None,
    deadline_in: float | None = None,
    **fields: object,
) -> Change:
    """`saying` and the attempt's notes make the new result. With None, the result stays."""
    if state not in (*NEXT[entry.state], entry.state, "sent"):
        raise ValueError(f"{entry.id} cannot go from {entry.state} to {state}")
    after = entry.but(state=state, version=entry.version + 1, **fields)
    if saying is not None:
        after.result = joined(saying, *after.notes)
    if state in ("queued", "sending"):
        due_in = due_in or 0
    return Change(entry, after, by, due_in, deadline_in)


def joined(*parts: str | None) -> str:
    """Makes one text. Only the last part is left as it ends, since a hook's reason is quoted whole."""
    *firsts, last = [part for part in parts if part]
    return " ".join([*map(sentence, firsts), last])


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."


def next_attempt(entry: Entry) -> JsonObject:
    """The fields that start afresh. The request stays as the last attempt left it."""
    return {
        "attempt": entry.attempt + 1,
        "hooks_ran": False,
        "notes": [],
        "broken_rule": None,
        "transaction_no": None,
        "read_back": None,
    }


def sent(entry: Entry, saying: str, facts: JsonObject, *, by: str = SYSTEM) -> Change:
    """Also words the `context.result` of its after hooks, from the `facts` that Plex gave."""
    change = to(entry, "sent", saying, by=by, broken_rule=None)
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
