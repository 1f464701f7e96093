"""Each table's fate, and plain pruning by age. The rest is tested with its service."""

import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from floorline_contracts.bus import SERVICES
from floorline_runtime.db.database import as_sql
from floorline_runtime.db.schema import migrate
from floorline_runtime.runtime import Runtime, shared_migration_sets
from tests.support.site import service_named
from tests.support.waiting import until

#: For each table: the columns and values of a record, given its age, and the days that it is kept.
RECORDS = {
    "messages": ("line, machine_id, channel, payload, created_at", "'', '', '', ''", 7),
    "seen_rows": ("id, created_at", "gen_random_uuid()", 30),
    "leases": ("name, term, since", "'old/' || gen_random_uuid(), 1", 1),
    "audit": (
        "id, company_id, by, action, target, target_name, changes, created_at",
        "gen_random_uuid(), '', '', '', '', '', '{}'",
        90,
    ),
}


async def test_machine_messages_and_bookkeeping_go_when_old_and_a_held_lease_stays(site):
    await migrate(site.database_url, *service_named("line-gateway").migration_sets())
    db = await site.database("line-gateway")
    await db.execute("INSERT INTO leases (name, holder, term, since) VALUES ('held', 1, 1, '2020-01-01')")
    await db.execute(
        "INSERT INTO leases (name, term, since) VALUES ('ahead of the clock', 1e10, '2020-01-01')"
    )
    for table, (columns, values, days) in RECORDS.items():
        await db.execute(
            f"INSERT INTO {table} ({columns}) SELECT {values}, now() - {days} * share * interval '1 day'"
            " FROM unnest('{0.9, 1.1, 5}'::float8[]) AS share"
        )
    await site.start("line-gateway", keep_audit="90d")

    async def only_the_young_are_left():
        for table in ("messages", "seen_rows", "audit", "leases WHERE name LIKE 'old/%'"):
            assert await db.value(f"SELECT count(*) FROM {table}") == 1, table
        return True

    await until(only_the_young_are_left)
    assert await db.value("SELECT count(*) FROM leases WHERE name IN ('held', 'ahead of the clock')") == 2


@pytest.mark.parametrize("name", SERVICES)
def test_records_that_are_kept_for_ever_by_default_cannot_be_kept_for_minutes(name):
    settings = service_named(name).settings
    for field in settings.model_fields:
        if field.startswith("keep_") and settings.model_fields[field].default is None:
            with pytest.raises(ValidationError, match=f'{field}\n.*"m" is minutes'):
                settings(**{field: "12m"})


@pytest.mark.parametrize("name", SERVICES)
async def test_pruning_finds_old_records_by_an_index_on_their_time(module_site, name):
    service = service_named(name)
    keep_nothing_for_ever = {
        field: "7d" for field in service.settings.model_fields if field.startswith("keep_")
    }
    mqtt = {"mqtt_url": "mqtt://127.0.0.1:1"} if name == "line-gateway" else {}
    settings = service.settings(**module_site.settings, **keep_nothing_for_ever, **mqtt)
    runtime = Runtime(name, settings)
    service.wire(runtime, settings)
    await migrate(module_site.database_url, *service.migration_sets())

    db, unindexed = (await module_site.database(name)).queues, []
    for since, statement in runtime.retention.statements:
        sql, arguments = as_sql(statement)
        plan = "\n".join(await db.values(f"EXPLAIN {sql}", *arguments))
        if not re.search(rf"Index Cond: \(+{since.name} <", plan):
            unindexed.append(f"{since}:\n{plan}")
    assert not unindexed, "\n".join(unindexed)


def test_the_manual_states_the_fate_of_every_table():
    page = (Path(__file__).parents[2] / "docs/reference/retention.md").read_text()
    stated = {}
    for heading, section in re.findall(r"^### (.+)\n((?:(?!#).*\n)+)", page, re.M):
        cells = re.findall(r"^\| (.+?) \| .+ \|$", section, re.M)
        stated[heading] = sorted(name for cell in cells for name in re.findall(r"`(\w+)`", cell))
    identity, runtime = shared_migration_sets("hook-runner")
    declared = {"identity": identity.tables, "Every service": runtime.tables}
    declared |= {name: service_named(name).tables for name in SERVICES}
    assert stated == {heading: sorted(metadata.tables) for heading, metadata in declared.items()}
