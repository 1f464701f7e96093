"""What a run leaves for the checker: what was accepted, what the world saw, and what Floorline shows."""

from dataclasses import dataclass, field
from decimal import Decimal

from tests.chaos.held import Hold

#: What the load's before hook adds to a scrap reason.
STAMP = "+checked"


@dataclass(frozen=True)
class Work:
    """What a machine really did to a unit."""

    machine: str
    unit: str
    result: str = "ok"
    lots: tuple[str, ...] = ()  # an assembly's include the id of the unit that went into it
    readable: bool = True  # it sent a result and a quantity that could be read
    production: tuple[int, Decimal] | None = None  # the workcenter key and count, if the machine books
    lots_readable: bool = True
    at: float = 0
    possible_lots: tuple[str, ...] = ()  # that it did not use, but that Floorline may be unable to rule out
    parts: range | None = None  # of a counted container: which of its press's good parts it has


@dataclass(frozen=True)
class Action:
    """Something that a hold forbids, as it was done or tried to any unit."""

    kind: str  # dispatched, received, packed, started, moved, "let in" or "moved in the ERP"
    unit: str
    began: float
    ended: float
    outcome: str = "done"  # or "refused" for a hold, or "failed" for another reason


@dataclass(frozen=True)
class Recall:
    """A recall that Floorline gave as whole while the plant was working."""

    lot: str
    acked: frozenset[str]  # the units whose use of the lot had been acked before it was asked for
    listed: frozenset[str]


@dataclass
class Answer:
    """A decision about stopped units, and what its row showed when that was first anything but `saved`."""

    decision: str
    units: tuple[str, ...]
    to_machine: str | None
    given_at: float
    outcome: str | None = "saved"
    shown_at: float = 0
    statuses: dict[str, str] = field(default_factory=dict)  # of scrapped units, read right after that


@dataclass
class Evidence:
    # What Floorline answered 2xx to, in the order in which each submitter was answered.
    accepted_writes: dict[str, list[str]] = field(default_factory=dict)  # serials, by workcenter
    accepted_events: dict[str, list[str]] = field(default_factory=dict)  # ids, by terminal
    accepted_routes: dict[str, list[str]] = field(default_factory=dict)  # units, by route key
    holds: list[Hold] = field(default_factory=list)
    # By machine and unit: when its report had been acked or, if its lots were unreadable, a person gave them.
    known_at: dict[tuple[str, str], float] = field(default_factory=dict)
    units_by_container: dict[str, str] = field(default_factory=dict)  # of the moves that were asked for
    begun_on_release: set[str] = field(default_factory=set)  # units
    # What the outside world saw.
    booked_at: dict[str, float] = field(default_factory=dict)  # by a write's name in the ERP's ledger
    # By simulated machine, and then by unit: when it accepted a job for the unit.
    jobs_accepted_at: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    recall_times: list[tuple[float, float]] = field(default_factory=list)  # when asked, and seconds taken
    actions: list[Action] = field(default_factory=list)
    ledger: list[tuple[str, str]] = field(default_factory=list)  # serial and reason of each scrap
    scrap_quantities: dict[str, Decimal] = field(default_factory=dict)  # by serial
    production: list[tuple[tuple[int, Decimal], str]] = field(
        default_factory=list
    )  # as in `Work`, and serial
    works: list[Work] = field(default_factory=list)
    recalls: list[Recall] = field(default_factory=list)
    delivered_events: list[str] = field(default_factory=list)
    announced_serials: list[str] = field(default_factory=list)  # by `write.sent`
    starts: list[tuple[str, str]] = field(default_factory=list)  # machine and unit
    jobs_accepted_twice: list[str] = field(default_factory=list)
    # What Floorline showed meanwhile.
    answers: list[Answer] = field(default_factory=list)
    shown_booked_at: dict[str, float] = field(default_factory=dict)  # keyed as `booked_at`
    # What Floorline shows at the end.
    write_states: dict[str, list[str]] = field(default_factory=dict)  # by serial
    serials_asked_about: set[str] = field(default_factory=set)  # on an open row
    production_states: dict[str, list[str]] = field(default_factory=dict)  # by unit
    production_asked_about: set[str] = field(default_factory=set)  # units, on an open row
    vouched_for: set[tuple[str, str]] = field(default_factory=set)  # machine and unit, by a stored `accept`
    decided_too_late: set[str] = field(default_factory=set)  # units, on a row which says so
    final_recalls: dict[str, set[str] | str] = field(default_factory=dict)  # units, or the refusal; by lot
    unit_statuses: dict[str, str] = field(default_factory=dict)  # of finished routes
    open_holds: int = 0
    parked_events: int = 0


def serial_of(unit_id):
    return f"S-{unit_id}"
