"""A webhook in trouble, as a person sees it in the real escalations-api."""

from datetime import timedelta

import pytest

from floorline_contracts.base import now
from tests.support.waiting import until
from tests.webhook_dispatcher.plant import AN_HOUR, COMPLETED, DISPATCHER, QUICK
from webhook_dispatcher.domain.alerts import AlertCandidate

TIMES = [("webhooks", "answered_at"), ("messages", "created_at"), ("messages", "failing_since")]


@pytest.fixture
async def plant(plant, shared_site):
    await shared_site.ensure("escalations-api")
    return plant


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


async def test_a_forgotten_pause_and_a_failure_whose_row_was_closed_get_a_row_a_day_later(plant, shared_site):
    db = await shared_site.database(DISPATCHER)

    async def pass_hours(hours):
        async with db.transaction() as tx:
            for table, column in TIMES:
                earlier = f"UPDATE {table} SET {column} = {column} - $2::interval WHERE company_id = $1"
                await tx.execute(earlier, plant.admin.company_id, timedelta(hours=hours))

    failing = await plant.webhook(alertAfter="1ms", retryDelaySec=AN_HOUR)
    paused = await plant.webhook("/paused")
    idle = await plant.webhook("/idle", events=["operator.login"])
    pager = await plant.webhook("/pager", events=["escalation.resolved"])
    for webhook in (paused, idle):
        await plant.api.post(f"{webhook['at']}/pause")
    plant.receiver.answer_next("/a", 500)
    await plant.post_ids(1)
    [row] = await has_rows(plant, "pending")
    await pass_hours(12)
    await plant.admin.rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": {}})
    await plant.got(1, "/pager")  # so the dispatcher has heard of it
    await plant.drained(pager)

    await pass_hours(13)
    _, row = await has_rows(plant, "resolved", "pending")
    assert "was paused by admin. Waiting: 1. Given up: 0. Resume it" in row["description"]

    await pass_hours(12)
    *_, row = await has_rows(plant, "resolved", "pending", "pending")
    assert "is failing. Waiting: 1. Given up: 0. Last error: the receiver answered 500." in row["description"]

    await plant.api.post(f"{failing['at']}/retry")
    await plant.api.post(f"{paused['at']}/resume")
    await has_rows(plant, "resolved", "resolved", "resolved")


@pytest.mark.parametrize(
    ("hours", "escalation_key", "needs_alert"),
    [(23, None, False), (24, None, True), (13, "open", True), (11, "open", False)],
)
def test_a_wait_raises_a_row_at_its_limit_and_closes_it_at_half(hours, escalation_key, needs_alert):
    since = now()
    facts = {
        "id": "",
        "company_id": "",
        "escalation_key": escalation_key,
        "remind_after": "24h",
        "waiting_since": since,
    }
    candidate = AlertCandidate(**dict.fromkeys(AlertCandidate.model_fields) | facts)
    assert candidate.needs_alert(since + timedelta(hours=hours)) == needs_alert
