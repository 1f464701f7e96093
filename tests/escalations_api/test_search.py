import pytest

from tests.escalations_api.helpers import LINE_1, ROWS, act, ids, park, resolve


async def test_each_filter_narrows_the_list(admin):
    units = [{"unitId": "U1", "carrierId": "C-7"}, {"unitId": "U2"}]
    metadata = {**LINE_1, "lots": ["LOT-7", "LOT-8"], "units": units}
    fields = {"type": "handoff", "subtype": "bond", "key": "k", "priority": 1, "correlationId": "route-1"}
    wanted = await resolve(admin, await park(admin, "bonder", metadata=metadata, **fields))
    other = await park(admin, metadata={"lots": ["LOT-70"]})
    filters = fields | LINE_1 | {"role": "bonder", "status": "resolved", "facets": '{"lots":["LOT-7"]}'}
    for name, value in [*filters.items(), ("facets", '{"units":[{"unitId":"U1"}]}')]:
        assert await ids(admin, **{name: value}) == [wanted["id"]], name
    assert await ids(admin, role=["bonder", "packer"]) == [other["id"], wanted["id"]]
    assert await ids(admin, facets='{"lots":["LOT-7","LOT-70"]}') == []


async def test_my_work_is_most_urgent_then_oldest_across_pages(admin):
    ana, bo = await admin.user("ana", "packer", "quality"), await admin.user("bo", "packer")
    rows = [await park(admin, priority=priority) for priority in (3, 1, 2, 1, 1)]
    await park(admin, "bonder")
    await resolve(bo, rows[4])
    await act(ana, rows[3], "claim")
    await act(bo, rows[2], "claim")

    def numbers(found):
        return [[row["id"] for row in rows].index(row_id) for row_id in found]

    assert numbers(await ids(ana, workable=True, order="urgent", limit=1)) == [1, 3, 2, 0]
    assert numbers(await ids(ana, available=True)) == [1, 0]
    assert numbers(await ids(ana, mine=True)) == [3]


@pytest.mark.parametrize(
    "facets",
    [
        "",
        "LOT-7",
        "{lots:[7]}",
        '"LOT-7"',
        "[]",
        "null",
        "{}",
        '{"lots":[]}',
        '{"lots":"LOT-7"}',
        '{"lots":[7]}',
        '{"units":[{}]}',
        '{"a":"\\u0000"}',
    ],
)
async def test_malformed_facets_never_fall_back_to_everything(admin, facets):
    assert (await admin.rows.get(ROWS, params={"facets": facets}, expect=422))["code"] == "bad-facets"


@pytest.mark.parametrize("query", ["facet={}", "status=open", "role=", "cursor=x", "limit=1001", "order=any"])
async def test_a_mistaken_parameter_is_refused(admin, query):
    await admin.rows.get(f"{ROWS}?{query}", expect=422)
