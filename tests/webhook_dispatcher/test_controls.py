"""What an integrator can do to a webhook and its queue."""

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from floorline_contracts.base import now
from tests.webhook_dispatcher.plant import AN_HOUR, Plant, event
from webhook_dispatcher.queues.store import BATCH


async def stuck_on_the_first(plant, *ids):
    webhook = await plant.webhook(retryDelaySec=AN_HOUR)
    plant.receiver.answer_next("/a", 500)
    await plant.post_ids(*ids)
    await plant.api.when(webhook["at"], status="failing")
    return webhook


def outcomes(log):
    return [(entry["eventId"], entry["outcome"]) for entry in log]


async def test_events_queue_during_a_pause(plant):
    webhook, witness = await plant.webhook(), await plant.webhook("/witness")
    await plant.post_ids(1)
    await plant.drained(webhook)

    await plant.api.post(f"{webhook['at']}/pause")
    await plant.post_ids(2, 3)
    await plant.drained(witness)

    assert plant.ids() == ["1"]
    assert [each["eventId"] for each in await plant.api.items(f"{webhook['at']}/queue", limit=1)] == [
        "2",
        "3",
    ]
    await plant.api.post(f"{webhook['at']}/retry", expect=409)
    await plant.api.post(f"{webhook['at']}/resume")
    await plant.drained(webhook)
    assert plant.ids() == ["1", "2", "3"]


async def test_retry_now(plant):
    webhook = await stuck_on_the_first(plant, 1, 2)

    await plant.api.post(f"{webhook['at']}/retry")

    await plant.drained(webhook)
    assert plant.ids() == ["1", "1", "2"]


async def test_a_retry_that_was_stored_before_the_clock_went_back_waits_no_longer_for_it(plant):
    webhook = await stuck_on_the_first(plant, 1)
    [message] = await plant.api.items(f"{webhook['at']}/queue")
    db = await plant.admin.site.database("webhook-dispatcher")
    await db.execute("UPDATE attempts SET at = now() + interval '1 d' WHERE message_id = $1", message["id"])
    await db.execute("UPDATE messages SET due_at = now() + interval '1 d 1 s' WHERE id = $1", message["id"])
    # A change to the webhook makes its queue be read again, as a restart does. This one keeps the wait.
    await db.execute("UPDATE messages SET tried_revision = 2 ^ 62 WHERE id = $1", message["id"])
    await plant.api.post(f"{webhook['at']}/retry")

    await plant.drained(webhook)
    assert plant.ids() == ["1", "1"]


async def test_skip_the_head(plant):
    webhook = await stuck_on_the_first(plant, 1, 2)

    skipped = await plant.api.post(f"{webhook['at']}/skip")

    assert (skipped["endedBy"], skipped["attempts"][0]["status"]) == ("admin", 500)
    await plant.api.post(f"{webhook['at']}/skip", {"messageId": skipped["id"]}, expect=409)
    assert outcomes(await plant.drained(webhook)) == [("1", "skipped"), ("2", "delivered")]


async def test_purge_and_removal_leave_the_messages_in_the_log(plant):
    webhook = await stuck_on_the_first(plant, 1, 2)

    assert await plant.api.post(f"{webhook['at']}/purge") == {"count": 2}
    await plant.post_ids(3)
    await plant.drained(webhook)
    await plant.api.post(f"{webhook['at']}/pause")
    await plant.post_ids(4)
    await plant.api.delete(webhook["at"])

    await plant.api.get(webhook["at"], expect=404)
    log = await plant.api.items("/api/log", webhookId=webhook["id"])
    assert outcomes(log[::-1]) == [("1", "purged"), ("2", "purged"), ("3", "delivered"), ("4", "purged")]
    assert plant.ids() == ["1", "3"]


async def test_a_queue_longer_than_a_batch_is_purged_whole(plant):
    webhook = await plant.webhook()
    await plant.api.post(f"{webhook['at']}/pause")
    for _ in range(BATCH // 1000 + 1):
        await plant.post([event()] * 1000)

    assert await plant.api.post(f"{webhook['at']}/purge") == {"count": BATCH + 1000}
    assert (await plant.api.get(webhook["at"]))["backlog"] == 0


async def test_a_fixed_url_and_headers_apply_at_once_to_what_is_queued(plant):
    webhook = await stuck_on_the_first(plant, 1, 2)

    await plant.api.patch(webhook["at"], {"url": f"{plant.receiver.url}/b", "headers": {"X-Key": "new"}})

    assert [delivery.headers["X-Key"] for delivery in await plant.got(2, "/b")] == ["new", "new"]
    assert (plant.ids("/a"), plant.ids("/b")) == (["1"], ["1", "2"])


async def test_failures_since_a_time_are_replayed_once_and_in_order(plant):
    webhook = await plant.webhook(maxAttempts=1)
    plant.receiver.answer_next("/a", 500, 500, 200, 500)
    await plant.post_ids(1)
    await plant.drained(webhook)
    since = {"since": now()}
    await plant.post_ids(2, 3, 4)
    await plant.drained(webhook)

    assert await plant.api.post(f"{webhook['at']}/replay", since) == {"count": 2}
    assert await plant.api.post(f"{webhook['at']}/replay", since) == {"count": 0}

    await plant.drained(webhook)
    assert plant.ids() == ["1", "2", "3", "4", "2", "4"]
    failures = await plant.api.items(f"{webhook['at']}/log", outcome="given_up")
    assert [bool(entry["replayedAt"]) for entry in failures] == [True, True, False]


async def test_a_test_passes_the_pause_and_cannot_be_taken_for_a_real_event(plant):
    webhook = await plant.webhook(rules=[{"variable": "never", "comparer": "=", "value": 1}])
    await plant.api.post(f"{webhook['at']}/pause")
    plant.receiver.answer_next("/a", 401)

    refused = await plant.api.post(f"{webhook['at']}/test")
    taken = await plant.api.post(f"{webhook['at']}/test", {"type": "write.sent"})

    assert (refused["attempts"][0]["status"], taken["outcome"]) == (401, "delivered")
    first, second = plant.receiver.at("/a")
    assert (first.json()["type"], second.json()["type"]) == ("webhook.test", "write.sent")
    assert second.headers["webhook-test"] == "true"
    assert first.is_signed_with(webhook["secret"])
    assert await plant.api.items("/api/events") == []
    await plant.api.post(f"/api/log/{refused['id']}/replay", expect=409)


async def test_both_secrets_sign_during_a_rotation_and_then_only_the_new(plant):
    webhook = await plant.webhook()
    second = await plant.api.post(f"{webhook['at']}/rotate-secret")
    await plant.post_ids(1)
    await plant.drained(webhook)
    third = await plant.api.post(f"{webhook['at']}/rotate-secret", {"overlap": None})
    await plant.post_ids(2)

    def verify(delivery, holder):
        return Webhook(holder["secret"]).verify(delivery.body, dict(delivery.headers))

    during, after = await plant.got(2)
    assert verify(during, webhook) == verify(during, second)
    assert verify(after, third)["id"] == "2"
    for retired in (webhook, second):
        with pytest.raises(WebhookVerificationError):
            verify(after, retired)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"headers": {"X-A": "a\r\nX: 1"}}, "one line"),
        ({"headers": {"X A": "a"}}, "not a header's name"),
        ({"headers": {"Content-Length": "1"}}, "sets Content-Length itself"),
        ({"headers": {"webhook-signature": "v1,x"}}, "sets webhook-signature itself"),
        ({"url": "planning/hook"}, "url: must be an address"),
        ({"events": ["write.snt"]}, 'Did you mean "write.sent"'),
        ({"events": []}, "events"),
        ({"name": None}, "name"),
        ({"rules": [{"variable": "a", "comparer": "in", "value": "1,2"}]}, "rules[0].value: must be a list"),
        ({"rules": [{"variable": "a", "comparer": "=", "value": [1]}]}, "use `in`"),
        ({"rules": [{"variable": "{{a}}", "comparer": "=", "value": 1}]}, "not a variable"),
        ({"payload": {"formatter": "xml", "template": "<{{a}}/>"}}, "payload.template: a variable stands"),
        ({"timeoutSec": 0}, "timeoutSec"),
        ({"tls": {"ca": "not PEM"}}, "tls.ca: must be PEM"),
        ({"oauth": {"tokenUrl": "nowhere", "clientId": "a", "clientSecret": "b"}}, "oauth.tokenUrl"),
        ({"oauth": {}}, "oauth.tokenUrl"),
        ({"secret": "whsec_mine"}, "secret: is not a known field"),
    ],
)
async def test_a_mistake_is_refused_when_adding_and_when_changing(plant, settings, cause):
    webhook = await plant.webhook()

    added = await plant.api.post("/api/webhooks", plant.settings(**settings), expect=422)
    changed = await plant.api.patch(webhook["at"], settings, expect=422)

    assert cause in added["detail"]
    assert cause in changed["detail"]


async def test_who_may_do_what(plant, shared_site):
    webhook = await plant.webhook()
    await plant.api.put("/api/entities/order/1", {})
    await plant.post_ids(1)
    [entry] = await plant.drained(webhook)
    quality = (await plant.admin.user("quinn", "quality")).webhooks
    stranger = Plant(await shared_site.company(), plant.receiver)
    logs = [f"{webhook['at']}/log", f"/api/log/{entry['id']}", f"/api/log/{entry['id']}/attempts"]
    actions = ("pause", "resume", "retry", "skip", "purge", "test", "rotate-secret")
    others = [
        *(("GET", path) for path in (webhook["at"], f"{webhook['at']}/queue", "/api/events/1")),
        *(("POST", f"{webhook['at']}/{action}") for action in actions),
        ("POST", f"/api/log/{entry['id']}/replay"),
        ("PATCH", webhook["at"]),
        ("DELETE", webhook["at"]),
        ("DELETE", "/api/entities/order/1"),
    ]

    for path in logs:
        await quality.get(path)
        await stranger.api.get(path, expect=404)
    for method, path in others:
        await quality.call(method, path, expect=403)
        await stranger.api.call(method, path, expect=404)
    assert await stranger.api.items("/api/log") == []
    assert not (await stranger.post(event(1)))["repeated"]
    assert len(await plant.drained(webhook)) == 1
