"""A plant of three-machine lines, driven by the public API and MQTT alone, so that any release can run it."""

import asyncio
import itertools
import time
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from floorline_contracts.exact_json import dumps, loads
from floorline_sim.example import example_line
from tests.bench.bare_machines import BareMachine
from tests.bench.wire import paced, serials
from tests.support.plant import apply_line, route
from tests.support.waiting import until

CYCLE_SEC = 4
MACHINES_IN_A_LINE = 3
JAMS_PER_SEC = 5
_PATIENCE_SEC = 120
_KEEP_CONNECTION_SEC = 2  # less than the services keep an idle one
_LINES_SET_UP_AT_ONCE = 8


class BareLine(NamedTuple):
    id: str
    machines: list[BareMachine]


class _Caller:
    """Posts to one service, on connections that it keeps open as an MES or a tablet would."""

    def __init__(self, target):
        self._target, self._idle = target, []

    async def post(self, path, body):
        while self._idle and self._idle[-1][0] < time.monotonic():
            await self._idle.pop()[2].aclose()
        if self._idle:
            _, connection, opened = self._idle.pop()
        else:
            opened = AsyncExitStack()
            connection = await opened.enter_async_context(self._target.connection())
        await connection.call("POST", path, dumps(body))
        self._idle.append((time.monotonic() + _KEEP_CONNECTION_SEC, connection, opened))

    async def close(self):
        for *_, opened in self._idle:
            await opened.aclose()


class Plant:
    """Lines of three machines, an operator who decides on jams, and a packer. Each has a tablet."""

    def __init__(self, stack, opened):
        self.stack, self._opened = stack, opened
        self._lines = []
        self._shown = defaultdict(asyncio.get_running_loop().create_future)  # by a row's type and unit

    async def open(self):
        self._mes = self._caller("line-gateway", await self.stack.token("mes", "integrator"))
        self._tablets = {}
        for role in ("line-operator", "packer"):
            token = await self.stack.token(f"{role}-1", role)
            self._tablets[role] = self._caller("escalations-api", token)
            self._opened.callback(asyncio.create_task(self._watch(token)).cancel)
        self._jamming = await self._add_line("jamming")
        await self.jam_ms()  # warms up
        return self

    async def jam_ms(self):
        """From the machine's message to the row's arrival in the operator's event stream."""
        unit_id, jammed = f"SN{serials(1)[0]}", asyncio.get_running_loop().create_future()
        self._jamming.machines[0].jams[unit_id] = jammed
        await self._start(self._jamming, unit_id)
        shown_at = await self._answer("line-operator", "handoff-error", unit_id, {"decision": "manual"})
        return (shown_at - await jammed) * 1000

    async def jams_ms(self, count):
        times = []

        async def jam(_):
            times.append(await self.jam_ms())

        await paced(jam, range(count), JAMS_PER_SEC)
        return times

    async def lines_for(self, machines):
        """Enough lines for this many machines. Those that the plant lacks are added."""
        wanted = -(-machines // MACHINES_IN_A_LINE)
        while batch := range(len(self._lines), min(wanted, len(self._lines) + _LINES_SET_UP_AT_ONCE)):
            self._lines += await asyncio.gather(*(self._add_line(f"line-{n}") for n in batch))
        return self._lines[:wanted]

    @asynccontextmanager
    async def busy(self, lines):
        """Gives each line a unit in every cycle. The block begins once every machine has work.

        It gives the units' delays in ms, in the order of their arrival at the packer. The list is complete
        after the block, which ends once every unit has been packed.
        """
        delays, feeding = [], True

        async def make_a_unit(line):
            began, unit_id = time.monotonic(), f"SN{serials(1)[0]}"
            await self._start(line, unit_id)
            shown_at = await self._answer("packer", "handoff", unit_id, {"received": True})
            delays.append((shown_at - began - MACHINES_IN_A_LINE * CYCLE_SEC) * 1000)

        async def is_done():
            unacked = any(machine.has_unacked for line in lines for machine in line.machines)
            return not unacked and not await self.stack.admin.gateway.items("/api/routes", status="running")

        turns = itertools.takewhile(lambda _: feeding, itertools.cycle(lines))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(paced(make_a_unit, turns, len(lines) / CYCLE_SEC))
            await asyncio.sleep((MACHINES_IN_A_LINE + 0.25) * CYCLE_SEC)
            yield delays
            feeding = False
        await until(is_done)

    def _caller(self, service, token):
        caller = _Caller(self.stack.target(service, token))
        self._opened.push_async_callback(caller.close)
        return caller

    async def _add_line(self, line_id):
        file = example_line() | {"lineId": line_id}
        for spec in file["machines"]:
            spec["cycleSec"] = CYCLE_SEC
        credentials, machines = await apply_line(self.stack.admin, file), []
        for spec in file["machines"]:
            machines.append(machine := BareMachine(spec, CYCLE_SEC))
            await machine.connect(**self.stack.facts["mqtt"], login=credentials[spec["machineId"]])
            self._opened.callback(machine.close)
        for machine, following in itertools.pairwise(machines):
            machine.next_machine = following
        return BareLine(line_id, machines)

    async def _start(self, line, unit_id):
        await self._mes.post("/api/routes", route(unit_id, unit_id, line_id=line.id))

    async def _answer(self, role, row_type, unit_id, resolution):
        """Resolves the unit's row once a tablet shows it as ready, and returns when that was."""
        shown_at, row_id = await asyncio.wait_for(self._shown[row_type, unit_id], _PATIENCE_SEC)
        await self._tablets[role].post(f"/api/escalations/{row_id}/resolve", {"resolution": resolution})
        return shown_at

    async def _watch(self, token):
        url = f"{self.stack.replica('escalations-api').url}/api/stream"
        async with self.stack.http.stream("GET", url, headers={"Authorization": f"Bearer {token}"}) as stream:
            async for line in stream.aiter_lines():
                facets = (row := loads(line[5:]) if line.startswith("data:") else {}).get("metadata", {})
                if "decisions" in facets or "trace" in facets:
                    shown = self._shown[row["type"], facets["units"][0]["unitId"]]
                    if not shown.done():
                        shown.set_result((time.monotonic(), row["id"]))
