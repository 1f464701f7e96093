"""Whatever ends unsent, awaits approval or fails afterwards reaches a person, in one row for each cause."""

from floorline_contracts.lines import LineWorkcentersDeclared
from outbox_sender.entries.digests import on_lines_changed
from tests.outbox_sender.plant import move, production, scrap, status
from tests.support.waiting import until


async def shown(account, row_type, expected, key=lambda row: row["subtype"]):
    """Waits until the account's pending rows of this type have these counts, and returns them."""

    async def found():
        rows = await account.rows.items("/api/escalations", type=row_type, workable=True)
        assert {key(row): row["metadata"]["count"] for row in rows} == expected
        return [{key(row): row for row in rows}]

    return (await until(found))[0]


async def test_unsent_writes_are_gathered_by_cause_until_they_are_sent_or_dismissed(plant):
    await plant.workcenter(maxQuantity=10, approve=["scrap"])
    await plant.hook("return {veto: true}", "container_move")
    plant.plex.fail("refuse", times=3)
    failed = [await plant.send(body, "failed") for body in (status(), production(1), production(2))]
    await plant.send(production(11), "refused")
    await plant.do("decline", await plant.submit(scrap()))
    await plant.send(move(), "stopped")

    rows = await shown(plant.admin, "writes-unsent", {"failed": 3, "plant-rule": 1, "declined": 1})
    await shown(plant.admin, "moves-unsent", {"stopped": 1})
    assert "The latest is production of 2 on cut" in rows["failed"]["description"]
    assert "The job is on hold" in rows["failed"]["description"]

    await plant.api.post("/api/writes/retry", {"ids": [write["id"] for write in failed]})
    await plant.answer(rows["plant-rule"])
    await shown(plant.admin, "writes-unsent", {"declined": 1})
    await plant.send(production(12), "refused")
    await shown(plant.admin, "writes-unsent", {"declined": 1, "plant-rule": 1})


async def test_dismissing_a_row_does_not_dismiss_a_write_that_it_had_yet_to_show(plant):
    await plant.workcenter(maxQuantity=10)
    await plant.send(production(11), "refused")
    first = await plant.row("writes-unsent")
    async with (await plant.site.database("outbox-sender")).transaction() as tx:
        # The lock keeps the answer on the bus, until the second write has been added to the ended row.
        await tx.execute("SELECT FROM stream_cursors WHERE topic = 'escalations-api.alerts' FOR UPDATE")
        await plant.answer(first)
        unseen = await plant.send(production(12), "refused")
        await until(lambda: tx.value("SELECT shown_in FROM digest_items WHERE entry_id = $1", unseen["id"]))

    facets = (await plant.row("writes-unsent"))["metadata"]
    assert (facets["count"], facets["latestId"]) == (1, unseen["id"])


async def test_a_failed_after_hook_has_one_row(plant):
    await plant.hook("throw new Error('The MES is down')", when="after")
    for serial in ("S1", "S2"):
        await plant.send(scrap(serial))
    [row] = (await shown(plant.admin, "after-hook-failed", {None: 2})).values()
    assert row["description"].startswith("After hook 1 failed on 2 writes.")
    assert "The MES is down" in row["description"]


async def test_only_those_who_may_approve_a_write_have_a_row_for_it(plant):
    async def waiting_for(approver, expected):
        rows = await shown(
            approver, "writes-awaiting-approval", expected, lambda r: r["metadata"].get("lineId")
        )
        assert len(await approver.outbox.items("/api/writes", approvable=True)) == sum(expected.values())
        return rows

    await plant.workcenter(approve=["scrap"])
    places = [{"siteId": "north"}, {"siteId": "north", "lineId": "line-1"}, {"siteId": "south"}]
    site, line, other = [
        await plant.admin.user(f"a{n}", {"role": "approver", **p}) for n, p in enumerate(places)
    ]
    writes = [await plant.submit(scrap()) for _ in range(2)]
    await plant.answer((await waiting_for(site, {None: 2}))[None])
    await waiting_for(site, {None: 2})
    await waiting_for(line, {})

    declared = LineWorkcentersDeclared(
        company_id=plant.admin.company_id, site_id="north", line_id="line-1", workcenters=["cut"]
    )
    async with (await plant.site.database("outbox-sender")).transaction() as tx:
        await on_lines_changed(tx, [declared])
    for approver, expected in ((line, {"line-1": 2}), (site, {"line-1": 2}), (other, {})):
        await waiting_for(approver, expected)

    for write in writes:
        await plant.do("approve", write, actor=line)
    await waiting_for(site, {})
