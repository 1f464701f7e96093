"""The plant of two lines and Plex: terminals, an order system, an operator, a packer and quality."""

import asyncio
import random
import time
from collections import Counter
from datetime import datetime

from floorline_contracts import mqtt
from floorline_sim.line.history import EmittedEvent
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver
from tests.chaos import gathering, summary
from tests.chaos.checker import judge
from tests.chaos.evidence import STAMP, Action, Evidence
from tests.chaos.holding import Holding
from tests.chaos.lines import BOOKING_MACHINES, LINES, Lines, counted, planned
from tests.chaos.people import People
from tests.support.plant import add_hook, add_workcenter, route

WORKCENTERS = [f"press-{n}" for n in range(4)]
TERMINALS = [f"terminal-{n}" for n in range(3)]
MOST_OPEN_ROUTES = 12


class LinePlant(People):
    """While it is `on_release`, it keeps to what the release can do."""

    ROLES = ("packer", "line-operator")

    def __init__(self, admin, seed, *, pace=1, on_release=False):
        evidence = Evidence()
        super().__init__(admin, Lines(evidence, seed), evidence, seed, pace)
        self.answers = {"handoff": self._pack, "handoff-error": self._decide, "unknown-lots": self._give_lots}
        self._on_release = on_release
        self._upgraded = asyncio.Event()
        self._plex = PlexStandIn(on_booking=self._log_booking)
        self._receiver = Receiver()
        self._submitted_at = {}  # by a write's serial or an event's id

    async def open(self, world):
        await world.enter_async_context(self._plex)
        await world.enter_async_context(self._receiver)
        self._plex.latency_sec = 0.05  # so that kills often find a call under way
        await self._connect_plex()
        for key, name in enumerate(WORKCENTERS, 100):
            await add_workcenter(self.admin, name, key)
        stamp = f"function main(c) {{ return {{ patch: {{ reason: c.request.reason + '{STAMP}' }} }}; }}"
        await add_hook(self.admin, "before", stamp)
        for path, event in (("/logins", "operator.login"), ("/writes", "write.sent")):
            webhook = {"name": path, "url": self._receiver.url + path, "events": [event]}
            await self.admin.webhooks.post("/api/webhooks", webhook)
        await self.machines.open(self.admin, world)
        if not self._on_release:
            self.leave_release()

    async def _connect_plex(self):
        settings = self._plex.settings | {"timeoutSec": 5}
        if self._on_release:
            sources = settings["dataSources"].items()
            settings["dataSources"] = {name: each for name, each in sources if name != "containerStatus"}
        answer = await self.insist(self.admin.outbox, "PUT", "/api/plex", settings, timeout=10)
        assert answer.is_success, answer.text

    def leave_release(self):
        self._on_release = False
        self.machines.take_up_habits()
        self._upgraded.set()

    def attendants(self):
        return [self.answer_rows(), self.screens.watch_answers(), self.machines.time_acks()]

    def submitters(self):
        return [
            *map(self._book_scrap, WORKCENTERS),
            *map(self._post_events, TERMINALS),
            *map(self._start_routes, LINES),
            self.screens.watch_bookings(),
            self._do_quality_work(),
        ]

    async def _do_quality_work(self):
        if self._on_release:
            await self._upgraded.wait()
            await self._connect_plex()
        await asyncio.gather(self.recall_lots(), *Holding(self, receiver="bonder").submitters())

    def name_in_ledger(self, write):
        return write["request"].get("container")

    def _log_booking(self, booking):
        at = time.time()
        if booking.source == "containerMove":
            unit = self.evidence.units_by_container[booking.inputs["Serial_No"]]
            self.evidence.actions.append(Action("moved in the ERP", unit, at, at))
        elif booking.source == "scrap":
            self.evidence.booked_at.setdefault(booking.inputs["Serial_No"], at)

    def _pack(self, facets, units):
        return None if self.machines.sims[facets["lineId"]].has_any(units) else {"received": True}

    def _decide(self, facets, units):
        # The operator looks first. Were she to retry a unit that did get through, it would be run twice.
        if not self.machines.are_at_rest(facets["lineId"], units):
            return None
        luck = random.Random(f"{self.seed}{units}")
        if facets["errorCode"] == "unreadable-result":
            return self._inspect(facets["stoppedAt"], units[0], luck) | {"units": units[:1]}
        decision = luck.choice([decision for decision in facets["decisions"] if decision != "manual"])
        return {"decision": decision} | (
            {"units": units[:1]} if luck.random() < 0.5 and not self._on_release else {}
        )

    def _inspect(self, machine, unit, luck):
        """She accepts most good units whose result was lost, and counts them if their machine does."""
        [work, *_] = [work for work in self.evidence.works if (work.machine, work.unit) == (machine, unit)]
        if work.result == "reject" or luck.random() < 0.25:
            return {"decision": "scrap"}
        return {"decision": "accept"} | ({"quantity": counted(unit)} if work.production else {})

    def _give_lots(self, facets, units):
        used = self.machines.materials(facets["lineId"], facets["machineId"], units[0])
        return {"units": units[:1]} | ({"materials": used} if used else {"noLots": True})

    async def _book_scrap(self, workcenter):
        accepted = self.evidence.accepted_writes[workcenter] = []
        async for serial in self.paced(workcenter, 2):
            self._submitted_at[serial] = time.time()
            request = {"quantity": 1, "reason": "burr", "container": serial}
            write = {"kind": "scrap", "workcenter": workcenter, "request": request}
            answer = await self.insist(
                self.admin.outbox, "POST", "/api/writes", write, headers={"Idempotency-Key": serial}
            )
            assert answer.is_success, answer.text
            accepted.append(serial)

    async def _post_events(self, terminal):
        accepted = self.evidence.accepted_events[terminal] = []
        async for event_id in self.paced(terminal, 4):
            self._submitted_at[event_id] = time.time()
            event = {"id": event_id, "type": "operator.login", "data": {"stationId": terminal}}
            answer = await self.insist(self.admin.webhooks, "POST", "/api/events", event)
            assert answer.is_success, answer.text
            accepted.append(event_id)

    async def _start_routes(self, line_id):
        luck = random.Random(f"{self.seed}{line_id}")
        running = {"status": "running", "lineId": line_id, "siteId": "site-1"}
        async for key in self.paced(line_id, 0.7):
            page = await self.insist(self.admin.gateway, "GET", "/api/routes", params=running)
            if len(page.json()["items"]) >= MOST_OPEN_ROUTES:
                continue
            units = self.machines.new_units(luck.randint(1, 3))
            self._arm_fault(line_id, units, luck)
            new_route = route(key, *units, line_id=line_id)
            for unit in new_route["units"]:
                # The release books the planned quantity, whatever was counted.
                unit["quantity"] = (counted if self._on_release else planned)(unit["unitId"])
            if self._on_release:
                self.evidence.begun_on_release.update(units)
            answer = await self.insist(self.admin.gateway, "POST", "/api/routes", new_route)
            assert answer.is_success, answer.text
            self.evidence.accepted_routes[key] = units

    def _arm_fault(self, line_id, units, luck):
        sim = self.machines.sims[line_id]
        machine, unit, roll = luck.choice(list(sim.machines.values())), luck.choice(units), luck.random()
        if roll < 0.2:
            machine.jam("in", units=units)
        elif roll < 0.3:
            sim["cut-01"].jam("out", units=units)
        elif roll < 0.4:
            machine.reject(unit, "a burr")
        elif self._on_release:
            return
        elif roll < 0.47:
            machine.garble("lot", unit)
        elif roll < 0.54:
            machine.garble("result", unit)
            if luck.random() < 0.3:
                machine.reject(unit)
        elif roll < 0.58:
            sim[BOOKING_MACHINES[line_id][0]].garble("quantity", unit)
        elif roll < 0.62:
            machine.omit_result(unit)

    async def broken_promises(self):
        evidence, plex, receiver = self.evidence, self._plex, self._receiver
        await gathering.gather_plex_writes(
            evidence, self.admin, await gathering.gather_common(evidence, self.admin)
        )
        evidence.ledger = [
            (booking["Serial_No"], booking["Scrap_Reason"]) for booking in plex.bookings("scrap")
        ]
        evidence.scrap_quantities = {b["Serial_No"]: b["Scrap_Quantity"] for b in plex.bookings("scrap")}
        evidence.production = [
            (
                (booking.inputs["Workcenter_Key"], booking.inputs["Quantity"]),
                booking.outputs["Recorded_Serial_No"],
            )
            for booking in plex.ledger
            if booking.source == "production"
        ]
        evidence.delivered_events = [delivery.json()["id"] for delivery in receiver.at("/logins")]
        evidence.announced_serials = [
            sent.json()["data"]["request"].get("container") for sent in receiver.at("/writes")
        ]
        histories = [sim.history for sim in self.machines.sims.values()]
        evidence.jobs_accepted_twice = [
            job_id for history in histories for job_id in history.dispatched_twice()
        ]
        evidence.starts = [
            (emitted.machine_id, emitted.event.unit_id)
            for history in histories
            for emitted in history.entries
            if isinstance(emitted, EmittedEvent) and isinstance(emitted.event, mqtt.Started)
        ]
        return judge(evidence)

    async def latencies_ms(self):
        """By name: when each piece of work began, and how long it took."""

        def spans(began, ended):
            return [(at, 1000 * (ended[key] - at)) for key, at in began.items() if key in ended]

        delivered = {each.json()["id"]: each.at for each in reversed(self._receiver.at("/logins"))}
        asked = {  # newest first, so each unit keeps its first
            unit["unitId"]: datetime.fromisoformat(row["createdAt"]).timestamp()
            for row in await self.admin.rows.items("/api/escalations", type="handoff-error")
            if row["metadata"]["errorCode"] == "jam"
            for unit in row["metadata"]["units"]
        }
        reported = {(work.machine, work.unit): work.at for work in self.evidence.works if work.lots_readable}
        return {
            "A write, until it is booked": spans(self._submitted_at, self.evidence.booked_at),
            "An event, until it is delivered": spans(self._submitted_at, delivered),
            "A jam, until it has its row": spans(self.machines.jammed_at, asked),
            "A machine's result, until its ack": spans(reported, self.evidence.known_at),
            "A recall": [(at, 1000 * seconds) for at, seconds in self.evidence.recall_times],
        }

    def summary(self):
        evidence = self.evidence
        states = Counter(state for states in evidence.write_states.values() for state in states)
        events = sum(map(len, evidence.accepted_events.values()))
        return [
            f"Writes  {states.total()}: {summary.tally(states)}; {len(evidence.ledger)} bookings in Plex",
            f"Events  {events}, in {len(evidence.delivered_events)} deliveries",
            f"Routes  {len(evidence.accepted_routes)}; "
            f"{len(evidence.begun_on_release)} units began on the release",
            f"Work    {len(evidence.works)} steps, {sum(not w.readable for w in evidence.works)} with no "
            f"readable result; {len(evidence.production)} booked as production",
            *summary.of_any_plant(evidence),
        ]
