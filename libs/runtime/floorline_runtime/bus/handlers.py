"""Which function applies which events."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeVar

from floorline_contracts.bus import Event
from floorline_contracts.exact_json import loads
from floorline_runtime.db.database import Tx

EventT = TypeVar("EventT", bound=Event)
Handler = Callable[[Tx, list[Any]], Awaitable[object]]


def kinds_of(event: type[EventT]) -> Iterator[type[EventT]]:
    """The class, if it names a `type`, and every imported subclass that does."""
    if "type" in vars(event):
        yield event
    for subclass in event.__subclasses__():
        yield from kinds_of(subclass)


class Handlers:
    def __init__(self) -> None:
        self._by_type: dict[str, tuple[type[Event], Handler]] = {}
        self._if_parked: dict[str, tuple[type[Event], Callable[[Tx, Any], Awaitable[object]]]] = {}

    def on(self, event: type[EventT], handler: Callable[[Tx, list[EventT]], Awaitable[object]]) -> None:
        """`handler` gets runs of consecutive events of this class and its subclasses, from any company.

        It runs on any replica, in the transaction that moves the cursor, so it must do nothing but
        write to that. If it raises, the events are tried singly and the one that fails is parked.
        """
        for kind in kinds_of(event):
            self._by_type[kind.type] = (kind, handler)

    def if_parked(self, event: type[EventT], tell: Callable[[Tx, EventT], Awaitable[object]]) -> None:
        """`tell` runs in the transaction that parks such an event, for whoever counts on its effect."""
        self._if_parked[event.type] = (event, tell)

    async def tell_parked(self, tx: Tx, line: str) -> None:
        fields = loads(line)
        if known := self._if_parked.get(fields["type"]):
            await known[1](tx, known[0].model_validate(fields))

    async def apply(self, tx: Tx, lines: Sequence[str]) -> None:
        wanted = [
            (known[1], known[0].model_validate(fields))
            for fields in map(loads, lines)
            if (known := self._by_type.get(fields["type"]))
        ]
        for handler, run in groupby(wanted, key=lambda pair: pair[0]):
            await handler(tx, [event for _, event in run])
