"""A recall of 10,000 units over four levels, in a log of ten million facts and in one of a million."""

import asyncio
import random
import statistics
import time

from floorline_contracts.exact_json import loads
from tests.bench.figures import Figure, compared

FACTS_PER_UNIT = 10
LINES = 10
#: Of every ten units that are made from a coil, how many are on each level.
LEVELS = (1, 2, 3, 4)
RECALLS_PER_RUN = 5

# Ten lines each work through one coil at a time, so a recall's units lie among other coils' units. A unit
# consumes nuts, and the coil or a unit of the level before: on level 2, by its container number.
# The last level is packed, 50 to a box and 20 boxes to a pallet. One of a unit's ten facts is its work.
_SEED = f"""
WITH units AS (
    SELECT company.id AS company_id, n, 'U' || n AS unit_id, 'line-' || line AS line_id, depth,
        'cell-' || depth AS station, coil || '-' || i / 50 AS box, coil || '-' || i / 1000 AS pallet,
        CASE depth WHEN 1 THEN 'COIL-' || coil WHEN 2 THEN 'S' || parent ELSE 'U' || parent END AS lot,
        'NUTS-' || n / 5000 AS nuts, now() - interval '1 year' + n * interval '30 seconds' AS at
    FROM identity.companies AS company, generate_series({{first}}, {{last}}) AS n,
        LATERAL (
            SELECT n % {LINES} AS line, n / {LINES} % (10 * {{tenth}}) AS i,
                n / ({LINES} * 10 * {{tenth}}) * {LINES} + n % {LINES} AS coil
        ) AS place,
        LATERAL (SELECT width_bucket(i / {{tenth}}, ARRAY[0, 1, 3, 6]) AS depth) AS level,
        LATERAL (
            SELECT (ARRAY[0, 0, 1, 3])[depth] * {{tenth}} + i % ((ARRAY[1, 1, 2, 3])[depth] * {{tenth}}) AS j
        ) AS before,
        LATERAL (SELECT n + (j - i) * {LINES} AS parent) AS link
), facts AS (
    INSERT INTO escalations_api.facts
        (step_id, occurred_at, recorded_at, clock_wrong, kind, company_id, unit_id, site_id, line_id, station,
        by, body)
    SELECT CASE WHEN k = 1 THEN n END, at, at, false, CASE WHEN k = 1 THEN 'worked' ELSE 'escalation' END,
        company_id, unit_id, 'site-1', line_id, station, station, json_build_object()
    FROM units, generate_series(1, {FACTS_PER_UNIT}) AS k
), uses AS (
    INSERT INTO escalations_api.lot_uses (
        company_id, lot, unit_id, step_id, occurred_at, recorded_at, clock_wrong, materials, site_id, line_id,
        station
    )
    SELECT company_id, used.lot, unit_id, n, at, at, false, ARRAY[material], 'site-1', line_id, station
    FROM units, LATERAL (VALUES ('part', lot), ('nut', nuts)) AS used (material, lot)
), names AS (
    INSERT INTO escalations_api.unit_names (company_id, name, unit_id)
    SELECT company_id, 'S' || n, unit_id FROM units
), packed AS (
    INSERT INTO escalations_api.packed_units (company_id, unit_id, package_id)
    SELECT company_id, unit_id, 'BOX-' || box FROM units WHERE depth = 4
), packages AS (
    INSERT INTO escalations_api.packages (company_id, id, packed_in)
    SELECT company_id, 'BOX-' || box, 'PALLET-' || pallet FROM units WHERE depth = 4
    UNION SELECT company_id, 'PALLET-' || pallet, NULL FROM units WHERE depth = 4
)
INSERT INTO escalations_api.unit_places
    (company_id, unit_id, route_id, site_id, line_id, status, station, container, started_at, since)
SELECT company_id, unit_id, 'route-' || n / 500, 'site-1', line_id, 'done', station, 'S' || n, at, at
FROM units
"""


async def _seed(stack, size, rounds):
    """In each round, every line works through one coil of `size` units."""
    remaining = iter(rounds)

    async def insert():
        for number in remaining:
            first = number * LINES * size
            await stack.sql(_SEED.format(first=first, last=first + LINES * size - 1, tenth=size // 10))

    await asyncio.gather(insert(), insert())
    # Postgres would have done both by itself, over the time that these facts stand for.
    await stack.sql("VACUUM ANALYZE")
    await stack.sql("CHECKPOINT")


async def _ask(plan, target, size, rounds):
    figure, draw = Figure(" ms"), random.Random(rounds)
    async with target.connection() as connection:

        async def recall():
            began = time.monotonic()
            answer = await connection.call("GET", f"/api/trace/lots/COIL-{draw.randrange(rounds * LINES)}")
            took, report = time.monotonic() - began, loads(answer)
            assert [level["count"] for level in report["levels"]] == [each * size // 10 for each in LEVELS]
            assert len(report["units"][-1]["packedIn"]) == 2
            return took * 1000

        await recall()  # prepares the statements
        for _ in range(plan.runs):
            figure.runs.append(statistics.median([await recall() for _ in range(RECALLS_PER_RUN)]))
    return figure


async def measure(stack, plan):
    size = plan.size(10_000)
    small = LINES * size * FACTS_PER_UNIT
    target = stack.target("escalations-api", await stack.token("quality-1", "quality"))
    await _seed(stack, size, range(1))
    before = await _ask(plan, target, size, 1)
    await _seed(stack, size, range(1, 10))
    after = await _ask(plan, target, size, 10)
    work = f"A recall of {size:,} units over four levels, at {10 * small:,} facts"
    return [compared(work, after, f"At {small:,}", before, "at most", 2)]
