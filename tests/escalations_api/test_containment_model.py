"""Compares recalls and holds with a plain in-memory model, over random assemblies."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from floorline_contracts.base import now
from floorline_contracts.facts import UnitNamed
from tests.escalations_api.holding import place, release, start_enforcers, units_of
from tests.escalations_api.tracing import Line, lot, unit

COILS = ["coil-x", "coil-y", "coil-z"]
UNITS = [f"part-{letter}" for letter in "abcdefghjkmnpqrs"]
NUMBERS = ["plex-t", "plex-u", "plex-v"]
BOXES = ["box-a", "box-b"]
STEPS = 70


@dataclass
class Use:
    unit_id: str
    lots: list[str]
    time: int  # when it happened, as the number of a step
    recorded: int


@dataclass
class ModelHold:
    id: str
    lot: str | None
    units: set[str]
    releases: dict[str, tuple[str, int]] = field(default_factory=dict)  # a decision and its time, by unit
    ended: bool = False

    @property
    def held(self):
        return self.units - self.releases.keys()


class Model:
    """Works everything out from the start, each time."""

    def __init__(self):
        self.uses, self.numbers, self.boxes, self.holds = {}, defaultdict(set), {}, []
        self.known = set()

    def names(self, unit_id):
        return {unit_id, *self.numbers[unit_id]}

    def recall(self, coil):
        depths, names, depth = {}, {coil}, 0
        while level := {use.unit_id for use in self.uses.values() if names & set(use.lots)} - depths.keys():
            depth += 1
            depths |= dict.fromkeys(level, depth)
            names = {name for unit_id in level for name in self.names(unit_id)}
        return depths

    def spread_holds(self):
        for hold in self.holds:
            while not hold.ended and (more := self._reached(hold) - hold.held):
                hold.units |= more
                hold.releases = {u: each for u, each in hold.releases.items() if u not in more}

    def _reached(self, hold):
        reached = {unit_id for unit_id in self.known if hold.lot in self.names(unit_id)} - hold.units
        for use in self.uses.values():
            bad = {hold.lot}
            for part in hold.units:
                decision, time = hold.releases.get(part, (None, None))
                if decision in (None, "scrap") or use.time < time:
                    bad |= self.names(part)
            decision, time = hold.releases.get(use.unit_id, (None, -1))
            if bad & set(use.lots) and decision != "scrap" and use.recorded > time:
                reached.add(use.unit_id)
        return reached

    def holds_on(self, unit_id):
        return [hold.id for hold in self.holds if unit_id in hold.held]

    def status(self, unit_id):
        if self.holds_on(unit_id):
            return "held"
        decisions = [hold.releases[unit_id][0] for hold in self.holds if unit_id in hold.releases]
        return "scrapped" if "scrap" in decisions else "unknown"


class Plant:
    """Does each random action both to Floorline and to the model."""

    def __init__(self, seed, admin, enforcers):
        self.random, self.admin, self.line, self.model = random.Random(seed), admin, Line(admin), Model()
        self.gateway, self.outbox = enforcers["line-gateway"].peer, enforcers["outbox-sender"].peer

    def known_unit(self):
        return self.random.choice(sorted(self.model.known))

    async def work(self, time):
        unit_id, late = self.random.choice(UNITS), self.random.random() < 0.25
        lots = self.random.sample([*COILS, *UNITS, *NUMBERS], self.random.choice([1, 1, 2]))
        envelope = {"occurred_at": now() - timedelta(hours=late)}
        await self.gateway.emit(self.line.worked(unit_id, *lots, job_id=f"job-{time}", envelope=envelope))
        self.model.uses[f"job-{time}"] = Use(unit_id, lots, -1 if late else time, time)
        self.model.known.add(unit_id)

    async def name(self, time):
        unit_id, number = self.known_unit(), self.random.choice(NUMBERS)
        await self.outbox.emit(self.line.fact(UnitNamed, unit_id, name=number, write_id=f"write_{time}"))
        self.model.numbers[unit_id].add(number)

    async def withdraw(self, _):
        if self.model.uses:
            job = self.random.choice(list(self.model.uses))
            steps = (await unit(self.admin, self.model.uses.pop(job).unit_id))["steps"]
            [fact_id] = [step["factId"] for step in steps if step["jobId"] == job]
            await self.admin.rows.post(f"/api/trace/facts/{fact_id}/withdraw", {"reason": "Never happened"})

    async def pack(self, _):
        await lot(self.admin, COILS[0])  # waits for the log
        unit_id = self.known_unit()
        if box := self.model.boxes.pop(unit_id, None):
            await self.admin.rows.post(f"/api/packages/{box}/remove", {"units": [unit_id]})
            return
        box, is_available = self.random.choice(BOXES), self.model.status(unit_id) == "unknown"
        path, status = f"/api/packages/{box}/add", 200 if is_available else 409
        await self.admin.rows.post(path, {"units": [unit_id]}, expect=status)
        if is_available:
            self.model.boxes[unit_id] = box

    async def hold(self, _):
        name = self.random.choice([*COILS, *NUMBERS[:1], self.known_unit(), *self.model.boxes.values()])
        if name in (*COILS, *NUMBERS):
            body, unit_ids = {"lot": name}, set()
        else:
            packed = {unit_id for unit_id, box in self.model.boxes.items() if box == name}
            body, unit_ids = {"units": [name]}, packed or {name}
        placed = await place(self.admin, **body)
        self.model.holds.append(ModelHold(placed["id"], body.get("lot"), unit_ids))

    async def release(self, time):
        if holds := [hold for hold in self.model.holds if hold.held]:
            hold, decision = self.random.choice(holds), self.random.choice(["use", "use", "scrap"])
            some = [self.random.choice(sorted(hold.held))] if self.random.random() < 0.7 else None
            await release(self.admin, {"id": hold.id}, decision, units=some)
            hold.releases |= dict.fromkeys(some or hold.held, (decision, time))
            hold.ended = not some or not (hold.lot or hold.held)

    async def compare(self):
        model = self.model

        def expected(unit_id):
            box = model.boxes.get(unit_id)
            return model.status(unit_id), model.holds_on(unit_id), [box] if box else []

        def shown(each):
            return each["status"], [hold["id"] for hold in each["holds"]], each["packedIn"]

        for coil in COILS:
            units = (await lot(self.admin, coil))["units"]
            assert sorted((each["unitId"], each["depth"], shown(each)) for each in units) == sorted(
                (unit_id, depth, expected(unit_id)) for unit_id, depth in model.recall(coil).items()
            )
        for hold in model.holds:
            units = await units_of(self.admin, {"id": hold.id})
            assert {each["unitId"]: (shown(each), bool(each["release"])) for each in units} == {
                unit_id: (expected(unit_id), unit_id in hold.releases) for unit_id in hold.units
            }


@pytest.fixture(scope="module")
async def enforcers(module_site):
    return await start_enforcers(module_site)


@pytest.mark.parametrize("seed", range(4))
async def test_recalls_and_holds_agree_with_the_model(module_site, enforcers, seed):
    plant = Plant(seed, await module_site.company(), enforcers)
    weights = {
        plant.work: 10,
        plant.name: 1,
        plant.withdraw: 1,
        plant.pack: 3,
        plant.hold: 2,
        plant.release: 3,
    }
    actions = [plant.work, *plant.random.choices(list(weights), list(weights.values()), k=STEPS - 1)]
    for time, action in enumerate(actions, 1):
        await action(time)
        plant.model.spread_holds()
        if time % 10 == 0:
            await plant.compare()
