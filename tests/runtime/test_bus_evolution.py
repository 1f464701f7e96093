"""Subscriptions and event types can change between releases, and no event can stop a topic."""

import asyncio

import aio_pika
import pytest

from floorline_contracts.bus import TOPICS, CatchUp, Start
from floorline_contracts.escalations import CreateEscalation, ResolveEscalation
from floorline_contracts.exact_json import dumps
from floorline_contracts.writes import SubmitWrite
from floorline_runtime.bus import subscriber
from tests.runtime.test_streams import TOPIC, keys_at, numbered
from tests.support.waiting import until

OVER_THE_BROKERS_LIMIT = 17 * 1024 * 1024


async def kept_events(source):
    await source.runtime.relay.prune()
    return await source.runtime.db.value("SELECT coalesce(sum(last - first + 1), 0) FROM stream_batches")


async def until_kept(source, count):
    async def is_so():
        return await kept_events(source) == count

    await until(is_so)


@pytest.fixture
def quick_catch_up(monkeypatch):
    monkeypatch.setattr(subscriber, "CATCH_UP_EVERY_SEC", 0.1)


@pytest.mark.parametrize(("start", "expected"), [(Start.EARLIEST, [3, 4, 5]), (Start.LATEST, [4, 5])])
async def test_a_new_subscriber_to_a_pruned_topic_begins_at_its_start(
    site, monkeypatch, quick_catch_up, start, expected
):
    source, old_reader = await site.play("line-gateway"), await site.play("outbox-sender")
    await source.emit(*numbered(1, 2))
    await until(lambda: keys_at(old_reader) == [1, 2])
    await until_kept(source, 0)
    await old_reader.stop()
    await source.emit(*numbered(3))
    await until_kept(source, 1)
    await source.stop()

    monkeypatch.setitem(TOPICS[TOPIC], "hook-runner", start)
    source = await site.play("line-gateway")
    await source.emit(*numbered(4))  # while the new subscriber has not yet been upgraded
    old_reader = await site.play("outbox-sender")
    await until(lambda: keys_at(old_reader) == [3, 4])
    await until_kept(source, len(expected) - 1)

    new_reader = await site.play("hook-runner")
    await source.emit(*numbered(5))
    await until(lambda: 5 in keys_at(new_reader))
    assert keys_at(new_reader) == expected
    await until_kept(source, 0)


async def test_an_ended_subscription_holds_no_events_back(site, monkeypatch, quick_catch_up):
    with monkeypatch.context() as earlier_release:
        earlier_release.setitem(TOPICS[TOPIC], "hook-runner", Start.EARLIEST)
        for peer in await site.play("line-gateway"), await site.play("hook-runner"):
            await peer.stop()

    await (await site.play("hook-runner")).stop()
    source, reader = await site.play("line-gateway"), await site.play("outbox-sender")
    await source.emit(*numbered(1))
    await until(lambda: keys_at(reader))
    await until_kept(source, 0)
    async with await aio_pika.connect(site.servers.rabbitmq.url) as connection:
        queue = await (await connection.channel()).get_queue(f"{site.name}.events.hook-runner")
        assert queue.declaration_result.message_count == 0


async def test_an_event_of_an_unknown_type_is_set_aside_until_a_release_knows_it(site):
    class WriteWithdrawn(SubmitWrite):
        pass  # its `type` comes below, when the subscriber is "upgraded"

    source, alerts = await site.play("line-gateway"), await site.play("escalations-api")
    reader = await site.play("outbox-sender")
    [unknown] = numbered(1)
    line = dumps({"type": "write.withdrawn", **unknown.model_dump()}).decode()
    await source.runtime.db.execute("INSERT INTO outbox (topic, line) VALUES ($1, $2)", TOPIC, line)
    await source.emit(*numbered(2))
    assert await until(lambda: keys_at(reader)) == [2]
    [error] = await reader.runtime.db.values("SELECT error FROM dead_letters")
    assert "write.withdrawn is applied once this service is upgraded" in error
    [raised] = await until(lambda: alerts.got(CreateEscalation))

    await reader.runtime.db.execute("UPDATE dead_letters SET requeued = true")
    await until(lambda: reader.runtime.db.value("SELECT NOT requeued FROM dead_letters"))
    await reader.stop()

    applied = []

    async def apply(tx, events):
        tx.on_commit(lambda: applied.extend(event.key for event in events))

    def upgrade(runtime):
        WriteWithdrawn.type = "write.withdrawn"
        runtime.handlers.on(WriteWithdrawn, apply)

    try:
        reader = await site.play("outbox-sender", upgrade)
    finally:
        del WriteWithdrawn.type
    [closed] = await until(lambda: alerts.got(ResolveEscalation))
    assert (applied, closed.key) == (["1"], raised.escalation.key)
    assert await reader.runtime.db.rows("SELECT FROM dead_letters") == []


async def test_the_test_broker_refuses_what_composes_does(site):
    async with await aio_pika.connect(site.servers.rabbitmq.url) as connection:
        channel = await connection.channel()
        with pytest.raises(aio_pika.AMQPException, match="larger than configured max size 16777216"):
            await channel.default_exchange.publish(aio_pika.Message(bytes(OVER_THE_BROKERS_LIMIT)), "nowhere")


@pytest.mark.parametrize("subscriber_is", ["running", "stopped"])
async def test_an_event_over_the_brokers_limit_arrives_whole_and_in_its_turn(
    site, monkeypatch, subscriber_is
):
    monkeypatch.setattr(subscriber, "CATCH_UP_EVERY_SEC", 3600)  # so that only the relay's notice can help
    source = await site.play("line-gateway")
    link, text = source.runtime.bus.link, "é" * (OVER_THE_BROKERS_LIMIT // 2)
    if subscriber_is == "running":
        reader = await site.play("outbox-sender")
    await source.emit(*numbered(1), *numbered(2, text=text))
    if subscriber_is == "stopped":
        await until_kept(source, 2)
        reader = await site.play("outbox-sender")
    await until(lambda: 2 in keys_at(reader))
    await source.emit(*numbered(3))
    await until(lambda: 3 in keys_at(reader))
    assert keys_at(reader) == [1, 2, 3]
    assert reader.got(SubmitWrite)[1].request == {"text": text}
    assert source.runtime.bus.link is link


async def test_live_events_do_not_wait_for_a_catch_up_call(site, monkeypatch):
    monkeypatch.setattr(subscriber, "_FIRST_TIMEOUT_SEC", 3600)
    asked, released = asyncio.Event(), asyncio.Event()

    def answer_slowly(runtime):
        async def replay(call):
            asked.set()
            await released.wait()
            return await runtime.relay.replay(call)

        runtime.calls.answer(CatchUp, replay)

    source, reader = await site.play("line-gateway", answer_slowly), await site.play("outbox-sender")
    await until(asked.is_set)
    await source.emit(*numbered(1))
    await until(lambda: keys_at(reader) == [1])
    released.set()


async def test_a_catch_up_call_from_before_a_restore_makes_nobody_skip_events(site):
    source = await site.play("line-gateway")
    await source.runtime.relay.replay(
        CatchUp(subscriber="outbox-sender", cursors={TOPIC: 2}, epoch="before a restore")
    )
    await source.emit(*numbered(1, 2))
    await until(lambda: source.runtime.db.value("SELECT seq = 2 FROM stream_heads WHERE topic = $1", TOPIC))
    await source.runtime.relay.prune()
    reader = await site.play("outbox-sender")
    await source.emit(*numbered(3))
    await until(lambda: 3 in keys_at(reader))
    assert keys_at(reader) == [1, 2, 3]
