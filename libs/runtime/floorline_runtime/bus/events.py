"""The transactional outbox: events are added in the transaction of their change. relay.py sends them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from floorline_contracts.bus import TOPICS, Event
from floorline_contracts.exact_json import dumps
from floorline_runtime.db.database import Tx

# The relay never splits a row of the outbox, so these are well under the limits of its batches.
_ROW_EVENTS = 100
_ROW_BYTES = 100_000

_ADD = "INSERT INTO outbox (topic, size, line) SELECT * FROM unnest($1::text[], $2::int[], $3::text[])"


class Events:
    def __init__(self, service: str, on_committed: Callable[[Sequence[Event]], object]) -> None:
        self._service = service
        self._on_committed = on_committed

    async def add(self, tx: Tx, *events: Event) -> None:
        """One statement for any number. Call it after the change, so that its row locks order the events."""
        if not events:
            return
        lines: dict[str, list[bytes]] = defaultdict(list)
        for event in events:
            lines[f"{self._service}.{event.subject}"].append(
                dumps({"type": event.type, **event.model_dump()})
            )
        if unknown := lines.keys() - TOPICS.keys():
            raise LookupError(f"{unknown.pop()} is not among the topics in floorline_contracts.bus")
        rows = [
            (topic, len(chunk), b"\n".join(chunk).decode())
            for topic in lines
            for chunk in _chunks(lines[topic])
        ]
        await tx.execute(_ADD, *zip(*rows, strict=True))
        tx.on_commit(partial(self._on_committed, events))


def _chunks(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    chunk: list[bytes] = []
    size = 0
    for line in lines:
        if chunk and (len(chunk) == _ROW_EVENTS or size + len(line) > _ROW_BYTES):
            yield chunk
            chunk, size = [], 0
        chunk.append(line)
        size += len(line)
    yield chunk
