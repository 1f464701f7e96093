"""What hooks are given, and what their answers do to a write or a move."""

from tests.outbox_sender.plant import build, move, production, scrap, status
from tests.support.waiting import until


async def test_a_patch_is_sent_and_both_hooks_get_the_whole_context(plant):
    await plant.hook("return {patch: {quantity: context.request.quantity * 2, description: 'doubled'}}")
    await plant.hook("throw new Error('after hooks cannot undo it')", when="after")
    ana = await plant.admin.user("ana", "cutter", full_name="Ana Silva")
    write = await plant.send(scrap(quantity=2, detailReasonKey=9), by=ana)

    assert plant.plex.bookings("scrap")[0]["Scrap_Quantity"] == write["request"]["quantity"] == 4
    assert "A hook changed" in write["result"]
    before, after = await plant.runs(write, 2)
    assert before["request"] == {"quantity": 2, "reason": "jam", "container": "S1", "description": None}
    assert (before["user"], before["surface"], before["siteId"]) == ("Ana Silva", "manual", "north")
    assert before["details"] == {
        "id": write["id"],
        "kind": "scrap",
        "workcenter": "cut",
        "plexCode": "CUT",
        "surface": "manual",
        "statusKey": None,
        "eventKey": None,
        "detailReasonKey": 9,
        "approved": False,
        "attempt": 1,
    }
    assert (after["event"], after["request"]["quantity"]) == ("after.shop_floor.scrap", 4)
    assert await plant.read(write) == write


async def test_a_status_can_have_only_its_description_changed(plant):
    await plant.hook("return {patch: {description: 'from a hook'}}", "status")
    await plant.hook("return {}", "status", "after")
    before, after = await plant.runs(await plant.send(status()), 2)
    assert before["request"] == {"description": None}
    assert plant.plex.bookings("status")[0]["Description"] == "from a hook"
    assert after["result"] == {
        "state": "sent",
        "resultCode": None,
        "resultMessage": "Success",
        "plexLogKey": 1,
    }


async def test_a_move_can_have_its_location_changed_and_its_after_hook_gets_the_read_back(plant):
    await plant.hook("return {patch: {location: 'B-02'}}", "container_move")
    await plant.hook("return {}", "container_move", "after")
    moved = await plant.send(move(materialRequest="MR-1"))

    before, after = await plant.runs(moved, 2)
    assert (before["request"], before["user"], before["surface"]) == ({"location": "A-01"}, "", "material")
    facts = {"id": moved["id"], "kind": "container_move", "container": "S1", "materialRequest": "MR-1"}
    assert facts.items() <= before["details"].items()
    assert after["result"] == {
        "status": "sent",
        "result": moved["result"],
        "readBack": {"matches": True, "detail": "Plex shows S1 at B-02.", "locations": {"S1": "B-02"}},
        "dataSourceId": 8176,
    }


async def test_a_stopped_write_is_final_and_does_not_hold_up_the_next(plant):
    await plant.hook("if (context.request.quantity > 500) return {veto: true, reason: 'Ask a supervisor'}")
    await plant.hook("throw new Error('broken')", "production")
    await plant.hook("return {}", when="after")
    vetoed = await plant.send(scrap(quantity=501), "stopped")
    broken = await plant.send(production(), "stopped")
    await plant.runs(await plant.send(scrap()), 2)

    assert vetoed["result"] == "Stopped by a hook: Ask a supervisor"
    assert broken["result"].startswith("Not sent to Plex: hook 2 failed, and it is required:")
    for write in (vetoed, broken):
        assert "final" in (await plant.do("retry", write, expect=409))["detail"]
    assert len(await plant.runs(vetoed)) == len(plant.plex.calls) == 1


async def test_an_advisory_failure_is_noted_and_the_write_goes_ahead(plant):
    await plant.hook("throw new Error('broken')", required=False)
    result = (await plant.send(scrap()))["result"]
    assert result.startswith("Sent to Plex (transaction 1). Hook 1 failed (")
    assert result.endswith("; it is advisory, so this went ahead.")


async def test_a_patch_is_saved_and_checked_again(plant):
    await plant.hook("return {patch: {quantity: 0}}")
    write = await plant.send(scrap(), "refused")
    assert write["result"] == (
        "Refused: it is not valid. request.quantity: Input should be greater than 0. A hook changed quantity."
    )
    assert (write["request"]["quantity"], len(plant.plex.calls)) == (0, 0)


async def test_a_failed_write_waits_for_a_retry_whose_hooks_start_from_what_was_submitted(plant):
    await plant.hook("return {patch: {quantity: context.request.quantity + 1}}")
    plant.plex.fail("refuse")
    write = await plant.send(scrap(quantity=1), "failed")
    assert write["result"] == "Failed: Plex said no: The job is on hold. A hook changed quantity."
    await plant.send(production())
    assert len(plant.calls("scrap")) == 1

    await plant.do("retry", write)
    await plant.reaches(write, "sent", attempt=2)
    seen = [(run["details"]["attempt"], run["request"]["quantity"]) for run in await plant.runs(write, 2)]
    assert seen == [(1, 1), (2, 1)]
    assert plant.plex.bookings("scrap")[0]["Scrap_Quantity"] == 2


async def test_hooks_wait_for_approval_and_cannot_change_what_was_approved(plant):
    await plant.workcenter(approve=["scrap"])
    hook = await plant.hook("return {patch: {quantity: 9}}", required=False)
    first, second, third = [await plant.submit(scrap(serial)) for serial in ("S1", "S2", "S3")]
    assert first["state"] == "awaiting_approval"
    await plant.send(production())
    assert await plant.runs(first) == []

    await plant.do("approve", first)
    assert (await plant.reaches(first, "sent"))["request"]["quantity"] == 1
    [context] = await plant.runs(first, 1)
    assert (context["request"]["quantity"], context["details"]["approved"]) == (1, True)

    await plant.admin.hooks.patch(f"/api/hooks/{hook['id']}", {"required": True})
    await plant.do("approve", second)
    await plant.reaches(second, "stopped")

    assert (await plant.do("decline", third, note="Recount"))["result"] == "Declined by admin. Recount"
    for action in ("approve", "decline", "retry"):
        await plant.do(action, third, expect=409)
    assert [inputs["Scrap_Quantity"] for inputs in plant.plex.bookings("scrap")] == [1]


async def test_a_build_can_be_stopped_but_not_changed_and_the_history_says_so(plant):
    await plant.hook("return {patch: {location: 'B-02'}}", "master_unit_build")
    await plant.hook("return {veto: true}", "container_move")
    built = await plant.send(build("S1", materialRequest="MR/1"), "stopped")
    moved = await plant.send(move(transportOrder="TO-1"), "stopped")

    [stopped, _queued] = await plant.api.items("/api/material-requests/MR/1/history")
    assert stopped["entryId"] == built["id"]
    assert "failed, and it is required" in stopped["result"]
    [stopped, _queued] = await plant.api.items("/api/transport-orders/TO-1/history")
    assert (stopped["entryId"], stopped["result"]) == (
        moved["id"],
        "Stopped by a hook: the hook gave no reason.",
    )


async def test_a_set_up_that_changes_while_hooks_run_applies_and_the_hooks_run_once(plant):
    await plant.hook("return {patch: {quantity: context.request.quantity + 1}}", "production")
    await plant.connect(concurrency=1)
    await plant.workcenter("bond")
    plant.plex.fail("stall")
    await plant.submit(scrap(workcenter="bond"))
    await until(lambda: plant.plex.calls)
    write = await plant.submit(production(1))
    await plant.runs(write, 1)

    await plant.workcenter(active=False)
    plant.plex.end_stalls()
    refused = await plant.reaches(write, "refused", brokenRule="active")
    assert (refused["request"]["quantity"], len(await plant.runs(write))) == (2, 1)
