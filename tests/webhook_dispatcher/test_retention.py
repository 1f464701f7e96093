import asyncio

from floorline_contracts.writes import Write, WriteSent
from tests.support.waiting import until
from tests.webhook_dispatcher.plant import DISPATCHER, Plant
from webhook_dispatcher.domain import catalog

# The events and attempts are as an earlier round left them: the entries that held on to them are gone.
OLD_DELIVERIES = """
WITH old AS (
    SELECT n::text AS id, n, now() - interval '40 days' AS at FROM generate_series(1, 102500) AS n
), e AS (
    INSERT INTO events
        (company_id, id, type, timestamp, source, correlation_id, data, linked, unwanted, created_at)
    SELECT $1, id, 'carrier.left', at, 'posted', id, '{}', '{}', false, at FROM old WHERE n > 100000
), l AS (
    INSERT INTO log (id, company_id, webhook_id, sequence, event_id, outcome, created_at, ended_at)
    SELECT id, $1, $2, n, id, 'delivered', at, at FROM old WHERE n <= 100000
)
INSERT INTO attempts (message_id, number, company_id, at, duration_ms, status, excerpt)
SELECT id, 1, $1, at, 1, 200, '' FROM old WHERE n > 100000
"""

AGES = {
    "webhooks": "answered_at",
    "events": "created_at",
    "event_bundles": "created_at",
    "messages": "created_at",
    "log": "ended_at",
    "attempts": "at",
}


async def test_two_replicas_prune_what_is_old_and_finished_while_deliveries_go_on(site, receiver):
    [first] = await site.start(DISPATCHER)
    plant, outbox = Plant(await site.company(), receiver), await site.play("outbox-sender")
    db = await site.database(DISPATCHER)

    async def pass_time(interval):
        for table, column in AGES.items():
            await db.execute(f"UPDATE {table} SET {column} = {column} - interval '{interval}'")

    async def emit(event_id):
        write = Write.model_validate(catalog.entry("write.sent").sample)
        await outbox.emit(WriteSent(id=event_id, company_id=plant.admin.company_id, data=write))
        await until(lambda: plant.api.get(f"/api/events/{event_id}"))

    broken = await plant.webhook(maxAttempts=1)
    receiver.answer_next("/a", 500, 410)
    await plant.post_ids("given-up", "undelivered")
    await plant.api.when(broken["at"], status="paused")
    await pass_time("50 days")
    rules = [{"variable": "event.id", "comparer": "in", "value": ["wanted", "new"]}]
    healthy = await plant.webhook("/b", events=["write.sent"], rules=rules)
    await plant.post({"type": "carrier.left", "data": {}, "id": "posted"})
    await emit("unwanted")
    await emit("wanted")
    await plant.drained(healthy)
    await pass_time("2 hours")
    await emit("unwanted-but-recent")
    await first.kill()
    await pass_time("23 hours")
    await db.execute(OLD_DELIVERIES, plant.admin.company_id, broken["id"])

    await asyncio.gather(first.start(), site.start(DISPATCHER))
    await emit("new")

    async def left(**counts):
        assert {table: await db.value(f"SELECT count(*) FROM {table}") for table in counts} == counts
        return True

    await plant.drained(healthy)
    await until(lambda: left(log=3, events=5, event_bundles=1, attempts=4), timeout=200)
    assert {event["id"] for event in await plant.api.items("/api/events")} == {
        *("given-up", "undelivered", "posted", "wanted", "unwanted-but-recent", "new")
    }
    await plant.api.post(f"{broken['at']}/resume")
    log = await plant.drained(broken)
    assert [(entry["eventId"], entry["attemptCount"]) for entry in log] == [
        ("given-up", 1),
        ("undelivered", 2),
    ]
