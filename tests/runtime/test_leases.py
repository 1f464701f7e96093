"""One replica works on a key. A dead or frozen one is replaced, and can write nothing afterwards."""

import asyncio

import pytest

from floorline_runtime.db.group_commit import FencedCommit
from floorline_runtime.db.leases import _PING, LeaseLost, fence
from tests.support.waiting import until


async def test_a_lease_has_one_holder_and_each_new_holder_a_higher_term(site):
    first, second = [(await site.play("hook-runner")).runtime for _ in range(2)]
    [lease] = await first.leases.acquire(["a"])
    assert [taken.name for taken in await second.leases.acquire(["a", "b"])] == ["b"]

    await first.leases.release(lease)
    [successor] = await second.leases.acquire(["a"])
    assert successor.term > lease.term
    async with first.db.transaction() as tx:
        with pytest.raises(LeaseLost):
            await fence(tx, lease)
        await fence(tx, successor)


async def test_a_fenced_commit_refuses_only_the_items_of_a_lease_that_was_lost(site):
    runtime, applied = (await site.play("hook-runner")).runtime, []
    lost, kept = await runtime.leases.acquire(["a", "b"])
    await runtime.leases.acquire([lost.name])

    async def apply(_tx, items):
        applied.append(items)
        return [item.upper() for item in items]

    commit = FencedCommit(runtime.db, apply)
    submitted = [commit.submit(lost, "x"), commit.submit(kept, "y"), commit.submit(None, "z")]
    refused, *results = await asyncio.gather(*submitted, return_exceptions=True)
    assert (type(refused), results) == (LeaseLost, ["Y", "Z"])
    with pytest.raises(LeaseLost):
        await commit.submit(lost, "x")
    assert applied == [["y", "z"]]


async def test_a_holder_that_loses_its_connection_knows_it_and_can_be_replaced(site):
    first, second = [(await site.play("hook-runner", lease_timeout_sec=5)).runtime for _ in range(2)]
    [lease] = await first.leases.acquire(["a"])
    await first.db.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_locks"
        " WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = $1",
        lease.holder,
    )
    await until(lambda: second.leases.acquire(["a"]))
    await until(lambda: not first.leases.is_valid(lease))


async def test_a_replica_that_has_not_noticed_losing_its_lock_gets_no_lease(site):
    runtime = (await site.play("hook-runner", lease_timeout_sec=300)).runtime  # its next ping is far off
    [lease] = await runtime.leases.acquire(["a"])
    # A replica also pings just after it has shown itself available, by taking its lock in shared mode.
    end_after_that_ping = (
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks JOIN pg_stat_activity USING (pid)"
        " WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = $1"
        " AND mode = 'ShareLock' AND state = 'idle' AND query = $2"
    )
    await until(lambda: runtime.db.value(end_after_that_ping, lease.holder, _PING))
    assert runtime.leases.is_valid(lease)
    assert await runtime.leases.acquire(["a", "b"]) == []


async def test_lanes_move_on_from_a_frozen_a_killed_and_a_stopped_replica(site, start_tally):
    replicas = await start_tally(site, 3, lease_timeout_sec=3)
    admin = await site.company()

    async def count_one():
        path = f"/api/marks/{(await admin.hooks.post('/api/marks'))['id']}"

        async def counted():
            mark = await admin.hooks.get(path)
            return mark["term"] and mark

        mark = await until(counted)
        return next(r for r in replicas if r.child.pid == mark["countedBy"]), mark["term"]

    frozen, first_term = await count_one()
    frozen.freeze()
    killed, second_term = await count_one()
    frozen.thaw()
    await killed.kill()
    stopped, third_term = await count_one()
    await stopped.stop()
    assert await stopped.child.wait() == 0
    _, fourth_term = await count_one()
    assert first_term < second_term < third_term < fourth_term


async def test_the_poll_wakes_an_idle_lane_whose_signal_was_lost(site):
    terms, waiting = [], ["a"]

    async def work(lane):
        waiting.clear()
        terms.append(lane.lease.term)

    async def find_waiting():
        return list(waiting)

    await site.play("hook-runner", lambda runtime: runtime.lanes("test", work, find_waiting))
    await until(lambda: terms)
    waiting.append("a")
    await until(lambda: len(terms) == 2)
    assert terms[0] == terms[1]  # it did not have to give up its lease and start again first
