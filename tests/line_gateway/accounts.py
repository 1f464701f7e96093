"""Compares what a line has logged and booked with the machines' own logs, and plays Plex for the harness."""

from collections import Counter, defaultdict

from floorline_contracts.base import new_id
from floorline_contracts.exact_json import loads
from floorline_contracts.facts import UnitScrapped, UnitWorked
from floorline_contracts.writes import SubmitWrite, Write
from line_gateway.domain import inputs


class FakePlex:
    """Answers the harness's writes when the test says so, as outbox-sender and the input router would."""

    def __init__(self, harness):
        self.harness = harness
        self.ids = {}  # of the answered writes, by key

    @property
    def unanswered(self):
        return [write for write in self.harness.emitted(SubmitWrite) if write.key not in self.ids]

    def answer(self, submitted, state="sent", *, settled=False):
        write_id = self.ids.setdefault(submitted.key, new_id("write"))
        serial = None
        if submitted.kind == "production" and state == "sent" and not settled:
            serial = f"{submitted.workcenter}-{submitted.unit_id}"
        outcome = {"state": state, "attempt": 1, "result": f"It is {state}.", "serial_no": serial}
        write = Write(
            **dict(submitted) | outcome | {"id": write_id}, transaction_no=None, created_at=self.harness.now
        )
        self.harness.unit_table.on_write(write)
        self.harness.apply_input(inputs.WriteChanged(write.model_dump()))

    def answer_all(self):
        while self.unanswered:
            self.answer(self.unanswered[0])


def _results(logs):
    """Each `finished` in the logs, which are the payloads that each machine has sent as events."""
    events = [(machine, loads(payload)) for machine, log in logs.items() for payload in log]
    return [(machine, event) for machine, event in events if event["event"] == "finished"]


def _acknowledged(harness, results):
    acked = Counter()
    for machine, channel, payload in harness.sent:
        if channel == "ack":
            ack = loads(payload)
            acked[machine, ack["bootId"]] = max(ack["seq"], acked[machine, ack["bootId"]])
    return [(machine, e) for machine, e in results if e["seq"] <= acked[machine, e["bootId"]]]


def _lot_uses(results):
    return {
        (used["lot"], event["unitId"], machine, event["jobId"])
        for machine, event in results
        for used in event.get("materials", ())
    }


def check_recalls(harness, logs):
    """A lot's recall has every use that a machine has had an ack for, and none that no machine reported."""
    recalled = {
        (used.lot, fact.unit_id, fact.work.station, fact.work.job_id)
        for fact in harness.emitted(UnitWorked)
        for used in fact.work.materials
    }
    results = _results(logs)
    assert not _lot_uses(_acknowledged(harness, results)) - recalled, "a recall is not whole"
    assert not recalled - _lot_uses(results), "a recall has a unit that did not use the lot"


def check_production(harness, logs, cleared=()):
    """A unit is booked once on each workcenter that made it good, with the quantity that was counted.

    The rejects of the `cleared` units may be booked too.
    """
    workcenters = {s.machine_id: s.workcenter for s in harness.file.machines if s.book_production}
    results, routes = _results(logs), list(map(harness.route, harness.stored))
    by_people = [fact for fact in harness.emitted(UnitWorked) if fact.by not in logs]
    steps = {hop.job_id: route.stations[hop.step] for route in routes for hop in route.hops}
    made = {(e["unitId"], workcenters.get(machine)) for machine, e in results if e["result"] == "ok"}
    made |= {(f.unit_id, workcenters.get(steps[f.work.job_id])) for f in by_people if f.work.result == "ok"}
    made |= {
        (f.unit_id, workcenters.get(steps[f.work.job_id]))
        for f in harness.emitted(UnitWorked)
        if f.unit_id in cleared and f.work.result == "reject"
    }
    writes = [write for write in harness.emitted(SubmitWrite) if write.kind == "production"]
    booked = Counter((write.unit_id, write.workcenter) for write in writes)
    assert max(booked.values(), default=1) == 1, "production is booked twice"
    assert not booked.keys() - made, "production is booked that nobody made"

    counts = defaultdict(set)  # None stands for a report without a count
    for machine, event in results:
        counts[event["unitId"], workcenters.get(machine)].add(event.get("quantity"))
    for fact in by_people:
        counts[fact.unit_id, workcenters.get(steps[fact.work.job_id])].add(fact.work.quantity)
    for write in writes:
        counted = counts[write.unit_id, write.workcenter]
        assert None in counted or write.request["quantity"] in counted, "the quantity is not the counted one"

    empty = {unit_id for (unit_id, _), counted in counts.items() if 0 in counted}
    owed = {
        (event["unitId"], workcenters[machine])
        for machine, event in _acknowledged(harness, results)
        if machine in workcenters and event["result"] == "ok" and event["unitId"] not in empty
    }
    assert not owed - booked.keys(), "production is not booked"


def check_scrap(harness):
    """Once Plex has answered everything, a scrapped unit is logged once, and booked once or on a row."""
    units = [
        (unit_id, unit) for each in harness.stored for unit_id, unit in harness.route(each).units.items()
    ]
    scrapped = [unit_id for unit_id, unit in units if unit.status == "scrapped"]
    logged = {fact.unit_id: fact.quantity for fact in harness.emitted(UnitScrapped)}
    assert sorted(fact.unit_id for fact in harness.emitted(UnitScrapped)) == sorted(scrapped)
    booked = [write.unit_id for write in harness.emitted(SubmitWrite) if write.kind == "scrap"]
    asked = [unit_id for row in harness.find_all("scrap-not-booked") for unit_id in row.units]
    owed = [unit_id for unit_id, quantity in logged.items() if quantity]
    assert sorted(booked + asked) == sorted(owed), "scrap is not accounted for once"
    machines = {spec.machine_id for spec in harness.file.machines if spec.workcenter}
    stopped_at_a_workcenter = {u for u, unit in units if u in owed and unit.station in machines}
    assert stopped_at_a_workcenter <= set(booked), "a scrap that could be booked is not"
    for write in harness.emitted(SubmitWrite):
        if write.kind == "scrap":
            assert write.request["quantity"] == logged[write.unit_id], (
                "scrap is booked and logged differently"
            )
