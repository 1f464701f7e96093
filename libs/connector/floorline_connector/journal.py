"""One machine's part of the state store: the rules' state, the MQTT client's checkpoint, and its events."""

import secrets
import time
from typing import Self

import msgspec

from floorline.durable_machine import Checkpoint, NumberedPayload
from floorline_connector.domain import rules
from floorline_connector.domain.state import MachineState
from floorline_connector.state_store import StateStore
from floorline_contracts import exact_json, mqtt
from floorline_contracts.base import time_in_text

_MAX_NAMED_UNITS = 50


class _Document(msgspec.Struct):
    term: str
    checkpoint: str  # as JSON
    state: MachineState
    #: When it was saved, on the machine's timeline and by the system clock.
    saved_at: float
    saved_at_epoch: float


class MachineJournal:
    """Stores `state`, as it is at that moment, with each checkpoint of the machine's client."""

    def __init__(self, store: StateStore, topic: str, term: str) -> None:
        self._store, self._topic, self._term = store, topic, term
        self.checkpoint = Checkpoint(boot_id=f"{term}-{secrets.token_hex(8)}".removeprefix("-"))
        self.state = MachineState()
        self._origin = time.monotonic()
        self.saved_at = 0.0

    @classmethod
    async def open(cls, store: StateStore, topic: str, term: str) -> Self:
        journal = cls(store, topic, term)
        if not (stored := await store.load(topic)):
            return journal
        document = msgspec.json.decode(stored[0], type=_Document)
        checkpoint = Checkpoint.model_validate(exact_json.loads(document.checkpoint))
        if document.term == term:
            journal.checkpoint, journal.state = checkpoint, rules.resume(document.state, was_served=stored[1])
            # Only the system clock can tell how long the connector was down.
            journal._origin -= document.saved_at + max(0.0, time.time() - document.saved_at_epoch)
        else:
            if text := _describe_unsent(store.events_after(topic, checkpoint.acked, checkpoint.seq)):
                journal.state = rules.with_incident(journal.state, text)
            await store.replace(topic, journal._encode(journal.checkpoint))
        return journal

    def now(self) -> float:
        """The time on the machine's timeline."""
        return time.monotonic() - self._origin

    async def save(self, checkpoint: Checkpoint, events: list[NumberedPayload]) -> None:
        self.saved_at = self.now()
        await self._store.save(self._topic, self._encode(checkpoint), events, checkpoint.acked)

    def events_after(self, seq: int, limit: int) -> list[NumberedPayload]:
        return self._store.events_after(self._topic, seq, limit)

    def _encode(self, checkpoint: Checkpoint) -> bytes:
        text = exact_json.dumps(checkpoint).decode()
        return msgspec.json.encode(_Document(self._term, text, self.state, self.now(), time.time()))


def _describe_unsent(payloads: list[NumberedPayload]) -> str | None:
    """Says what work is in the events that a change of term discards, if any is."""
    events = [mqtt.decode(mqtt.EVENT, payload) for _, payload in payloads]
    counts = [event for event in events if isinstance(event, mqtt.CountReported)]
    units = [event.unit_id for event in events if isinstance(event, mqtt.UnitResult)]
    parts = counts[-1].good - counts[0].good if counts else 0
    lost = [f"at least {parts:,} good parts"] if parts else []
    if units:
        more = f" and {len(units) - _MAX_NAMED_UNITS:,} more" if len(units) > _MAX_NAMED_UNITS else ""
        lost.append(f"the results of {', '.join(units[:_MAX_NAMED_UNITS])}{more}")
    if not lost:
        return None
    return (
        f"Another connector took over before this one had delivered what it read from"
        f" {time_in_text(events[0].at)} to {time_in_text(events[-1].at)}: {', and '.join(lost)}."
        " That was not sent, since the other may have read it too. Check the bookings of that time."
    )
