"""Quality holds, with the test in the place of escalations-api."""

from itertools import count

import pytest

from floorline_contracts.base import new_id
from floorline_contracts.escalations import CreateEscalation, ResolveEscalation
from floorline_contracts.holds import HeldUnit, HoldApplied, UnitsHeld, UnitsReleased
from floorline_sim.plex import OWN_DATA_SOURCES, Container
from tests.outbox_sender.plant import Plant, build, move, scrap, status
from tests.outbox_sender.script_erp import RestErp
from tests.support.waiting import until

NO_STATUS_SOURCE = {name: source for name, source in OWN_DATA_SOURCES.items() if name != "containerStatus"}


def unit(name="U1", *containers, packages=()):
    return HeldUnit(unit_id=name, containers=containers, packages=packages)


class Hold:
    def __init__(self, plant, lot=None):
        self.plant, self.lot, self.id, self.revisions = plant, lot, new_id("hold"), count(1)

    def change(self, kind, **fields):
        company_id, revision = self.plant.admin.company_id, next(self.revisions)
        return kind(company_id=company_id, hold_id=self.id, revision=revision, by="quinn", **fields)

    def covering(self, *units):
        return self.change(UnitsHeld, lot=self.lot, reason="Cracks", units=units)

    def acknowledged(self):
        return [ack.revision for ack in self.plant.peer.got(HoldApplied) if ack.hold_id == self.id]

    async def apply(self, change):
        await self.plant.peer.emit(change)
        await until(lambda: change.revision in self.acknowledged())
        return self

    async def cover(self, *units):
        return await self.apply(self.covering(*units))

    async def release(self, decision, *unit_ids, **earlier):
        fields = {"decision": decision, "note": "Checked", "unit_ids": unit_ids, "ends_hold": not unit_ids}
        await self.apply(self.change(UnitsReleased, **fields, earlier_decisions=earlier))

    async def statuses(self):
        return (await self.plant.api.items("/api/moves", correlationId=self.id))[::-1]


@pytest.fixture(scope="module")
async def peer(module_site):
    await module_site.start("outbox-sender", move_retry_sec=0)
    await module_site.start("hook-runner")
    return await module_site.play("escalations-api")


@pytest.fixture
async def plant(module_site, peer):
    async with Plant(module_site) as plant:
        plant.peer = peer
        yield plant


async def refusal(plant, body):
    problem = await plant.api.post("/api/moves", body, expect=409)
    assert problem["code"] == "unit-not-available"
    return problem["detail"]


def raised(plant, kind):
    rows = [event.escalation for event in plant.peer.got(CreateEscalation, plant.admin.company_id)]
    return [row for row in rows if row.type == kind]


async def is_closed(plant, row):
    await until(lambda: row.key in [event.key for event in plant.peer.got(ResolveEscalation)])


def statuses_set(plant, container="S1"):
    booked = plant.plex.bookings("containerStatus")
    return [inputs["Container_Status"] for inputs in booked if inputs["Serial_No"] == container]


async def test_no_name_of_a_held_unit_can_be_moved_until_its_last_hold_goes(plant):
    await plant.connect(dataSources=NO_STATUS_SOURCE)
    key = {"headers": {"Idempotency-Key": "before"}}
    earlier = await plant.reaches(await plant.submit(move("S1"), **key), "sent")
    first = await Hold(plant, "C-12").cover(unit("U1", "S0", "S1", packages=["BOX", "PAL"]), unit("U2"))
    second = await Hold(plant).cover(unit("U1", "S0", "S1"))

    assert (await refusal(plant, move("s1"))).startswith("S1 is on hold: Cracks.")
    assert (await refusal(plant, move(None, masterUnit="pal"))).startswith("PAL contains U1, which is on")
    for body in (move("u1"), move("S0"), move("C-12"), move("BOX"), build("S7", "S1")):
        await refusal(plant, body)
    assert (await plant.submit(move("S1"), **key))["id"] == earlier["id"]
    await plant.send(scrap("S1"))
    async with Plant(plant.site) as other_company:
        await other_company.send(move("S1"))

    await first.cover(unit("U1", "S0", "S1"))
    await plant.send(move("BOX"))
    await first.release("use", "U2")
    await plant.send(move("U2"))
    await refusal(plant, move("C-12"))
    await first.release("use")
    await plant.send(move("C-12"))
    await refusal(plant, move("S1"))
    await second.release("use")
    await plant.send(move("S1"))
    assert await plant.api.items("/api/moves", kind="container_status") == []


async def test_a_queued_or_retried_move_is_refused_and_quality_is_told(plant):
    await plant.pause()
    queued = await plant.submit(move("S1"))
    hold = await Hold(plant).cover(unit("U1", "S1"))
    await plant.resume()
    assert "S1 is on hold: Cracks." in (await plant.reaches(queued, "refused"))["result"]
    [row] = await until(lambda: raised(plant, "move-held"))
    assert (row.role, row.metadata["moveId"]) == ("quality", queued["id"])
    await plant.do("retry", queued)
    await plant.reaches(queued, "refused", attempt=2)
    assert not plant.calls("containerMove")

    await hold.release("use")
    await until(lambda: statuses_set(plant) == ["Hold", "OK"])
    await plant.do("retry", queued)
    await plant.reaches(queued, "sent")
    await is_closed(plant, row)


@pytest.mark.parametrize("body", [move("S1"), move(None, masterUnit="M1")], ids=["container", "master unit"])
async def test_a_move_that_had_passed_its_checks_does_not_leave_after_the_acknowledgement(plant, body):
    await plant.connect(concurrency=1)
    await plant.hook("return {}", "container_move")
    plant.plex.add_master_unit("M1", ["S1"])
    plant.plex.fail("stall")
    await plant.submit(scrap("S9"))
    await until(lambda: plant.plex.calls)
    waiting = await plant.submit(body)
    await plant.runs(waiting, 1)
    await Hold(plant).cover(unit("U1", "S1"))

    plant.plex.end_stalls()
    await plant.reaches(waiting, "refused")
    assert not plant.calls("containerMove") + plant.calls("masterUnitMove")


async def test_a_hold_is_not_acknowledged_while_a_call_that_moves_its_unit_is_under_way(plant):
    plant.plex.fail("stall")
    moving = await plant.submit(move("S1"))
    await until(lambda: plant.plex.calls)
    hold = Hold(plant)
    await plant.peer.emit(hold.covering(unit("U1", "S1")))
    await Hold(plant).cover(unit("U2"))
    assert hold.acknowledged() == []

    plant.plex.end_stalls()
    assert await until(hold.acknowledged) == [1]
    assert (await plant.read(moving))["state"] == "sent"


async def test_a_hold_is_not_acknowledged_while_one_of_its_changes_is_missing(plant):
    hold = Hold(plant)
    first, second = hold.covering(unit("U1")), hold.covering(unit("U2"))
    await plant.peer.emit(second)
    await Hold(plant).cover(unit("U3"))
    assert hold.acknowledged() == []
    await plant.peer.emit(first)
    assert await until(hold.acknowledged) == [2]


async def test_a_master_unit_is_held_by_what_is_on_it(plant):
    built = (await plant.send(build("S1", "S2")))["masterUnit"]
    await plant.prune()
    plant.plex.add_master_unit("THEIRS", ["S3"])
    await Hold(plant).cover(unit("S1"), unit("S3"))
    assert (await refusal(plant, move(None, masterUnit="THEIRS"))).startswith("THEIRS contains S3, which")

    await plant.pause()
    await refusal(plant, move(None, masterUnit=built.lower()))
    unchecked = await plant.submit(move(None, masterUnit="THEIRS"))
    await plant.resume()
    await plant.reaches(unchecked, "refused")

    plant.plex.fail("403", source="masterUnitKey")
    await plant.do("retry", unchecked)
    assert "could not say" in (await plant.reaches(unchecked, "not_sent"))["result"]
    assert not plant.calls("masterUnitMove")

    plant.plex.state.master_units[built].remove("S1")
    await plant.send(move(None, masterUnit=built))


async def test_a_status_is_set_for_the_first_hold_and_by_the_gravest_decision_after_the_last(plant):
    await plant.connect(containerStatuses={"hold": "Quarantine"})
    first = await Hold(plant).cover(unit("U1", "S1"), unit("U2", "S2"), unit("U3", "S3"))
    second = await Hold(plant).cover(unit("U1", "S1"))
    await first.cover(unit("U2", "S2", "S4"))
    await first.release("rework", "U1")
    await first.release("scrap", "U3")
    await first.release("use")
    await second.release("use")

    for change in await first.statuses() + await second.statuses():
        assert (await plant.reaches(change, "sent"))["readBack"]["matches"]
    assert {name: statuses_set(plant, name) for name in ("S1", "S2", "S3", "S4")} == {
        "S1": ["Quarantine", "Rework"],
        "S2": ["Quarantine", "OK"],
        "S3": ["Quarantine"],
        "S4": ["Quarantine", "OK"],
    }
    await plant.api.post("/api/moves", move() | {"kind": "container_status"}, expect=422)


async def test_a_release_for_use_does_not_undo_an_earlier_holds_scrap_or_rework(plant):
    hold = await Hold(plant).cover(unit("U1", "S1"), unit("U2", "S2"), unit("U3", "S3"))
    await hold.release("use", "U1", "U2", "U3", U1="scrap", U2="rework")

    for change in await hold.statuses():
        await plant.reaches(change, "sent")
    assert [statuses_set(plant, name) for name in ("S1", "S2", "S3")] == [
        ["Hold"],
        ["Hold", "Rework"],
        ["Hold", "OK"],
    ]


async def test_a_new_data_source_catches_up_through_hooks_and_an_unknown_outcome(plant):
    await plant.connect(dataSources=NO_STATUS_SOURCE)
    await plant.hook("return {patch: {status: context.request.description}}", "container_status")
    hold = await Hold(plant).cover(unit("U1", "S1"))
    assert await hold.statuses() == []
    plant.plex.state.containers["S1"] = Container()
    plant.plex.fail("500-after", source="containerStatus")
    await plant.connect()
    await plant.connect()

    [change] = await hold.statuses()
    assert "a read-back settled it" in (await plant.reaches(change, "sent"))["result"]
    assert statuses_set(plant) == ["Cracks"]


async def test_statuses_that_fail_raise_one_row_which_closes_when_they_are_sent(plant):
    plant.plex.state.strict = True
    hold = await Hold(plant).cover(unit("U1", "S1"), unit("U2", "S2"))
    failed = [await plant.reaches(change, "failed") for change in await hold.statuses()]
    [row] = await until(lambda: raised(plant, "status-not-set"))
    assert (row.role, row.description[:32]) == ("admin", "Plex did not get the status Hold")

    plant.plex.state.strict = False
    attempts = {change["id"]: change["attempt"] for change in failed}
    await plant.api.post("/api/moves/retry", {"ids": list(attempts), "attempts": attempts})
    await is_closed(plant, row)
    assert len(raised(plant, "status-not-set")) == 1


async def hold_again_after_a_failed_release(plant, *, refusals):
    """Gives the failed release, and the second hold."""
    first = await Hold(plant).cover(unit("U1", "S1"))
    await plant.reaches((await first.statuses())[0], "sent")
    plant.plex.fail("refuse", source="containerStatus", times=refusals)
    await first.release("use")
    release = await plant.reaches((await first.statuses())[1], "failed")
    return release, await Hold(plant).cover(unit("U1", "S1"))


async def test_an_old_release_cannot_free_a_container_that_is_held_again(plant):
    release, second = await hold_again_after_a_failed_release(plant, refusals=6)
    await plant.reaches((await second.statuses())[0], "failed")

    await plant.do("retry", release)
    assert "a newer status" in (await plant.reaches(release, "refused"))["result"]
    assert statuses_set(plant) == ["Hold"]


async def test_retention_keeps_what_a_retry_would_undo(plant):
    release, second = await hold_again_after_a_failed_release(plant, refusals=3)
    held_again = await plant.reaches((await second.statuses())[0], "sent")
    await plant.send(move("S2"))
    plant.plex.fail("refuse", source="status")
    old_status = await plant.send(status(7), "failed")
    await plant.send(status(8))
    latest_status = await plant.send(status(9))

    await plant.prune()

    left = await plant.api.items("/api/moves") + await plant.api.items("/api/writes")
    assert {each["id"] for each in left} == {
        each["id"] for each in (release, held_again, old_status, latest_status)
    }
    for stale in (release, old_status):
        await plant.do("retry", stale)
        assert "a newer status" in (await plant.reaches(stale, "refused"))["result"]
    assert statuses_set(plant) == ["Hold", "Hold"]


async def test_a_write_does_not_wait_for_a_backlog_of_statuses(plant):
    await plant.connect(concurrency=16)
    plant.plex.fail("stall", source="containerStatus", times=100)
    await Hold(plant).cover(*(unit(f"U{n}", f"S{n}") for n in range(100)))
    await until(lambda: plant.calls("containerStatus"))
    await plant.send(scrap("S900"))
    assert not plant.plex.bookings("containerStatus")
    await plant.pause()
    plant.plex.end_stalls()


async def test_a_script_gets_statuses_only_if_asked_and_cannot_vouch_for_a_strange_master_unit(plant):
    async with RestErp() as erp:
        await plant.api.delete("/api/plex")
        connection = {"name": "Odoo", "scriptId": await erp.save_script(plant.admin)}
        await plant.api.put("/api/erp-script", connection)
        hold = await Hold(plant).cover(unit("U1", "S1"))
        assert "S1 is on hold" in await refusal(plant, move("S1"))
        assert (
            "cannot list a master unit"
            in (await plant.send(move(None, masterUnit="M1"), "not_sent"))["result"]
        )
        await plant.send(build("S2", masterUnit="M2"))
        assert await hold.statuses() == []

        await plant.api.put("/api/erp-script", connection | {"containerStatuses": {"hold": "Blocked"}})
        [change] = await hold.statuses()
        await plant.reaches(change, "sent")
        assert erp.ledger[-1] == (change["id"], {"status": "Blocked", "description": "Cracks"})
