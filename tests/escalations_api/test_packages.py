import asyncio
from functools import partial

import pytest

from floorline_contracts.facts import UnitNamed, UnitScrapped
from tests.escalations_api.helpers import LINE_2
from tests.escalations_api.tracing import pack, unit

unpack = partial(pack, action="remove")


@pytest.fixture
async def packer(gateway, plant, line):
    """A packer of another line of the site, and four good units."""
    await gateway.emit(*(line.worked(f"U{number}", "LOT-7") for number in (1, 2, 3, 4)))
    return await plant.user("bo", {"role": "packer", **LINE_2})


def unit_ids(package):
    return [each["unitId"] for each in package["units"]]


async def test_packing_and_taking_out_are_steps_and_a_repeat_is_not(plant, packer):
    assert (await pack(packer, "BOX", "U1", " U2\r\n", "U1"))["changed"]
    assert not (await pack(packer, "BOX", "U2"))["changed"]
    pallet = await pack(packer, "PALLET", "U3", packages=["BOX"])
    assert (pallet["unitCount"], unit_ids(pallet)) == (3, ["U3"])
    assert pallet["packages"] == [{"packageId": "BOX", "packedIn": ["PALLET"], "unitCount": 2}]
    assert (await unit(plant, "U1"))["packedIn"] == ["BOX", "PALLET"]

    async def scan(text):
        return await packer.rows.get("/api/trace/lookup", params={"text": text})

    assert ((await scan("BOX"))["package"], (await scan("U1"))["package"]) == (pallet["packages"][0], None)

    assert (await unpack(packer, "PALLET", packages=["BOX"]))["unitCount"] == 1
    assert [(await unpack(packer, "BOX", "U1"))["changed"] for _ in range(2)] == [True, False]
    box = await packer.rows.get("/api/packages/BOX")
    assert (unit_ids(box), box["packedIn"], box["units"][0]["packedIn"]) == (["U2"], [], ["BOX"])
    steps = (await unit(plant, "U1"))["steps"][1:]
    assert [(step["kind"], step["packageId"], step["inside"], step["by"]) for step in steps] == [
        ("packed", "BOX", None, "bo"),
        ("packed", "PALLET", "BOX", "bo"),
        ("unpacked", "PALLET", "BOX", "bo"),
        ("unpacked", "BOX", None, "bo"),
    ]


async def test_a_container_number_stands_for_its_units(gateway, line, packer):
    await gateway.emit(*(line.fact(UnitNamed, name, name="S1", write_id=name) for name in ("U1", "U2")))
    assert unit_ids(await pack(packer, "BOX", "S1")) == ["U1", "U2"]
    assert unit_ids(await unpack(packer, "BOX", "S1")) == []


async def test_a_mistake_is_named_and_changes_nothing(packer):
    await pack(packer, "BOX", "U1")
    await pack(packer, "CRATE", packages=["BOX"])
    await pack(packer, "PALLET", packages=["CRATE"])
    for call, code, words in [
        (partial(pack, packer, "NEW", "U2", "U9"), "unknown-unit", "U9"),
        (partial(pack, packer, "NEW", "U2", packages=["B9"]), "not-found", "B9"),
        (partial(pack, packer, "NEW", "U2", "U1"), "packed-elsewhere", "U1 is in BOX"),
        (partial(pack, packer, "NEW", "U2", packages=["BOX"]), "packed-elsewhere", "BOX is in CRATE"),
        (partial(pack, packer, "BOX", "U2", packages=["PALLET"]), "package-inside-itself", "PALLET"),
        (partial(pack, packer, "PALLET", packages=["PALLET"]), "package-inside-itself", "PALLET"),
        (partial(pack, packer, "U3", "U2"), "not-a-package", "U3"),
        (partial(unpack, packer, "CRATE", "U1", packages=["BOX"]), "packed-elsewhere", "U1 is in BOX"),
        (partial(unpack, packer, "NEW", "U1"), "not-found", "NEW"),
    ]:
        refusal = await call(expect=404 if code in ("unknown-unit", "not-found") else 409)
        assert (refusal["code"], words in refusal["detail"]) == (code, True), refusal
    await pack(packer, "NEW", expect=422)
    await packer.rows.get("/api/packages/NEW", expect=404)
    box = await packer.rows.get("/api/packages/BOX")
    assert (unit_ids(box), box["packedIn"]) == (["U1"], ["CRATE", "PALLET"])


async def test_of_packers_at_once_exactly_one_wins(packer):
    async def race(*calls):
        answers = await asyncio.gather(
            *(packer.rows.send("POST", f"/api/packages/{box}/add", body) for box, body in calls)
        )
        return sorted(answer.status_code for answer in answers)

    assert await race(*((f"BOX-{n}", {"units": ["U1"]}) for n in range(5))) == [200, 409, 409, 409, 409]
    await pack(packer, "A", "U2")
    await pack(packer, "B", "U3")
    assert await race(("A", {"packages": ["B"]}), ("B", {"packages": ["A"]})) == [200, 409]


async def test_a_rejected_or_scrapped_unit_is_not_packed_but_can_be_taken_out(gateway, plant, line, packer):
    await pack(packer, "BOX", "U1")
    await gateway.emit(
        line.worked("U1", job_id="j2", result="reject"),
        line.fact(UnitScrapped, "U2", station="cut-01", reason="jam", quantity=1),
        line.move("U3", "scrapped", "cut-01"),
    )
    refusal = await pack(packer, "PALLET", "U2", "U3", "U4", packages=["BOX"], expect=409)
    assert refusal["code"] == "unit-not-available"
    assert refusal["detail"].startswith("U1 (BOX): rejected. U2, U3: scrapped.")

    assert (await pack(packer, "OTHER", "U1", expect=409))["code"] == "unit-not-available"

    await unpack(packer, "BOX", "U1")
    await pack(packer, "BOX", "U1", expect=409)
    await plant.rows.post("/api/trace/units/U1/clear-reject", {"note": "Gauge fault"})
    assert (await pack(packer, "BOX", "U1"))["changed"]


async def test_packing_needs_a_role_at_the_site(plant, packer):
    await pack(await plant.user("qa", "quality"), "BOX", "U1")
    stranger = await plant.user("far", {"role": "packer", "siteId": "site-2"})
    approver = await plant.user("boss", "approver")
    for account in (stranger, approver):
        await pack(account, "OTHER", "U2", expect=403)
        await unpack(account, "BOX", "U1", expect=403)
    await stranger.rows.get("/api/packages/BOX", expect=403)
    assert unit_ids(await approver.rows.get("/api/packages/BOX")) == ["U1"]
