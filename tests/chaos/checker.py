"""Judges a run from outside: by Plex's ledger, the receiver's log and the machines' logs."""

from collections import Counter
from dataclasses import dataclass, field

#: What the load's before hook adds to a scrap reason.
STAMP = "+checked"


@dataclass
class Evidence:
    # What Floorline answered 2xx to, in the order in which each submitter was answered.
    accepted_writes: dict[str, list[str]] = field(default_factory=dict)  # serials, by workcenter
    accepted_events: dict[str, list[str]] = field(default_factory=dict)  # ids, by terminal
    accepted_routes: dict[str, list[str]] = field(default_factory=dict)  # units, by route key
    # What the outside world saw.
    ledger: list[tuple[str, str]] = field(default_factory=list)  # serial and reason
    delivered_events: list[str] = field(default_factory=list)
    announced_serials: list[str] = field(default_factory=list)  # by `write.sent`
    starts: list[tuple[str, str]] = field(default_factory=list)  # machine and unit
    jobs_accepted_twice: list[str] = field(default_factory=list)
    crashes: list[str] = field(default_factory=list)
    # What Floorline shows at the end.
    write_states: dict[str, list[str]] = field(default_factory=dict)  # by serial
    serials_asked_about: set[str] = field(default_factory=set)  # on an open row
    unit_statuses: dict[str, str] = field(default_factory=dict)  # of finished routes
    parked_events: int = 0


def serial_of(unit_id):
    return f"S-{unit_id}"


def in_order(expected, seen):
    """Whether first arrivals came in the expected order. Missing ones are judged elsewhere."""
    first = {key: place for place, key in reversed(list(enumerate(seen)))}
    places = [first[key] for key in expected if key in first]
    return places == sorted(places)


def judge_writes(evidence):
    booked = Counter(serial for serial, _ in evidence.ledger)
    scrapped = [serial_of(unit) for unit, status in evidence.unit_statuses.items() if status == "scrapped"]
    owed = [*(serial for serials in evidence.accepted_writes.values() for serial in serials), *scrapped]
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


def judge(evidence, machines=("cut-01", "bond-01", "inspect-01")):
    """Every broken promise, in words. An empty list is a pass."""
    return [
        *judge_writes(evidence),
        *judge_events(evidence),
        *judge_routes(evidence, machines),
        *(f"{name} ended by itself" for name in evidence.crashes),
        *([f"{evidence.parked_events} events are parked"] if evidence.parked_events else []),
    ]
