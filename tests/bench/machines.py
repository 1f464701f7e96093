"""What a machine's job costs, and a jam's way to the tablet among up to 1,000 busy machines."""

import asyncio
import os
import statistics
import time
from collections import Counter
from contextlib import AsyncExitStack
from typing import NamedTuple

from tests.bench.figures import Figure, bounded, compared, p99
from tests.bench.plant import MACHINES_IN_A_LINE, Plant
from tests.bench.stack import RELEASE, THE_RELEASE, cpu_sec, new_stack

JAMS_IN_A_RUN = 170
COST_SEC = 20
_LOAD = "the load"

_TABLE_SIZES = """
SELECT relnamespace::regnamespace || '.' || coalesce(pg_partition_root(oid), oid)::regclass,
    pg_total_relation_size(oid)
FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text !~ '^(pg_|information_schema)'
"""
_WAL_WRITTEN = "SELECT (pg_current_wal_lsn() - '0/0')::bigint"


class JobCost(NamedTuple):
    cpu_ms: float  # of the services and the servers
    stored_kb: float
    wal_kb: float


class BusySpell(NamedTuple):
    jams_ms: list[float]
    delays_ms: list[float]  # of the units, in the order of their arrival

    @property
    def delay_growth_ms(self):
        """By how much the last quarter of the units came later than the first. A backlog makes it grow."""
        quarter = len(self.delays_ms) // 4
        return statistics.median(self.delays_ms[-quarter:]) - statistics.median(self.delays_ms[:quarter])


def _cpu_used(stack):
    return Counter({name: cpu_sec(pid) for name, pid in stack.pids.items()} | {_LOAD: sum(os.times()[:2])})


def _largest(amounts, scale):
    return ", ".join(
        f"{name} {n * scale:.2f}" for name, n in amounts.most_common() if n > amounts.total() / 100
    )


async def _table_bytes(stack):
    """With indexes, and after VACUUM FULL, so that it does not depend on when autovacuum last ran."""
    await stack.sql("VACUUM FULL")
    sizes = Counter()
    for name, size in await stack.sql(_TABLE_SIZES):
        sizes[name.split(".", 1)[1]] += size
    return sizes


async def _wal_bytes(stack):
    return (await stack.sql(_WAL_WRITTEN))[0][0]


def _jobs_done(lines):
    return sum(machine.jobs_done for line in lines for machine in line.machines)


async def job_cost(plant, machines, seconds):
    """Of a plant that does nothing else. A job has a third of its unit's route and packing."""
    stack, lines = plant.stack, await plant.lines_for(machines)
    sizes = await _table_bytes(stack)
    async with plant.busy(lines) as units:
        wal, cpu, jobs = await _wal_bytes(stack), _cpu_used(stack), _jobs_done(lines)
        await asyncio.sleep(seconds)
        cpu, jobs = _cpu_used(stack) - cpu, _jobs_done(lines) - jobs
        wal = await _wal_bytes(stack) - wal
    sizes, all_jobs = await _table_bytes(stack) - sizes, len(units) * MACHINES_IN_A_LINE
    cost = JobCost(
        (cpu.total() - cpu[_LOAD]) * 1000 / jobs, sizes.total() / 1000 / all_jobs, wal / 1000 / jobs
    )
    print(
        f"  A job, at {jobs / seconds:.0f} a second:"
        f" {cost.cpu_ms:.1f} ms of CPU, {cost.stored_kb:.1f} KB stored, {cost.wal_kb:.1f} KB of WAL"
    )
    print(f"    ms: {_largest(cpu, 1000 / jobs)}\n    KB: {_largest(sizes, 1 / 1000 / all_jobs)}")
    return cost


async def busy_spell(plant, machines, jams):
    """Jams one more line while this many machines work."""
    async with plant.busy(await plant.lines_for(machines)) as delays:
        cpu, began = _cpu_used(plant.stack), time.monotonic()
        times = await plant.jams_ms(jams)
        cpu, seconds = _cpu_used(plant.stack) - cpu, time.monotonic() - began
    print(
        f"  Among {machines:,} machines, {jams} jams: median {statistics.median(times):.0f} ms,"
        f" p99 {p99(times):.0f} ms. The load's share of the CPU time: {cpu[_LOAD] / cpu.total():.0%}\n"
        f"    cores: {_largest(cpu, 1 / seconds)}"
    )
    return BusySpell(times, delays)


async def measure(stack, plan):
    few, some, many = map(plan.size, (200, 400, 1000))
    jams = plan.runs * plan.size(JAMS_IN_A_RUN)
    async with AsyncExitStack() as opened:
        plant = await Plant(stack, opened).open()
        alone = Figure(" ms", [p99(await plant.jams_ms(jams))])
        costs, release_costs, spells = [], [], {}
        async with new_stack(RELEASE) as release, AsyncExitStack() as opened_on_release:
            release_plant = await Plant(release, opened_on_release).open()
            for _ in range(plan.runs):
                print("  Floorline:")
                costs.append(await job_cost(plant, few, plan.size(COST_SEC)))
                print(f"  {THE_RELEASE}:")
                release_costs.append(await job_cost(release_plant, few, plan.size(COST_SEC)))
            release_spell = await busy_spell(release_plant, some, jams)
        print("  Floorline:")
        for machines in (few, many):
            spells[machines] = await busy_spell(plant, machines, jams)

    def against_release(work, field, unit, bound):
        ours, theirs = (Figure(unit, [getattr(c, field) for c in each]) for each in (costs, release_costs))
        return compared(work, ours, THE_RELEASE, theirs, "at most", bound)

    among_few = Figure(" ms", [p99(spells[few].jams_ms)])
    delay, growth = Figure(" ms", [p99(spells[few].delays_ms)]), Figure(" ms", [spells[many].delay_growth_ms])
    return [
        against_release(f"CPU time for a job, among {few} machines", "cpu_ms", " ms", 0.5),
        against_release("Stored for a job", "stored_kb", " KB", 0.4),
        against_release("WAL written for a job", "wal_kb", " KB", 1),
        compared(
            f"A jam to the tablet, p99, among {many:,} machines",
            Figure(" ms", [p99(spells[many].jams_ms)]),
            f"{THE_RELEASE}, among {some}",
            Figure(" ms", [p99(release_spell.jams_ms)]),
            "at most",
            1,
        ),
        compared(
            f"A jam to the tablet, p99, among {few} machines",
            among_few,
            "Its line alone",
            alone,
            "at most",
            2,
        ),
        bounded(f"A unit's delay over its three cycles, p99, among {few} machines", delay, "under", 1000),
        bounded(f"Growth of a unit's median delay, among {many:,} machines", growth, "under", 250),
    ]
