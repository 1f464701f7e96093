"""A write that may have reached Plex is never repeated until a person has settled it."""

from decimal import Decimal

import pytest

from tests.outbox_sender.plant import production, scrap


@pytest.mark.parametrize("fault", ["stall-after", "drop-after", "500-after", "not-json-after"])
async def test_it_is_unconfirmed_raises_a_row_and_does_not_hold_up_the_next(plant, fault):
    await plant.send(production())  # leaves a connection open, on which a client might repeat a POST
    await plant.connect(timeoutSec=1 if fault == "stall-after" else 20)
    plant.plex.fail(fault)
    write = await plant.send(scrap(quantity=Decimal("2.5"), correlationId="route-1"), "unconfirmed")
    await plant.connect()
    await plant.send(production())

    row = await plant.row("write-unconfirmed")
    assert (row["role"], row["correlationId"], row["metadata"]["writeId"]) == (
        "admin",
        "route-1",
        write["id"],
    )
    assert "scrap of 2.5 from S1 on cut" in row["description"]
    assert "settle it first" in (await plant.do("retry", write, expect=409))["detail"]
    assert len(plant.calls("scrap")) == 1


async def test_settled_as_booked_it_is_sent_with_its_after_hooks_and_its_row_closes(plant):
    await plant.hook("return {}", when="after")
    plant.plex.fail("500-after")
    write = await plant.send(scrap(), "unconfirmed")
    assert write["transactionNo"]
    assert await plant.runs(write) == []

    assert (await plant.do("settle", write, booked=True))["state"] == "sent"
    [after] = await plant.runs(write, 1)
    assert after["result"]["state"] == "sent"
    assert (await plant.row("write-unconfirmed", "resolved"))["resolvedBy"] == "admin"
    await plant.do("settle", write, booked=False, expect=409)
    assert len(plant.plex.calls) == 1


async def test_settled_from_its_row_as_not_booked_it_can_be_retried(plant):
    plant.plex.fail("500", times=2)
    write = await plant.send(scrap(), "unconfirmed")
    await plant.answer(await plant.row("write-unconfirmed"), booked=False, note="Not in the log")
    settled = await plant.reaches(write, "not_sent")
    assert settled["result"] == "Not sent: admin found that it is not in Plex. Not in the log"

    await plant.do("retry", write)
    await plant.answer(await plant.row("write-unconfirmed"), booked=True)
    await plant.reaches(write, "sent", attempt=2)


async def test_not_booked_cannot_be_said_while_plex_may_still_be_at_work(plant):
    await plant.connect(timeoutSec=60)
    plant.plex.fail("drop")
    write = await plant.send(scrap(), "unconfirmed")
    assert (await plant.do("settle", write, booked=False, expect=409))["code"] == "call-may-be-under-way"
    assert "Plex may still book it until" in (await plant.row("write-unconfirmed"))["description"]

    database = await plant.site.database("outbox-sender")
    await database.execute(
        "UPDATE entries SET deadline = deadline - interval '60 s' WHERE id = $1", write["id"]
    )
    assert (await plant.do("settle", write, booked=False))["state"] == "not_sent"


async def test_a_row_that_ends_without_an_answer_is_raised_again_and_a_forged_one_settles_nothing(plant):
    plant.plex.fail("drop")
    write = await plant.send(scrap(), "unconfirmed")
    first = await plant.row("write-unconfirmed")
    lookalike = {name: first[name] for name in ("role", "type", "metadata")}
    await plant.answer(await plant.admin.rows.post("/api/escalations", lookalike), booked=True)
    await plant.admin.rows.post(f"/api/escalations/{first['id']}/cancel", {})

    assert "ended without an answer" in (await plant.row("write-unconfirmed"))["description"]
    assert (await plant.read(write))["state"] == "unconfirmed"


async def test_only_what_is_unconfirmed_can_be_settled(plant):
    await plant.pause()
    await plant.do("settle", await plant.submit(scrap()), booked=True, expect=409)


async def test_a_gateway_that_answers_503_to_everything_does_not_turn_the_backlog_unconfirmed(plant):
    await plant.pause()
    writes = [await plant.submit(production(quantity)) for quantity in range(1, 9)]
    plant.plex.maintenance = True
    await plant.resume()
    await plant.row("plex-unreachable")

    plant.plex.maintenance = False
    await plant.reaches(writes[-1], "sent")
    assert [inputs["Quantity"] for inputs in plant.plex.bookings("production")] == [4, 5, 6, 7, 8]
    assert len(await plant.api.items("/api/writes", state="unconfirmed")) == 3
