"""The parts of a machine's document that say what it has made without jobs."""

from datetime import datetime
from decimal import Decimal

from floorline_contracts.base import JsonObject
from line_gateway.domain.state.document import Document


class Totals(Document, kw_only=True):
    """The running totals of one boot, from its `counted` events."""

    #: By `good` and `reject`: the highest total. Only what goes beyond it is counted.
    highest: dict[str, int] = {}
    #: Likewise, the latest total if that is below the highest.
    behind: dict[str, int] = {}
    seq: int = 0
    reported_at: datetime  # the latest event's own time


class Order(Document, kw_only=True):
    """What an operator has set a machine to make."""

    order_ref: str
    part: str | None = None
    container_size: int | None = None
    ideal_cycle_sec: float | None = None


class OrderRun(Document, kw_only=True):
    """The time for which a machine has one order, or none, and the parts that it has made in it."""

    order: Order | None = None
    since: datetime | None = None  # None for the time before its first order
    by: str | None = None
    good: Decimal = Decimal(0)
    reject: Decimal = Decimal(0)

    @property
    def order_ref(self) -> str | None:
        return self.order.order_ref if self.order else None

    @property
    def part(self) -> str | None:
        return self.order.part if self.order else None


class Container(Document, kw_only=True):
    """A container of counted parts. It is the only unit of its route from its first part on."""

    unit_id: str
    route_id: str
    order_ref: str | None
    part: str | None
    quantity: int = 0
    lots: list[tuple[str, str]] = []  # (material, lot) pairs
    lots_unknown: bool = False
    measurements: JsonObject = {}
    cut: datetime | None = None  # the latest of `Output.cuts` before its parts were made
    level_due_at: datetime | None = None  # when to tell the production log its quantity
    closed_at: datetime | None = None
    rejected: bool = False


class Tally(Document, kw_only=True):
    """Counted parts that the production log has yet to hear of. They share a minute and an order."""

    good: int = 0
    reject: int = 0
    occurred_at: datetime
    clock_wrong: bool
    order: Order | None
    due_at: datetime


class RejectBatch(Document, kw_only=True):
    """Counted rejects of one order that have yet to be scrapped."""

    quantity: int = 0
    order_ref: str | None
    due_at: datetime


class Output(Document, kw_only=True):
    runs: list[OrderRun] = []  # the latest few, oldest first
    #: The latest few times at which the order changed or a person closed a container. Parts from both sides
    #: of one never share a container.
    cuts: list[datetime] = []
    container: Container | None = None  # the one being filled
    closed: list[Container] = []  # the latest few, oldest first
    cut_short: Container | None = None  # the last one that a cut closed
    closed_by_hand_at: datetime | None = None
    tally: Tally | None = None
    rejects: RejectBatch | None = None
    rejects_scrapped_at: datetime | None = None
    counted_through: datetime | None = None  # the next count's parts were made after this
    #: While a machine with a wrong clock may be sending a backlog: when that began, and when it will be over.
    backlog: tuple[datetime, datetime] | None = None
    count_received_at: datetime | None = None
    count_logged_at: datetime | None = None  # when a `counted` last went into the message log
    named_at: datetime | None = None  # when it last reported a unit by its id

    @property
    def has_pending_work(self) -> bool:
        return bool(self.container or self.tally or self.rejects)
