"""Judges a run from outside: by Plex's ledger, the receiver's log and the machines' logs."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from tests.chaos.held import Hold, actions_on_held_units, held_units, made_from, uses_by_lot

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


@dataclass(frozen=True)
class Action:
    """Something that a hold forbids, as it was done or tried to any unit."""

    kind: str  # dispatched, received, packed, started, moved or "moved in Plex"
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
class Evidence:
    # What Floorline answered 2xx to, in the order in which each submitter was answered.
    accepted_writes: dict[str, list[str]] = field(default_factory=dict)  # serials, by workcenter
    accepted_events: dict[str, list[str]] = field(default_factory=dict)  # ids, by terminal
    accepted_routes: dict[str, list[str]] = field(default_factory=dict)  # units, by route key
    holds: list[Hold] = field(default_factory=list)
    # By machine and unit: when its report had been acked or, if its lots were unreadable, a person gave them.
    known_at: dict[tuple[str, str], float] = field(default_factory=dict)
    units_by_container: dict[str, str] = field(default_factory=dict)  # of the moves that were asked for
    # What the outside world saw.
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
    crashes: list[str] = field(default_factory=list)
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


def in_order(expected, seen):
    """Whether first arrivals came in the expected order. Missing ones are judged elsewhere."""
    first = {key: place for place, key in reversed(list(enumerate(seen)))}
    places = [first[key] for key in expected if key in first]
    return places == sorted(places)


def containers_made(evidence):
    """By unit: the serial number and quantity of the container that its production made in Plex."""
    serials = dict(evidence.production)
    return {
        work.unit: (serials[work.production], work.production[1])
        for work in evidence.works
        if work.production in serials
    }


def scrap_owed(evidence):
    """The serial number that each scrapped unit must be booked on."""
    made = containers_made(evidence)
    for unit, status in evidence.unit_statuses.items():
        if status != "scrapped":
            continue
        if unit in evidence.production_asked_about:
            # Floorline does not know Plex's number, so the scrap may wait for the person's answer.
            yield from {serial_of(unit)} & evidence.write_states.keys()
        else:
            yield made[unit][0] if unit in made else serial_of(unit)


def judge_writes(evidence):
    booked = Counter(serial for serial, _ in evidence.ledger)
    owed = [
        *(serial for serials in evidence.accepted_writes.values() for serial in serials),
        *scrap_owed(evidence),
    ]
    announced = set(evidence.announced_serials)
    for serial in owed:
        match evidence.write_states.get(serial, []), booked[serial]:
            case _, times if times > 1:
                yield f"{serial} was booked {times} times"
            case ["sent"], 1 if serial not in announced:
                yield f"no webhook told of {serial}"
            case ["unconfirmed"], _ if serial not in evidence.serials_asked_about:
                yield f"{serial} is unconfirmed, and nobody was asked"
            case (["sent"], 1) | (["unconfirmed"], _) | (["not_sent"], 0):
                pass
            case states, times:
                yield f"{serial} is shown as {states}, and was booked {times} times"
    for serial in booked.keys() - set(owed):
        yield f"{serial} was booked, though nobody asked for it"
    for serial, reason in evidence.ledger:
        if reason.count(STAMP) != 1:
            yield f"{serial} was patched {reason.count(STAMP)} times by its hook"
    for workcenter, serials in evidence.accepted_writes.items():
        if not in_order(serials, [serial for serial, _ in evidence.ledger]):
            yield f"the writes of {workcenter} were booked out of order"


def judge_events(evidence):
    delivered = set(evidence.delivered_events)
    for terminal, ids in evidence.accepted_events.items():
        yield from (f"event {event_id} was lost" for event_id in ids if event_id not in delivered)
        if not in_order(ids, evidence.delivered_events):
            yield f"the events of {terminal} were delivered out of order"


def judge_routes(evidence, machines):
    starts = Counter(evidence.starts)
    yield from (
        f"{machine} ran {unit} {times} times" for (machine, unit), times in starts.items() if times > 1
    )
    yield from (f"job {job_id} was accepted twice" for job_id in evidence.jobs_accepted_twice)
    for key, units in evidence.accepted_routes.items():
        for unit in units:
            status = evidence.unit_statuses.get(unit)
            if status not in ("done", "scrapped", "manual"):
                yield f"route {key} did not end: {unit} is {status}"
            elif status == "done" and not all(starts[machine, unit] for machine in machines):
                yield f"{unit} was packed without passing every machine"


def judge_recalls(evidence):
    """A recall is whole, or says why not."""
    for recall in evidence.recalls:
        if missing := recall.acked - recall.listed:
            yield f"a recall of {recall.lot} was given as whole without {', '.join(sorted(missing))}"
    uses = uses_by_lot(evidence.works)
    for lot in sorted(uses):
        used = made_from(lot, uses)
        listed = evidence.final_recalls.get(lot, set())
        if isinstance(listed, str):
            yield f"the recall of {lot} is still refused: {listed}"
        else:
            yield from (f"the recall of {lot} lacks {unit}" for unit in sorted(used - listed))
            yield from (
                f"the recall of {lot} has {unit}, which never used it" for unit in sorted(listed - used)
            )


def is_in_doubt(evidence, work):
    return not work.readable and (work.machine, work.unit) not in evidence.vouched_for


def judge_doubts(evidence):
    """Doubt stops a unit."""
    for work in evidence.works:
        if evidence.unit_statuses.get(work.unit) != "done":
            continue
        if work.result == "reject":
            yield f"{work.unit} is done, though {work.machine} rejected it"
        elif is_in_doubt(evidence, work):
            yield f"{work.unit} is done, though nobody knows its result at {work.machine}"


def was_stopped_before_its_accept(evidence, unit):
    """An `accept` that crosses a hold is not carried out, and the operator is told."""
    return unit in evidence.decided_too_late and evidence.unit_statuses.get(unit) != "done"


def judge_parts(evidence):
    """Every part is accounted for once."""
    booked = Counter(production for production, _ in evidence.production)
    good = [w for w in evidence.works if w.production and w.result == "ok" and not is_in_doubt(evidence, w)]
    for work in good:
        match evidence.production_states.get(work.unit, []), booked[work.production]:
            case _, times if times > 1:
                yield f"the production of {work.unit} was booked {times} times"
            case ["sent"], 1:
                pass
            case (["unconfirmed"], _) | (["not_sent"], 0) if work.unit in evidence.production_asked_about:
                pass
            case [], 0 if not work.readable and was_stopped_before_its_accept(evidence, work.unit):
                pass
            case states, times:
                yield f"the production of {work.unit} is shown as {states}, and was booked {times} times"
    for key, quantity in booked.keys() - {work.production for work in good}:
        yield f"workcenter {key} booked {quantity}, which no machine counted as good"
    for unit, (serial, quantity) in containers_made(evidence).items():
        if (scrapped := evidence.scrap_quantities.get(serial, quantity)) != quantity:
            yield f"{unit} was made as {quantity} and scrapped as {scrapped}"


def judge_holds(evidence):
    """No held unit moves, and a release is carried out."""
    for action in actions_on_held_units(evidence):
        if action.outcome == "done":
            yield f"{action.unit} was {action.kind} while it was held"
    for unit in sorted({held.unit for held in held_units(evidence) if held.release.decision == "scrap"}):
        if (status := evidence.unit_statuses.get(unit)) != "scrapped":
            yield f"{unit} was released as scrap, and is {status}"
    if evidence.open_holds:
        yield f"{evidence.open_holds} holds are open after their release"


def judge(evidence, machines=("cut-01", "bond-01", "inspect-01")):
    """Every broken promise, in words. An empty list is a pass."""
    return [
        *judge_writes(evidence),
        *judge_events(evidence),
        *judge_routes(evidence, machines),
        *judge_recalls(evidence),
        *judge_doubts(evidence),
        *judge_parts(evidence),
        *judge_holds(evidence),
        *(f"{name} ended by itself" for name in evidence.crashes),
        *([f"{evidence.parked_events} events are parked"] if evidence.parked_events else []),
    ]
