"""The interface between the sender and a company's ERP. Each kind of connection implements it."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from decimal import Decimal

from floorline_contracts.base import Model
from floorline_contracts.writes import ReadBack
from outbox_sender.domain.entry import Entry
from outbox_sender.domain.findings import Finding
from outbox_sender.domain.outcomes import CallOutcome, Down, Unknown, Up, outage_in
from outbox_sender.domain.workcenter import Workcenter
from outbox_sender.erp.errors import ErpDown
from outbox_sender.erp.gate import CallGate


class StoredConnection(Model):
    """The columns of `connections` that every kind has."""

    company_id: str
    name: str
    script_id: str | None
    timeout_sec: Decimal
    concurrency: int
    signed_in: bool


class ErpConnector(ABC):
    """Calls one company's ERP. Every call but `probe` is made inside `slot`.

    Only `book` changes anything in the ERP. The look-ups raise `LookupFailed`.
    """

    def __init__(self, stored: StoredConnection, gate: CallGate) -> None:
        self.name = stored.name
        self.script_id = stored.script_id
        self.timeout_sec = float(stored.timeout_sec)
        self.unknown_in_a_row = 0
        self._gate = gate

    def slot(self) -> AbstractAsyncContextManager[None]:
        """Waits until calls may be made. Raises `ErpDown` if they may not."""
        return self._gate.slot(self.ping)

    async def probe(self) -> Down | None:
        """Checks for an outage, by a ping in a slot of its own."""
        try:
            async with self.slot():
                outcome = await self.ping()
        except ErpDown as error:
            return error.down
        return outage_in(outcome)

    def missing_set_up(self, entry: Entry, workcenter: Workcenter | None) -> str | None:
        """What an admin must set up before this entry can be booked, if anything."""
        return None

    def data_source_id(self, entry: Entry) -> int | None:
        """The ERP's number for the procedure that books this entry, if it numbers them."""
        return None

    async def read_back(self, move: Entry) -> ReadBack | None:
        """What the ERP shows after a move that it has accepted, if it can be asked."""
        return None

    @abstractmethod
    async def ping(self) -> Up | Unknown | Down:
        """Makes one call that books nothing."""

    @abstractmethod
    async def book(self, entry: Entry, workcenter: Workcenter | None) -> CallOutcome:
        """Makes one call for an entry that is saved as `sending`, and never repeats it."""

    @abstractmethod
    async def find(self, entry: Entry) -> ReadBack | Finding:
        """Asks whether an unconfirmed entry was booked."""

    @abstractmethod
    async def anyone_clocked_in(self, write: Entry, workcenter: Workcenter) -> bool: ...

    @abstractmethod
    async def master_unit_contents(self, master_unit: str) -> dict[str, str] | None:
        """Each of its containers and where that is, or None if there is no such master unit."""
