import asyncio
import time
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

import asyncpg
import pytest
from yarl import URL

from floorline_runtime import tables
from floorline_runtime.db import pool
from floorline_runtime.db.database import Database
from floorline_runtime.db.errors import DatabaseDown, StatementTimeout
from floorline_runtime.db.group_commit import GroupCommit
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
    shared = GroupCommit(db, store, max_batch=6)
    transactions = await asyncio.gather(*map(shared.submit, range(10)))
    assert len(set(transactions)) == 2
    assert await db.values("SELECT n FROM numbers") == list(range(10))


async def test_one_bad_item_fails_alone(db):
    shared = GroupCommit(db, store)
    results = await asyncio.gather(*map(shared.submit, [1, 13, -1, 2]), return_exceptions=True)
    assert [type(result) for result in results] == [int, asyncpg.CheckViolationError, Conflict, int]
    assert await db.values("SELECT n FROM numbers") == [1, 2]


async def test_one_slow_item_fails_alone(db):
    async def store_slowly(tx, numbers):
        if 0 in numbers:
            await tx.execute("SET LOCAL statement_timeout = 1")
            await tx.execute("SELECT pg_sleep(60)")
        return await store(tx, numbers)

    results = await asyncio.gather(
        *map(GroupCommit(db, store_slowly).submit, [1, 0, 2]), return_exceptions=True
    )
    assert [type(result) for result in results] == [int, StatementTimeout, int]
    assert await db.values("SELECT n FROM numbers") == [1, 2]


async def test_only_queue_statements_are_planned_without_sequential_scans(db):
    async def in_a_transaction(database):
        async with database.transaction() as tx:
            return await tx.value("SHOW enable_seqscan")

    async def fail_in_a_transaction(database):
        async with database.transaction() as tx:
            await tx.execute("SELECT 1 / 0")

    async with Database(db.url, "identity", connections=1) as shared:
        for database, setting in [(shared, "on"), (shared.queues, "off"), (shared, "on")]:
            with pytest.raises(asyncpg.DivisionByZeroError):
                await fail_in_a_transaction(database)
            assert [await database.value("SHOW enable_seqscan"), await in_a_transaction(database)] == [
                setting
            ] * 2


async def test_a_caller_that_stops_waiting_harms_nobody(db):
    shared = GroupCommit(db, store)
    gone, staying = shared.submit(1), shared.submit(2)
    gone.cancel()
    await staying
    assert await db.values("SELECT n FROM numbers") == [1, 2]


async def test_a_failure_after_the_commit_stores_nothing_twice(db, caplog):
    async def store_and_fail_to_tell(tx, numbers):
        tx.on_commit(lambda: 1 / 0)
        return await store(tx, numbers)

    await asyncio.gather(*map(GroupCommit(db, store_and_fail_to_tell).submit, [1, 2]))
    assert await db.values("SELECT n FROM numbers") == [1, 2]
    assert "ZeroDivisionError" in caplog.text


@asynccontextmanager
async def behind_a_valve(url):
    """Gives another address for the database, and an event. While that is clear, no byte gets through."""
    flowing, url = asyncio.Event(), URL(url)
    flowing.set()

    async def pump(reader, writer):
        with suppress(OSError):
            while (data := await reader.read(65536)) and await flowing.wait():
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(url.host, url.port)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        try:
            yield str(url.with_port(server.sockets[0].getsockname()[1])), flowing
        finally:
            flowing.set()


async def test_a_silent_postgres_is_an_outage_without_any_timeout_running_out(db, monkeypatch):
    for timeout in ("POOL_WAIT_SEC", "STATEMENT_SEC"):
        monkeypatch.setattr(pool, timeout, 3600)
    async with behind_a_valve(db.url) as (url, flowing), Database(url, "identity") as far:

        async def cut_off_in_a_transaction():
            async with far.transaction() as tx:
                flowing.clear()
                await tx.execute("INSERT INTO numbers VALUES (1)")

        async def is_back():
            with suppress(DatabaseDown):
                return await far.value("SELECT true")

        # Being slow is no outage. This also opens both connections.
        await asyncio.gather(*(far.execute("SELECT pg_sleep(1.2)") for _ in range(2)))
        calls = [asyncio.create_task(cut_off_in_a_transaction())]
        await until(lambda: not flowing.is_set())
        given_up_on = asyncio.create_task(asyncio.wait_for(far.execute("SELECT 1"), 0.1))
        calls += [asyncio.create_task(far.execute("SELECT 1")) for _ in range(50)]
        _, unanswered = await asyncio.wait([*calls, given_up_on], timeout=60)
        assert not unanswered
        assert {type(call.exception()) for call in calls} == {DatabaseDown}
        assert isinstance(given_up_on.exception(), TimeoutError | DatabaseDown)
        with pytest.raises(DatabaseDown):
            await asyncio.wait_for(far.execute("SELECT 1"), 60)
        flowing.set()
        await until(is_back)
    assert await db.values("SELECT n FROM numbers") == []


async def test_a_stall_of_our_own_while_connecting_is_no_outage(db):
    async with behind_a_valve(db.url) as (url, flowing), Database(url, "identity") as far:
        flowing.clear()
        asking = asyncio.create_task(far.value("SELECT true"))
        await asyncio.wait([asking], timeout=0.1)
        time.sleep(3.1)  # noqa: ASYNC251  (the stall, which outlasts the limit on connecting)
        flowing.set()
        assert await asking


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
        " now() - (n <> 2)::int * interval '2 days', '' FROM generate_series(1, 5000) n"
    )

    def wire(runtime):
        runtime.retention.prune(tables.audit.c.created_at, timedelta(days=1), tables.audit.c.action == "done")

    async def only_two_are_left():
        return await db.values("SELECT id FROM audit ORDER BY id") == ["1", "2"]

    await asyncio.gather(site.play("hook-runner", wire), site.play("hook-runner", wire))
    await until(only_two_are_left)
