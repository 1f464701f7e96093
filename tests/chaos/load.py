"""Terminals, an order system, an operator, a packer and quality, who keep working whatever breaks."""

import asyncio
import itertools
import random
import time

import httpx

from tests.chaos.checker import STAMP, Action, Recall
from tests.chaos.holding import Holding, outcome_of
from tests.chaos.lines import BOOKING_MACHINES, LINES, counted, planned
from tests.support.plant import add_hook, add_workcenter, route

WORKCENTERS = [f"press-{n}" for n in range(4)]
TERMINALS = [f"terminal-{n}" for n in range(3)]
MOST_OPEN_ROUTES = 12


class Load:
    def __init__(self, admin, lines, evidence, seed, pace):
        self.admin = admin
        self._lines = lines
        self._evidence = evidence
        self._seed = seed
        self._pace = pace
        self._replicas = random.Random(seed)
        self.winding_down = asyncio.Event()

    async def set_up(self, plex, receiver):
        await self.admin.outbox.put("/api/plex", plex.settings | {"timeoutSec": 5})
        for key, name in enumerate(WORKCENTERS, 100):
            await add_workcenter(self.admin, name, key)
        stamp = f"function main(c) {{ return {{ patch: {{ reason: c.request.reason + '{STAMP}' }} }}; }}"
        await add_hook(self.admin, "before", stamp)
        for path, event in (("/logins", "operator.login"), ("/writes", "write.sent")):
            webhook = {"name": path, "url": receiver.url + path, "events": [event]}
            await self.admin.webhooks.post("/api/webhooks", webhook)

    def submitters(self):
        return [
            *map(self._book_scrap, WORKCENTERS),
            *map(self._post_events, TERMINALS),
            *map(self._start_routes, LINES),
            self._recall_lots(),
            *Holding(self, self._lines, self._evidence, self._seed).submitters(),
        ]

    async def insist(self, api, method, path, body=None, *, timeout=2, **options):
        """Asks any replica, again and again, until one gives an answer that is not an outage."""
        while True:
            replica = self._replicas.choice(api.site.replicas[api.service])
            try:
                response = await api.send(method, path, body, replica=replica, timeout=timeout, **options)
            except httpx.TransportError:
                pass
            else:
                assert response.status_code < 500 or response.status_code == 503, response.text
                if response.status_code != 503:
                    return response
            await asyncio.sleep(0.1)

    async def answer_rows(self):
        """Packs what has arrived, decides on what has stopped, and gives the lots that are unknown."""
        answers = {"handoff": self._pack, "handoff-error": self._decide, "unknown-lots": self._give_lots}
        wanted = {"status": "pending", "role": ["packer", "line-operator"], "limit": 1000}
        while True:
            page = await self.insist(self.admin.rows, "GET", "/api/escalations", params=wanted)
            for row in page.json()["items"]:
                if row["type"] not in answers:
                    continue
                facets = row["metadata"]
                if resolution := answers[row["type"]](facets, [unit["unitId"] for unit in facets["units"]]):
                    await self._resolve(row, resolution)
            await asyncio.sleep(0.3 / self._pace)

    async def _resolve(self, row, resolution):
        path, began = f"/api/escalations/{row['id']}/resolve", time.time()
        answer = await self.insist(self.admin.rows, "POST", path, {"resolution": resolution})
        assert answer.is_success or answer.status_code == 409, answer.text
        facets = (answer.json() if answer.is_success else row)["metadata"]  # a hold may have taken units off
        if row["type"] == "handoff":
            self._evidence.actions += [
                Action("received", unit["unitId"], began, time.time(), outcome_of(answer))
                for unit in facets["units"]
            ]
        elif row["type"] == "unknown-lots" and answer.is_success:
            self._evidence.known_at.setdefault((facets["machineId"], resolution["units"][0]), time.time())

    def _pack(self, facets, units):
        return None if self._lines.sims[facets["lineId"]].has_any(units) else {"received": True}

    def _decide(self, facets, units):
        # The operator looks first. Were she to retry a unit that did get through, it would be run twice.
        if not self._lines.are_at_rest(facets["lineId"], units):
            return None
        luck = random.Random(f"{self._seed}{units}")
        if facets["errorCode"] == "unreadable-result":
            return self._inspect(facets["stoppedAt"], units[0], luck) | {"units": units[:1]}
        decision = luck.choice([decision for decision in facets["decisions"] if decision != "manual"])
        return {"decision": decision} | ({"units": units[:1]} if luck.random() < 0.5 else {})

    def _inspect(self, machine, unit, luck):
        """She accepts most good units whose result was lost, and counts them if their machine does."""
        [work, *_] = [work for work in self._evidence.works if (work.machine, work.unit) == (machine, unit)]
        if work.result == "reject" or luck.random() < 0.25:
            return {"decision": "scrap"}
        return {"decision": "accept"} | ({"quantity": counted(unit)} if work.production else {})

    def _give_lots(self, facets, units):
        used = self._lines.materials(facets["lineId"], facets["machineId"], units[0])
        return {"units": units[:1]} | ({"materials": used} if used else {"noLots": True})

    async def _recall_lots(self):
        """Quality asks for the lot that was acked last, whose recall is the likeliest to be behind."""
        async for _ in self.paced("quality", 2):
            if works := [work for work in self._lines.acked_works() if work.lots]:
                lot = works[-1].lots[0]
                answer = await self.insist(self.admin.rows, "GET", f"/api/trace/lots/{lot}", timeout=10)
                if answer.status_code != 409:
                    assert answer.is_success, answer.text
                    acked = frozenset(work.unit for work in works if lot in work.lots)
                    listed = frozenset(unit["unitId"] for unit in answer.json()["units"])
                    self._evidence.recalls.append(Recall(lot, acked, listed))

    async def paced(self, name, per_second):
        luck = random.Random(f"{self._seed}{name}")
        for n in itertools.count():
            await asyncio.sleep(luck.expovariate(per_second * self._pace))
            if self.winding_down.is_set():
                return
            yield f"{name}-{n}"

    async def _book_scrap(self, workcenter):
        accepted = self._evidence.accepted_writes[workcenter] = []
        async for serial in self.paced(workcenter, 2):
            request = {"quantity": 1, "reason": "burr", "container": serial}
            write = {"kind": "scrap", "workcenter": workcenter, "request": request}
            answer = await self.insist(
                self.admin.outbox, "POST", "/api/writes", write, headers={"Idempotency-Key": serial}
            )
            assert answer.is_success, answer.text
            accepted.append(serial)

    async def _post_events(self, terminal):
        accepted = self._evidence.accepted_events[terminal] = []
        async for event_id in self.paced(terminal, 4):
            event = {"id": event_id, "type": "operator.login", "data": {"stationId": terminal}}
            answer = await self.insist(self.admin.webhooks, "POST", "/api/events", event)
            assert answer.is_success, answer.text
            accepted.append(event_id)

    async def _start_routes(self, line_id):
        luck = random.Random(f"{self._seed}{line_id}")
        running = {"status": "running", "lineId": line_id, "siteId": "site-1"}
        async for key in self.paced(line_id, 0.7):
            page = await self.insist(self.admin.gateway, "GET", "/api/routes", params=running)
            if len(page.json()["items"]) >= MOST_OPEN_ROUTES:
                continue
            units = self._lines.new_units(luck.randint(1, 3))
            self._arm_fault(line_id, units, luck)
            new_route = route(key, *units, line_id=line_id)
            for unit in new_route["units"]:
                unit["quantity"] = planned(unit["unitId"])
            answer = await self.insist(self.admin.gateway, "POST", "/api/routes", new_route)
            assert answer.is_success, answer.text
            self._evidence.accepted_routes[key] = units

    def _arm_fault(self, line_id, units, luck):
        sim = self._lines.sims[line_id]
        machine, unit, roll = luck.choice(list(sim.machines.values())), luck.choice(units), luck.random()
        if roll < 0.2:
            machine.jam("in", units=units)
        elif roll < 0.3:
            sim["cut-01"].jam("out", units=units)
        elif roll < 0.4:
            machine.reject(unit, "a burr")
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
