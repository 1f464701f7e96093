"""The sender is killed, frozen, stopped and restored in the middle of its work."""

import asyncio

import pytest

from floorline_runtime.identity.installation import mark_restored
from tests.outbox_sender.plant import Plant, move, path, production, scrap
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def started(module_site):
    await asyncio.gather(
        module_site.start("outbox-sender", lease_timeout_sec=2),
        module_site.start("hook-runner", "escalations-api"),
    )


@pytest.fixture
async def sender(module_site, started):
    return module_site.replicas["outbox-sender"][0]


@pytest.fixture
async def plant(module_site, started):
    async with Plant(module_site) as plant:
        yield plant


async def in_flight(plant, body, fault):
    calls = len(plant.plex.calls)
    plant.plex.fail(fault)
    entry = await plant.submit(body)
    await until(lambda: len(plant.plex.calls) > calls)
    return entry


async def test_a_kill_leaves_a_call_unconfirmed_and_not_booked_cannot_be_said_before_its_deadline(
    plant, sender
):
    await plant.connect(timeoutSec=60)
    write = await in_flight(plant, scrap(), "stall-after")
    following = await plant.submit(production())
    await sender.kill()
    await sender.start()

    await plant.reaches(write, "unconfirmed")
    assert (await plant.do("settle", write, booked=False, expect=409))["code"] == "call-may-be-under-way"
    await plant.answer(await plant.row("write-unconfirmed"), booked=False)
    row = await plant.row("write-unconfirmed")
    assert "too early" in row["description"]
    assert (await plant.read(following))["state"] == "queued"

    await plant.answer(row, booked=True)
    await plant.reaches(following, "sent")
    assert [call.source for call in plant.plex.calls] == ["scrap", "production"]


async def test_a_frozen_sender_is_replaced_and_its_late_result_is_recorded(plant, sender):
    await plant.connect(timeoutSec=60)
    write = await in_flight(plant, scrap(), "stall")
    [successor] = await plant.site.start("outbox-sender")
    sender.freeze()
    following = await plant.submit(production())
    await plant.row("write-unconfirmed")

    plant.plex.end_stalls()
    sender.thaw()
    await plant.reaches(write, "sent", transactionNo="1")
    await plant.reaches(following, "sent")
    await plant.row("write-unconfirmed", "resolved")
    assert [call.source for call in plant.plex.calls] == ["scrap", "production"]
    await successor.stop()


async def test_a_late_refusal_of_what_was_settled_as_booked_raises_a_conflict(plant, sender):
    await plant.connect(timeoutSec=60)
    plant.plex.state.strict = True  # so it refuses S1, once the stall is over
    write = await in_flight(plant, scrap(correlationId="route-1"), "stall")
    [successor] = await plant.site.start("outbox-sender")
    sender.freeze()
    await plant.answer(await plant.row("write-unconfirmed"), booked=True)

    async def is_settled():
        return (await plant.api.get(path(write), replica=successor))["state"] == "sent"

    await until(is_settled)
    plant.plex.end_stalls()
    sender.thaw()
    row = await plant.row("plex-conflict")
    assert (row["role"], row["correlationId"], row["metadata"]["writeId"]) == (
        "admin",
        "route-1",
        write["id"],
    )
    assert row["description"].startswith("Correct this in Plex: scrap of 1 from S1 on cut")
    assert "turned out to have booked nothing" in (await plant.reaches(write, "sent"))["result"]
    assert (len(plant.plex.calls), len(plant.plex.ledger)) == (1, 0)
    await successor.stop()


async def test_an_outcome_is_kept_until_postgres_is_back(plant, sender):
    write = await in_flight(plant, scrap(), "stall")
    database = await plant.site.database("outbox-sender")
    async with database.transaction() as tx:
        await tx.execute("SELECT FROM entries WHERE id = $1 FOR UPDATE", write["id"])
        plant.plex.end_stalls()
        await until(
            lambda: database.rows(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = current_database() AND wait_event_type = 'Lock'"
            )
        )
    await plant.reaches(write, "sent", transactionNo="1")


async def test_a_stop_waits_for_the_call_in_hand_and_starts_no_other(plant, sender):
    write = await in_flight(plant, scrap(), "stall")
    following = await plant.submit(production())
    stopping = asyncio.create_task(sender.stop())

    async def has_closed_its_port():
        return not await sender.is_ready()

    await until(has_closed_its_port)
    plant.plex.end_stalls()
    await stopping
    assert len(plant.plex.calls) == 1

    await sender.start()
    await plant.reaches(following, "sent")
    assert (await plant.read(write))["state"] == "sent"


async def test_restarts_of_hook_runner_and_of_the_waiting_sender_cost_no_retry_and_skip_no_hook(
    plant, sender
):
    await plant.hook("return {patch: {quantity: 7}}")
    hook_runner = plant.site.replica("hook-runner")
    await hook_runner.kill()
    write = await plant.submit(scrap())
    await sender.stop()
    await asyncio.gather(sender.start(), hook_runner.start())
    await plant.reaches(write, "sent", attempt=1)
    assert plant.plex.bookings("scrap")[0]["Scrap_Quantity"] == 7


async def test_an_after_hook_runs_though_both_services_die_before_it_is_queued(plant, sender):
    await plant.hook("return {}", when="after")
    write = await in_flight(plant, scrap(), "stall")
    hook_runner = plant.site.replica("hook-runner")
    await hook_runner.kill()
    plant.plex.end_stalls()
    await plant.reaches(write, "sent")
    await sender.kill()
    await plant.site.delete_queues()

    await asyncio.gather(sender.start(), hook_runner.start())
    [after] = await plant.runs(write, 1)
    assert after["result"]["state"] == "sent"


async def test_an_after_hook_that_cannot_be_queued_is_noted_and_runs_when_requeued(plant):
    await plant.hook("return {}", "production", "after")
    await plant.hook("return {}", when="after")
    database = await plant.site.database("hook-runner")
    ours = plant.admin.company_id
    await database.execute(f"ALTER TABLE after_jobs ADD CONSTRAINT broken CHECK (company_id <> '{ours}')")
    write = await plant.submit(scrap())
    await plant.reaches(
        write,
        "sent",
        result="Sent to Plex (transaction 1)."
        " After hook 2 could not be queued, and was set aside for an admin to requeue.",
    )
    await plant.row("parked-event")
    assert await plant.runs(write) == []

    await database.execute("ALTER TABLE after_jobs DROP CONSTRAINT broken")
    [parked] = await plant.admin.hooks.items("/api/parked-events")
    await plant.admin.hooks.post(f"/api/parked-events/{parked['id']}/requeue", {}, expect=202)
    await plant.row("parked-event", "resolved")
    assert len(await plant.runs(write, 1)) == len(plant.plex.calls) == 1


async def test_after_a_restore_nothing_is_sent_until_an_admin_has_settled_and_resumed(plant, sender):
    moving = await in_flight(plant, move(), "stall")
    await plant.pause()
    booked_since, unsent = await plant.submit(scrap("S1")), await plant.submit(scrap("S2"))
    await sender.kill()
    database = await plant.site.database("outbox-sender")
    await database.execute("DELETE FROM pauses")  # the pause only kept the writes queued for this backup
    await mark_restored(plant.site.identity)
    await sender.start()

    await plant.row("move-unconfirmed")
    assert "A backup was restored" in (await plant.row("sender-paused"))["description"]
    assert (await plant.api.get("/api/sender"))["paused"]["afterRestore"]
    await plant.api.post("/api/writes/settle", {"ids": [booked_since["id"]], "booked": True})
    # As from a maintenance job that paused the sender earlier, and knows nothing of the restore.
    assert (await plant.api.post("/api/sender/resume", {}, expect=409))["code"] == "stale-decision"
    assert not plant.calls("scrap")

    await plant.resume()
    await plant.reaches(unsent, "sent")
    await sender.stop()
    await sender.start()
    await plant.send(scrap("S3"))
    assert [inputs["Serial_No"] for inputs in plant.calls("scrap")] == ["S2", "S3"]
    assert [(await plant.read(entry))["state"] for entry in (booked_since, moving)] == ["sent", "unconfirmed"]
