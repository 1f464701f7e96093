import pytest

from tests.escalations_api.helpers import LINE_1, LINE_2, ROWS, act, ids, park, read, resolve
from tests.support.waiting import until


def parks(role, **place):
    return {"role": role, "access": "park", **place}


async def test_a_list_and_a_single_read_agree_on_who_sees_what(admin):
    places = [LINE_1, LINE_2, {"siteId": "site-2", "lineId": "line-1"}, {}]
    rows = [await park(admin, metadata=place) for place in places] + [
        await park(admin, "bonder", metadata=LINE_1)
    ]
    for number, (roles, seen) in enumerate(
        [
            (["packer"], [0, 1, 2, 3]),
            ([{"role": "packer", "siteId": "site-1"}], [0, 1]),
            ([{"role": "packer", **LINE_1}, "bonder"], [0, 4]),
            (["quality"], [0, 1, 2, 3, 4]),
            ([{"role": "quality", **LINE_1}], [0, 4]),
            ([parks("packer"), parks("quality"), parks("admin"), "integrator", "approver"], []),
            ([], []),
        ]
    ):
        user = await admin.user(f"user-{number}", *roles)
        assert await ids(user) == [rows[n]["id"] for n in reversed(seen)]
        for n, row in enumerate(rows):
            await read(user, row, expect=200 if n in seen else 404)


async def test_a_creator_who_loses_the_grant_loses_the_rows(admin):
    planner = await admin.user("planner", parks("packer"))
    row = await park(planner)
    assert await ids(planner) == [(await read(planner, row))["id"]]

    await admin.rows.patch(f"/api/users/{planner.user_id}", {"roles": []})

    await until(lambda: read(planner, row, expect=404))
    await act(planner, row, "cancel", expect=404)
    assert await ids(planner) == []


async def test_a_creator_keeps_rights_only_where_they_may_still_park(admin):
    planner = await admin.user("planner", parks("packer"))
    left_behind, kept = await park(planner, metadata=LINE_1), await park(planner, metadata=LINE_2)

    await admin.rows.patch(f"/api/users/{planner.user_id}", {"roles": [parks("packer", **LINE_2)]})

    await until(lambda: read(planner, left_behind, expect=404))
    await act(planner, left_behind, "items", {"key": "a"}, expect=404)
    assert await ids(planner) == [kept["id"]]
    assert (await act(planner, kept, "cancel"))["status"] == "cancelled"


async def test_a_grant_to_park_on_admin_allows_only_that(admin):
    planner = await admin.user("planner", parks("admin"))
    await park(planner, "admin")
    await planner.rows.post(ROWS, {"role": "packer", "type": "check"}, expect=403)
    await planner.rows.get("/api/users", expect=403)
    await planner.rows.put("/api/me/station", {"stationId": "packer", **LINE_1}, expect=403)
    assert (await planner.rows.get("/api/me"))["isAdmin"] is False
    assert [role["name"] for role in await planner.rows.items("/api/roles")] == ["admin"]


async def test_the_list_of_roles_counts_only_rows_that_you_may_read(admin):
    for role, place in [("packer", LINE_1), ("packer", LINE_2), ("bonder", LINE_1)]:
        await park(admin, role, metadata=place)
    ana = await admin.user("ana", {"role": "packer", **LINE_1}, parks("bonder"))
    roles = await ana.rows.items("/api/roles")
    assert {role["name"]: role["pendingRows"] for role in roles} == {"bonder": 0, "packer": 1}


async def test_another_company_finds_nothing(admin):
    row = await park(admin, key="same")
    other = await admin.site.company()
    await read(other, row, expect=404)
    await other.rows.get(f"{ROWS}/{row['id']}/history", expect=404)
    await resolve(other, row, expect=404)
    assert (await park(other, key="same"))["id"] != row["id"]


async def test_quality_reads_but_does_not_answer(admin):
    row, quality = await park(admin), await admin.user("qa", "quality")
    for action, body in [
        ("claim", {}),
        ("cancel", {}),
        ("items", {"key": "a"}),
        ("resolve", {"resolution": {}}),
    ]:
        await act(quality, row, action, body, expect=403)


async def test_parking_is_a_grant_of_its_own(admin):
    worker = await admin.user("ana", "bond-cell", "integrator")
    planner = await admin.user("planner", parks("bond-cell", **LINE_1))
    new = {"role": "bond-cell", "type": "machine-command", "metadata": LINE_1}
    await worker.rows.post(ROWS, new, expect=403)
    for beyond in ({"metadata": LINE_2}, {"metadata": {}}, {"escalate": {"role": "cut-cell", "after": "1s"}}):
        await planner.rows.post(ROWS, new | beyond, expect=403)

    row = await planner.rows.post(ROWS, new, expect=201)
    assert await ids(planner) == [row["id"]]
    assert await ids(planner, workable=True) == []
    await resolve(planner, row, expect=403)
    await act(worker, row, "claim")
    assert (await act(planner, row, "cancel"))["status"] == "cancelled"


async def test_reassigning_is_no_way_round_the_grant_to_park(admin):
    ana = await admin.user("ana", "packer", parks("supervisor"))
    row = await park(admin)
    await act(ana, row, "reassign", {"role": "bond-cell"}, expect=403)
    assert (await act(ana, row, "reassign", {"role": "supervisor"}))["role"] == "supervisor"
    await read(ana, row, expect=404)


async def test_a_key_does_not_open_somebody_elses_row(admin):
    row = await park(admin, "bonder", key="secret", description="not for them")
    planner = await admin.user("planner", parks("packer"))
    problem = await planner.rows.post(ROWS, {"role": "packer", "type": "check", "key": "secret"}, expect=409)
    assert problem["code"] == "key-taken"
    assert await ids(planner, key="secret") == []
    assert await read(admin, row) == row


@pytest.mark.parametrize(
    "facets",
    [
        {"lineId": "line-2"},
        {"siteId": None},
        {"decisions": ["retry"]},
        {"units": [{"unitId": "U9"}]},
        {"errorCode": "nothing"},
        {"boxes": "none"},
    ],
)
async def test_a_workers_item_cannot_rewrite_what_the_creator_said(admin, facets):
    said = {**LINE_1, "decisions": ["scrap"], "units": [], "errorCode": "jam", "boxes": ["B1"]}
    row, ana = await park(admin, metadata=said), await admin.user("ana", "packer")
    problem = await act(ana, row, "items", {"key": "a", "metadata": facets}, expect=422)
    assert problem["code"] == "facet-fixed"
    assert (await act(ana, row, "items", {"key": "a", "metadata": said}))["metadata"] == said


async def test_not_even_the_creator_can_move_a_row_to_a_line(admin):
    row = await park(admin, metadata={"stage": 1})
    await act(admin, row, "items", {"key": "a", "metadata": LINE_1}, expect=422)
    assert (await act(admin, row, "items", {"key": "a", "metadata": {"stage": 2}}))["metadata"] == {
        "stage": 2
    }
