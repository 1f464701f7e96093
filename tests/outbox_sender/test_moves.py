import pytest

from floorline_sim.plex import Container
from tests.outbox_sender.plant import build, move, scrap
from tests.support.waiting import until


def bookings(plant):
    return [booking.source for booking in plant.plex.ledger]


async def test_each_move_of_a_container_is_read_back_before_its_next(plant):
    await plant.pause()
    moves = [await plant.submit(move("S1", location)) for location in ("A", "B", "C")]
    await plant.resume()
    last = await plant.reaches(moves[-1], "sent")

    assert [(call.source, call.inputs.get("Location")) for call in plant.plex.calls] == [
        step for location in "ABC" for step in (("containerMove", location), ("containerRead", None))
    ]
    assert last["result"] == "Sent to Plex (transaction 5). Plex shows S1 at C."


async def test_a_master_unit_takes_turns_with_its_containers_while_others_pass(plant):
    plant.plex.fail("stall")
    await plant.submit(move("S2", "PICK"))
    await until(lambda: plant.plex.calls)
    await plant.submit(build("S1", "S2", masterUnit="M1"))
    last = await plant.submit(move(None, "DOCK", masterUnit="M1"))
    await plant.send(move("S9"))
    assert bookings(plant) == ["containerMove"]

    plant.plex.end_stalls()
    moved = await plant.reaches(last, "sent")
    assert bookings(plant) == ["containerMove", "containerMove", "masterUnitBuild", "masterUnitMove"]
    assert moved["readBack"]["locations"] == {"S1": "DOCK", "S2": "DOCK"}


async def test_a_retried_build_goes_before_a_newer_move_of_its_container_that_waits_for_a_slot(plant):
    await plant.hook("return {}", "container_move")
    await plant.connect(dataSources={})
    older = await plant.send(build("S1", masterUnit="M1"), "not_sent")
    await plant.connect(concurrency=1)
    plant.plex.fail("stall")
    await plant.submit(scrap("S9"))
    await until(lambda: plant.plex.calls)
    newer = await plant.submit(move("S1"))
    await plant.runs(newer, 1)
    await plant.do("retry", older)

    plant.plex.end_stalls()
    await plant.reaches(newer, "sent")
    assert bookings(plant) == ["scrap", "masterUnitBuild", "containerMove"]
    assert len(await plant.runs(newer)) == 1


async def test_a_build_keeps_the_number_that_plex_gave_it(plant):
    built = await plant.send(build("S1", "S2"))
    assert (built["masterUnit"], built["readBack"]["matches"]) == ("M000001", True)


async def test_a_failed_move_gets_three_tries_each_with_its_hooks_and_is_not_retried_past_a_newer_one(plant):
    await plant.hook("return {}", "container_move")
    plant.plex.fail("refuse", times=3)
    old = await plant.submit(move("S1", "A", materialRequest="MR-1"))
    await plant.send(move("S1", "B"))

    assert [run["details"]["attempt"] for run in await plant.runs(old, 3)] == [1, 2, 3]
    assert [step["result"] for step in await plant.api.items("/api/material-requests/MR-1/history")] == [
        "Failed after 3 tries: Plex said no: The job is on hold.",
        "Try 2 of 3 failed: Plex said no: The job is on hold. It goes again.",
        "Try 1 of 3 failed: Plex said no: The job is on hold. It goes again.",
        "Queued.",
    ]
    await plant.do("retry", old)
    assert "a newer move" in (await plant.reaches(old, "refused"))["result"]
    assert [inputs["Location"] for inputs in plant.calls("containerMove")] == ["A", "A", "A", "B"]


@pytest.mark.parametrize(("fault", "attempts"), [("500-after", 1), ("drop-after", 1), ("500", 2)])
async def test_a_read_back_settles_an_unknown_outcome_without_a_person(plant, fault, attempts):
    plant.plex.add_master_unit("M1", ["S2", "S3"])
    plant.plex.state.containers["S1"] = Container()
    bodies = {
        "containerMove": move("S1"),
        "masterUnitBuild": build("S4", masterUnit="M2"),
        "masterUnitMove": move(None, masterUnit="M1"),
    }
    for source in bodies:
        plant.plex.fail(fault, source=source)
    for moving in [await plant.submit(body) for body in bodies.values()]:
        await plant.reaches(moving, "sent", attempt=attempts)
    assert sorted(bookings(plant)) == list(bodies)
    assert await plant.rows("move-unconfirmed") == []


async def test_a_move_that_plex_finishes_after_our_timeout_is_not_made_twice(plant):
    await plant.connect(timeoutSec=3)
    plant.plex.state.containers["S1"] = Container()
    plant.plex.fail("stall")
    moving = await plant.send(move(), "unconfirmed")

    async def was_found_unmoved():
        return (await plant.read(moving))["readBack"]

    assert (await until(was_found_unmoved))["matches"] is False
    assert (await plant.do("settle", moving, booked=False, expect=409))["code"] == "call-may-be-under-way"
    plant.plex.end_stalls()
    await plant.reaches(moving, "sent", attempt=1)
    assert len(plant.plex.ledger) == 1


@pytest.mark.parametrize("body", [move("unknown-to-plex"), build("S1")])
async def test_where_plex_cannot_tell_a_person_does(plant, body):
    plant.plex.fail("500")
    moving = await plant.submit(body)
    row = await plant.row("move-unconfirmed")
    assert row["metadata"]["moveId"] == moving["id"]
    await plant.answer(row, booked=False)
    await plant.reaches(moving, "not_sent")
    await plant.do("retry", moving)
    await plant.reaches(moving, "sent")


async def test_an_accepted_move_stays_sent_when_its_read_back_fails(plant):
    plant.plex.fail("403", source="containerRead")
    moved = await plant.send(move())
    assert moved["readBack"]["matches"] is None
    assert "It could not be read back: HTTP 403" in moved["result"]
