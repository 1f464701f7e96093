"""The order in which given-up messages arrive in the end, and what the webhook shows meanwhile."""

import asyncio

import pytest
from aiohttp import web

from tests.support.waiting import until
from tests.webhook_dispatcher.plant import DISPATCHER, event
from tests.webhook_dispatcher.test_delivery import Gate, by_station


async def gave_up_on(plant, *ids, **settings):
    webhook = await plant.webhook("/wrong", maxAttempts=1, **settings)
    plant.receiver.answer_always("/wrong", 404)
    await plant.post([event(n, stationId=n % 2, n=n) for n in ids])
    await plant.drained(webhook)
    return webhook


async def correct(plant, webhook):
    await plant.api.patch(webhook["at"], {"url": f"{plant.receiver.url}/a"})


def numbers(plant):
    return [int(delivery.headers["webhook-sequence"]) for delivery in plant.receiver.at("/a")]


async def test_correcting_the_url_and_then_replaying_keeps_the_order(plant):
    webhook, gate = await gave_up_on(plant, 1, 2), Gate()

    async def refuse_late(request):
        await gate(request)
        return web.Response(status=404)

    plant.receiver.answer_always("/wrong", refuse_late)
    await plant.post_ids(3, 4, 5, 6)
    await until(lambda: gate.inside)

    await correct(plant, webhook)
    gate.opened.set()  # 3 is given up after the correction
    await plant.got(6)

    assert await plant.api.post(f"{webhook['at']}/replay", {}) == {"count": 0}
    await plant.drained(webhook)
    assert (plant.ids(), numbers(plant)) == (list("123456"), [1, 2, 3, 4, 5, 6])


async def test_a_new_event_between_the_correction_and_the_replay_overtakes_nothing(plant):
    webhook = await gave_up_on(plant, 1, 2)

    await correct(plant, webhook)
    await plant.post_ids(3)

    await plant.drained(webhook)
    assert plant.ids() == ["1", "2", "3"]


async def test_a_correction_does_not_resend_what_a_later_message_has_overtaken(plant):
    webhook = await plant.webhook(maxAttempts=1)
    plant.receiver.answer_next("/a", 400, 200, 401)
    await plant.post_ids(1, 2, 3)
    await plant.drained(webhook)

    await plant.api.patch(webhook["at"], {"headers": {"X-Key": "new"}})
    await plant.post_ids(4)

    await plant.drained(webhook)
    assert plant.ids() == list("12334")
    await plant.api.when(webhook["at"], status="active", givenUp=1, lastError=None)


async def test_saving_the_same_settings_replays_nothing(plant):
    webhook = await gave_up_on(plant, 1)

    await plant.api.patch(webhook["at"], {"url": webhook["url"], "name": "Renamed"})
    await plant.post_ids(2)

    await plant.drained(webhook)
    assert plant.ids("/wrong") == ["1", "2"]


@pytest.mark.parametrize("order_by", [None, "stationId"])
async def test_replays_go_ahead_of_what_waits_and_two_at_once_queue_each_once(plant, order_by):
    webhook = await gave_up_on(plant, *range(210), orderBy=order_by)
    await plant.api.post(f"{webhook['at']}/pause")
    await plant.post([event(n, stationId=n % 2, n=n) for n in (210, 211)])
    await correct(plant, webhook)

    answers = await asyncio.gather(*(plant.api.post(f"{webhook['at']}/replay", {}) for _ in range(2)))
    await plant.api.post(f"{webhook['at']}/resume")

    assert sorted(answer["count"] for answer in answers) == [0, 210]
    await plant.api.when(webhook["at"], backlog=0)
    assert by_station(plant) == {0: list(range(0, 212, 2)), 1: list(range(1, 212, 2))}


async def test_one_message_goes_back_to_its_place_once(plant):
    webhook = await gave_up_on(plant, 1, 2)
    second, first = await plant.api.items(f"{webhook['at']}/log")
    await plant.api.post(f"{webhook['at']}/pause")
    await plant.post_ids(3)

    for entry in (second, first):
        await plant.api.post(f"/api/log/{entry['id']}/replay")
    again = await plant.api.post(f"/api/log/{first['id']}/replay", expect=409)

    assert again["code"] == "already-queued"
    assert [each["eventId"] for each in await plant.api.items(f"{webhook['at']}/queue")] == ["1", "2", "3"]


async def test_a_webhook_that_gave_up_is_failing_until_a_replay_of_any_age_delivers(plant, shared_site):
    webhook = await gave_up_on(plant, 1, 2)
    await plant.api.post(f"{webhook['at']}/test")
    await plant.api.when(webhook["at"], status="failing", givenUp=2, lastError="the receiver answered 404")
    db = await shared_site.database(DISPATCHER)
    await db.execute(
        "UPDATE log SET ended_at = ended_at - interval '9 d' WHERE webhook_id = $1", webhook["id"]
    )

    await correct(plant, webhook)

    assert await plant.api.post(f"{webhook['at']}/replay", {}) == {"count": 2}
    await plant.api.when(webhook["at"], status="active", givenUp=0, backlog=0)
    assert (plant.ids(), numbers(plant)) == (["1", "2"], [3, 4])
