"""What must hold across two replicas, and across a crash."""

import asyncio

import pytest

from floorline_contracts.floor import FloorEvent
from tests.escalations_api.helpers import LINE_1, LINE_2, ROWS, act, history, listening, park, read, resolve
from tests.support.waiting import until


@pytest.fixture
async def pair(module_site):
    running = [replica for replica in module_site.replicas["escalations-api"] if replica.child.running]
    return running + await module_site.start("escalations-api", replicas=2 - len(running))


@pytest.fixture
async def admin(module_site, pair):
    return await module_site.company()


@pytest.mark.parametrize(("action", "body"), [("claim", {}), ("resolve", {"resolution": {}})])
async def test_of_many_at_once_exactly_one_wins(admin, pair, action, body):
    workers = [await admin.user(f"worker-{n}", "packer") for n in range(8)]
    for _ in range(5):
        row = await park(admin)
        path = f"{ROWS}/{row['id']}/{action}"
        answers = await asyncio.gather(
            *(worker.rows.send("POST", path, body, replica=pair[n % 2]) for n, worker in enumerate(workers))
        )
        assert sorted(answer.status_code for answer in answers) == [200] + [409] * 7
        [winner] = [worker.name for worker, answer in zip(workers, answers, strict=True) if answer.is_success]
        assert [by for _, by in await history(admin, row)] == ["admin", winner]


async def test_both_replicas_park_the_same_keys_and_add_to_the_same_row(admin, pair):
    rows = [{"role": "packer", "type": "check", "key": f"k{n}"} for n in range(100)]
    one, other = await asyncio.gather(
        admin.rows.post("/api/bulk/escalations", {"rows": rows}, replica=pair[0]),
        admin.rows.post("/api/bulk/escalations", {"rows": rows[::-1]}, replica=pair[1]),
    )
    for a, b in zip(one["results"], reversed(other["results"]), strict=True):
        assert ({a["status"], b["status"]}, a["row"]["id"]) == ({200, 201}, b["row"]["id"])

    row = await park(admin)
    items = [{"key": str(n), "metadata": {"seen": [n]}} for n in range(10)]
    await asyncio.gather(*(act(admin, row, "items", item, replica=each) for item in items for each in pair))
    row = await read(admin, row)
    assert (sorted(row["metadata"]["seen"]), len(row["items"])) == (list(range(10)), 10)


async def in_touch(site, sender, hearer):
    """A replica signals only once another's greeting has reached it, which may be after both are ready."""
    admin = await site.company()
    async with listening(admin, hearer) as next_event:

        async def is_heard():
            await admin.rows.post(ROWS, {"role": "packer", "type": "check"}, replica=sender)
            return (await next_event(skip=("sync",)))[0] == "row"

        await until(is_heard)


async def test_a_stream_tells_of_your_rows_on_any_replica_until_the_token_is_revoked(admin, pair):
    await in_touch(admin.site, *pair)
    ana = await admin.user("ana", {"role": "packer", **LINE_1})
    async with listening(ana, pair[1]) as next_event:
        await park(await admin.site.company(), metadata=LINE_1)
        await park(admin, metadata=LINE_2)
        await act(admin, await park(admin, "bonder", metadata=LINE_1), "reassign", {"role": "cutter"})
        row = await park(admin, metadata=LINE_1)
        del row["items"]
        assert await next_event() == ("row", row)

        await act(admin, row, "reassign", {"role": "bonder"})
        assert await next_event() == ("gone", {"id": row["id"]})

        await admin.rows.patch(f"/api/users/{ana.user_id}", {"disabled": True})
        assert await next_event() == ("revoked", {})
        assert await next_event() is None


async def test_a_wait_ends_with_an_answer_given_on_the_other_replica(admin, pair):
    row = await park(admin)
    waiting = asyncio.create_task(read(admin, row, params={"wait": 600}, replica=pair[1]))
    await read(admin, row, replica=pair[1])
    assert not waiting.done()
    await resolve(admin, row, {"ok": True}, replica=pair[0])
    assert (await waiting)["resolution"] == {"ok": True}


async def test_signing_in_and_out_at_stations_is_announced_once_each(admin, pair):
    webhooks = await admin.site.play("webhook-dispatcher")
    ana = await admin.user("ana", {"role": "packer", **LINE_1})
    path, cut = "/api/me/station", {"stationId": "cut-01", **LINE_1}
    await ana.rows.put(path, cut | LINE_2, expect=403)
    await asyncio.gather(*(ana.rows.put(path, cut, replica=replica) for replica in pair))
    await ana.rows.put(path, cut | {"stationId": "packer"})
    assert (await ana.rows.get("/api/me"))["station"]["stationId"] == "packer"
    await ana.rows.delete(path)
    await ana.rows.delete(path)
    await ana.rows.put(path, cut)
    await admin.rows.delete(f"/api/users/{ana.user_id}")

    await until(lambda: len(webhooks.got(FloorEvent)) >= 6)
    assert [
        (event.type, event.data.station_id, event.data.operator) for event in webhooks.got(FloorEvent)
    ] == [
        (f"operator.{what}", station, "ana")
        for station in ("cut-01", "packer", "cut-01")
        for what in ("login", "logout")
    ]


async def test_a_timeout_survives_a_crash(admin, pair):
    await pair[1].kill()
    row = await park(admin, timeout="500ms")
    await pair[0].kill()
    await pair[1].start()
    assert (await read(admin, row, params={"wait": 60}))["status"] == "expired"
