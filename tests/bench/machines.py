"""A jam's way to the tablet, on a line that is alone and on one among 200 busy machines."""

import asyncio
import itertools
import time
from collections import defaultdict
from contextlib import AsyncExitStack

from floorline_contracts.exact_json import dumps, loads
from floorline_sim.example import example_line
from floorline_sim.line import SimLine
from floorline_sim.line.history import EmittedEvent, MachineHistory
from tests.bench.figures import Figure, bounded, compared, p99
from tests.bench.wire import paced, serials
from tests.support.plant import apply_line, route
from tests.support.waiting import until

CYCLE_SEC = 4
MACHINES_IN_A_LINE = 3
JAMS_PER_SEC = 5
JAMS_IN_A_RUN = 80
_PATIENCE_SEC = 120


class Plant:
    """Lines of three machines, an operator who decides on jams, and a packer. Each has a tablet."""

    def __init__(self, stack, opened):
        self._stack, self._opened = stack, opened
        self._moments = defaultdict(asyncio.get_running_loop().create_future)

    async def open(self):
        self._gateway = self._stack.target("line-gateway", await self._stack.token("mes", "integrator"))
        self._tablets = {}
        for role in ("line-operator", "packer"):
            token = await self._stack.token(f"{role}-1", role)
            self._tablets[role] = self._stack.target("escalations-api", token)
            self._opened.callback(asyncio.create_task(self._watch(token)).cancel)

    async def add_line(self, line_id, **options):
        line = example_line() | {"lineId": line_id}
        for machine in line["machines"]:
            machine["cycleSec"] = CYCLE_SEC
        credentials = await apply_line(self._stack.admin, line)
        history = MachineHistory(max_entries=0, on_entry=self._note_jam)
        sim = SimLine(line, **self._stack.facts["mqtt"], credentials=credentials, history=history, **options)
        return await self._opened.enter_async_context(sim)

    async def jam_ms(self, sim):
        """From the machine's message to the row's arrival in the operator's event stream."""
        unit_id = await self._start(sim, lambda unit_id: sim["cut-01"].jam("in", [unit_id]))
        shown_at, row = await self._moment("handoff-error", unit_id)
        jammed_at = await self._moment("jam", row["metadata"]["jobId"])
        await self._resolve("line-operator", row, {"decision": "manual"})
        return (shown_at - jammed_at) * 1000

    async def delay_ms(self, sim):
        """How much longer than its three cycles a unit takes to show on the packer's tablet as ready."""
        began = time.monotonic()
        shown_at, row = await self._moment("handoff", await self._start(sim))
        await self._resolve("packer", row, {"received": True})
        return (shown_at - began - MACHINES_IN_A_LINE * CYCLE_SEC) * 1000

    async def _start(self, sim, prepare=None):
        unit_id = f"SN{serials(1)[0]}"
        if prepare:
            prepare(unit_id)
        async with self._gateway.connection() as connection:
            await connection.call(
                "POST", "/api/routes", dumps(route(unit_id, unit_id, line_id=sim.line.line_id))
            )
        return unit_id

    async def _resolve(self, role, row, resolution):
        async with self._tablets[role].connection() as connection:
            await connection.call(
                "POST", f"/api/escalations/{row['id']}/resolve", dumps({"resolution": resolution})
            )

    async def _moment(self, *key):
        return await asyncio.wait_for(self._moments[key], _PATIENCE_SEC)

    def _note(self, key, value):
        if not self._moments[key].done():
            self._moments[key].set_result(value)

    def _note_jam(self, entry):
        if isinstance(entry, EmittedEvent) and entry.event.event == "transfer-failed":
            self._note(("jam", entry.event.job_id), time.monotonic())

    async def _watch(self, token):
        url = f"{self._stack.replica('escalations-api').url}/api/stream"
        async with self._stack.http.stream(
            "GET", url, headers={"Authorization": f"Bearer {token}"}
        ) as stream:
            async for line in stream.aiter_lines():
                facets = (row := loads(line[5:]) if line.startswith("data:") else {}).get("metadata", {})
                if "decisions" in facets or "trace" in facets:
                    self._note((row["type"], facets["units"][0]["unitId"]), (time.monotonic(), row))


async def _jams(plan, plant, sim):
    figure = Figure(" ms")
    for _ in range(plan.runs):
        times = []

        async def jam(_, times=times):
            times.append(await plant.jam_ms(sim))

        await paced(jam, range(plan.size(JAMS_IN_A_RUN)), JAMS_PER_SEC)
        figure.runs.append(p99(times))
    return figure


async def measure(stack, plan):
    async def all_routes_finished():
        return not await stack.admin.gateway.items("/api/routes", status="running")

    async with AsyncExitStack() as opened:
        plant = Plant(stack, opened)
        await plant.open()
        jamming = await plant.add_line("jamming")  # its machines take no time, so that it can jam often
        await plant.jam_ms(jamming)  # warms up
        alone = await _jams(plan, plant, jamming)

        lines = [await plant.add_line(f"line-{n}", speed=1) for n in range(plan.size(67))]
        delays, measuring = [], True

        async def make_a_unit(sim):
            delays.append(await plant.delay_ms(sim))

        turns = itertools.takewhile(lambda _: measuring, itertools.cycle(lines))
        working = asyncio.create_task(paced(make_a_unit, turns, len(lines) / CYCLE_SEC))
        opened.callback(working.cancel)
        await asyncio.sleep(MACHINES_IN_A_LINE * CYCLE_SEC)  # until every machine has work
        with stack.costs("A second of the busy plant", plan.runs * plan.size(JAMS_IN_A_RUN) / JAMS_PER_SEC):
            busy = await _jams(plan, plant, jamming)
        measuring = False
        await working
        await until(all_routes_finished)

    # The runs follow each other with no rest, so a growing backlog would show as a wide spread.
    each = len(delays) // plan.runs
    late = Figure(" ms", [p99(delays[run * each : (run + 1) * each]) for run in range(plan.runs)])
    machines = f"{len(lines) * MACHINES_IN_A_LINE} busy machines"
    print(f"  A unit's delay, p99 of each run in turn: {', '.join(f'{ms:.0f} ms' for ms in late.runs)}")
    return [
        compared(f"A jam to the tablet, p99, among {machines}", busy, "Its line alone", alone, "at most", 3),
        bounded(f"A unit's delay over its three cycles, p99, on {machines}", late, "under", 1000),
    ]
