"""What one connector costs while it reads 200 Modbus machines of 10 tags twice a second."""

import asyncio
import time

from tests.bench.figures import Figure, bounded
from tests.bench.stack import cpu_sec, resident_mb
from tests.connector.peers.modbus import ModbusPeer
from tests.connector.peers.plc_peer import Variable
from tests.support.waiting import until

MACHINES = 200
MACHINES_IN_A_LINE = 20
POLL_SEC = 0.5
RUN_SEC = 20
MEASUREMENTS = ("force", "speed", "temperature", "thickness")
VARIABLES = {
    "good": Variable("uint32"),
    "reject": Variable("uint16"),
    "running": Variable("bool"),
    "state": Variable("uint16"),
    "fault": Variable("uint16"),
    "lot": Variable("string"),
} | dict.fromkeys(MEASUREMENTS, Variable("float32"))
REQUESTS_IN_A_POLL = 2  # one for the registers, and one for the coil


def line_file(plc, number):
    tags = {name: plc.tag(name) for name in ("good", "reject", "running", "fault", "lot")}
    tags["state"] = plc.tag("state", codes="packml")
    tags["measurements"] = {name: plc.tag(name) for name in MEASUREMENTS}
    press = {"process": "stamp", "containerSize": 200, "idealCycleSec": POLL_SEC}
    press["source"] = plc.source(settings={"pollSec": POLL_SEC}, **tags)
    return {
        "siteId": "site-1",
        "lineId": f"line-{number}",
        "roles": {"operator": "line-operator", "exit": "packer"},
        "machines": [press | {"machineId": f"press-{index}"} for index in range(MACHINES_IN_A_LINE)],
    }


async def stamp(plc, stop):
    """Makes a part for each poll, so that no reading is the same as the one before. Returns their number."""
    count = 0
    while not stop.is_set():
        count += 1
        await plc.set(good=count, **dict.fromkeys(MEASUREMENTS, 100 + count / 7))
        await asyncio.sleep(POLL_SEC)
    return count


async def measure(stack, plan):
    cpu, memory, polls = Figure("%"), Figure(" MB"), Figure("/s")
    lines = range(plan.size(MACHINES) // MACHINES_IN_A_LINE)
    paths = [f"/api/lines/site-1/line-{number}" for number in lines]
    pid, gateway = stack.pids["connector"], stack.admin.gateway

    async def every_machine(condition):
        boards = [await gateway.get(f"{path}/board") for path in paths]
        return all(condition(machine) for board in boards for machine in board["machines"])

    async with ModbusPeer(stack.folder, VARIABLES) as plc:
        await plc.set(running=True, state=6, lot="C-12")
        for number, path in zip(lines, paths, strict=True):
            await gateway.put(path, line_file(plc, number))
        await until(lambda: every_machine(lambda machine: machine["online"]), timeout=120)
        stop = asyncio.Event()
        stamping = asyncio.create_task(stamp(plc, stop))
        await asyncio.sleep(3)  # the first containers open
        for _ in range(plan.runs):
            began, used, requests = time.monotonic(), cpu_sec(pid), await plc.requests()
            with stack.costs("A second", RUN_SEC):
                await asyncio.sleep(RUN_SEC)
            seconds = time.monotonic() - began
            cpu.runs.append(100 * (cpu_sec(pid) - used) / seconds)
            polls.runs.append((await plc.requests() - requests) / REQUESTS_IN_A_POLL / seconds)
            memory.runs.append(resident_mb(pid))
        stop.set()
        made = await stamping
        await until(lambda: every_machine(lambda machine: machine["count"]["good"] == made))
    machines = len(lines) * MACHINES_IN_A_LINE
    return [
        bounded(f"A connector's share of a core, with {machines} Modbus machines", cpu, "under", 50),
        bounded("Its readings of 10 tags meanwhile", polls, "at least", 0.98 * machines / POLL_SEC),
        bounded("Its memory meanwhile", memory, "under", 150),
    ]
