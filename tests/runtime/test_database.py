import asyncio
from datetime import timedelta

import asyncpg
import pytest

from floorline_runtime import tables
from floorline_runtime.db.database import Database, DatabaseDown
from floorline_runtime.db.shared_commit import SharedCommit
from floorline_runtime.problems import Conflict
from tests.support.waiting import until


@pytest.fixture
async def db(module_site):
    await module_site.identity.execute("DROP TABLE IF EXISTS numbers")
    await module_site.identity.execute("CREATE TABLE numbers (n int CHECK (n <> 13))")
    return module_site.identity


async def store(tx, numbers):
    await tx.execute("INSERT INTO numbers SELECT n FROM unnest($1::int[]) AS n WHERE n >= 0", numbers)
    transaction = await tx.value("SELECT txid_current()")
    return [transaction if n >= 0 else Conflict("negative") for n in numbers]


async def test_concurrent_callers_share_a_commit_and_are_answered_after_it(db):
    shared = SharedCommit(db, store, most=6)
    transactions = await asyncio.gather(*map(shared.submit, range(10)))
    assert len(set(transactions)) == 2
    assert await db.values("SELECT n FROM numbers") == list(range(10))


async def test_one_bad_item_fails_alone(db):
    shared = SharedCommit(db, store)
    results = await asyncio.gather(*map(shared.submit, [1, 13, -1, 2]), return_exceptions=True)
    assert [type(result) for result in results] == [int, asyncpg.CheckViolationError, Conflict, int]
    assert await db.values("SELECT n FROM numbers") == [1, 2]


async def test_a_caller_that_stops_waiting_harms_nobody(db):
    shared = SharedCommit(db, store)
    gone, staying = shared.submit(1), shared.submit(2)
    gone.cancel()
    await staying
    assert await db.values("SELECT n FROM numbers") == [1, 2]


async def test_a_lost_connection_is_an_outage_and_a_wrong_statement_is_not(db):
    async def lose_the_connection():
        async with db.transaction() as tx:
            await db.execute(
                "SELECT pg_terminate_backend($1, 10000)", await tx.value("SELECT pg_backend_pid()")
            )
            await tx.execute("SELECT 1")

    with pytest.raises(DatabaseDown):
        await lose_the_connection()
    with pytest.raises(asyncpg.InterfaceError):
        await db.execute("SELECT $1::int")
    with pytest.raises(DatabaseDown):
        await Database(db.url, "identity").execute("SELECT 1")


async def test_retention_prunes_only_what_is_old_and_finished(site):
    await (await site.play("hook-runner")).stop()
    db = await site.database("hook-runner")
    await db.execute(
        "INSERT INTO audit SELECT n, 'co', 'x', CASE WHEN n = 1 THEN 'open' ELSE 'done' END, '', '{}',"
        " now() - (n <> 2)::int * interval '2 days' FROM generate_series(1, 5000) n"
    )

    def wire(runtime):
        runtime.retention.prune(tables.audit.c.created_at, timedelta(days=1), tables.audit.c.action == "done")

    async def only_two_are_left():
        return await db.values("SELECT id FROM audit ORDER BY id") == ["1", "2"]

    await asyncio.gather(site.play("hook-runner", wire), site.play("hook-runner", wire))
    await until(only_two_are_left)
