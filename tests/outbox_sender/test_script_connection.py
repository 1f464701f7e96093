"""An ERP other than Plex, booked through a script that the real hook-runner runs."""

import pytest

from tests.outbox_sender.plant import move, production, scrap, status
from tests.outbox_sender.script_erp import RestErp
from tests.support.waiting import until


@pytest.fixture
async def erp(plant):
    async with RestErp() as erp:
        await plant.api.delete("/api/plex")
        await connect(plant, erp)
        await plant.api.put("/api/workcenters/cut", {"siteId": "north"})
        yield erp


async def connect(plant, erp, settings=None, **functions):
    script_id = await erp.save_script(plant.admin, **functions)
    return await plant.api.put("/api/erp-script", {"name": "Odoo", "scriptId": script_id, **(settings or {})})


async def skip_the_wait(plant, entry, attempt=1):
    """Moves an unconfirmed entry's deadline to now, and wakes its lane."""
    await plant.reaches(entry, "unconfirmed", attempt=attempt)
    database = await plant.site.database("outbox-sender")
    await database.execute(
        "UPDATE entries SET deadline = now(), due_at = now(), version = version + 1"
        " WHERE id = $1 AND state = 'unconfirmed' AND due_at IS NOT NULL",
        entry["id"],
    )
    await plant.api.post("/api/erp-script/check", {})


async def test_writes_and_moves_are_booked_with_hooks_approval_and_the_erps_name(plant, erp):
    await plant.hook("return {patch: {quantity: context.request.quantity * 10}}", "production")
    await plant.api.put("/api/workcenters/cut", {"siteId": "north", "approve": ["scrap"]})
    waiting = await plant.send(scrap(), "awaiting_approval")
    made = await plant.send(production(3))
    assert made["result"].startswith("Sent to Odoo (transaction R1). It made the container LOT-1.")
    await plant.do("approve", waiting)
    assert (await plant.reaches(waiting, "sent"))["serialNo"] is None
    await plant.send(move())
    assert [request.get("quantity") or request["location"] for _, request in erp.ledger] == [30, 1, "A-01"]

    assert (await plant.send(status(), "failed"))["result"] == "Failed: Odoo said no: it keeps no statuses."
    assert "turned down by Odoo" in (await plant.row("writes-unsent"))["description"]
    assert "already in Odoo" in (await plant.do("retry", made, expect=409))["detail"]
    await plant.hook("throw new Error('broken')", required=True)
    await plant.api.put("/api/workcenters/cut", {"siteId": "north"})
    assert (await plant.send(scrap(), "stopped"))["result"].startswith("Not sent to Odoo: hook")
    await plant.pause()
    assert "Nothing is being sent to Odoo" in (await plant.row("sender-paused"))["description"]


async def test_find_settles_unknown_outcomes_in_order_and_wakes_nobody(plant, erp):
    await plant.hook("return {patch: {quantity: context.request.quantity * 10}}", "production")
    erp.faults.extend(["drop-after", "drop"])
    found, lost, last = [await plant.submit(production(quantity)) for quantity in (1, 2, 3)]
    settled = await plant.reaches(found, "sent", attempt=1, serialNo="LOT-1", transactionNo="R1")
    assert "a look-up found the booking" in settled["result"]

    # An early "not found" starts no new attempt.
    await until(
        lambda: plant.admin.hooks.items("/api/executions", ref=f"write:{lost['id']}", outcome="not_found")
    )
    assert [(await plant.read(write))["state"] for write in (lost, last)] == ["unconfirmed", "queued"]
    await skip_the_wait(plant, lost)
    await plant.reaches(lost, "sent", attempt=2)
    await plant.reaches(last, "sent")
    assert [request["quantity"] for _, request in erp.ledger] == [10, 20, 30]
    assert await plant.admin.rows.items("/api/escalations") == []


async def test_without_find_a_person_is_asked_before_the_wait_is_over(plant, erp):
    await connect(plant, erp, {"timeoutSec": 60}, find=None)
    erp.faults.append("drop-after")
    write = await plant.submit(scrap())
    row = await plant.row("write-unconfirmed")
    assert "Look in Odoo" in row["description"]
    assert "Odoo may still book it until" in row["description"]
    await plant.send(production())
    await plant.answer(row, booked=True)
    assert "found it in Odoo" in (await plant.reaches(write, "sent"))["result"]
    assert len(erp.ledger) == 2


async def test_another_script_is_not_asked_about_a_booking_that_it_did_not_make(plant, erp):
    erp.faults.append("drop")
    write = await plant.send(scrap(), "unconfirmed")
    await connect(plant, erp, find="return {outcome: 'not_found'}")
    await skip_the_wait(plant, write)
    await plant.row("write-unconfirmed")
    assert erp.ledger == []


async def test_an_erp_that_goes_away_during_a_look_up_is_an_outage_and_is_asked_again(plant, erp):
    erp.faults.append("drop-after")
    erp.drops_finds = True
    await connect(plant, erp, check=None)
    write = await plant.submit(scrap())
    await skip_the_wait(plant, write)
    assert "Nothing is getting through to Odoo" in (await plant.row("plex-unreachable"))["description"]
    erp.drops_finds = False
    await plant.reaches(write, "sent", attempt=1)
    assert await plant.rows("write-unconfirmed") == []


@pytest.mark.parametrize("functions", [{}, {"check": None}], ids=["with check", "without check"])
async def test_rejected_credentials_are_tried_once(plant, erp, functions):
    if functions:
        await connect(plant, erp, **functions)
    await plant.pause()
    writes = [await plant.submit(move(f"S{number}")) for number in range(6)]
    erp.rejects = True
    await plant.resume()
    assert (await plant.row("plex-unreachable"))["subtype"] == "credentials"
    assert not (await plant.api.post("/api/erp-script/check", {"afterSave": True}))["ok"]
    assert erp.rejections == 1

    erp.rejects = False
    assert (await plant.api.post("/api/erp-script/check", {}))["ok"]
    for write in writes:
        await plant.reaches(write, "sent", attempt=1)
    await plant.api.when("/api/sender", erp={"kind": "script", "name": "Odoo", "verified": True})


async def test_what_a_connection_cannot_do_is_refused_or_reported(plant):
    async with RestErp() as erp:
        body = {"name": "Odoo", "scriptId": await erp.save_script(plant.admin)}
        assert (await plant.api.put("/api/erp-script", body, expect=409))["code"] == "another-erp-connected"
        assert (
            "plexKey"
            in (await plant.api.put("/api/workcenters/new", {"siteId": "north"}, expect=422))["detail"]
        )
        await plant.workcenter(requireOperator=True)
        await plant.api.delete("/api/erp-script", expect=404)
        await plant.api.delete("/api/plex")
        bookless = await erp.save_script(plant.admin, book=None, main="return {}")
        assert (
            "book"
            in (await plant.api.put("/api/erp-script", body | {"scriptId": bookless}, expect=422))["detail"]
        )
        await plant.api.put("/api/erp-script", body)
        await plant.api.put("/api/plex", plant.plex.settings, expect=409)

        [problem] = (await plant.api.post("/api/erp-script/check", {}))["problems"]
        assert "no write is sent for cut" in problem
        write = await plant.send(scrap(), "not_sent")
        assert "Odoo could not say who is clocked in" in write["result"]
        await plant.do("retry", write, waive=["operator"])
        await plant.reaches(write, "sent")
        await plant.api.put("/api/workcenters/new", {"siteId": "north", "requireOperator": True}, expect=422)

    await plant.api.put("/api/workcenters/cut", {"siteId": "north"})
    await plant.api.delete("/api/erp-script")
    await plant.connect()
    assert "cut has no Plex key" in (await plant.send(production(), "not_sent"))["result"]
