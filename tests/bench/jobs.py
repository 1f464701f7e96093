"""How the cost of a job grows with its units and measurements, and what a huge one does to others."""

import asyncio
import itertools
from collections import Counter
from contextlib import AsyncExitStack
from decimal import Decimal

from floorline_sim.example import example_line
from floorline_sim.line import INSTANT, SimLine
from floorline_sim.line.history import EmittedEvent, MachineHistory
from tests.bench.figures import Figure, bounded, compared
from tests.bench.plant import JAMS_PER_SEC, Plant
from tests.bench.stack import cpu_sec
from tests.bench.wire import paced, serials
from tests.support.plant import apply_line, route
from tests.support.waiting import until

MACHINES = ["cut-01", "bond-01"]
#: Long enough that the gateway stores each unit's result by itself.
SEC_PER_UNIT = 0.04
QUIET_SEC = 0.25
#: The stack counts as quiet while it uses less than this share of a core.
QUIET_SHARE = 0.15
_PATIENCE_SEC = 600


class Line:
    """A line that runs one route at a time. Its first machine consumes a new lot in each."""

    def __init__(self, stack, line_id):
        self._stack, self._line_id = stack, line_id
        self._released = Counter()

    async def open(self, opened):
        line = example_line() | {"lineId": self._line_id}
        credentials = await apply_line(self._stack.admin, line)
        history = MachineHistory(max_entries=0, on_entry=self._count_release)
        sim = SimLine(line, **self._stack.facts["mqtt"], credentials=credentials, history=history)
        self.sim = await opened.enter_async_context(sim)
        return self

    async def run(self, units, *, numbers=0, stations=MACHINES):
        """Returns when the route has ended, and the recall of its lot has every unit."""
        admin, cut = self._stack.admin, self.sim["cut-01"]
        unit_ids = [f"SN{serial}" for serial in serials(units)]
        key = f"job-{unit_ids[0]}"
        curve = {f"p{n}": Decimal(n).scaleb(-2) for n in range(numbers)}
        cut.measurements = lambda _: curve
        cut.materials = lambda _: [{"material": "steel", "lot": key}]
        cut.speed = cut.spec.cycle_sec / (units * SEC_PER_UNIT) if cut.one_at_a_time else INSTANT
        self._released.clear()

        started = await admin.gateway.post(
            "/api/routes", route(key, *unit_ids, line_id=self._line_id) | {"stations": stations}
        )
        last_machine = [station for station in stations if station in self.sim.machines][-1]
        await until(lambda: self._released[last_machine] == units, timeout=_PATIENCE_SEC)
        if stations[-1] != last_machine:
            await self._pack(started, units)
        ended = await admin.gateway.when(f"/api/routes/{started['id']}", status="finished")
        assert {unit["status"] for unit in ended["units"]} == {"done"}
        recall = await until(lambda: admin.rows.get(f"/api/trace/lots/{key}"), timeout=_PATIENCE_SEC)
        assert recall["count"] == units

    async def _pack(self, started, units):
        rows = self._stack.admin.rows

        async def all_are_offered():
            wanted = {"correlationId": started["correlationId"], "role": "packer", "status": "pending"}
            found = await rows.items("/api/escalations", **wanted)
            return sum(len(row["metadata"]["units"]) for row in found) == units and found

        for row in await until(all_are_offered):
            await rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": {"received": True}})

    def _count_release(self, entry):
        if isinstance(entry, EmittedEvent) and entry.event.event == "released":
            self._released[entry.machine_id] += 1


async def _cpu_once_quiet(stack):
    """The CPU time of the whole stack so far, once it has finished what it had to do."""
    used = sum(map(cpu_sec, stack.pids.values()))
    while True:
        await asyncio.sleep(QUIET_SEC)
        before, used = used, sum(map(cpu_sec, stack.pids.values()))
        if used - before < QUIET_SEC * QUIET_SHARE:
            return used


async def _growth(stack, plan, line, work, small, large):
    """Compares the CPU time of two sizes of job, each given as the arguments of `Line.run`."""
    figures = Figure(" ms"), Figure(" ms")
    await line.run(**small)  # warms up
    for _ in range(plan.runs):
        for figure, size, label in zip(
            figures, (small, large), (f"A tenth of {work}", f"All of {work}"), strict=True
        ):
            before = await _cpu_once_quiet(stack)
            with stack.costs(label, 1):
                await line.run(**size)
                figure.runs.append((await _cpu_once_quiet(stack) - before) * 1000)
    return compared(f"CPU time of {work}", figures[1], "A tenth", figures[0], "at most", 12)


async def _slowest_jam_ms(plant, job):
    working, times = asyncio.create_task(job), []

    async def jam(_):
        times.append(await plant.jam_ms())

    await paced(jam, itertools.takewhile(lambda _: not working.done(), itertools.count()), JAMS_PER_SEC)
    await working
    return max(times)


async def _streamed_kb(stack, token, job):
    url, received = f"{stack.replica('escalations-api').url}/api/stream", 0

    async def count(stream):
        nonlocal received
        async for chunk in stream.aiter_bytes():
            received += len(chunk)

    async with stack.http.stream("GET", url, headers={"Authorization": f"Bearer {token}"}) as stream:
        counting = asyncio.create_task(count(stream))
        await job
        await _cpu_once_quiet(stack)
        counting.cancel()
        await asyncio.wait([counting])
    return received / 1000


async def measure(stack, plan):
    units, pallet = plan.size(500), plan.size(100)
    many, few = {"units": units}, {"units": units // 10}
    async with AsyncExitStack() as opened:
        batch, single = await Line(stack, "batch").open(opened), await Line(stack, "single").open(opened)
        single.sim["cut-01"].work_one_at_a_time()
        table = []
        for line, how in (batch, "in a burst"), (single, "one at a time"):
            table.append(await _growth(stack, plan, line, f"a route of {units} units, {how}", few, many))
            work = f"{pallet} units with 1,000 numbers each, {how}"
            small, large = ({"units": pallet, "numbers": numbers} for numbers in (100, 1000))
            table.append(await _growth(stack, plan, line, work, small, large))

        roles = [machine.role for machine in batch.sim.line.machines]
        token = await stack.token("lead", "packer", "line-operator", *roles)
        stations = [*batch.sim.machines, "packer"]
        streamed = Figure(" KB")
        for _ in range(plan.runs):
            streamed.runs.append(await _streamed_kb(stack, token, batch.run(pallet, stations=stations)))

        plant = await Plant(stack, opened).open()
        jams = Figure(" ms")
        for _ in range(plan.runs):
            jams.runs.append(await _slowest_jam_ms(plant, batch.run(units, numbers=1000)))
    return [
        *table,
        bounded(
            f"Another line's slowest jam, during {units} units with 1,000 numbers each", jams, "under", 1000
        ),
        bounded(f"Streamed to a tablet with every role, for a pallet of {pallet}", streamed, "under", 1000),
    ]
