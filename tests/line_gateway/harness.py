"""Runs a line's real rules in memory. The test plays the clock, the machines and the people."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from floorline_contracts import escalations
from floorline_contracts.base import new_id
from floorline_contracts.exact_json import dumps, loads
from floorline_contracts.facts import UnitRejectChanged, UnitWorked
from floorline_contracts.line_file import LineFile
from line_gateway.domain import inputs, turn
from line_gateway.domain.clock_steps import shift_timers
from line_gateway.domain.machine_alerts import AlertSubject
from line_gateway.domain.machines import messages
from line_gateway.domain.state.holds import HeldNames, HoldIndex
from line_gateway.domain.state.line import EscalationSnapshot, LineState, Timeouts
from line_gateway.domain.state.route_patches import apply_patches
from line_gateway.domain.state.versions import load_machine, load_route
from tests.line_gateway.lines import LINE, route
from tests.line_gateway.unit_table import UnitTable


@dataclass
class FakeEscalation:
    """An escalation as escalations-api would have it, after the gateway's requests and the test's answers."""

    key: str
    role: str
    type: str
    subtype: str | None = None
    description: str | None = None
    metadata: dict = field(default_factory=dict)
    timeout: str | None = None
    priority: int = 2
    status: str = "pending"
    resolution: dict | None = None
    claimed_by: str | None = None
    resolved_by: str | None = None
    carried_out: bool | None = None
    items: dict = field(default_factory=dict)

    @property
    def units(self):
        return [unit["unitId"] for unit in self.metadata["units"]]

    @property
    def job(self):
        return self.metadata["jobId"]


class LineHarness:
    def __init__(self, file=LINE, *, online=True):
        self.file = LineFile.model_validate(file)
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.escalations, self.alerts, self.stored = {}, {}, {}
        self._patches = {}
        self.events, self.sent, self.logged = [], [], []
        self.unit_table = UnitTable()
        self._holds = HoldIndex()  # stands for the stored holds too, since every turn commits
        self.boots = {spec.machine_id: "boot-1" for spec in self.file.machines}
        self._machines, self._seqs, self._answered, self._term = {}, Counter(), set(), 0
        self.take_over()
        for machine in self.boots if online else []:
            self.state(machine)

    # The leader

    def take_over(self, open_keys=None):
        """Starts a new leader, which has only the committed state."""
        self._term += 1
        self.line = LineState("company", self.file, self._term, self.now, Timeouts())
        self.line.max_small_route_units = 1  # so that most tests save their routes in patches
        self.line.holds = self._holds
        self.line.machines |= {name: load_machine(loads(m)) for name, m in self._machines.items()}
        self.line.add_routes(*(each for each in map(self.route, self.stored) if each.live))
        pending = {
            escalation.key for escalation in self.escalations.values() if escalation.status == "pending"
        }
        self.line.connected = True
        self.line.escalation_snapshot = EscalationSnapshot(
            frozenset(pending if open_keys is None else open_keys), self.now
        )
        self.turn(lambda: turn.request_states(self.line))

    def turn(self, act):
        line = self.line
        line.now = self.now
        for route_id in self.stored.keys() - line.routes.keys():
            line.changes.routes[route_id] = self.route(route_id)
            line.add_routes(line.changes.routes[route_id])
        act()
        changes = turn.finish_turn(line)
        self._save_routes(changes)
        self._machines |= {name: dumps(line.machines[name]) for name in changes.machines}
        changes.events = self.unit_table.commit(line, changes)
        self.events += changes.events
        self.sent += changes.outgoing
        self.logged += changes.messages
        for index in changes.matched_messages:
            self.logged[index] = self.logged[index]._replace(refusal=None)
        for event in changes.events:
            self._on_request(event)
        for alert_key, by, new, _ in changes.alerts:
            if new and alert_key not in self.alerts:
                self.alerts[alert_key] = self._create(new)
            elif not new and (escalation := self.alerts.pop(alert_key, None)):
                escalation.status, escalation.resolved_by = "resolved", by
        self.unit_table.deliver(self.apply_input)

    def _save_routes(self, changes):
        """Also checks that another leader would load exactly what this one has in memory."""
        for route_id, changed in changes.routes.items():
            if patch := changes.patches.get(route_id):
                self._patches[route_id].append(dumps(patch))
            else:
                self.stored[route_id], self._patches[route_id] = dumps(changed), []
        for route_id, in_memory in (self.line.routes | changes.routes).items():
            assert dumps(self.route(route_id)) == dumps(in_memory)

    def apply_input(self, line_input, stored_events=()):
        self.turn(lambda: turn.apply_input(self.line, line_input, stored_events))

    def wait(self, seconds):
        def tick():
            for incoming in messages.overdue(self.line):
                messages.handle(self.line, incoming)
            turn.tick(self.line)

        self.now += timedelta(seconds=seconds)
        self.turn(tick)

    def step_clock(self, step):
        """Sets the gateway's clock, and with it those of the machines."""
        self.now += step
        self.turn(lambda: shift_timers(self.line, step))

    def declare(self, file):
        self.file = LineFile.model_validate(file)
        self.line.declare(self.file)
        self.apply_input(inputs.LineChanged())

    # Routes

    def start(self, *units, **fields):
        planned = self.unit_table.start(self.file, route(new_id("key"), *units, **fields))
        self.stored[planned.id] = dumps(planned)
        self.now += timedelta(milliseconds=1)
        self.apply_input(inputs.RouteAdded(planned.id))
        self.latest = planned.id
        return planned.id

    def route(self, route_id=None):
        route_id = route_id or self.latest
        patches = map(loads, self._patches.get(route_id, ()))
        return load_route(apply_patches(loads(self.stored[route_id]), patches))

    def statuses(self, route_id=None):
        return {unit_id: unit.status for unit_id, unit in self.route(route_id).units.items()}

    def emitted(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    # Holds

    def hold(self, *units, lot=None, hold_id="hold-1", **names):
        held = {unit_id: HeldNames(**names) for unit_id in units}
        self.apply_input(inputs.HoldChanged(hold_id, 1, lot, "Cracks", held=held))

    def release(self, *units, decision="use", hold_id="hold-1"):
        """With no units it ends the hold. Only a unit with no other hold may be scrapped or reworked."""
        by_route = {}
        for unit_id in units if decision != "use" else ():
            by_route.setdefault(self.unit_table.decide(unit_id, decision).route_id, []).append(unit_id)
        decisions = [inputs.HoldDecision(*each, decision, "Checked", "quinn") for each in by_route.items()]
        self.apply_input(
            inputs.HoldChanged(
                hold_id, 2, None, "", released=list(units), ended=not units, decisions=decisions
            )
        )

    def load(self, machine, material, lot):
        self.apply_input(inputs.MaterialChanged(machine, material, lot, self.now, "ana"))

    # Machines

    def publish(self, machine, channel, payload, *, retained=False):
        def act():
            self.line.changes.digests.update(message.digest for message in self.logged)
            for incoming in messages.receive(self.line, machine, channel, raw, retained=retained):
                messages.handle(self.line, incoming)

        raw = payload if isinstance(payload, bytes) else dumps(payload)
        self.turn(act)

    def state(self, machine, *jobs, retained=False, **fields):
        state = {"online": True, "bootId": self.boots[machine], "at": self.now, "jobs": jobs}
        self.publish(
            machine, "state", state | {"software": "1.4.0", "mode": "idle"} | fields, retained=retained
        )

    def will(self, machine):
        self.publish(machine, "state", {"online": False, "bootId": self.boots[machine]})

    def reboot(self, machine, *jobs):
        self.boots[machine] = new_id("boot")
        self._seqs[machine] = 0
        self.state(machine, *jobs)

    def next_event(self, machine, event, **fields):
        """Builds the machine's next event, for the test to publish late, twice or never."""
        self._seqs[machine] += 1
        return {
            "bootId": self.boots[machine],
            "seq": self._seqs[machine],
            "at": self.now,
            "event": event,
        } | fields

    def send_event(self, machine, event, **fields):
        self.publish(machine, "events", self.next_event(machine, event, **fields))

    def commands(self, machine, op):
        """The machine's commands of this kind, without resends."""
        sent = [payload for to, channel, payload in self.sent if (to, channel) == (machine, "cmd")]
        return [command for command in map(loads, dict.fromkeys(sent)) if command["op"] == op]

    def acked(self, machine):
        return [
            loads(payload)["seq"] for to, channel, payload in self.sent if (to, channel) == (machine, "ack")
        ][-1]

    def reply(self, machine, op, status="accepted", **fields):
        """Answers the oldest such command that is unanswered, and gives its args."""
        command = next(c for c in self.commands(machine, op) if c["cmdId"] not in self._answered)
        self._answered.add(command["cmdId"])
        self.publish(machine, "reply", {"cmdId": command["cmdId"], "status": status, **fields})
        return command["args"]

    def accept_job(self, machine, *units, **fields):
        """Accepts the next job. These units arrive, or all of them."""
        order = self.reply(machine, "dispatch")
        for unit in units or [unit["unitId"] for unit in order["units"]]:
            self.send_event(machine, "arrived", jobId=order["jobId"], unitId=unit, **fields)
        return order["jobId"]

    def finish(self, machine, job, *units, result="ok", **fields):
        for unit in units:
            self.send_event(machine, "finished", jobId=job, unitId=unit, result=result, **fields)
            self.send_event(machine, "released", jobId=job, unitId=unit)

    def work(self, machine, **fields):
        job = self.accept_job(machine)
        [order] = [c["args"] for c in self.commands(machine, "dispatch") if c["args"]["jobId"] == job]
        self.finish(machine, job, *(unit["unitId"] for unit in order["units"]), **fields)
        return job

    @property
    def refusals(self):
        return [message.refusal for message in self.logged if message.refusal]

    # Escalations

    def find_all(self, escalation_type, status="pending", **fields):
        filters = {"type": escalation_type, **({"status": status} if status else {}), **fields}
        return [
            escalation
            for escalation in self.escalations.values()
            if filters.items() <= vars(escalation).items()
        ]

    def find_one(self, escalation_type, status="pending", **fields):
        [escalation] = self.find_all(escalation_type, status, **fields)
        return escalation

    def end_undelivered(self, escalation, status, resolution=None, *, ladder_unfinished=False):
        """Ends the escalation, and returns the input that tells the gateway, without applying it."""
        escalation.status, escalation.resolution, escalation.resolved_by = status, resolution, "ana"
        for alert_key, open_escalation in list(self.alerts.items()):
            if open_escalation is escalation:
                del self.alerts[alert_key]
                by = "ana" if status == "resolved" else None
                return inputs.MachineAlertEnded(
                    *AlertSubject.parse(alert_key.subject)[2:],
                    by,
                    self.now,
                    by and escalation.key,
                    ladder_unfinished,
                )
        units = escalation.units if "units" in escalation.metadata else []
        return inputs.EscalationEnded(
            escalation.key,
            escalation.type,
            status,
            "ana",
            resolution or {},
            units,
            awaits_outcome=status == "resolved",
        )

    def end(self, escalation, status):
        self.apply_input(self.end_undelivered(escalation, status))

    def resolve(self, escalation, **resolution):
        self.apply_input(self.end_undelivered(escalation, "resolved", resolution))

    def decide(self, decision):
        self.resolve(self.find_one("handoff-error"), decision=decision)

    def clear_reject(self, unit_id, job_ids=None):
        """Tells the gateway that quality has cleared the rejects of these jobs, or of all so far."""
        logged = [fact.work.job_id for fact in self.emitted(UnitWorked) if fact.unit_id == unit_id]
        cleared = logged if job_ids is None else job_ids
        self.unit_table.on_reject_changed(
            UnitRejectChanged(
                company_id="company", unit_id=unit_id, rejected=False, by="quinn", cleared_job_ids=cleared
            )
        )
        self.unit_table.deliver(self.apply_input)

    def create_as_user(self, role, escalation_type, **metadata):
        """Creates an escalation as a user's own workflow does."""
        escalation = self._create(
            escalations.NewEscalation(role=role, type=escalation_type, metadata=metadata)
        )
        blank = dict.fromkeys(escalations.Escalation.model_fields) | {"escalated_to": []}
        fields = (
            blank
            | vars(escalation)
            | {"id": escalation.key, "priority": 2, "parked_by": "ana", "created_at": self.now}
        )
        stored_events = [
            messages.read_logged_event(n, each.machine_id, each.payload, each.refusal, self.now)
            for n, each in enumerate(self.logged)
            if each.channel == "events" and each.job_id
        ]
        self.apply_input(inputs.UserEscalationCreated(fields), filter(None, stored_events))
        return escalation

    def _create(self, escalation):
        key = escalation.key or new_id("row")
        assert key not in self.escalations, f"{key} was created twice"
        self.escalations[key] = FakeEscalation(
            key,
            escalation.role,
            escalation.type,
            escalation.subtype,
            escalation.description,
            escalation.metadata,
            escalation.timeout,
            escalation.priority,
        )
        return self.escalations[key]

    def _on_request(self, event):
        match event:
            case escalations.CreateEscalation():
                self._create(event.escalation)
            case escalations.ReportOutcome() if self.escalations[event.key].carried_out is None:
                self.escalations[event.key].carried_out = event.carried_out
            case escalations.AddEscalationItem():
                self.escalations[event.key].items.setdefault(event.item.key, event.item)
            case escalations.EscalationRequest() if (
                escalation := self.escalations[event.key]
            ).status == "pending":
                match event:
                    case escalations.ClaimEscalation() if event.role in (None, escalation.role):
                        escalation.claimed_by = event.by
                    case escalations.AmendEscalation():
                        escalation.metadata = escalation.metadata | event.metadata
                        escalation.description = event.description or escalation.description
                        escalation.timeout = None if event.untimed else event.timeout or escalation.timeout
                    case escalations.ResolveEscalation():
                        escalation.status, escalation.resolution, escalation.resolved_by = (
                            "resolved",
                            event.resolution,
                            event.by,
                        )
                    case escalations.CancelEscalation():
                        escalation.status = "cancelled"
