"""Quality holds: what they cover, when they are in force, and how they end."""

import asyncio
from datetime import timedelta

import pytest

from floorline_contracts.base import now
from floorline_contracts.facts import UnitNamed, UnitRejectChanged
from floorline_contracts.holds import MAX_UNITS_PER_EVENT, HoldPlaced, HoldReleased
from tests.escalations_api.helpers import LINE_1, LINE_2, ROWS, keyed, park, resolve
from tests.escalations_api.holding import HOLDS, held_by, place, release, start_enforcers, units_of
from tests.escalations_api.tracing import Line, lot, on_row, unit, used
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def enforcers(module_site):
    return await start_enforcers(module_site)


@pytest.fixture(scope="module")
def gateway(enforcers):
    return enforcers["line-gateway"].peer


@pytest.fixture(scope="module")
def outbox(enforcers):
    return enforcers["outbox-sender"].peer


def named(line, unit_id, name):
    return line.fact(UnitNamed, unit_id, name=name, write_id="write_1")


async def pack(account, package_id, action="add", expect=200, **body):
    return await account.rows.post(f"/api/packages/{package_id}/{action}", body, expect=expect)


async def look_up(account, text):
    return await account.rows.get("/api/trace/lookup", params={"text": text})


async def statuses(account, name):
    return {each["unitId"]: each["status"] for each in (await lot(account, name))["units"]}


async def test_a_hold_covers_every_level_and_all_that_the_log_learns_later(
    enforcers, gateway, outbox, plant, line
):
    await gateway.emit(
        line.worked("S1", "C-12"),
        line.worked("A1", "S1"),
        line.worked("A2", "PLEX-7"),
        line.worked("B2", "A2"),
        line.worked("A3", "C-99"),
        line.worked("GOOD", "C-99"),
    )
    hold = await place(plant, lot="C-12")
    assert (hold["inForce"], hold["waitingFor"], hold["doubts"], hold["counts"]["held"]) == (True, [], [], 2)

    await gateway.emit(line.worked("B1", "A1"))
    await outbox.emit(named(line, "S1", "PLEX-7"))
    [step] = (await unit(plant, "A3"))["steps"]
    fix = {"reason": "Wrong coil", "materials": [{"material": "coil", "lot": "C-12"}]}
    await plant.rows.post(f"/api/trace/facts/{step['factId']}/correct", fix)

    expected = {"S1", "A1", "B1", "A2", "B2", "A3"}
    assert await held_by(plant, hold) == expected
    latest = await plant.rows.when(f"{HOLDS}/{hold['id']}", inForce=True)
    for enforcer in enforcers.values():
        changes = enforcer.got(hold)
        assert [change.revision for change in changes] == list(range(1, latest["revision"] + 1))
        told = {each.unit_id: each.containers for change in changes for each in change.units}
        assert told == {unit_id: [] for unit_id in expected} | {"S1": ["PLEX-7"]}


async def test_a_held_unit_keeps_the_container_that_plex_replaces(enforcers, gateway, plant, line):
    await gateway.emit(line.worked("S1", "C-12"), line.move("S1", "moving", "leak", container="BIN-1"))
    await lot(plant, "C-12")
    hold = await place(plant, lot="C-12")
    await gateway.emit(line.move("S1", "held", "leak", container="PLEX-7"))
    await lot(plant, "C-12")
    await plant.rows.when(f"{HOLDS}/{hold['id']}", inForce=True)
    for enforcer in enforcers.values():
        [told] = enforcer.got(hold)[-1].units
        assert sorted(told.containers) == ["BIN-1", "PLEX-7"]


async def test_links_that_commit_at_the_same_time_as_a_hold_are_all_covered(gateway, plant, line):
    chain = ["C-12", *(f"U{n}" for n in range(24))]
    links = list(zip(chain[1:], chain, strict=False))
    by_people = [
        park(plant, metadata={**on_row(made), "trace": [used(made, part)]}) for made, part in links[::2]
    ]
    by_machines = [gateway.emit(line.worked(made, part)) for made, part in links[1::2]]

    hold, *_ = await asyncio.gather(place(plant, lot="C-12", expect=None), *by_people, *by_machines)

    assert (await lot(plant, "C-12"))["whole"]
    assert await held_by(plant, hold) == set(chain[1:])


async def test_a_hold_is_not_in_force_while_a_service_has_not_applied_it(module_site, enforcers, plant):
    quinn = await plant.user("quinn", {"role": "quality", **LINE_1})
    away = enforcers["outbox-sender"]
    away.ignored.add(plant.company_id)

    hold = await place(quinn, lot="C-12", key="call-1", expect=202)
    assert (hold["inForce"], hold["waitingFor"]) == (False, ["outbox-sender"])
    db = await module_site.database("escalations-api")
    await db.execute("UPDATE holds SET unconfirmed_since = now() - interval '1h' WHERE id = $1", hold["id"])

    async def alerted(account, status):
        return sorted(
            row["role"] for row in await account.rows.items(ROWS, type="hold-not-in-force", status=status)
        )

    async def both_are(status):
        return await alerted(plant, status) == ["admin", "quality"]

    await until(lambda: both_are("pending"))
    assert "quality" in await alerted(quinn, "pending")

    await away.peer.emit(*map(away.ack, away.got(hold)))
    assert (await place(quinn, lot="C-12", key="call-1"))["id"] == hold["id"]
    await until(lambda: both_are("resolved"))


async def test_mistakes_are_refused_and_doubts_are_not(gateway, plant, line):
    await gateway.emit(line.worked("S1", "C-12"), line.worked("S2", lots_unknown=True, job_id="j2"))

    assert (await place(plant, lot="c12", expect=404))["code"] == "lot-spelled-otherwise"
    assert "S9" in (await place(plant, units=["S1", "S9"], expect=404))["detail"]
    await place(plant, expect=422)
    await place(plant, lot="C-12", reason=" ", expect=422)
    await place(await plant.user("ana", "operator"), lot="C-12", expect=403)
    await place(await plant.user("quinn", {"role": "quality", **LINE_2}), lot="C-12", expect=403)
    assert await plant.rows.items(HOLDS) == []

    first, second = await asyncio.gather(*(place(plant, lot="C-12", key="k") for _ in range(2)))
    assert first["id"] == second["id"]
    assert [(doubt["cause"], doubt["unitId"]) for doubt in first["doubts"]] == [("unknown-lots", "S2")]
    other = {"lot": "C-13", "reason": "Rust"}
    await plant.rows.post(HOLDS, other, headers={"Idempotency-Key": "k"}, expect=409)


async def test_a_release_frees_only_its_units_and_two_holds_both_have_to_go(gateway, plant, line):
    await gateway.emit(line.worked("S1", "C-12"), line.worked("A1", "S1"), line.move("S1", "done", "cut-01"))
    coil, dents = await place(plant, lot="C-12"), await place(plant, units=["A1"], reason="Dents")
    before = now() - timedelta(hours=1)

    assert (await release(plant, coil, units=["S1"]))["counts"] == {
        "units": 2,
        "held": 1,
        "found": 0,
        "released": 1,
    }
    await gateway.emit(line.worked("NEW", "S1"), line.worked("LATE", "S1", envelope={"occurred_at": before}))
    assert await statuses(plant, "C-12") == {"S1": "done", "A1": "held", "NEW": "unknown", "LATE": "held"}

    await release(plant, coil, units=["S1"])
    assert (await release(plant, coil, "scrap", units=["S1", "A1"], expect=409))["code"] == "already-released"
    assert (await release(plant, coil, units=["NEW"], expect=422))["code"] == "unit-not-held"
    assert (await release(plant, coil, "scrap", count=2, expect=409))["code"] == "hold-changed"
    ended = await release(plant, coil, "scrap", count=3)
    assert (ended["status"], ended["inForce"], ended["waitingFor"]) == ("released", False, [])
    assert (await release(plant, coil, "scrap"))["revision"] == ended["revision"]
    await release(plant, coil, "use", expect=409)
    assert (await unit(plant, "A1"))["place"]["holds"] == [{"id": dents["id"], "reason": "Dents"}]

    assert (await release(plant, dents, units=["A1"]))["status"] == "released"
    assert await statuses(plant, "C-12") == {
        "S1": "done",
        "A1": "scrapped",
        "NEW": "unknown",
        "LATE": "scrapped",
    }
    steps = (await unit(plant, "A1"))["steps"][1:]
    assert [(step["kind"], step["reason"], step["decision"]) for step in steps] == [
        ("hold", "Cracks", None),
        ("hold", "Dents", None),
        ("release", "Cracks", "scrap"),
        ("release", "Dents", "use"),
    ]


async def test_a_released_unit_is_held_again_only_if_it_consumes_something_held(
    enforcers, gateway, plant, line
):
    await gateway.emit(line.worked("S1", "C-12"), line.worked("A1", "S1"), line.worked("A2", "S1"))
    hold = await place(plant, lot="C-12")
    await release(plant, hold, units=["A1", "A2"])

    await gateway.emit(line.worked("A1", "S1", job_id="j2"), line.worked("A2", "PAINT", job_id="j2"))

    assert await statuses(plant, "C-12") == {"S1": "held", "A1": "held", "A2": "unknown"}
    await plant.rows.when(f"{HOLDS}/{hold['id']}", inForce=True)
    assert [each.unit_id for each in enforcers["outbox-sender"].got(hold)[-1].units] == ["A1"]


async def test_people_find_held_units_by_place_and_see_holds_on_any_line(
    enforcers, gateway, outbox, plant, line
):
    await gateway.emit(
        *(line.worked(unit_id, "C-12") for unit_id in ("S1", "S2", "S3", "S4")),
        line.move("S1", "done", "packer", line_id="line-2"),
        line.move("S2", "done", "packer", container="K-2"),
        line.move("S4", "done", "packer"),
    )
    await lot(plant, "C-12")
    await pack(plant, "BOX", units=["S2"])
    await pack(plant, "PALLET", packages=["BOX"])
    hold = await place(plant, units=["S1", "PALLET", "S3", "S4"])
    ana, far = (
        await plant.user("ana", {"role": "packer", **LINE_1}),
        await plant.user("bo", {"role": "packer", "siteId": "far"}),
    )

    listed = await units_of(plant, hold, limit=1)
    assert [(each["unitId"], each["lineId"], each["station"], each["packedIn"]) for each in listed] == [
        ("S3", "line-1", "cut-01", []),
        ("S4", "line-1", "packer", []),
        ("S2", "line-1", "packer", ["BOX", "PALLET"]),
        ("S1", "line-2", "packer", []),
    ]
    assert await held_by(ana, hold) == {"S2", "S3", "S4"}
    assert await far.rows.items(HOLDS) == []
    for text in ("S2", "K-2", "BOX", "PALLET"):
        assert (await look_up(far, text))["holds"] == [{"id": hold["id"], "reason": "Cracks"}]
    assert (await look_up(await plant.user("nobody"), "S2"))["holds"] == []
    assert [each["status"] for each in (await look_up(ana, "K-2"))["units"]] == ["held"]

    found = f"{HOLDS}/{hold['id']}/found"
    await ana.rows.post(found, {"units": ["S1"]}, expect=403)
    await ana.rows.post(found, {"units": ["S3", "OTHER"]}, expect=422)
    assert (await ana.rows.post(found, {"units": ["PALLET", "S3"]}))["units"] == ["S2", "S3"]
    await plant.rows.post(found, {"units": ["K-2"]})
    assert (await ana.rows.post(found, {"units": ["S3"], "found": False}))["counts"]["found"] == 1
    assert [each["found"]["by"] for each in await units_of(plant, hold, found="true")] == ["ana"]

    await pack(ana, "PALLET", "remove", packages=["BOX"])
    await outbox.emit(named(line, "S2", "A-9"))
    await lot(plant, "C-12")
    await plant.rows.when(f"{HOLDS}/{hold['id']}", inForce=True)
    [told] = enforcers["outbox-sender"].got(hold)[-1].units
    assert (told.unit_id, told.containers, told.packages) == ("S2", ["K-2", "A-9"], ["BOX"])
    assert (await look_up(ana, "PALLET"))["holds"] == []


async def test_nobody_receives_a_held_unit(gateway, plant, line):
    await gateway.emit(line.hop("j1", "packer", "S1", "S2"))
    row = await keyed(plant, "j1")
    await place(plant, units=["S1"])

    for answer in ({"received": True}, {"units": ["S1"]}):
        refusal = await resolve(plant, row, answer, expect=409)
        assert (refusal["code"], "S1 on hold (Cracks)" in refusal["detail"]) == ("unit-not-available", True)
    await resolve(plant, row, {"received": True, "units": ["S2"]})


async def test_a_unit_released_for_rework_is_packed_only_once_it_has_passed_or_is_cleared(
    gateway, plant, line
):
    await gateway.emit(line.worked("S1", "C-12"), line.worked("S2", "C-12"))
    await release(plant, await place(plant, lot="C-12"), "rework")
    await gateway.emit(line.worked("S1", station="bench", job_id="j2", envelope={"by": "ana"}))
    await lot(plant, "C-12")
    for unit_id in ("S1", "S2"):
        assert (await pack(plant, "BOX", units=[unit_id], expect=409))["code"] == "unit-not-available"

    await gateway.emit(line.worked("S1", job_id="j3"))
    await plant.rows.post("/api/trace/units/S2/clear-reject", {"note": "Polished"})

    await pack(plant, "BOX", units=["S1", "S2"])
    [cleared] = await until(lambda: gateway.got(UnitRejectChanged, plant.company_id))
    assert (cleared.unit_id, cleared.rejected) == ("S2", False)


async def test_a_job_that_was_under_way_at_a_release_for_rework_is_not_the_pass(gateway, plant, line):
    await gateway.emit(line.hop("j1", "cut-01", "S1"), line.move("S1", "moving", "cut-01"))
    await release(plant, await place(plant, units=["S1"]), "rework")
    await gateway.emit(line.worked("S1", job_id="j1"))
    assert (await pack(plant, "BOX", units=["S1"], expect=409))["code"] == "unit-not-available"

    await gateway.emit(line.hop("j2", "cut-01", "S1"), line.worked("S1", job_id="j2"))
    await pack(plant, "BOX", units=["S1"])


async def test_a_large_hold_is_sent_in_parts_and_announced_once(module_site, enforcers, gateway, plant):
    webhooks, line, count = await module_site.play("webhook-dispatcher"), Line(plant), MAX_UNITS_PER_EVENT + 1
    await gateway.emit(*(line.worked(f"S{n}", "C-12") for n in range(count)))
    assert (await until(lambda: lot(plant, "C-12")))["count"] == count
    hold = await place(plant, lot="C-12", expect=None)
    await release(plant, hold)

    [released] = await until(lambda: webhooks.got(HoldReleased, plant.company_id))
    [placed] = webhooks.got(HoldPlaced, plant.company_id)
    assert (placed.data.unit_count, released.data.unit_count, released.data.ended) == (count, count, True)
    await plant.rows.when(f"{HOLDS}/{hold['id']}", waitingFor=[])
    parts = enforcers["line-gateway"].got(hold)
    assert [len(part.units) for part in parts[:2]] == [MAX_UNITS_PER_EVENT, 1]
    assert [(len(part.unit_ids), part.ends_hold) for part in parts[2:]] == [
        (MAX_UNITS_PER_EVENT, False),
        (1, True),
    ]


async def test_a_release_names_the_earlier_decisions_that_still_apply(enforcers, gateway, plant, line):
    units = ["SCRAP", "REWORK", "CLEARED", "GOOD"]
    await gateway.emit(*(line.worked(each, "C-12") for each in units))
    first = await place(plant, lot="C-12")
    await release(plant, first, "scrap", units=["SCRAP"])
    await release(plant, first, "rework", units=["REWORK", "CLEARED"])
    await release(plant, first)
    await plant.rows.post("/api/trace/units/CLEARED/clear-reject", {"note": "Fine"})

    second = await place(plant, lot="C-12")
    await release(plant, second)

    await plant.rows.when(f"{HOLDS}/{second['id']}", waitingFor=[])
    told = await until(lambda: enforcers["outbox-sender"].got(second)[1:])
    assert [each.earlier_decisions for each in told] == [{"SCRAP": "scrap", "REWORK": "rework"}]
