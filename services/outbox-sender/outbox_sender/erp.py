"""The interface between the sender and a company's ERP. Each kind of connection implements it."""

import asyncio
from abc import ABC, abstractmethod

from floorline_contracts.writes import ReadBack
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.outcomes import CallOutcome, Down
from outbox_sender.domain.workcenter import Workcenter


class LookupFailed(Exception):
    """The ERP gave no usable answer. `down` is set if the cause is an outage, which can be waited out."""

    def __init__(self, reason: str, down: Down | None = None) -> None:
        super().__init__(reason)
        self.down = down


class ErpConnector(ABC):
    """Calls one company's ERP. Callers acquire `slots`, which limits the calls under way at once.

    Only `book` changes anything in the ERP. The look-ups raise `LookupFailed`.
    """

    def __init__(self, name: str, timeout_sec: float, slots: asyncio.Semaphore) -> None:
        self.name = name
        self.timeout_sec = timeout_sec
        self.slots = slots
        self.unknown_in_a_row = 0

    @abstractmethod
    def missing_set_up(self, entry: Entry, workcenter: Workcenter | None) -> str | None:
        """What an admin must set up before this entry can be booked, if anything."""

    def data_source_id(self, entry: Entry) -> int | None:
        """The ERP's number for the procedure that books this entry, if it numbers them."""
        return None

    @abstractmethod
    async def book(self, entry: Entry, workcenter: Workcenter | None) -> CallOutcome:
        """Makes one call for an entry that is saved as `sending`, and never repeats it."""

    @abstractmethod
    async def probe(self) -> Down | None:
        """Checks that the ERP is up."""

    @abstractmethod
    async def read_back(self, entry: Entry) -> ReadBack:
        """Asks whether an entry has been booked."""

    @abstractmethod
    async def anyone_clocked_in(self, write: Entry, workcenter: Workcenter) -> bool: ...

    @abstractmethod
    async def master_unit_contents(self, master_unit: str) -> dict[str, str] | None:
        """Each of its containers and where that is, or None if there is no such master unit."""
