import asyncio

from tests.support.waiting import until
from tests.webhook_dispatcher.plant import DISPATCHER, Plant

OLD_DELIVERIES = """
WITH old AS (
    SELECT 'old-' || n AS id, n, now() - interval '40 days' AS at FROM generate_series(1, 100000) AS n
), e AS (
    INSERT INTO events (company_id, id, type, timestamp, source, correlation_id, data, linked, created_at)
    SELECT $1, id, 'carrier.left', at, 'posted', id, '{}', '{}', at FROM old
), l AS (
    INSERT INTO log (id, company_id, webhook_id, sequence, event_id, outcome, created_at, ended_at)
    SELECT id, $1, $2, n, id, 'delivered', at, at FROM old
)
INSERT INTO attempts (message_id, number, company_id, at, duration_ms, status, excerpt)
SELECT id, 1, $1, at, 1, 200, '' FROM old
"""

AGE = {
    "webhooks": "answered_at = answered_at - interval '50 days'",
    "events": "created_at = created_at - interval '50 days'",
    "messages": "created_at = created_at - interval '50 days'",
    "log": "ended_at = ended_at - interval '50 days'",
    "attempts": "at = at - interval '50 days'",
}


async def test_two_replicas_prune_what_is_old_and_finished_while_deliveries_go_on(site, receiver):
    [first] = await site.start(DISPATCHER)
    plant = Plant(await site.company(), receiver)
    webhook = await plant.webhook(maxAttempts=1)
    receiver.answer_next("/a", 500, 410)
    await plant.post_ids("given-up", "undelivered")
    await plant.api.when(webhook["at"], status="paused")
    await first.stop()
    db = await site.database(DISPATCHER)
    for table, older in AGE.items():
        await db.execute(f"UPDATE {table} SET {older}")
    await db.execute(OLD_DELIVERIES, plant.admin.company_id, webhook["id"])

    await asyncio.gather(first.start(), site.start(DISPATCHER))
    healthy = await plant.webhook("/b", events=["operator.login"])
    await plant.post({"type": "operator.login", "data": {}, "id": "new"})

    async def left(**counts):
        return counts == {table: await db.value(f"SELECT count(*) FROM {table}") for table in counts}

    await plant.drained(healthy)
    await until(lambda: left(log=2), timeout=200)
    await first.stop()
    await first.start()  # brings on the next round, for what the old entries were holding on to
    await until(lambda: left(log=2, events=3, attempts=3), timeout=200)
    await plant.api.post(f"{webhook['at']}/resume")
    log = await plant.drained(webhook)
    assert [(entry["eventId"], entry["attemptCount"]) for entry in log] == [
        ("given-up", 1),
        ("undelivered", 2),
    ]
