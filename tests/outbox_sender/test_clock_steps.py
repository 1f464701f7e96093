"""Postgres's clock is stepped. The tests shift the stored times, or give a watcher a clock of their own."""

from datetime import timedelta

import pytest

from floorline_runtime.clock_steps import DeadlineClock, postgres_clock
from floorline_runtime.workers import Workers
from outbox_sender.entries.statements import SHIFT_DEADLINES
from tests.outbox_sender.plant import move, scrap

_SHIFT_STORED = """
UPDATE entries SET due_at = due_at + $2, deadline = deadline + $2, updated_at = updated_at + $2
WHERE company_id = $1
"""


async def test_what_was_queued_before_the_clock_went_back_is_sent_at_once(plant):
    await plant.pause()
    queued = [await plant.submit(body) for body in (scrap(), move())]
    database = await plant.site.database("outbox-sender")
    await database.execute(_SHIFT_STORED, plant.admin.company_id, timedelta(hours=1))
    await plant.resume()
    for entry in queued:
        await plant.reaches(entry, "sent")


@pytest.mark.parametrize("step", [timedelta(hours=1), timedelta(hours=-1)], ids=["forward", "back"])
async def test_two_replicas_move_the_wait_after_an_unknown_outcome_once(plant, step):
    await plant.connect(timeoutSec=60)
    plant.plex.fail("drop")
    write = await plant.send(scrap(), "unconfirmed")
    database, behind = await plant.site.database("outbox-sender"), step

    async def read_clock(db):
        reading = await postgres_clock(db)
        return reading._replace(wall=reading.wall - behind)

    read_deadline = "SELECT deadline FROM entries WHERE id = $1"
    deadline = await database.value(read_deadline, write["id"])
    # Up to here the clock was `step` behind its true time. The site's other companies are left alone.
    await database.execute(_SHIFT_STORED, plant.admin.company_id, -step)
    shift = f"{SHIFT_DEADLINES} AND id = '{write['id']}'"
    replicas = [DeadlineClock(database, Workers(), read_clock, shift) for _ in range(2)]
    for behind in (step, timedelta(0)):  # noqa: B007
        for replica in replicas:
            await replica.now()

    assert abs(await database.value(read_deadline, write["id"]) - deadline) < timedelta(seconds=10)
    assert (await plant.do("settle", write, booked=False, expect=409))["code"] == "call-may-be-under-way"
