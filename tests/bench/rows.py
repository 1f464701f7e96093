"""Parking, claiming and resolving rows, beside the least that FastAPI and asyncpg could do."""

import time

from floorline_contracts.exact_json import dumps, loads
from tests.bench.figures import Figure, compared
from tests.bench.wire import serials
from tests.support.waiting import until

_ROW = dumps(
    {
        "key": "check-SN%d",
        "role": "inspector",
        "type": "first-article",
        "description": "Check the first part after the changeover.",
        "metadata": {"siteId": "site-1", "lineId": "line-1", "units": ["SN%d"], "orderRef": "SO-1001"},
    }
)


async def _see_through(connection, serial):
    row = loads(await connection.call("POST", "/api/escalations", _ROW % (serial, serial)))
    await connection.call("POST", f"/api/escalations/{row['id']}/claim", b"{}")
    answer = await connection.call(
        "POST", f"/api/escalations/{row['id']}/resolve", b'{"resolution":{"ok":true}}'
    )
    assert loads(answer)["status"] == "resolved"


async def measure(stack, plan):
    token = await stack.token("ines", "inspector", {"role": "inspector", "access": "park"})
    count, seen_through = plan.size(3000), 0
    ours, theirs = Figure("/s"), Figure("/s")

    async def all_events_arrived():
        [(stored,)] = await stack.sql(
            "SELECT seq FROM webhook_dispatcher.stream_cursors WHERE topic = 'escalations-api.rows'"
        )
        return stored == 3 * seen_through

    async def rate(name, target, count):
        with stack.costs(f"{name}, a row", count):
            began = time.monotonic()
            await target.flat_out(_see_through, serials(count))
            return count / (time.monotonic() - began)

    async with stack.fastapi("bare_rows") as bare:
        for size in (count // 3, *[count] * plan.runs):
            ours.runs.append(await rate("Floorline", stack.target("escalations-api", token), size))
            seen_through += size
            await until(all_events_arrived, timeout=5 + size / 100)
            theirs.runs.append(await rate("Bare", bare, size))
    del ours.runs[0], theirs.runs[0]  # they warmed up
    return [compared("Rows parked, claimed and resolved", ours, "Bare FastAPI", theirs, "at least", 0.6)]
