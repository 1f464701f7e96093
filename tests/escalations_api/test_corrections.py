import asyncio

from floorline_contracts.facts import UnitRejectChanged
from tests.escalations_api.helpers import LINE_1, LINE_2, ROWS, act, keyed, park, resolve
from tests.escalations_api.tracing import film, lot, on_row, unit, used
from tests.support.waiting import until


async def work_of(account, unit_id):
    [step] = [step for step in (await unit(account, unit_id))["steps"] if step["kind"] == "work"]
    return step


async def revise(account, step, action, expect=None, **body):
    path = f"/api/trace/facts/{step['factId']}/{action}"
    return await account.rows.post(path, {"reason": "Wrong label", **body}, expect=expect)


async def clear(account, unit_id, **options):
    return await account.rows.post(
        f"/api/trace/units/{unit_id}/clear-reject", {"note": "Deburred"}, **options
    )


async def reject_changes(gateway, plant, count):
    await until(lambda: len(gateway.got(UnitRejectChanged, plant.company_id)) >= count)
    return [
        (each.unit_id, each.rejected, each.by) for each in gateway.got(UnitRejectChanged, plant.company_id)
    ]


async def test_a_correction_moves_the_unit_between_recalls_and_keeps_the_old_fact(gateway, plant, line):
    qa = await plant.user("qa", {"role": "quality", **LINE_1})
    await gateway.emit(line.worked("U1", "0042", "GLUE-1", quantity=200))
    step = await work_of(qa, "U1")

    right = {"materials": film("COIL-6", "GLUE-1"), "quantity": 137}
    corrected = await revise(qa, step, "correct", **right)
    assert await revise(qa, step, "correct", **right) == corrected == await work_of(qa, "U1")
    [correction] = corrected["corrections"]
    assert (corrected["quantity"], correction["by"], correction["reason"]) == (137, "qa", "Wrong label")
    assert correction["before"]["materials"] == film("0042", "GLUE-1")
    [recalled] = (await lot(qa, "COIL-6"))["units"]
    assert recalled["uses"][0]["at"] == step["at"]

    await park(plant, metadata={**LINE_1, "trace": [used("U1", "0042", machine="cut-01", jobId="j1")]})
    assert [(await lot(qa, name))["count"] for name in ("0042", "42", "GLUE-1")] == [0, 0, 1]


async def test_a_withdrawn_step_stays_visible_and_can_be_restored(gateway, plant, line):
    await gateway.emit(line.worked("U1", "COIL-5"))
    step = await work_of(plant, "U1")
    await revise(plant, step, "withdraw")
    withdrawn = await revise(plant, step, "withdraw")
    assert (withdrawn["withdrawn"], withdrawn["materials"]) == (True, film("COIL-5"))
    assert [each["withdrawn"] for each in (await work_of(plant, "U1"))["corrections"]] == [True]
    assert ((await lot(plant, "COIL-5"))["count"], (await unit(plant, "U1"))["lots"]) == (0, [])

    await revise(plant, step, "correct", result="ok")
    assert (await lot(plant, "COIL-5"))["count"] == 1

    await revise(plant, step, "withdraw")
    await gateway.emit(line.worked("U1", "COIL-6"))
    assert [(await lot(plant, name))["count"] for name in ("COIL-5", "COIL-6")] == [0, 1]


async def test_of_two_corrections_from_the_same_screen_one_wins(gateway, plant, line):
    await gateway.emit(line.worked("U1", "COIL-5"))
    step = await work_of(plant, "U1")
    path, seen = (
        f"/api/trace/facts/{step['factId']}/correct",
        {"reason": "Typo", "revision": step["revision"]},
    )
    answers = await asyncio.gather(
        *(plant.rows.send("POST", path, seen | {"materials": film(n)}) for n in "AB")
    )
    assert sorted(answer.status_code for answer in answers) == [200, 409]
    assert [(await lot(plant, name))["count"] for name in "AB"] == [answer.is_success for answer in answers]


async def test_only_quality_there_corrects_and_with_a_reason(gateway, plant, line):
    await gateway.emit(line.worked("U1", "COIL-5", result="reject"))
    step = await work_of(plant, "U1")
    for account in (
        await plant.user("ana", "operator"),
        await plant.user("qa", {"role": "quality", **LINE_2}),
    ):
        await revise(account, step, "withdraw", 403)
        await clear(account, "U1", expect=403)
    await revise(await plant.site.company(), step, "withdraw", 404)
    await revise(plant, {"factId": "fact_x"}, "withdraw", 404)
    await revise(plant, step, "withdraw", 422, reason=" ")
    await revise(plant, step, "correct", 422)
    await clear(plant, "U9", expect=404)
    assert await work_of(plant, "U1") == step


async def test_a_correction_that_gives_the_lots_closes_their_row(gateway, plant, line):
    await gateway.emit(line.worked("U1", lots_unknown=True))
    [row] = await until(lambda: plant.rows.items(ROWS, type="unknown-lots"))
    await revise(plant, await work_of(plant, "U1"), "correct", materials=[])
    assert (await lot(plant, "COIL-5"))["whole"]
    await plant.rows.when(f"{ROWS}/{row['id']}", status="resolved")


async def test_the_gateway_hears_of_each_change_that_quality_makes_to_a_reject(gateway, plant, line):
    await gateway.emit(line.worked("U1", result="reject"), line.worked("U2"))
    assert (await unit(plant, "U1"))["rejected"]
    for _ in range(2):
        await clear(plant, "U1")
    report = await unit(plant, "U1")
    assert (report["rejected"], [each["note"] for each in report["clearings"]]) == (False, ["Deburred"])
    await gateway.emit(line.worked("U1", result="reject"))
    assert (await unit(plant, "U1"))["rejected"]

    step = await work_of(plant, "U2")
    await revise(plant, step, "correct", result="reject")
    await revise(plant, step, "correct", quantity=3)
    await revise(plant, step, "withdraw")
    assert await reject_changes(gateway, plant, 3) == [
        ("U1", False, "admin"),
        ("U2", True, "admin"),
        ("U2", False, "admin"),
    ]


async def test_the_gateway_hears_of_a_persons_reject_unless_it_reads_it_from_its_own_hop(
    gateway, plant, line
):
    bo = await plant.user("bo", "packer")
    await gateway.emit(line.hop("j1", "packer", "U1", "U2"))
    hop = await keyed(plant, "j1")

    def rejecting(unit_id):
        return {"trace": [{"unitId": unit_id, "result": "reject"}]}

    await act(bo, hop, "items", {"key": "a", "metadata": rejecting("U2")})
    await resolve(bo, hop, {"received": True, **rejecting("U1")})
    await resolve(bo, await park(plant, metadata=on_row("U3")), rejecting("U3"))

    assert await reject_changes(gateway, plant, 2) == [("U2", True, "bo"), ("U3", True, "bo")]
    assert (await unit(plant, "U1"))["rejected"]
