"""A lot search and an operator's first page, at a million rows and at a tenth of that."""

import asyncio
import random
import statistics
import time
from urllib.parse import quote

from floorline_contracts.exact_json import loads
from tests.bench.figures import Figure, compared

HOPS = 4
UNITS_IN_A_LOT = 50
PAGE = 50

# A unit has four hops, and uses a lot before its third. One unit in a hundred still waits for the packer.
_SEED = f"""
WITH hops AS (
    SELECT company.id AS company_id, n, hop, 'row_' || lpad(to_hex(n), 26, '0') AS id, 'U' || unit AS unit_id,
        'LOT-' || unit / {UNITS_IN_A_LOT} AS lot, 'route-' || unit AS route_id, 'J' || n AS job_id,
        'line-' || unit % 7 AS line_id, 1 + unit / 100 % 4 AS priority,
        (ARRAY['cut-cell', 'bond-cell', 'inspect-cell', 'packer'])[hop + 1] AS role,
        hop = 3 AND unit % 100 = 0 AS waits, now() - interval '1 year' + n * interval '30 seconds' AS at
    FROM identity.companies AS company, generate_series({{first}}, {{last}}) AS n,
        LATERAL (SELECT n / {HOPS} AS unit, n % {HOPS} AS hop) AS place
), escalations AS (
    INSERT INTO escalations_api.escalations (
        id, company_id, key, role, type, description, priority, metadata, creator_facets, site_id, line_id,
        status, resolved_by, resolution, parked_by, item_count, item_bytes, correlation_id, created_at,
        ended_at
    )
    SELECT id, company_id, job_id, role, 'handoff', unit_id || ' is on its way.', priority,
        jsonb_build_object(
            'siteId', 'site-1', 'lineId', line_id, 'jobId', job_id, 'toMachine', role, 'attempt', 1,
            'units', jsonb_build_array(jsonb_build_object('unitId', unit_id)),
            'lots', CASE WHEN hop = 2 THEN jsonb_build_array(lot) ELSE '[]' END
        ),
        ARRAY['siteId', 'lineId'], 'site-1', line_id, CASE WHEN waits THEN 'pending' ELSE 'resolved' END,
        CASE WHEN NOT waits THEN role END, CASE WHEN NOT waits THEN json_build_object('received', true) END,
        'floorline', 0, 0, route_id, at, CASE WHEN NOT waits THEN at END
    FROM hops
), facts AS (
    INSERT INTO escalations_api.facts (
        step_id, occurred_at, recorded_at, clock_wrong, kind, company_id, unit_id, site_id, line_id, station,
        by, correlation_id, body
    )
    SELECT n, at, at, false, 'worked', company_id, unit_id, 'site-1', line_id, role, role, route_id,
        json_build_object(
            'jobId', job_id, 'result', 'ok', 'materials',
            CASE WHEN hop = 2 THEN json_build_array(json_build_object('material', 'film', 'lot', lot))
                ELSE '[]' END
        )
    FROM hops
), uses AS (
    INSERT INTO escalations_api.lot_uses (
        company_id, lot, unit_id, step_id, occurred_at, recorded_at, clock_wrong, materials, site_id, line_id,
        station
    )
    SELECT company_id, lot, unit_id, n, at, at, false, ARRAY['film'], 'site-1', line_id, role
    FROM hops WHERE hop = 2
), spellings AS (
    INSERT INTO escalations_api.lots (company_id, normalized, lot)
    SELECT DISTINCT company_id, substring(lot FROM 5), lot FROM hops WHERE hop = 2 ON CONFLICT DO NOTHING
), names AS (
    INSERT INTO escalations_api.unit_names (company_id, name, unit_id)
    SELECT company_id, 'S' || n, unit_id FROM hops WHERE hop = 0
)
INSERT INTO escalations_api.unit_places
    (company_id, unit_id, route_id, site_id, line_id, status, correlation_id, started_at, since)
SELECT company_id, unit_id, route_id, 'site-1', line_id, CASE WHEN waits THEN 'waiting' ELSE 'done' END,
    route_id, at, at
FROM hops WHERE hop = 3
"""

#: For each question: the role that asks it, its path, the list in its answer, and that list's length.
_QUESTIONS = {
    "A lot's recall report": ("quality", "/api/trace/lots/LOT-{}", "units", UNITS_IN_A_LOT),
    "A lot's rows": (
        "quality",
        "/api/escalations?limit=100&facets=" + quote('{"lots":["LOT-') + "{}" + quote('"]}'),
        "items",
        UNITS_IN_A_LOT,
    ),
    "An operator's first page": (
        "packer",
        f"/api/escalations?workable=true&forPeople=true&order=urgent&limit={PAGE}",
        "items",
        PAGE,
    ),
}


async def _seed(stack, have, wanted):
    half = (have + wanted) // 2
    spans = ((have, half - 1), (half, wanted - 1))
    await asyncio.gather(*(stack.sql(_SEED.format(first=first, last=last)) for first, last in spans))
    # Postgres would have done both by itself, over the time that these rows stand for.
    await stack.sql("VACUUM ANALYZE")
    await stack.sql("CHECKPOINT")


async def _ask(plan, targets, size):
    lots, draw = size // HOPS // UNITS_IN_A_LOT, random.Random(size)
    figures = {question: Figure(" ms") for question in _QUESTIONS}
    for _ in range(plan.runs):
        for question, (role, path, listed, length) in _QUESTIONS.items():
            times = []
            async with targets[role].connection() as connection:
                for _ in range(100):
                    began = time.monotonic()
                    answer = await connection.call("GET", path.format(draw.randrange(lots)))
                    times.append(time.monotonic() - began)
                    assert len(loads(answer)[listed]) == length, answer
            figures[question].runs.append(statistics.median(times) * 1000)
    return figures


async def measure(stack, plan):
    small, large = max(plan.size(100_000), PAGE * 100 * HOPS), plan.size(1_000_000)
    targets = {
        role: stack.target("escalations-api", await stack.token(f"{role}-1", role))
        for role in ("quality", "packer")
    }
    await _seed(stack, 0, small)
    before = await _ask(plan, targets, small)
    await _seed(stack, small, large)
    after = await _ask(plan, targets, large)
    return [
        compared(
            f"{question}, at {large:,} rows", after[question], f"At {small:,}", before[question], "at most", 2
        )
        for question in _QUESTIONS
    ]
