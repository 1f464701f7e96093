"""Two replicas, with the other services' parts played on the real bus."""

import asyncio

import pytest
from standardwebhooks import Webhook

from floorline_contracts.writes import Write, WriteSent
from tests.webhook_dispatcher.plant import DISPATCHER, Plant, event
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
