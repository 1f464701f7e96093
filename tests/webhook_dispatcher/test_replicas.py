"""Two replicas, with the other services' parts played on the real bus."""

import asyncio

import pytest
from aiohttp import web
from standardwebhooks import Webhook

from floorline_contracts.writes import Write, WriteSent
from tests.support.waiting import until
from tests.webhook_dispatcher.plant import DISPATCHER, Plant, event
from webhook_dispatcher.delivery.courier import MOST_UNCOMMITTED
from webhook_dispatcher.events import catalog


@pytest.fixture(scope="module")
async def replicas(module_site):
    return await module_site.start(DISPATCHER, replicas=2, lease_timeout_sec=4)


@pytest.fixture
async def plant(module_site, replicas, receiver):
    plant = Plant(await module_site.company(), receiver)
    yield plant
    await plant.remove_webhooks()


async def test_a_write_that_plex_accepted_reaches_the_receiver_signed(plant, module_site):
    outbox = await module_site.play("outbox-sender")
    webhook = await plant.webhook(events=["write.sent"])
    write = Write.model_validate(catalog.entry("write.sent").sample)
    sent = WriteSent(company_id=plant.admin.company_id, correlation_id="route_1", data=write)

    await outbox.emit(sent)

    [delivery] = await plant.got(1)
    body = Webhook(webhook["secret"]).verify(delivery.body, dict(delivery.headers))
    assert (body["id"], body["type"], body["data"]["state"]) == (sent.id, "write.sent", "sent")
    await plant.drained(webhook)
    [entry] = await plant.api.items("/api/log", correlationId="route_1")
    assert entry["unitId"] == write.unit_id
    assert (entry["webhookName"], entry["eventType"], entry["outcome"]) == ("/a", "write.sent", "delivered")


async def test_a_failing_message_holds_back_the_next_which_keeps_all_its_attempts(plant, replicas):
    webhook = await plant.webhook()
    plant.receiver.answer_next("/a", 500, 500)

    for number in (1, 2, 3):
        await plant.post(event(number), replica=replicas[number % 2])

    log = await plant.drained(webhook)
    assert plant.ids() == ["1", "1", "1", "2", "3"]
    assert [[attempt["status"] for attempt in entry["attempts"]] for entry in log] == [
        [500, 500, 200],
        [200],
        [200],
    ]


async def test_concurrent_posts_on_both_replicas_arrive_once_and_in_the_order_of_acceptance(plant, replicas):
    webhook = await plant.webhook()

    async def terminal(name):
        for number in range(15):
            await plant.post(event(name=name, number=number), replica=replicas[(name + number) % 2])

    await asyncio.gather(*map(terminal, range(8)))

    await plant.drained(webhook)
    deliveries = plant.receiver.at("/a")
    assert [int(each.headers["webhook-sequence"]) for each in deliveries] == list(range(1, 121))
    for name in range(8):
        own = [data["number"] for each in deliveries if (data := each.json()["data"])["name"] == name]
        assert own == list(range(15))


async def test_a_change_on_one_replica_holds_for_the_very_next_event_on_the_other(plant, replicas):
    here, there = replicas
    await plant.post(event("before"), replica=there)
    webhook = await plant.api.post("/api/webhooks", plant.settings(), replica=here)
    at = f"/api/webhooks/{webhook['id']}"

    for n in range(6):
        await plant.api.patch(at, {"rules": [{"variable": "n", "comparer": "=", "value": n}]}, replica=here)
        await plant.post([event(f"stale-{n}", n=n - 1), event(n, n=n)], replica=there)

    await plant.api.when(at, backlog=0)
    assert plant.ids() == list("012345")


@pytest.mark.parametrize("fault", ["kill", "freeze", "stop"])
async def test_the_other_replica_takes_over_and_repeats_only_what_was_uncommitted(plant, replicas, fault):
    holder, other = replicas
    webhook = await plant.webhook()
    reached, let_go = asyncio.Event(), asyncio.Event()

    async def hold(_request):
        reached.set()
        await let_go.wait()
        return web.Response()

    plant.receiver.answer_next("/a", *[200] * 100, hold)
    other.freeze()  # for a moment, so that the lane is sure to start on the first
    await plant.post_ids(*range(300), replica=holder)
    await plant.got(1)
    other.thaw()
    await reached.wait()

    if fault == "kill":
        await holder.kill()
    elif fault == "freeze":
        holder.freeze()
    else:
        stopping = asyncio.create_task(holder.stop())
        await until(lambda: is_closed(holder))
        let_go.set()
        await stopping
    await plant.drained(webhook)
    let_go.set()
    await (thawed(holder) if fault == "freeze" else holder.start())
    await plant.post_ids(300, replica=holder)

    log = await plant.drained(webhook)
    arrivals = [
        (each.headers["webhook-id"], each.headers["webhook-sequence"]) for each in plant.receiver.at("/a")
    ]
    assert list(dict.fromkeys(arrivals)) == [(str(n), str(n + 1)) for n in range(301)]
    repeats = len(arrivals) - 301
    assert repeats == 0 if fault == "stop" else 1 <= repeats <= MOST_UNCOMMITTED
    assert [entry["outcome"] for entry in log] == ["delivered"] * 301


async def is_closed(replica):
    return not await replica.is_ready()


async def thawed(replica):
    replica.thaw()
    await until(replica.is_ready)
