"""Machines that keep the protocol do whatever they may, over a network that loses, repeats and reorders."""

from collections import Counter, deque
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from floorline.machine import Machine
from floorline_contracts import mqtt
from floorline_contracts.escalations import AddEscalationItem
from floorline_contracts.lines import UnitMoved
from floorline_contracts.writes import SubmitWrite
from line_gateway.domain import inputs
from tests.line_gateway.harness import Table
from tests.line_gateway.lines import STATIONS, line

FILE = line(
    cut={"workcenter": "CUT", "queueDepth": 2, "bookProduction": True},
    bond={"workcenter": "BOND", "queueDepth": 1, "manualRole": "bonder"},
    inspect={"workcenter": "INSPECT"},
)
PATHS = [
    STATIONS,
    ["cut-01", "bond-01"],
    ["bonder", "cut-01", "cut-01", "packer"],
    ["cut-01", "bonder", "inspect-01"],
]
ENDS = ("done", "manual", "scrapped")

any_of = st.integers(0, 11)


def pick(choices, n):
    choices = list(choices)
    return choices[n % len(choices)] if choices else None


class Cell(Machine):
    """The real machine side of the protocol. What it sends goes into the test's hands."""

    def __init__(self, name, table, network):
        self.name, self.table, self.network = name, table, network
        self.unacked = deque()
        self.finished_units, self.boots = set(), count()
        super().__init__(self, software="1.4.0")
        self.send_state()

    def _boot(self):
        super()._boot()
        self.boot_id = f"boot-{next(self.boots)}"  # so that a run can be repeated

    def now(self):
        return self.table.now

    def send_state(self):
        self.network.append((self.name, "state", mqtt.encode(self.state())))

    def send_event(self, seq, payload):
        self.unacked.append((seq, payload))
        self.network.append((self.name, "events", payload))

    def step(self, job, result="ok"):
        """Takes the job one step on."""
        unit_id = next(iter([*job.inside, *job.awaited]))
        if unit_id in job.awaited:
            self.arrived(job, unit_id)
            self.started(job, unit_id)
        elif (job.id, unit_id) not in self.finished_units:
            self.finished_units.add((job.id, unit_id))
            self.finished(job, unit_id, result, materials=[{"material": "film", "lot": job.id}])
        else:
            self.released(job, unit_id)


class AnyShift(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.table = Table(FILE, online=False)
        self.network, self.endings, self.routes = [], deque(), []
        self.cells = {name: Cell(name, self.table, self.network) for name in self.table.boots}
        self.routed = 0
        self.scrap_chosen = set()
        self.deliver_all()

    # What is under way

    def in_flight(self):
        self.network += self.table.sent[self.routed :]
        self.routed = len(self.table.sent)
        return self.network

    def deliver(self, message):
        name, channel, payload = message
        cell = self.cells[name]
        if channel == "cmd":
            self.network.append((name, "reply", mqtt.encode(cell.answer(mqtt.decode(mqtt.COMMAND, payload)))))
        elif channel == "ack":
            ack = mqtt.decode(mqtt.ACK, payload)
            while ack.boot_id == cell.boot_id and cell.unacked and cell.unacked[0][0] <= ack.seq:
                cell.unacked.popleft()
        else:
            self.table.publish(name, channel, payload)

    def jobs(self):
        return [(cell, job) for cell in self.cells.values() for job in cell.jobs.values()]

    def peoples_rows(self):
        return [card for card in self.table.rows("handoff") if card.role in ("bonder", "packer")]

    def answer(self, card, status, **resolution):
        if resolution.get("decision") == "scrap":
            self.scrap_chosen.update(card.units)
        self.endings.append(self.table.ending(card, status, resolution))

    @initialize(path=st.sampled_from(PATHS), size=st.integers(1, 3))
    def begin(self, path, size):
        self.start_route(path, size)
        self.deliver_all()

    @rule(path=st.sampled_from(PATHS), size=st.integers(1, 3))
    def start_route(self, path, size):
        if len(self.routes) < 3:
            names = [f"R{len(self.routes)}U{n}" for n in range(size)]
            self.routes.append(
                self.table.start(*({"unitId": u, "container": u} for u in names), stations=path)
            )

    # The network

    @rule()
    def deliver_all(self):
        while self.in_flight() or self.endings:
            if self.network:
                self.deliver(self.network.pop(0))
            else:
                self.table.give(self.endings.popleft())

    @rule(n=any_of, fate=st.sampled_from(["overtakes", "repeats", "is lost"]))
    def one_message(self, n, fate):
        if message := pick(self.in_flight(), n):
            if fate != "repeats":
                self.network.remove(message)
            if fate != "is lost":
                self.deliver(message)

    @rule()
    def resend(self):
        for cell in self.cells.values():
            self.network += [(cell.name, "events", payload) for _, payload in cell.unacked]
            cell.send_state()

    @rule(seconds=st.sampled_from([1, 3, 11, 16, 2000]))
    def time_passes(self, seconds):
        self.table.wait(seconds)

    @rule()
    def another_replica_takes_over(self):
        self.table.take_over()

    # The machines

    @rule(
        n=any_of, steps=st.integers(1, 9), result=st.sampled_from(["ok", "ok", "reject"]), heard=st.booleans()
    )
    def work(self, n, steps, result, heard):
        for _ in range(steps):
            if chosen := pick(self.jobs(), n):
                chosen[0].step(chosen[1], result)
            if heard:
                self.deliver_all()

    @rule(n=any_of, fault=st.sampled_from(["in", "out", "withdraw", "reboot"]))
    def break_down(self, n, fault):
        if chosen := pick(self.jobs(), n):
            cell, job = chosen
            if fault == "withdraw":
                cell.withdrawn(job)
            elif fault == "reboot":
                cell._boot()
                cell.send_state()
            else:
                cell.transfer_failed(job, "jam", fault)

    # The people

    @rule(n=any_of, choice=any_of)
    def decide(self, n, choice):
        if card := pick(self.table.rows("handoff-error"), n):
            self.answer(card, "resolved", decision=pick(card.metadata["decisions"], choice))

    @rule(n=any_of, how=st.sampled_from(["all", "one", "reject"]), by_anybody=st.booleans())
    def receive(self, n, how, by_anybody):
        if card := pick(self.table.rows("handoff") if by_anybody else self.peoples_rows(), n):
            extra = {
                "all": {},
                "one": {"received": False, "units": card.units[:1], "errorCode": "jam"},
                "reject": {"trace": [{"unitId": card.units[0], "result": "reject"}]},
            }
            self.answer(card, "resolved", **{"received": True} | extra[how])

    @rule(n=any_of, status=st.sampled_from(["expired", "cancelled", "reassigned"]))
    def a_row_goes_unanswered(self, n, status):
        card = pick([*self.table.rows("handoff"), *self.table.rows("handoff-error")], n)
        if card and status != "reassigned":
            self.answer(card, status)
        elif card and card.type == "handoff":
            card.role = "bond-cell" if card.role == "bonder" else "bonder"
            self.endings.append(inputs.RowMoved(card.key, card.role))

    @rule(n=any_of)
    def cancel_route(self, n):
        if n < len(self.routes) and self.table.route(self.routes[n]).status == "running":
            self.table.give(inputs.RouteCalledOff(self.routes[n]))

    # What must hold

    @invariant()
    def each_unit_is_in_one_place(self):
        for route in map(self.table.route, self.routes):
            for unit_id, unit in route.units.items():
                due = [hop for hop in route.hops if unit_id in hop.due]
                stops = [stop for stop in route.stops if unit_id in stop.units]
                assert len(stops) == (unit.status == "waiting")
                assert len(due) <= (unit.status == "moving")
                assert all(hop.open and hop.n == unit.hop for hop in due)
                if unit.status == "moving" and not due:
                    assert route.hop_of(unit_id).parts[unit_id].fate == "arrived"
            assert (route.status == "running") == any(u.status not in ENDS for u in route.units.values())

    @invariant()
    def no_job_is_dispatched_twice(self):
        for name in self.cells:
            jobs = [command["args"]["jobId"] for command in self.table.commands(name, "dispatch")]
            assert len(jobs) == len(set(jobs))

    def teardown(self):
        """From here on nothing goes wrong, and the operator always retries if she can."""
        for attempt in range(40):
            self.resend()
            self.deliver_all()
            while self.jobs():
                self.work(0, 1, "ok", heard=True)
            for card in self.table.rows("handoff-error"):
                self.answer(card, "resolved", decision=card.metadata["decisions"][0])
            for card in self.peoples_rows():
                self.answer(card, "resolved", received=True)
            self.deliver_all()
            if not self.table.floor.routes:
                break
            self.table.wait(16 if attempt < 10 else 2000)
        assert not self.table.floor.routes
        assert not self.table.rows("handoff") + self.table.rows("handoff-error")
        self.each_unit_is_in_one_place()
        self.no_job_is_dispatched_twice()
        for route in map(self.table.route, self.routes):
            for unit_id in route.units:
                self.check_the_end_of(route, unit_id)
        self.check_that_no_trace_was_lost()

    def check_the_end_of(self, route, unit_id):
        status, table = route.units[unit_id].status, self.table
        assert [e.data.status for e in table.emitted(UnitMoved) if e.data.unit_id == unit_id][-1] == status
        writes = Counter((w.kind, w.key) for w in table.emitted(SubmitWrite) if w.unit_id == unit_id)
        scraps = sum(times for (kind, _), times in writes.items() if kind == "scrap")
        assert scraps == (status == "scrapped" and route.units[unit_id].station in self.cells)
        assert status != "scrapped" or unit_id in self.scrap_chosen
        assert sum(unit_id in card.units for card in table.rows("off-route")) == (status == "manual")
        if status == "done":
            hop, steps = route.hop_of(unit_id), []
            while hop:
                part = hop.parts[unit_id]
                assert part.fate == "arrived"
                assert not part.rejected or route.status == "cancelled"
                steps.insert(0, hop.step)
                hop = route.sender_of(hop)
            assert steps == list(range(len(route.stations)))

    def check_that_no_trace_was_lost(self):
        heard = [
            mqtt.decode(mqtt.EVENT, m.payload.encode()) for m in self.table.logged if m.channel == "events"
        ]
        traces = [
            e.item.metadata["trace"][0] for e in self.table.emitted(AddEscalationItem) if e.item.metadata
        ]
        kept = [item.payload for card in self.table.cards.values() for item in card.items.values()]
        assert all(trace in kept for trace in traces)
        recorded = {(trace["jobId"], trace["unitId"]) for trace in traces}
        assert {(e.job_id, e.unit_id) for e in heard if isinstance(e, mqtt.Finished)} <= recorded


TestAnyShift = AnyShift.TestCase
TestAnyShift.settings = settings(max_examples=100, stateful_step_count=50)
