"""Which commands a machine may run. Nothing here does I/O."""

from collections import OrderedDict
from datetime import datetime
from typing import TypeVar

from floorline_contracts.mqtt import Command

ValueT = TypeVar("ValueT")


def refusal_reason(command: Command, *, now: datetime, boot_id: str, highest_term: int) -> str | None:
    """Returns why a new command must be refused, or None if it may run."""
    if command.expires_at <= now:
        return f"expired at {command.expires_at:%Y-%m-%dT%H:%M:%SZ}; my clock reads {now:%Y-%m-%dT%H:%M:%SZ}"
    if command.op == "report-state":  # harmless, and how a gateway learns the boot id
        return None
    if command.boot_id != boot_id:
        return f"meant for boot {command.boot_id}; this is boot {boot_id}"
    if command.term < highest_term:
        return f"from term {command.term}; term {highest_term} has taken over"
    return None


class BoundedDict(OrderedDict[str, ValueT]):
    """A dict that drops its oldest entries. Commands expire in seconds, so old ones are not needed."""

    MAX_ENTRIES = 2000

    def __setitem__(self, key: str, value: ValueT) -> None:
        super().__setitem__(key, value)
        if len(self) > self.MAX_ENTRIES:
            self.popitem(last=False)
