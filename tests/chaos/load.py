"""Terminals, an order system, an operator and a packer, who keep working whatever breaks."""

import asyncio
import itertools
import random

import httpx

from tests.chaos.checker import STAMP
from tests.support.plant import add_hook, add_workcenter, route

WORKCENTERS = [f"press-{n}" for n in range(4)]
TERMINALS = [f"terminal-{n}" for n in range(3)]
LINES = ["line-1", "line-2"]
MOST_OPEN_ROUTES = 12


def has_come_to_rest(sim, unit_ids):
    """The operator looks first. Were she to retry a unit that did get through, it would be run twice."""
    machines = sim.machines.values()
    held = {
        unit_id for each in machines for job in each.jobs.values() for unit_id in (*job.awaited, *job.inside)
    }
    return held.isdisjoint(unit_ids) and not any(each.connection.unacked for each in machines)


class Load:
    def __init__(self, admin, evidence, seed, pace):
        self.admin = admin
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

    def submitters(self, sims):
        return [
            *map(self._book_scrap, WORKCENTERS),
            *map(self._post_events, TERMINALS),
            *(self._start_routes(line_id, sims[line_id]) for line_id in LINES),
        ]

    async def insist(self, api, method, path, body=None, **options):
        """Asks any replica, again and again, until one gives an answer that is not an outage."""
        while True:
            replica = self._replicas.choice(api.site.replicas[api.service])
            try:
                response = await api.send(method, path, body, replica=replica, timeout=2, **options)
            except httpx.TransportError:
                pass
            else:
                assert response.status_code < 500 or response.status_code == 503, response.text
                if response.status_code != 503:
                    return response
            await asyncio.sleep(0.1)

    async def answer_rows(self, sims):
        """Packs what has arrived, and decides on what has stopped."""
        while True:
            wanted = {"status": "pending", "role": ["packer", "line-operator"], "limit": 200}
            for row in (await self.insist(self.admin.rows, "GET", "/api/escalations", params=wanted)).json()[
                "items"
            ]:
                if resolution := self._answer(row, sims):
                    path = f"/api/escalations/{row['id']}/resolve"
                    await self.insist(self.admin.rows, "POST", path, {"resolution": resolution})
            await asyncio.sleep(0.3 / self._pace)

    def _answer(self, row, sims):
        facts = row["metadata"]
        if row["type"] == "handoff-error":
            if not has_come_to_rest(sims[facts["lineId"]], {unit["unitId"] for unit in facts["units"]}):
                return None
            offered = [decision for decision in facts["decisions"] if decision != "manual"]
            return {"decision": random.Random(f"{self._seed}{facts['units']}").choice(offered)}
        released = {entry["unitId"] for entry in facts.get("trace", [])}
        if row["role"] == "packer" and all(unit["unitId"] in released for unit in facts["units"]):
            return {"received": True}
        return None

    async def _paced(self, name, per_second):
        luck = random.Random(f"{self._seed}{name}")
        for n in itertools.count():
            await asyncio.sleep(luck.expovariate(per_second * self._pace))
            if self.winding_down.is_set():
                return
            yield f"{name}-{n}"

    async def _book_scrap(self, workcenter):
        accepted = self._evidence.accepted_writes[workcenter] = []
        async for serial in self._paced(workcenter, 2):
            request = {"quantity": 1, "reason": "burr", "container": serial}
            write = {"kind": "scrap", "workcenter": workcenter, "request": request}
            answer = await self.insist(
                self.admin.outbox, "POST", "/api/writes", write, headers={"Idempotency-Key": serial}
            )
            assert answer.is_success, answer.text
            accepted.append(serial)

    async def _post_events(self, terminal):
        accepted = self._evidence.accepted_events[terminal] = []
        async for event_id in self._paced(terminal, 4):
            event = {"id": event_id, "type": "operator.login", "data": {"stationId": terminal}}
            answer = await self.insist(self.admin.webhooks, "POST", "/api/events", event)
            assert answer.is_success, answer.text
            accepted.append(event_id)

    async def _start_routes(self, line_id, sim):
        luck = random.Random(f"{self._seed}{line_id}")
        async for key in self._paced(line_id, 0.7):
            units = [f"{key}-{letter}" for letter in "ab"[: luck.randint(1, 2)]]
            machine, roll = luck.choice(list(sim.machines.values())), luck.random()
            running = {"status": "running", "lineId": line_id, "siteId": "site-1"}
            if (
                len(
                    (await self.insist(self.admin.gateway, "GET", "/api/routes", params=running)).json()[
                        "items"
                    ]
                )
                >= MOST_OPEN_ROUTES
            ):
                continue
            if roll < 0.2:
                machine.jam("in", units=units)
            elif roll < 0.3:
                sim["cut-01"].jam("out", units=units)
            elif roll < 0.4:
                sim["bond-01"].reject(units[0])
            answer = await self.insist(
                self.admin.gateway, "POST", "/api/routes", route(key, *units, line_id=line_id)
            )
            assert answer.is_success, answer.text
            self._evidence.accepted_routes[key] = units
