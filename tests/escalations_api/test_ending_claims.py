"""A claim ends when its holder leaves, and a supervisor can take it over."""

import pytest

from tests.escalations_api.helpers import LINE_1


async def claimed_by(admin, person, role="packer"):
    row = await admin.rows.post("/api/escalations", {"role": role, "type": "question", "metadata": LINE_1})
    await person.rows.post(f"/api/escalations/{row['id']}/claim")
    return f"/api/escalations/{row['id']}"


async def holders(admin, *paths):
    return [(await admin.rows.get(path))["claimedBy"] for path in paths]


@pytest.mark.parametrize("how", ["signs out", "is disabled", "is deleted"])
async def test_leaving_releases_that_persons_claims_alone(admin, how):
    ana, ben = await admin.user("ana", "packer"), await admin.user("ben", "packer")
    hers, his = await claimed_by(admin, ana), await claimed_by(admin, ben)

    if how == "signs out":
        await ana.rows.delete("/api/me/station")
    elif how == "is disabled":
        await admin.rows.patch(f"/api/users/{ana.user_id}", {"disabled": True})
    else:
        await admin.rows.delete(f"/api/users/{ana.user_id}")

    assert await holders(admin, hers, his) == [None, "ben"]
    released = (await admin.rows.items(f"{hers}/history"))[-1]
    assert (released["action"], released["by"]) == ("released", "floorline")
    assert "ana" in released["detail"]["reason"]


async def test_losing_a_role_releases_its_claims_and_changing_station_does_not(admin):
    ana = await admin.user("ana", "packer", "bonder")
    packing, bonding = await claimed_by(admin, ana), await claimed_by(admin, ana, "bonder")
    for station in ("packer", "bonder"):
        await ana.rows.put("/api/me/station", {"stationId": station})

    await admin.rows.patch(f"/api/users/{ana.user_id}", {"roles": [{"role": "bonder", **LINE_1}]})

    assert await holders(admin, packing, bonding) == [None, "ana"]


async def test_only_that_lines_supervisor_takes_over_and_only_from_the_holder_that_she_saw(admin):
    ana = await admin.user("ana", "packer")
    ben = await admin.user("ben", "packer", {"role": "supervisor", "siteId": "elsewhere"})
    sue = await admin.user("sue", "packer", {"role": "supervisor", **LINE_1})
    row = await claimed_by(admin, ana)

    await ben.rows.post(f"{row}/take-over", {"claimedBy": "ana"}, expect=403)
    stale = await sue.rows.post(f"{row}/take-over", {"claimedBy": "ben"}, expect=409)
    assert stale["code"] == "row-claimed"
    for _ in range(2):
        assert (await sue.rows.post(f"{row}/take-over", {"claimedBy": "ana"}))["claimedBy"] == "sue"

    await ana.rows.post(f"{row}/resolve", {"resolution": {}}, expect=409)
    history = await admin.rows.items(f"{row}/history")
    assert [entry["detail"].get("takenFrom") for entry in history] == [None, None, "ana", None]
