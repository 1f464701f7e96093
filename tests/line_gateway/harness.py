"""A line played out on the table: the real rules, with the test as the clock, the machines and the people."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import msgspec

from floorline_contracts import escalations, mqtt
from floorline_contracts.base import new_id
from floorline_contracts.exact_json import dumps, loads
from floorline_contracts.line_file import LineFile
from line_gateway.domain import inputs, turn
from line_gateway.domain.machines import messages
from line_gateway.domain.routes.user_handoffs import Earlier
from line_gateway.domain.state.line import Floor, Patience, ReadBack
from line_gateway.domain.state.machine import Machine
from line_gateway.domain.state.route import Route
from line_gateway.routes.models import NewRoute
from line_gateway.routes.planning import plan
from tests.line_gateway.lines import LINE, route


@dataclass
class Card:
    """A row, as far as the gateway's requests and the test's answers have made it."""

    key: str
    role: str
    type: str
    subtype: str | None = None
    description: str | None = None
    metadata: dict = field(default_factory=dict)
    timeout: str | None = None
    status: str = "pending"
    resolution: dict | None = None
    claimed_by: str | None = None
    resolved_by: str | None = None
    items: dict = field(default_factory=dict)

    @property
    def units(self):
        return [unit["unitId"] for unit in self.metadata["units"]]

    @property
    def job(self):
        return self.metadata["jobId"]


class Table:
    def __init__(self, file=LINE, *, online=True):
        self.file = LineFile.model_validate(file)
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.cards, self.alerts, self.stored = {}, {}, {}
        self.events, self.sent, self.logged = [], [], []
        self.boots = {spec.machine_id: "boot-1" for spec in self.file.machines}
        self._machines, self._seqs, self._answered, self._term = {}, Counter(), set(), 0
        self.take_over()
        for machine in self.boots if online else []:
            self.state(machine)

    # The leader

    def take_over(self, open_rows=None):
        """A successor knows only what was committed."""
        self._term += 1
        self.floor = Floor("company", self.file, self._term, self.now, Patience())
        self.floor.machines |= {
            name: msgspec.convert(loads(m), Machine) for name, m in self._machines.items()
        }
        self.floor.keep(*(each for each in map(self.route, self.stored) if each.live))
        pending = {card.key for card in self.cards.values() if card.status == "pending"}
        self.floor.linked = True
        self.floor.read_back = ReadBack(frozenset(pending if open_rows is None else open_rows), self.now)
        self.turn(lambda: turn.greet(self.floor))

    def turn(self, act):
        floor = self.floor
        floor.now = self.now
        for route_id in self.stored.keys() - floor.routes.keys():
            floor.out.routes[route_id] = self.route(route_id)
            floor.keep(floor.out.routes[route_id])
        act()
        out = turn.conclude(floor)
        self.stored |= {route_id: dumps(changed) for route_id, changed in out.routes.items()}
        self._machines |= {name: dumps(floor.machines[name]) for name in out.machines}
        self.events += out.events
        self.sent += out.sends
        self.logged += out.messages
        for index in out.matched:
            self.logged[index] = self.logged[index]._replace(refusal=None)
        for event in out.events:
            self._on_request(event)
        for cause, by, row, _ in out.alerts:
            if row and cause not in self.alerts:
                self.alerts[cause] = self._lay(row)
            elif not row and (card := self.alerts.pop(cause, None)):
                card.status, card.resolved_by = "resolved", by

    def give(self, given, earlier=()):
        self.turn(lambda: turn.apply(self.floor, given, earlier))

    def wait(self, seconds):
        def tick():
            for heard in messages.overdue(self.floor):
                messages.hear(self.floor, heard)
            turn.pass_time(self.floor)

        self.now += timedelta(seconds=seconds)
        self.turn(tick)

    def declare(self, file):
        self.file = LineFile.model_validate(file)
        self.floor.declare(self.file)
        self.give(inputs.LineChanged())

    # Routes

    def start(self, *units, **fields):
        planned = plan(self.file, NewRoute.model_validate(route(new_id("key"), *units, **fields)))
        self.stored[planned.id] = dumps(planned)
        self.now += timedelta(milliseconds=1)
        self.give(inputs.RouteAdded(planned.id))
        self.latest = planned.id
        return planned.id

    def route(self, route_id=None):
        return msgspec.convert(loads(self.stored[route_id or self.latest]), Route)

    def statuses(self, route_id=None):
        return {unit_id: unit.status for unit_id, unit in self.route(route_id).units.items()}

    def emitted(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    # Machines

    def publish(self, machine, channel, payload, *, retained=False):
        def act():
            self.floor.out.digests.update(message.digest for message in self.logged)
            for heard in messages.receive(self.floor, machine, channel, raw, retained=retained):
                messages.hear(self.floor, heard)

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

    def number(self, machine, event, **fields):
        """An event with its `seq`, for the test to publish late, twice or never."""
        self._seqs[machine] += 1
        return {
            "bootId": self.boots[machine],
            "seq": self._seqs[machine],
            "at": self.now,
            "event": event,
        } | fields

    def say(self, machine, event, **fields):
        self.publish(machine, "events", self.number(machine, event, **fields))

    def commands(self, machine, op):
        """Each once, however often it was sent."""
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

    def take_in(self, machine, *units, **fields):
        """Accepts the next job. These units arrive, or all of them."""
        order = self.reply(machine, "dispatch")
        for unit in units or [unit["unitId"] for unit in order["units"]]:
            self.say(machine, "arrived", jobId=order["jobId"], unitId=unit, **fields)
        return order["jobId"]

    def finish(self, machine, job, *units, result="ok", **fields):
        for unit in units:
            self.say(machine, "finished", jobId=job, unitId=unit, result=result, **fields)
            self.say(machine, "released", jobId=job, unitId=unit)

    def work(self, machine, **fields):
        job = self.take_in(machine)
        [order] = [c["args"] for c in self.commands(machine, "dispatch") if c["args"]["jobId"] == job]
        self.finish(machine, job, *(unit["unitId"] for unit in order["units"]), **fields)
        return job

    @property
    def refusals(self):
        return [message.refusal for message in self.logged if message.refusal]

    # Rows

    def rows(self, row_type, status="pending", **fields):
        wanted = {"type": row_type, **({"status": status} if status else {}), **fields}
        return [card for card in self.cards.values() if wanted.items() <= vars(card).items()]

    def row(self, row_type, status="pending", **fields):
        [card] = self.rows(row_type, status, **fields)
        return card

    def ending(self, card, status, resolution=None):
        """Ends the row, and gives the input that will tell the gateway."""
        card.status, card.resolution, card.resolved_by = status, resolution, "ana"
        for cause, open_card in list(self.alerts.items()):
            if open_card is card:
                del self.alerts[cause]
                by = "ana" if status == "resolved" else None
                return inputs.TroubleEnded(*cause.subject.split("/", 3)[2:], by)
        units = card.units if "units" in card.metadata else []
        return inputs.RowEnded(card.key, card.type, status, "ana", resolution or {}, units)

    def end(self, card, status):
        self.give(self.ending(card, status))

    def resolve(self, card, **resolution):
        self.give(self.ending(card, "resolved", resolution))

    def decide(self, decision):
        self.resolve(self.row("handoff-error"), decision=decision)

    def park(self, role, row_type, **metadata):
        """As a user's own workflow does."""
        card = self._lay(escalations.NewEscalation(role=role, type=row_type, metadata=metadata))
        blank = dict.fromkeys(escalations.Escalation.model_fields)
        row = blank | vars(card) | {"id": card.key, "priority": 2, "parked_by": "ana", "created_at": self.now}
        earlier = [
            Earlier(n, each.machine_id, mqtt.decode(mqtt.EVENT, each.payload.encode()), bool(each.refusal))
            for n, each in enumerate(self.logged)
            if each.channel == "events" and each.job_id
        ]
        self.give(inputs.RowParked(row), earlier)
        return card

    def _lay(self, row):
        key = row.key or new_id("row")
        assert key not in self.cards, f"{key} was parked twice"
        self.cards[key] = Card(
            key, row.role, row.type, row.subtype, row.description, row.metadata, row.timeout
        )
        return self.cards[key]

    def _on_request(self, event):
        match event:
            case escalations.CreateEscalation():
                self._lay(event.escalation)
            case escalations.AddEscalationItem():
                self.cards[event.key].items.setdefault(event.item.key, event.item)
            case escalations.EscalationRequest() if (card := self.cards[event.key]).status == "pending":
                match event:
                    case escalations.ClaimEscalation() if event.role in (None, card.role):
                        card.claimed_by = event.by
                    case escalations.AmendEscalation():
                        card.metadata = card.metadata | event.metadata
                        card.description = event.description or card.description
                        card.timeout = None if event.untimed else event.timeout or card.timeout
                    case escalations.ResolveEscalation():
                        card.status, card.resolution, card.resolved_by = (
                            "resolved",
                            event.resolution,
                            event.by,
                        )
                    case escalations.CancelEscalation():
                        card.status = "cancelled"
