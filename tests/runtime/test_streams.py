"""Each event is applied once and in order, whatever happens to the bus."""

import asyncio
from datetime import timedelta

import aio_pika
import asyncpg
import pytest

from floorline_contracts.escalations import CreateEscalation, ResolveEscalation
from floorline_contracts.exact_json import dumps
from floorline_contracts.hooks import History, ReadHistory
from floorline_contracts.writes import SubmitWrite
from floorline_runtime.bus.calls import NoAnswer
from floorline_runtime.db.leases import Lease
from floorline_runtime.problems import Unavailable
from tests.support.waiting import until

TOPIC = "line-gateway.write-requests"


def numbered(*keys, **request):
    return [
        SubmitWrite(
            company_id="co", key=str(key), kind="scrap", workcenter="w", request=request, surface="plc"
        )
        for key in keys
    ]


def keys_at(*peers):
    return [int(event.key) for peer in peers for event in peer.got(SubmitWrite)]


async def publish_again(site, source, first, events, epoch=None):
    body = b"\n".join(dumps({"type": event.type, **event.model_dump()}) for event in events)
    headers = {"first": first, "epoch": epoch or source.runtime.installation.epoch}
    await source.runtime.bus.link.publish(TOPIC, aio_pika.Message(body, headers=headers))


@pytest.fixture
async def source(site):
    return await site.play("line-gateway")


@pytest.fixture
async def reader(site):
    return await site.play("outbox-sender")


async def test_a_backlog_of_small_and_large_events_arrives_in_order(source, reader):
    await source.emit(*numbered(*range(1200)), *numbered(*range(1200, 1210), text="\n\u2028é" * 100_000))
    await until(lambda: len(keys_at(reader)) >= 1210)
    assert keys_at(reader) == list(range(1210))


async def test_an_event_commits_with_its_change_or_not_at_all(source, reader):
    async def change_and_fail():
        async with source.runtime.db.transaction() as tx:
            await source.runtime.events.add(tx, *numbered(1))
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        await change_and_fail()
    await source.emit(*numbered(2))
    assert await until(lambda: keys_at(reader)) == [2]


async def test_an_event_that_commits_late_is_not_passed_over(source, reader):
    async with source.runtime.db.transaction() as slow:
        await source.runtime.events.add(slow, *numbered(1))
        await source.emit(*numbered(2))
        await until(lambda: keys_at(reader))
    await until(lambda: keys_at(reader) == [2, 1])


async def test_a_deposed_relay_numbers_nothing(source, reader):
    await source.emit(*numbered(1))
    await until(lambda: keys_at(reader))
    db = source.runtime.db
    await db.execute("UPDATE leases SET term = term + 1 WHERE name = 'relay/events'")
    await source.emit(*numbered(2))
    lease = await db.row("SELECT name, term FROM leases WHERE name = 'relay/events'")

    assert not await source.runtime.relay.number(Lease(lease["name"], lease["term"] - 1, 0))
    [batch] = await source.runtime.relay.number(Lease(lease["name"], lease["term"], 0))
    assert batch.first == 2


async def test_repeats_gaps_and_leftovers_on_the_bus_change_nothing(site, source, reader):
    await source.emit(*numbered(1, 2))
    await until(lambda: keys_at(reader))
    await publish_again(site, source, 1, numbered(1, 2))
    await publish_again(site, source, 9, numbered(9))
    await publish_again(site, source, 3, numbered(666), epoch="before a restore")
    await source.emit(*numbered(3))
    await until(lambda: len(keys_at(reader)) >= 3)
    assert keys_at(reader) == [1, 2, 3]


async def test_events_are_kept_until_the_subscriber_has_passed_them(site, source):
    async def stored():
        await source.runtime.relay.prune()
        return await source.runtime.db.value("SELECT sum(last - first + 1) FROM stream_batches")

    await source.emit(*numbered(1, 2, 3))
    assert await until(stored) == 3
    reader = await site.play("outbox-sender")
    await until(lambda: keys_at(reader) == [1, 2, 3])

    async def pruned():
        return await stored() is None

    await until(pruned)


async def test_deleted_queues_come_back_and_nothing_is_lost(site, source, reader):
    await site.delete_queues()
    await source.emit(*numbered(1, 2))
    await until(lambda: keys_at(reader) == [1, 2])


async def test_two_replicas_of_each_side_apply_each_event_once(site):
    # Either reader may apply any event, since both ask for what they missed. Only a table sees the order.
    async def apply(tx, events):
        await tx.execute("INSERT INTO applied (key) SELECT unnest($1::int[])", [int(e.key) for e in events])

    sources = [await site.play("line-gateway") for _ in range(2)]
    readers = [
        await site.play("outbox-sender", lambda r: r.handlers.on(SubmitWrite, apply)) for _ in range(2)
    ]
    db = readers[1].runtime.db
    await db.execute("CREATE TABLE applied (turn serial, key int)")
    for key in range(40):
        await sources[key % 2].emit(*numbered(key))
        if key == 20:
            await sources[0].runtime.workers.drain(5)  # it holds the relay's lease
            await readers[0].stop()
    await until(lambda: db.value("SELECT count(*) >= 40 FROM applied"))
    assert await db.values("SELECT key FROM applied ORDER BY turn") == list(range(40))


async def test_an_event_that_cannot_be_applied_is_parked_with_one_row_and_can_be_requeued(site, source):
    broken, applied = {"2", "3"}, []

    async def apply(tx, events):
        await tx.execute("SELECT 1 / $1::int", int(not broken & {event.key for event in events}))
        tx.on_commit(lambda: applied.extend(event.key for event in events))

    rows = await site.play("escalations-api")
    reader = await site.play("outbox-sender", lambda runtime: runtime.handlers.on(SubmitWrite, apply))
    await source.emit(*numbered(1, 2, 3, 4))
    await until(lambda: applied == ["1", "4"])
    assert await reader.runtime.db.values("SELECT seq FROM dead_letters ORDER BY seq") == [2, 3]

    broken.clear()
    await reader.runtime.db.execute("UPDATE dead_letters SET requeued = true")
    [closed] = await until(lambda: rows.got(ResolveEscalation))
    [raised] = rows.got(CreateEscalation)
    assert (raised.escalation.role, raised.escalation.type, raised.escalation.key) == (
        "admin",
        "parked-event",
        closed.key,
    )
    assert applied == ["1", "4", "2", "3"]


async def test_an_event_that_is_always_too_slow_is_parked_and_one_that_was_slow_once_is_not(site, source):
    slow_tries, applied = {"1": 2, "2": 1000}, []

    async def apply(tx, events):
        for key in slow_tries.keys() & {event.key for event in events}:
            slow_tries[key] -= 1
            if slow_tries[key] >= 0:
                await tx.execute("SET LOCAL statement_timeout = 1")
                await tx.execute("SELECT pg_sleep(60)")
        tx.on_commit(lambda: applied.extend(event.key for event in events))

    async def fail_too(tx, _event):
        await tx.execute("SELECT 1 / 0")

    def wire(runtime):
        runtime.handlers.on(SubmitWrite, apply)
        runtime.handlers.on_dead_letter(SubmitWrite, fail_too)

    db = (await site.play("outbox-sender", wire)).runtime.db
    await source.emit(*numbered(1, 2, 3))
    await until(lambda: "3" in applied)
    assert applied == ["1", "3"]
    [parked] = await db.rows("SELECT seq, error FROM dead_letters")
    assert (parked["seq"], "statement timeout" in parked["error"]) == (2, True)

    await db.execute("UPDATE dead_letters SET requeued = true")
    await until(lambda: db.value("SELECT NOT requeued FROM dead_letters"))


async def test_an_event_that_waits_for_a_lock_is_not_parked(site, source):
    tries = []

    async def apply(tx, events):
        tries.append(await tx.value("SELECT current_setting('lock_timeout')::interval"))
        await tx.execute("SET LOCAL lock_timeout = 1")
        await tx.execute("SELECT pg_advisory_xact_lock(7)")

    db = (
        await site.play("outbox-sender", lambda runtime: runtime.handlers.on(SubmitWrite, apply))
    ).runtime.db
    other = await asyncpg.connect(site.database_url)
    await other.execute("SELECT pg_advisory_lock(7)")
    await source.emit(*numbered(1))
    await until(lambda: len(tries) >= 2)
    await other.close()
    await until(lambda: db.value("SELECT seq FROM stream_cursors WHERE topic = $1", TOPIC))
    assert await db.rows("SELECT FROM dead_letters") == []
    assert timedelta(0) < tries[0] < await db.value("SELECT current_setting('statement_timeout')::interval")


async def test_a_call_waits_for_its_service_and_reports_its_failure(site):
    async def answer(call):
        if call.limit == 0:
            raise Unavailable("its database is away.")
        return History(attempts=[])

    def ask(limit, timeout):
        call = ReadHistory(company_id="co", transaction="shop_floor.scrap", limit=limit)
        return asker.runtime.calls.ask("outbox-sender", call, timeout=timeout)

    asker = await site.play("hook-runner")
    with pytest.raises(NoAnswer, match="outbox-sender did not answer"):
        await ask(1, timeout=0.05)
    asked_early = asyncio.create_task(ask(1, timeout=60))
    await site.play("outbox-sender", lambda runtime: runtime.calls.answer(ReadHistory, answer))
    assert await asked_early == History(attempts=[])
    with pytest.raises(NoAnswer, match="its database is away"):
        await ask(0, timeout=60)


async def test_a_signal_reaches_every_replica(site):
    heard = [], []
    peers = [
        await site.play("hook-runner", lambda r, keys=keys: r.signals.on("s", keys.extend)) for keys in heard
    ]
    for sender, key in zip(peers, "ab", strict=True):
        await until(
            lambda sender=sender, key=key: (
                sender.runtime.signals.send("s", key) or all(key in h for h in heard)
            )
        )
    assert [set(keys) for keys in heard] == [{"a", "b"}] * 2


async def test_calls_that_share_a_message_are_answered_each_in_its_own_time(site):
    released = asyncio.Event()

    async def answer(call):
        if call.limit == 1:
            await released.wait()
        if call.limit == 2:
            raise Unavailable("Not this one.")
        return History(attempts=[])

    asker = await site.play("hook-runner")
    await site.play("outbox-sender", lambda runtime: runtime.calls.answer(ReadHistory, answer))
    slow, failing, quick = (
        asyncio.create_task(asker.runtime.calls.ask("outbox-sender", call, timeout=60))
        for limit in (1, 2, 3)
        for call in [ReadHistory(company_id="co", transaction="shop_floor.scrap", limit=limit)]
    )
    assert await quick == History(attempts=[])
    with pytest.raises(NoAnswer, match="Not this one"):
        await failing
    assert not slow.done()
    released.set()
    assert await slow == History(attempts=[])
