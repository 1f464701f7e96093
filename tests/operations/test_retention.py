"""What is pruned under default settings. Logs, executions, rows and writes are tested with their services."""

from floorline_runtime.db.schema import migrate
from tests.support.site import service_named
from tests.support.waiting import until

#: For each table: the columns and values of a record, given its age, and the days that it is kept.
RECORDS = {
    "messages": ("company_id, line, machine_id, channel, payload, created_at", "'', '', '', '', ''", 7),
    "seen_rows": ("id, created_at", "gen_random_uuid()", 30),
    "leases": ("name, term, since", "'old/' || gen_random_uuid(), 1", 1),
}


async def test_machine_messages_and_bookkeeping_go_when_old_and_a_held_lease_stays(site):
    await migrate(site.database_url, *service_named("line-gateway").migration_sets())
    db = await site.database("line-gateway")
    await db.execute("INSERT INTO leases (name, holder, term, since) VALUES ('held', 1, 1, '2020-01-01')")
    for table, (columns, values, days) in RECORDS.items():
        await db.execute(
            f"INSERT INTO {table} ({columns}) SELECT {values}, now() - {days} * share * interval '1 day'"
            " FROM unnest('{0.9, 1.1, 5}'::float8[]) AS share"
        )
    await site.start("line-gateway")

    async def only_the_young_are_left():
        for table in ("messages", "seen_rows", "leases WHERE name LIKE 'old/%'"):
            assert await db.value(f"SELECT count(*) FROM {table}") == 1, table
        return True

    await until(only_the_young_are_left)
    assert await db.value("SELECT true FROM leases WHERE name = 'held'")
