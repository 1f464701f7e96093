"""What the five services cost while nothing happens."""

import asyncio
import time

from floorline_contracts.bus import SERVICES
from tests.bench.figures import Figure, bounded
from tests.bench.stack import cpu_sec, resident_mb


async def measure(stack, plan):
    cpu, memory = Figure("%"), {service: Figure(" MB") for service in SERVICES}

    def used():
        return sum(cpu_sec(stack.pids[service]) for service in SERVICES)

    await asyncio.sleep(2)  # what starting up left to do
    for _ in range(plan.runs):
        began, before = time.monotonic(), used()
        await asyncio.sleep(10)  # every poll comes round in this time
        cpu.runs.append(100 * (used() - before) / (time.monotonic() - began))
        for service, figure in memory.items():
            figure.runs.append(resident_mb(stack.pids[service]))
    return [
        bounded("At rest, all five services' share of a core", cpu, "under", 3),
        *(
            bounded(f"At rest, {service}'s memory", figure, "under", 150)
            for service, figure in memory.items()
        ),
    ]
