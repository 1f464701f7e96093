"""A year's OEE report for a line of 20 machines on three shifts."""

import asyncio
import statistics
import time
from datetime import timedelta
from urllib.parse import urlencode

from floorline_contracts.base import now
from floorline_contracts.exact_json import loads
from tests.bench.figures import Figure, bounded
from tests.support.waiting import until

MACHINES = 20
REPORTS_PER_RUN = 3
LINE = {
    "siteId": "site-1",
    "lineId": "presses",
    "roles": {"operator": "operator", "exit": "packer"},
    "machines": [
        {"machineId": f"press-{n}", "process": "stamp", "idealCycleSec": 1} for n in range(MACHINES)
    ],
}
SHIFTS = [
    {"name": name, "from": f"{hour:02}:00", "to": f"{(hour + 8) % 24:02}:00"}
    | {"breaks": [{"from": f"{(hour + 4) % 24:02}:00", "to": f"{(hour + 4) % 24:02}:30"}]}
    for name, hour in [("Early", 6), ("Late", 14), ("Night", 22)]
]

# A machine counts every minute, and stops 20 times in a shift. Every fourth stop is long, with a reason.
_SEED = """
WITH stops AS (
    SELECT n, now() - n * interval '24 minutes' AS at FROM generate_series(1, {days} * 60) AS n
), modes AS (
    INSERT INTO escalations_api.machine_modes (machine, at, mode)
    SELECT {machine}, at, 'faulted' FROM stops
    UNION ALL SELECT {machine}, at + interval '1 minute' * CASE n % 4 WHEN 0 THEN 9 ELSE 1 END, 'running'
    FROM stops
), notes AS (
    INSERT INTO escalations_api.stop_notes (machine, at, reason, by, given_at)
    SELECT {machine}, at, 'Reason ' || n % 44, 'ana', at FROM stops WHERE n % 4 = 0
)
INSERT INTO escalations_api.part_counts (machine, minute, good, reject, ideal_sec, unrated)
SELECT {machine}, date_trunc('minute', now()) - n * interval '1 minute', 44, 1, 45, 0
FROM generate_series({days} * 1440, 1, -1) AS n
"""
_MACHINES = "SELECT id FROM escalations_api.machines"
_TOTALLED = f"{_MACHINES} WHERE changed_from IS NULL AND totalled_until > now() - interval '1 day'"


async def _seed(stack, days):
    async def has_all(statement):
        found = await stack.sql(statement)
        return len(found) == MACHINES and found

    await stack.admin.gateway.put("/api/lines/site-1/presses", LINE)
    remaining = iter(await until(lambda: has_all(_MACHINES)))

    async def insert():
        for [machine] in remaining:
            await stack.sql(_SEED.format(machine=machine, days=days))

    await asyncio.gather(insert(), insert())
    await stack.sql("UPDATE escalations_api.machines SET observed_until = now()")
    await stack.sql("VACUUM ANALYZE")
    began = time.monotonic()
    await stack.admin.rows.put("/api/sites/site-1", {"timeZone": "America/Detroit", "shifts": SHIFTS})
    await until(lambda: has_all(_TOTALLED), timeout=900)
    print(
        f"  After the first calendar, every shift's totals were stored in {time.monotonic() - began:.0f} s."
    )
    await stack.sql("CHECKPOINT")


async def _ask(plan, target, path, count):
    figure = Figure(" ms")
    async with target.connection() as connection:

        async def report():
            began = time.monotonic()
            answer = await connection.call("GET", path)
            took, items = time.monotonic() - began, loads(answer)["items"]
            assert len(items) >= count
            assert items[len(items) // 2]["downSec"] > 0
            return took * 1000

        await report()  # prepares the statements
        for _ in range(plan.runs):
            figure.runs.append(statistics.median([await report() for _ in range(REPORTS_PER_RUN)]))
    return figure


async def measure(stack, plan):
    days = plan.size(365)
    await _seed(stack, days)
    target = stack.target("escalations-api", await stack.token("supervisor-1", "supervisor"))
    since = (now() - timedelta(days=days)).isoformat()
    query = urlencode({"siteId": "site-1", "lineId": "presses", "since": since})
    reports = {
        "OEE by shift": (f"/api/oee?{query}&by=shift", MACHINES * days * 3),
        "OEE by day": (f"/api/oee?{query}&by=day", MACHINES * days),
        "Downtime by reason": (f"/api/oee/reasons?{query}", 12),
    }
    return [
        bounded(
            f"{name}: {days} days of {MACHINES} machines", await _ask(plan, target, *report), "under", 1000
        )
        for name, report in reports.items()
    ]
