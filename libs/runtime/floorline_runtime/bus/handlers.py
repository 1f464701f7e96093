"""The registry of a service's event handlers."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import msgspec

from floorline_contracts.bus import Event
from floorline_contracts.catalog import EVENT_TYPES, EventT, event_classes
from floorline_contracts.exact_json import loads
from floorline_runtime.db.database import Tx

#: Parsing yields to the event loop after this many characters, since numbers take long to make exact.
_PARSE_CHUNK = 32_000

Handler = Callable[[Tx, Any], Awaitable[object]]


class _Tagged(msgspec.Struct):
    type: str


#: Skips the other fields, so an event that this service ignores costs next to nothing.
_tag_decoder = msgspec.json.Decoder(_Tagged)


class UnknownEventType(Exception):
    """A newer release sent this, so there is no telling whether this service should act on it."""


def parse_event(kind: type[EventT], line: str) -> EventT:
    return kind.model_validate(loads(line))


class Handlers:
    def __init__(self) -> None:
        self._by_type: dict[str, tuple[Callable[[str], object], Handler]] = {}
        self._dead_letter_handlers: dict[str, tuple[type[Event], Handler]] = {}

    @property
    def known_types(self) -> set[str]:
        return {*EVENT_TYPES, *self._by_type}

    def on(self, event: type[EventT], handler: Callable[[Tx, list[EventT]], Awaitable[object]]) -> None:
        """`handler` gets lists of consecutive events of this class and its subclasses, from any company.

        It runs on any replica, in the transaction that moves the cursor, so it must have no effect
        outside that. If it raises, the events are tried singly, and the one that fails is a dead letter.
        """
        for kind in event_classes(event):
            self._by_type[kind.type] = (partial(parse_event, kind), handler)

    def on_unparsed(self, event: type[Event], handler: Callable[[Tx, list[str]], Awaitable[object]]) -> None:
        """Like `on`, but `handler` gets each event's JSON. It is for a service that only stores most."""
        for kind in event_classes(event):
            self._by_type[kind.type] = (str, handler)

    def on_dead_letter(self, event: type[EventT], handler: Callable[[Tx, EventT], Awaitable[object]]) -> None:
        """`handler` runs in the transaction that sets such an event aside, to tell whoever waits for it."""
        self._dead_letter_handlers[event.type] = (event, handler)

    async def announce_dead_letter(self, tx: Tx, line: str) -> None:
        fields = loads(line)
        if registered := self._dead_letter_handlers.get(fields["type"]):
            kind, handler = registered
            await handler(tx, kind.model_validate(fields))

    async def apply(self, tx: Tx, lines: Sequence[str]) -> None:
        """Skips events of a known type that has no handler here. Raises `UnknownEventType` for others."""
        wanted, parsed = [], 0
        for line in lines:
            if (parsed := parsed + len(line)) > _PARSE_CHUNK:
                parsed = 0
                await asyncio.sleep(0)
            event_type = _tag_decoder.decode(line).type
            if registered := self._by_type.get(event_type):
                parse, handler = registered
                wanted.append((handler, parse(line)))
            elif event_type not in EVENT_TYPES:
                raise UnknownEventType(f"{event_type} is applied once this service is upgraded to know it")
        for handler, run in groupby(wanted, key=lambda pair: pair[0]):
            await handler(tx, [event for _, event in run])
