"""Machines that keep the protocol do whatever they may, over a network that loses, repeats and reorders."""

from collections import deque
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from floorline.machine import Machine
from floorline_contracts import mqtt
from floorline_contracts.escalations import AddEscalationItem
from floorline_contracts.exact_json import loads
from floorline_contracts.facts import UnitWorked
from floorline_contracts.lines import UnitMoved
from line_gateway.domain import inputs
from tests.line_gateway import accounts
from tests.line_gateway.harness import LineHarness
from tests.line_gateway.lines import STATIONS, line

FILE = line(
    cut={"workcenter": "CUT", "queueDepth": 2, "bookProduction": True, "rework": {"role": "bench"}},
    bond={"workcenter": "BOND", "queueDepth": 1, "manualRole": "bonder"},
    inspect={
        "workcenter": "INSPECT",
        "limits": {"gap": {"max": 5}},
        "rework": {"role": "bench", "maxTries": 1},
    },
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


class ProtocolMachine(Machine):
    """The real machine side of the protocol. What it sends goes into the test's `network`."""

    def __init__(self, name, harness, network):
        self.name, self.harness, self.network = name, harness, network
        self.unacked, self.log, self.garbles = deque(), [], False
        self.finished_units, self.boots = set(), count()
        super().__init__(self, software="1.4.0")
        self.send_state()

    def _boot(self):
        super()._boot()
        self.boot_id = f"boot-{next(self.boots)}"  # so that a run can be repeated

    def now(self):
        return self.harness.now

    def send_state(self):
        self.network.append((self.name, "state", mqtt.encode(self.state())))

    def send_event(self, seq, payload):
        if self.garbles:
            self.garbles, payload = False, payload.replace(b'"result":"ok"', b'"result":"o#"')
        self.unacked.append((seq, payload))
        self.log.append(payload)
        self.network.append((self.name, "events", payload))

    def step(self, job, result="ok", *, one_at_a_time=True):
        """Takes the job one step on. A `garbled` result cannot be read, and a `missing` one is never sent."""
        unit_id = next(iter([*job.inside, *job.awaited] if one_at_a_time else [*job.awaited, *job.inside]))
        if unit_id in job.awaited:
            self.arrived(job, unit_id)
            self.started(job, unit_id)
        elif (job.id, unit_id) not in self.finished_units:
            self.finished_units.add((job.id, unit_id))
            self.garbles = result == "garbled"
            if result != "missing":
                materials = [{"material": "film", "lot": job.id}]
                said, measured = (
                    "reject" if result == "reject" else "ok",
                    {"gap": 7 if result == "wide" else 5},
                )
                self.finished(job, unit_id, said, materials=materials, measurements=measured)
        else:
            self.released(job, unit_id)


class AnyShift(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.harness = LineHarness(FILE, online=False)
        self.network, self.endings, self.routes = [], deque(), []
        self.cells = {name: ProtocolMachine(name, self.harness, self.network) for name in self.harness.boots}
        self.plex = accounts.FakePlex(self.harness)
        self.routed = 0
        self.scrap_chosen, self.cleared = set(), set()
        self.decided_by_quality = set()
        self.holds = {}  # by id: the units that each still has
        self.held_at = {}  # by held unit: how many messages had been sent, and the hops that it had reached
        self.deliver_all()

    # What is under way

    def in_flight(self):
        self.network += self.harness.sent[self.routed :]
        self.routed = len(self.harness.sent)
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
            self.harness.publish(name, channel, payload)

    def jobs(self):
        return [(cell, job) for cell in self.cells.values() for job in cell.jobs.values()]

    def live_routes(self):
        return [route for route in self.harness.line.routes.values() if route.live]

    def peoples_handoffs(self):
        return [
            escalation
            for escalation in self.harness.find_all("handoff")
            if escalation.role in ("bonder", "packer", "bench")
        ]

    def answer(self, escalation, status, **resolution):
        if resolution.get("decision") == "scrap":
            self.scrap_chosen.update(resolution.get("units", escalation.units))
        self.endings.append(self.harness.end_undelivered(escalation, status, resolution))

    @initialize(path=st.sampled_from(PATHS), size=st.integers(1, 3))
    def begin(self, path, size):
        self.start_route(path, size)
        self.deliver_all()

    @rule(path=st.sampled_from(PATHS), size=st.integers(1, 3))
    def start_route(self, path, size):
        if len(self.routes) < 3:
            names = [f"R{len(self.routes)}U{n}" for n in range(size)]
            self.routes.append(
                self.harness.start(*({"unitId": u, "container": u} for u in names), stations=path)
            )

    # The network

    @rule()
    def deliver_all(self):
        while self.in_flight() or self.endings:
            if self.network:
                self.deliver(self.network.pop(0))
            else:
                self.harness.apply_input(self.endings.popleft())

    @rule(n=any_of, mishap=st.sampled_from(["overtakes", "repeats", "is lost"]))
    def one_message(self, n, mishap):
        if message := pick(self.in_flight(), n):
            if mishap != "repeats":
                self.network.remove(message)
            if mishap != "is lost":
                self.deliver(message)

    @rule()
    def resend(self):
        for cell in self.cells.values():
            self.network += [(cell.name, "events", payload) for _, payload in cell.unacked]
            cell.send_state()

    @rule(seconds=st.sampled_from([1, 3, 11, 16, 2000]))
    def time_passes(self, seconds):
        self.harness.wait(seconds)

    @rule()
    def another_replica_takes_over(self):
        self.harness.take_over()

    # The machines

    @rule(
        n=any_of,
        steps=st.integers(1, 9),
        result=st.sampled_from(["ok", "ok", "ok", "reject", "wide", "garbled", "missing"]),
        one_at_a_time=st.booleans(),
        delivered=st.booleans(),
    )
    def work(self, n, steps, result, delivered, one_at_a_time=True):
        for _ in range(steps):
            if chosen := pick(self.jobs(), n):
                chosen[0].step(chosen[1], result, one_at_a_time=one_at_a_time)
            if delivered:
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

    @rule(n=any_of, choice=any_of, only=st.none() | any_of)
    def decide(self, n, choice, only):
        if escalation := pick(self.harness.find_all("handoff-error"), n):
            some = {} if only is None else {"units": [pick(escalation.units, only)]}
            self.answer(
                escalation, "resolved", decision=pick(escalation.metadata["decisions"], choice), **some
            )

    @rule(n=any_of, reworked=st.booleans())
    def rework(self, n, reworked):
        offers = [
            each for each in self.harness.find_all("handoff-error") if "rework" in each.metadata["decisions"]
        ]
        if escalation := pick(offers, n):
            self.answer(escalation, "resolved", decision="rework")
            self.deliver_all()
        if reworked and (escalation := pick(self.harness.find_all("handoff", role="bench"), n)):
            self.answer(escalation, "resolved", received=True)

    @rule(n=any_of)
    def clear_a_reject(self, n):
        if unit_id := pick([u for u, record in self.harness.unit_table.items() if record.rejected], n):
            self.cleared.add(unit_id)
            self.harness.clear_reject(unit_id)

    @rule(n=any_of, how=st.sampled_from(["all", "one", "one so far", "reject"]), by_anybody=st.booleans())
    def receive(self, n, how, by_anybody):
        if escalation := pick(self.harness.find_all("handoff") if by_anybody else self.peoples_handoffs(), n):
            extra = {
                "all": {},
                "one": {"received": False, "units": escalation.units[:1], "errorCode": "jam"},
                "one so far": {"received": False, "units": escalation.units[:1]},
                "reject": {"trace": [{"unitId": escalation.units[0], "result": "reject"}]},
            }
            self.answer(escalation, "resolved", **{"received": True} | extra[how])

    @rule(n=any_of, status=st.sampled_from(["expired", "cancelled", "reassigned"]))
    def a_row_goes_unanswered(self, n, status):
        escalation = pick([*self.harness.find_all("handoff"), *self.harness.find_all("handoff-error")], n)
        if escalation and status != "reassigned":
            self.answer(escalation, status)
        elif escalation and escalation.type == "handoff":
            escalation.role = "bond-cell" if escalation.role == "bonder" else "bonder"
            self.endings.append(inputs.RoleChanged(escalation.key, escalation.role))

    @rule(n=any_of)
    def cancel_route(self, n):
        if n < len(self.routes) and self.harness.route(self.routes[n]).status == "running":
            self.harness.apply_input(inputs.RouteCancelRequested(self.routes[n]))

    # Quality

    def hops_reached(self, unit_id):
        route = self.harness.route(self.harness.unit_table[unit_id].route_id)
        return {
            (hop.index, hop.station)
            for hop in route.hops_of(unit_id)
            if hop.units[unit_id].status == "arrived"
        }

    @rule(n=any_of, count=st.integers(1, 2))
    def place_hold(self, n, count):
        known, hold_id = sorted(self.harness.unit_table), f"hold-{len(self.holds)}"
        self.holds[hold_id] = {pick(known, n + offset) for offset in range(count)}
        for unit_id in self.holds[hold_id]:
            self.held_at.setdefault(unit_id, (len(self.harness.sent), self.hops_reached(unit_id)))
        self.harness.hold(*sorted(self.holds[hold_id]), hold_id=hold_id)

    @rule(n=any_of, decision=st.sampled_from(["use", "use", "rework", "scrap"]))
    def release(self, n, decision):
        if chosen := pick(sorted((h, u) for h, units in self.holds.items() for u in units), n):
            hold_id, unit_id = chosen
            self.holds[hold_id].remove(unit_id)
            if any(unit_id in units for units in self.holds.values()):
                decision = "use"
            else:
                del self.held_at[unit_id]
            if decision == "scrap":
                self.scrap_chosen.add(unit_id)
            if decision != "use":
                self.decided_by_quality.add(unit_id)
            self.harness.release(unit_id, decision=decision, hold_id=hold_id)

    # Plex

    @rule(n=any_of, state=st.sampled_from(["sent", "sent", "failed"]))
    def plex_answers(self, n, state):
        if write := pick(self.plex.unanswered, n):
            self.plex.answer(write, state if write.kind == "production" else "sent")

    # What must hold

    @invariant()
    def recalls_and_bookings_match_the_machines_logs(self):
        logs = {name: cell.log for name, cell in self.cells.items()}
        accounts.check_recalls(self.harness, logs)
        accounts.check_production(self.harness, logs, self.cleared)

    @invariant()
    def each_unit_is_in_one_place(self):
        for route in map(self.harness.route, self.routes):
            for unit_id, unit in route.units.items():
                due = [hop for hop in route.hops if unit_id in hop.due]
                stops = [stop for stop in route.stops if unit_id in stop.units]
                assert len(stops) == (unit.status == "waiting") or (unit.status, len(stops)) == ("held", 1)
                assert len(due) <= (unit.status == "moving")
                assert all(hop.escalation_open and hop.index == unit.hop for hop in due)
                if unit.status == "moving" and not due:
                    assert route.hop_of(unit_id).units[unit_id].status == "arrived"
            assert (route.status == "running") == any(u.status not in ENDS for u in route.units.values())

    @invariant()
    def the_indexes_are_those_of_the_stored_route(self):
        for route in self.harness.line.routes.values():
            stored = self.harness.route(route.id)
            assert [hop.unit_sets for hop in route.hops] == [hop.unit_sets for hop in stored.hops]
            for name in ("hop_by_key", "stop_by_unit", "unended_units", "unended_jobs", "unrecorded_results"):
                assert getattr(route.index, name) == getattr(stored.index, name)

    @invariant()
    def no_held_unit_is_dispatched_or_received(self):
        """A machine or a person who had it on the way may still report it, and then the operator is told."""
        harness = self.harness
        asked = [*self.peoples_handoffs(), *harness.find_all("handoff-error")]
        for unit_id, (sent, reached) in self.held_at.items():
            for _, channel, payload in harness.sent[sent:]:
                if channel == "cmd" and (command := mqtt.decode(mqtt.COMMAND, payload)).op == "dispatch":
                    assert unit_id not in [unit["unitId"] for unit in command.args["units"]]
            route = harness.route(harness.unit_table[unit_id].route_id)
            assert route.units[unit_id].status in ("held", *ENDS)
            assert not any(unit_id in hop.due for hop in route.hops)
            for escalation in asked:
                hop = route.hop_with_key(escalation.key)
                assert unit_id not in escalation.units or (hop and not hop.by_hand)
            alerts = harness.find_all("line-alarm", subtype="held-unit-moved")
            told = {alert.metadata["machineId"] for alert in alerts if alert.units == [unit_id]}
            for _, station in self.hops_reached(unit_id) - reached:
                assert station in told

    @invariant()
    def no_job_is_dispatched_twice(self):
        for name in self.cells:
            jobs = [command["args"]["jobId"] for command in self.harness.commands(name, "dispatch")]
            assert len(jobs) == len(set(jobs))

    def teardown(self):
        """From here on nothing goes wrong, and the operator always accepts, retries or reworks if she can."""
        for hold_id in self.holds:
            self.harness.release(hold_id=hold_id)
        for attempt in range(40):
            self.resend()
            self.deliver_all()
            while self.jobs():
                self.work(0, 1, "ok", delivered=True)
            for escalation in self.harness.find_all("handoff-error"):
                self.answer(escalation, "resolved", decision=escalation.metadata["decisions"][0])
            for escalation in self.peoples_handoffs():
                self.answer(escalation, "resolved", received=True)
            self.deliver_all()
            if not self.live_routes():
                break
            self.harness.wait(16 if attempt < 10 else 2000)
        self.plex.answer_all()
        self.recalls_and_bookings_match_the_machines_logs()
        accounts.check_scrap(self.harness)
        assert not self.live_routes()
        assert not self.harness.find_all("handoff") + self.harness.find_all("handoff-error")
        self.each_unit_is_in_one_place()
        self.no_job_is_dispatched_twice()
        for route in map(self.harness.route, self.routes):
            for unit_id in route.units:
                self.check_the_end_of(route, unit_id)
        self.check_that_no_trace_was_lost()

    def check_the_end_of(self, route, unit_id):
        status, harness = route.units[unit_id].status, self.harness
        assert [e.data.status for e in harness.emitted(UnitMoved) if e.data.unit_id == unit_id][-1] == status
        assert status != "scrapped" or unit_id in self.scrap_chosen
        listed = sum(unit_id in escalation.units for escalation in harness.find_all("off-route"))
        if unit_id in self.decided_by_quality:  # it may have been taken off before that too
            assert listed or status != "manual"
        else:
            assert listed == (status == "manual")
        if status == "done":
            hop, steps = route.hop_of(unit_id), []
            while hop:
                hop_unit = hop.units[unit_id]
                assert hop_unit.status == "arrived"
                assert not hop_unit.rejected or route.status == "cancelled"
                assert (hop_unit.trace and not hop_unit.in_doubt) or route.status == "cancelled"
                if not hop.is_rework:
                    steps.insert(0, hop.step)
                hop = route.sender_of(hop)
            assert steps == list(range(len(route.stations)))
            assert not route.hop_of(unit_id).is_rework
            assert not route.rejects_of(unit_id) or route.status == "cancelled"

    def check_that_no_trace_was_lost(self):
        delivered = [loads(m.payload) for m in self.harness.logged if m.channel == "events"]
        finished = [event for event in delivered if event["event"] == "finished"]
        logged = {(fact.work.job_id, fact.unit_id) for fact in self.harness.emitted(UnitWorked)}
        assert {(event["jobId"], event["unitId"]) for event in finished} <= logged
        traces = [
            e.item.metadata["trace"][0] for e in self.harness.emitted(AddEscalationItem) if e.item.metadata
        ]
        kept = [
            item.payload
            for escalation in self.harness.escalations.values()
            for item in escalation.items.values()
        ]
        assert all(trace in kept for trace in traces)
        recorded = {(trace["jobId"], trace["unitId"]) for trace in traces}
        assert {(e["jobId"], e["unitId"]) for e in finished if e["result"] in ("ok", "reject")} <= recorded


TestAnyShift = AnyShift.TestCase
TestAnyShift.settings = settings(max_examples=100, stateful_step_count=50)
