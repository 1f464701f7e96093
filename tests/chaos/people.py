"""What the people and programs of both plants have in common. They keep working whatever breaks."""

import asyncio
import itertools
import random
import time

import httpx

from tests.chaos.evidence import Action, Recall
from tests.chaos.holding import outcome_of
from tests.chaos.screens import Screens

#: Rows that only inform. Left open, they would make the operator's list longer for as long as the run lasts.
NOTICES = {"off-route", "late-arrival", "late-decision", "late-reject", "held-unit-moved"}


class People:
    """A subclass gives `ROLES`, `answers`, and `machines` with `acked_works`."""

    def __init__(self, admin, machines, evidence, seed, pace):
        self.admin = admin
        self.machines = machines
        self.evidence = evidence
        self.seed = seed
        self.screens = Screens(self)
        self.winding_down = asyncio.Event()
        self.pace = pace
        self._replicas = random.Random(seed)

    async def insist(self, api, method, path, body=None, *, timeout=2, **options):
        """Asks any replica, again and again, until one gives an answer that is not an outage."""
        while True:
            replica = self._replicas.choice(api.site.replicas[api.service])
            try:
                response = await api.send(method, path, body, replica=replica, timeout=timeout, **options)
            except httpx.TransportError:
                pass
            else:
                assert response.status_code < 500 or response.status_code == 503, f"{path}: {response.text}"
                if response.status_code != 503:
                    return response
            await asyncio.sleep(0.1)

    async def read(self, api, path, **params):
        response = await self.insist(api, "GET", path, params=params)
        assert response.is_success, f"{path}: {response.text}"
        return response.json()

    async def status_of(self, unit_id):
        """On its latest route, if it has one."""
        routes = (await self.read(self.admin.gateway, "/api/routes", unitId=unit_id, limit=1))["items"]
        return next((u["status"] for route in routes for u in route["units"] if u["unitId"] == unit_id), None)

    async def paced(self, name, per_second):
        luck = random.Random(f"{self.seed}{name}")
        for n in itertools.count():
            await asyncio.sleep(luck.expovariate(per_second * self.pace))
            if self.winding_down.is_set():
                return
            yield f"{name}-{n}"

    async def answer_rows(self):
        """`answers` has a function for each type of row, which gives its resolution or None for not yet."""
        while True:
            wanted = {"status": "pending", "role": self.ROLES, "limit": 1000}
            for row in (await self.read(self.admin.rows, "/api/escalations", **wanted))["items"]:
                if NOTICES & {row["type"], row["subtype"]}:
                    await self.resolve(row, {})
                elif answer := self.answers.get(row["type"]):
                    facets = row["metadata"]
                    if resolution := answer(facets, [unit["unitId"] for unit in facets["units"]]):
                        await self.resolve(row, resolution)
            await asyncio.sleep(0.3 / self.pace)

    async def resolve(self, row, resolution):
        path, began = f"/api/escalations/{row['id']}/resolve", time.time()
        answer = await self.insist(self.admin.rows, "POST", path, {"resolution": resolution})
        assert answer.is_success or answer.status_code == 409, answer.text
        facets = (answer.json() if answer.is_success else row)["metadata"]  # a hold may have taken units off
        if row["type"] == "handoff":
            self.evidence.actions += [
                Action("received", unit["unitId"], began, time.time(), outcome_of(answer))
                for unit in facets["units"]
            ]
        elif row["type"] == "unknown-lots" and answer.is_success:
            self.evidence.known_at.setdefault((facets["machineId"], resolution["units"][0]), time.time())
        elif row["type"] == "handoff-error" and answer.is_success:
            self.screens.follow(answer.json(), began)

    async def recall(self, lot):
        """The units of a recall that is given as whole, or None."""
        began = time.time()
        answer = await self.insist(self.admin.rows, "GET", f"/api/trace/lots/{lot}", timeout=10)
        if answer.status_code == 409:
            return None
        assert answer.is_success, answer.text
        self.evidence.recall_times.append((began, time.time() - began))
        return frozenset(unit["unitId"] for unit in answer.json()["units"])

    async def recall_lots(self):
        """Quality asks for the lot that was acked last, whose recall is the likeliest to be behind."""
        async for _ in self.paced("quality", 2):
            if works := [work for work in self.machines.acked_works() if work.lots]:
                lot = works[-1].lots[0]
                if (listed := await self.recall(lot)) is not None:
                    acked = frozenset(work.unit for work in works if lot in work.lots)
                    self.evidence.recalls.append(Recall(lot, acked, listed))
