"""A webhook in trouble, as a person sees it in the real escalations-api."""

import pytest

from floorline_contracts.base import now
from tests.support.waiting import until
from tests.webhook_dispatcher.plant import COMPLETED, QUICK


@pytest.fixture(autouse=True)
async def _rows(shared_site):
    await shared_site.ensure("escalations-api")


async def rows(plant):
    return (await plant.admin.rows.items("/api/escalations", type="webhook-failing"))[::-1]


async def has_rows(plant, *statuses):
    async def check():
        found = await rows(plant)
        assert tuple(row["status"] for row in found) == statuses
        return found

    return await until(check)


async def test_a_dead_receiver_raises_one_row_which_closes_when_it_is_back(plant):
    await plant.webhook(alertAfter="100ms", maxRetryDelaySec=QUICK * 5)
    patient = await plant.webhook("/patient", maxRetryDelaySec=QUICK * 5)
    await plant.receiver.down()
    await plant.post_ids(1, 2, 3)

    [row] = await has_rows(plant, "pending")

    assert (row["role"], row["metadata"]["webhookName"], row["metadata"]["backlog"]) == (
        "integrator",
        "/a",
        3,
    )
    assert "Waiting: 3." in row["description"]
    assert "could not connect" in row["description"]
    await plant.api.when(patient["at"], status="failing")
    await plant.receiver.up()
    await has_rows(plant, "resolved")


async def test_the_row_for_given_up_messages_outlasts_later_deliveries_until_they_are_replayed(plant):
    since = now()
    webhook = await plant.webhook(maxAttempts=1, alertRole="it")
    plant.receiver.answer_next("/a", 500, 500)

    await plant.post_ids(1, 2, 3)

    await plant.drained(webhook)
    [row] = await has_rows(plant, "pending")
    assert (row["role"], row["metadata"]["lastError"]) == ("it", "the receiver answered 500")
    await plant.api.post(f"{webhook['at']}/replay", {"since": since})
    await has_rows(plant, "resolved")


async def test_a_webhook_does_not_feed_on_its_own_row_and_only_new_trouble_raises_another(plant):
    events = [COMPLETED, "escalation.created", "escalation.resolved"]
    broken = await plant.webhook(events=events, maxAttempts=1)
    await plant.webhook("/pager", events=events[1:])
    plant.receiver.answer_always("/a", 500)
    await plant.post_ids(1)
    [row] = await has_rows(plant, "pending")

    await plant.admin.rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": {}})
    await plant.got(2, "/pager")
    await plant.post_ids(2)

    _, second = await has_rows(plant, "resolved", "pending")
    assert second["metadata"]["givenUp"] == 1
    await plant.got(3, "/pager")
    assert [entry["eventId"] for entry in await plant.drained(broken)] == ["1", "2"]


async def test_a_410_raises_a_row_and_removing_the_webhook_closes_it(plant):
    webhook = await plant.webhook()
    plant.receiver.answer_always("/a", 410)
    await plant.post_ids(1)

    [row] = await has_rows(plant, "pending")

    assert "is paused" in row["description"]
    await plant.api.delete(webhook["at"])
    await has_rows(plant, "resolved")
