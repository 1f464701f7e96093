"""Which commands a machine may run. Nothing here does I/O."""

from collections import OrderedDict
from datetime import datetime
from typing import TypeVar

from floorline_contracts.mqtt import Command

ValueT = TypeVar("ValueT")


def objection(command: Command, *, now: datetime, boot_id: str, highest_term: int) -> str | None:
    """Why a command that was not seen before must be refused, if it must."""
    if command.expires_at <= now:
        return f"expired at {command.expires_at:%Y-%m-%dT%H:%M:%SZ}; my clock reads {now:%Y-%m-%dT%H:%M:%SZ}"
    if command.op == "report-state":  # it is how a gateway learns the boot, and it moves nothing
        return None
    if command.boot_id != boot_id:
        return f"meant for boot {command.boot_id}; this is boot {boot_id}"
    if command.term < highest_term:
        return f"from term {command.term}; term {highest_term} has taken over"
    return None


class Recent(OrderedDict[str, ValueT]):
    """Keeps the newest entries. A command lives for seconds, so the older ones can no longer matter."""

    LIMIT = 2000

    def __setitem__(self, key: str, value: ValueT) -> None:
        super().__setitem__(key, value)
        if len(self) > self.LIMIT:
            self.popitem(last=False)
