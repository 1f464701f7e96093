"""Judges a run from outside: by Plex's ledger, the receiver's log and the machines' logs."""

import math
from collections import Counter
from dataclasses import replace

from tests.chaos.evidence import STAMP, serial_of
from tests.chaos.held import actions_on_held_units, held_units, made_from, uses_by_lot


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
        if unit in evidence.begun_on_release and serial_of(unit) in evidence.write_states:
            yield serial_of(unit)  # the release books scrap on the container that the route names
        elif unit in evidence.production_asked_about:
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
    for lot, listed in evidence.final_recalls.items():
        if isinstance(listed, str):
            yield f"the recall of {lot} is still refused: {listed}"
            return
    uses = uses_by_lot(evidence.works)
    possible_uses = uses_by_lot(replace(w, lots=w.lots + w.possible_lots) for w in evidence.works)
    for lot in sorted(uses):
        used = made_from(lot, uses)
        listed = evidence.final_recalls.get(lot, set())
        yield from (f"the recall of {lot} lacks {unit}" for unit in sorted(used - listed))
        for unit in sorted(listed - made_from(lot, possible_uses)):
            yield f"the recall of {lot} has {unit}, which never used it"


def is_in_doubt(evidence, work):
    return not work.readable and (work.machine, work.unit) not in evidence.vouched_for


def judge_doubts(evidence):
    """Doubt stops a unit. After a rework, its latest pass through each machine counts."""
    for work in {(work.machine, work.unit): work for work in evidence.works}.values():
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


def judge_screens(evidence):
    """A screen never claims what has not happened, and no answer stays only saved."""
    for name, shown_at in evidence.shown_booked_at.items():
        if shown_at < evidence.booked_at.get(name, math.inf):
            yield f"{name} was shown as booked before it was"
    for answer in evidence.answers:
        what = f"the {answer.decision} of {', '.join(answer.units)}"
        if answer.outcome not in ("carried-out", "not-carried-out"):
            yield f"{what} is still shown as {answer.outcome}"
        elif answer.outcome == "carried-out" and not was_carried_out(evidence, answer):
            yield f"{what} was shown as carried out before it was"


def was_carried_out(evidence, answer):
    """A retry's job has at least one of its units, since a hold may take others off it."""
    if answer.decision == "retry" and answer.to_machine in evidence.jobs_accepted_at:
        jobs = evidence.jobs_accepted_at[answer.to_machine]
        times = [at for unit in answer.units for at in jobs.get(unit, ())]
        return any(answer.given_at <= at <= answer.shown_at for at in times)
    return answer.decision != "scrap" or set(answer.statuses.values()) == {"scrapped"}


def judge_any_plant(evidence):
    yield from judge_recalls(evidence)
    yield from judge_doubts(evidence)
    yield from judge_holds(evidence)
    yield from judge_screens(evidence)
    if evidence.parked_events:
        yield f"{evidence.parked_events} events are parked"


def judge(evidence, machines=("cut-01", "bond-01", "inspect-01")):
    """Every broken promise, in words. An empty list is a pass."""
    return [
        *judge_writes(evidence),
        *judge_events(evidence),
        *judge_routes(evidence, machines),
        *judge_parts(evidence),
        *judge_any_plant(evidence),
    ]
