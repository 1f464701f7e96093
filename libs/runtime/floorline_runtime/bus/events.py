"""The transactional outbox: events are added in the transaction of their change. relay.py sends them."""

from collections.abc import Callable

from floorline_contracts.bus import TOPICS, Event
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Tx


class Events:
    def __init__(self, service: str, wake_relay: Callable[[], object]) -> None:
        self._service = service
        self._wake_relay = wake_relay

    async def add(self, tx: Tx, *events: Event) -> None:
        """One statement for any number. Call it after the change, so that its row locks order the events."""
        if not events:
            return
        topics = [f"{self._service}.{event.subject}" for event in events]
        if unknown := set(topics) - TOPICS.keys():
            raise LookupError(f"{unknown.pop()} is not among the topics in floorline_contracts.bus")
        lines = [dumps({"type": event.type, **event.model_dump()}).decode() for event in events]
        await tx.execute(
            "INSERT INTO outbox (topic, line) SELECT * FROM unnest($1::text[], $2::text[])", topics, lines
        )
        tx.on_commit(self._wake_relay)
