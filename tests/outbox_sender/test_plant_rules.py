from tests.outbox_sender.plant import path, production, scrap, status


async def test_an_operator_must_be_clocked_in_which_is_checked_after_the_hooks(plant):
    await plant.workcenter(requireOperator=True)
    await plant.hook("return {}")
    write = await plant.send(scrap(), "refused")
    assert write["result"] == "Refused by a plant rule: no operator is clocked in at cut."
    assert len(await plant.runs(write, 1)) == 1

    plant.plex.state.operators[101] = ["Ana"]
    await plant.do("retry", write)
    await plant.reaches(write, "sent", brokenRule=None)


async def test_the_limit_applies_to_the_patched_quantity(plant):
    await plant.workcenter(maxQuantity=10)
    await plant.hook("return {patch: {quantity: context.request.quantity * 2}}")
    await plant.send(scrap(quantity=5))
    write = await plant.send(scrap(quantity=6), "refused")
    assert write["result"].startswith("Refused by a plant rule: 12 is over cut's limit of 10.")


async def test_a_retry_waives_only_the_rules_it_names_and_on_the_record(plant):
    await plant.workcenter(active=False, requireOperator=True, maxQuantity=1)
    write = await plant.submit(production(2))
    waived = []
    for rule in ("active", "quantity", "operator"):
        await plant.reaches(write, "refused", brokenRule=rule)
        waived.append(rule)
        await plant.do("retry", write, waive=waived, note="Night backlog")

    assert "admin waived the plant rule on operator." in (await plant.reaches(write, "sent"))["result"]
    assert "Night backlog" in (await plant.api.items(f"{path(write)}/history"))[1]["result"]
    latest, *_ = await plant.api.items("/api/audit", action="plant-rule.waived")
    assert latest["changes"] == {write["id"]: ["active", "operator", "quantity"]}
    await plant.send(production(2), "refused")


async def test_when_plex_cannot_say_who_is_clocked_in_nobody_is_assumed(plant):
    await plant.workcenter(requireOperator=True)
    plant.plex.state.operators[101] = ["Ana"]
    plant.plex.fail("500", source="operators")
    await plant.send(scrap())

    plant.plex.fail("403", source="operators")
    assert "could not say who is clocked in: HTTP 403" in (await plant.send(scrap(), "not_sent"))["result"]
    await plant.connect(dataSources={"operators": {"outputs": {"Crew": "operators"}}})
    assert "dataSources.operators.outputs" in (await plant.send(scrap(), "not_sent"))["result"]


async def test_an_old_status_is_refused_once_a_newer_one_has_been_sent(plant):
    plant.plex.fail("refuse")
    old = await plant.send(status(1), "failed")
    new = await plant.send(status(2))
    await plant.do("retry", old, waive=["active", "operator", "quantity"])
    assert new["id"] in (await plant.reaches(old, "refused"))["result"]
    assert [inputs["Workcenter_Status_Key"] for inputs in plant.plex.bookings("status")] == [2]


async def test_approval_and_removal_apply_to_writes_that_are_already_queued(plant):
    await plant.workcenter("bond")
    await plant.pause()
    guarded, homeless = await plant.submit(scrap()), await plant.submit(scrap(workcenter="bond"))
    await plant.workcenter(approve=["scrap"])
    await plant.api.delete("/api/workcenters/bond")
    await plant.resume()
    await plant.reaches(guarded, "awaiting_approval")
    assert "no workcenter bond" in (await plant.reaches(homeless, "refused"))["result"]
    await plant.api.get("/api/workcenters/bond", expect=404)


async def test_many_are_retried_at_once_in_the_order_submitted(plant):
    plant.plex.fail("400", times=3)
    failed = [await plant.send(production(quantity), "failed") for quantity in (1, 2, 3)]
    assert "DATA_SOURCE_INPUT_FORMAT_INVALID" in failed[0]["result"]
    sent = await plant.send(scrap())

    ids = [write["id"] for write in (*reversed(failed), failed[0], sent)]
    answer = await plant.api.post("/api/writes/retry", {"ids": [*ids, "write_0"]})
    assert [write["attempt"] for write in answer["items"]] == [2, 2, 2]
    assert [skipped["code"] for skipped in answer["skipped"]] == ["wrong-state", "not-found"]
    await plant.reaches(failed[-1], "sent")
    assert [inputs["Quantity"] for inputs in plant.plex.bookings("production")] == [1, 2, 3]
