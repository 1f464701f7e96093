"""Results that the first release had acknowledged, and not put on a row, reach the production log."""

import asyncpg

from floorline_contracts.exact_json import dumps
from floorline_contracts.facts import UnitWorked
from floorline_runtime.db.schema import migrate
from tests.support.site import service_named
from tests.upgrade.release import Release

COIL = [{"material": "steel", "lot": "COIL-5"}]

ADD_ROUTE = """
INSERT INTO line_gateway.routes (id, company_id, line, key, correlation_id, custom, status, live, tags, state)
SELECT 'route_1', company_id, id, 'unrecorded', 'thread', false, 'running', true, '{}', $1::text::json
FROM line_gateway.lines WHERE id LIKE '%/line-1'
"""

ADD_MESSAGE = """
INSERT INTO line_gateway.messages (company_id, line, machine_id, channel, payload, job_id, refusal)
SELECT company_id, id, 'cut-01', 'events', $1, 'own-job', $2 FROM line_gateway.lines WHERE id LIKE '%/line-1'
"""


def finished(unit_id, **fields):
    trace = {"unitId": unit_id, "jobId": "route_1-1", "process": "cut", "result": "ok", "materials": COIL}
    return {"fate": "arrived", "trace": trace, **fields}


async def test_each_unrecorded_result_becomes_a_fact(site):
    await Release(plex_port=0, receiver_port=0).load_into(site.database_url)
    parts = {"M1": finished("M1"), "M2": finished("M2", recorded=True), "M3": {}}
    hop = {"n": 0, "step": 0, "station": "cut-01", "job_id": "route_1-1", "parts": parts}
    route = {"id": "route_1", "stations": ["cut-01"], "units": {unit: {} for unit in parts}, "hops": [hop]}
    unmatched = '{"event": "finished", "jobId": "own-job",\n"unitId": "M4", "result": "reject"}'
    connection = await asyncpg.connect(site.database_url)
    try:
        await connection.execute(ADD_ROUTE, dumps(route).decode())
        await connection.execute(ADD_MESSAGE, unmatched, "No row has the job own-job on cut-01.")
        await connection.execute(ADD_MESSAGE, '{"event": "fini', "The JSON cannot be read.")
        await migrate(site.database_url, *service_named("line-gateway").migration_sets())
        rows = await connection.fetch(
            "SELECT line FROM line_gateway.outbox WHERE topic = 'line-gateway.facts'"
        )
    finally:
        await connection.close()
    assert not any("\n" in row["line"] for row in rows)
    facts = {fact.unit_id: fact for row in rows if (fact := UnitWorked.model_validate_json(row["line"]))}
    assert facts.keys() & {*parts, "M4"} == {"M1", "M4"}
    waiting, stray = facts["M1"], facts["M4"]
    assert (waiting.line_id, waiting.correlation_id, waiting.work.station) == ("line-1", "thread", "cut-01")
    assert (waiting.work.process, waiting.work.materials[0].lot) == ("cut", "COIL-5")
    assert (stray.work.job_id, stray.work.result, stray.work.materials) == ("own-job", "reject", [])
