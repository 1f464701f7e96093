"""Two replicas, with the other services' parts played on the real bus."""

import asyncio

import pytest
from aiohttp import web
from standardwebhooks import Webhook

from floorline_contracts.writes import Write, WriteSent
from tests.support.waiting import until
from tests.webhook_dispatcher.plant import DISPATCHER, Plant, event
from webhook_dispatcher.delivery.deliverer import MAX_UNCOMMITTED
from webhook_dispatcher.domain import catalog


@pytest.fixture
async def replicas(module_site):
    """Their leases are of the default length: one that a stall could end would bring repeats."""
    running = [replica for replica in module_site.replicas[DISPATCHER] if replica.child.running]
    return running + await module_site.start(DISPATCHER, replicas=2 - len(running))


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


class Takeover:
    """300 messages. The receiver keeps one waiting while the test strikes the replica that sent it."""

    def __init__(self, plant):
        self.plant = plant
        self.let_go = asyncio.Event()

    async def begin(self, holder, *others):
        self.webhook = await self.plant.webhook(timeoutSec=60)
        self.plant.receiver.answer_next("/a", *[200] * 100, self._hold)
        for other in others:
            other.freeze()  # so that the lane is sure to be the holder's
        await self.plant.post_ids(*range(300), replica=holder)
        await self.plant.got(101)
        for other in others:
            other.thaw()

    async def repeats(self, *, last_on):
        """Checks that all came in order, with one more, and counts the repeats since the fault."""
        await self.plant.post_ids(300, replica=last_on)
        log = await self.plant.drained(self.webhook)
        arrivals = [
            (each.headers["webhook-id"], each.headers["webhook-sequence"])
            for each in self.plant.receiver.at("/a")
        ]
        assert list(dict.fromkeys(arrivals)) == [(str(n), str(n + 1)) for n in range(301)]
        assert [entry["outcome"] for entry in log] == ["delivered"] * 301
        return sum(arrival in arrivals[:place] for place, arrival in enumerate(arrivals[101:], 101))

    async def _hold(self, _request):
        await self.let_go.wait()
        return web.Response()


@pytest.fixture
def takeover(plant):
    return Takeover(plant)


async def test_a_frozen_replica_is_replaced_and_does_no_harm_when_it_wakes(takeover, replicas, module_site):
    [holder] = await module_site.start(DISPATCHER, lease_timeout_sec=2)
    await takeover.begin(holder, *replicas)

    holder.freeze()
    await takeover.plant.api.when(takeover.webhook["at"], backlog=0)
    takeover.let_go.set()
    holder.thaw()
    await until(holder.is_ready)

    assert 1 <= await takeover.repeats(last_on=holder) <= MAX_UNCOMMITTED
    await holder.kill()


async def test_a_kill_repeats_only_what_was_uncommitted(takeover, replicas):
    holder, other = replicas
    await takeover.begin(holder, other)

    await holder.kill()

    assert 1 <= await takeover.repeats(last_on=other) <= MAX_UNCOMMITTED


async def test_a_clean_stop_finishes_its_call_and_repeats_nothing(takeover, replicas):
    holder, other = replicas
    await takeover.begin(holder, other)

    stopping = asyncio.create_task(holder.stop())
    await until(lambda: is_closed(holder))
    takeover.let_go.set()
    await stopping

    assert await takeover.repeats(last_on=other) == 0


async def is_closed(replica):
    return not await replica.is_ready()
