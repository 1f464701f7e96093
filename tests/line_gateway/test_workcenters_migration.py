"""The lines of an upgraded installation tell outbox-sender their workcenters."""

import asyncpg

from floorline_contracts.lines import LineWorkcentersDeclared
from floorline_runtime.db.schema import migrate
from tests.support.site import service_named
from tests.upgrade.release import Release


async def test_each_existing_line_is_announced(site):
    await Release(plex_port=0, receiver_port=0).load_into(site.database_url)
    await migrate(site.database_url, *service_named("line-gateway").migration_sets())
    connection = await asyncpg.connect(site.database_url)
    try:
        rows = await connection.fetch(
            "SELECT line FROM line_gateway.outbox WHERE topic = 'line-gateway.workcenters' ORDER BY id"
        )
    finally:
        await connection.close()
    assert not any("\n" in row["line"] for row in rows)
    events = [LineWorkcentersDeclared.model_validate_json(row["line"]) for row in rows]
    assert [(event.site_id, event.line_id, event.workcenters) for event in events] == [
        ("site-1", "line-1", ["cut"]),
        ("site-1", "line-2", ["press"]),
    ]
