import asyncio
from decimal import Decimal

import pytest

from tests.escalations_api.helpers import LINE_1, ROWS, act, history, ids, park, read, resolve


async def test_a_row_keeps_what_it_was_made_with_and_who_did_what(admin):
    ana = await admin.user("ana", "packer")
    fields = {
        "key": "order 7/1",
        "subtype": "weight",
        "description": "Weigh it",
        "priority": 1,
        "metadata": {**LINE_1, "kg": Decimal("12345678901234567890.120")},
        "timeout": "1h",
        "formSchema": {"properties": {"z": {}, "a": {}}},
    }
    row = await park(admin, **fields)
    claimed = await act(ana, row, "claim", {"duration": "5m"})
    await resolve(ana, row, {"kg": Decimal("1.50")})

    row = await read(admin, row)
    assert {name: row[name] for name in fields} == fields
    assert list(row["formSchema"]["properties"]) == ["z", "a"]
    assert (claimed["status"], claimed["claimedBy"]) == ("pending", "ana")
    assert (row["status"], row["resolvedBy"], str(row["resolution"]["kg"])) == ("resolved", "ana", "1.50")
    assert row["correlationId"] == row["id"]
    assert await history(ana, row) == [("parked", "admin"), ("claimed", "ana"), ("resolved", "ana")]


async def test_many_parks_of_one_key_make_one_row(admin):
    body = {"role": "packer", "type": "check", "key": "once"}
    answers = await asyncio.gather(*(admin.rows.send("POST", ROWS, body) for _ in range(10)))
    assert sorted(answer.status_code for answer in answers) == [200] * 9 + [201]
    assert list({answer.json()["id"] for answer in answers}) == await ids(admin)


async def test_a_claim_keeps_others_out_until_it_is_released(admin):
    ana, bo = await admin.user("ana", "packer"), await admin.user("bo", "packer")
    row = await park(admin)
    first = await act(ana, row, "claim", {"duration": "1m"})
    assert (await act(ana, row, "claim", {"duration": "1h"}))["claimedUntil"] > first["claimedUntil"]

    for action in ("claim", "release", "cancel"):
        assert (await act(bo, row, action, expect=409))["code"] == "row-claimed"
    assert "ana has claimed this until" in (await resolve(admin, row, expect=409))["detail"]

    assert (await act(ana, row, "release"))["claimedBy"] is None
    assert (await act(ana, row, "release", expect=409))["code"] == "not-claimed"
    await act(bo, row, "claim")
    await act(admin, row, "release")
    assert (await resolve(ana, row))["resolvedBy"] == "ana"


@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("claim", {}),
        ("release", {}),
        ("cancel", {}),
        ("resolve", {"resolution": {}}),
        ("reassign", {"role": "x"}),
        ("items", {"key": "late"}),
    ],
)
async def test_an_ended_row_stays_as_it_ended(admin, action, body):
    row = await act(admin, await park(admin), "cancel", {"reason": "not needed"})
    assert (await act(admin, row, action, body, expect=409))["code"] == "row-ended"
    assert await read(admin, row) == row


async def test_time_ends_a_claim_then_moves_the_row_then_expires_it(admin):
    ana = await admin.user("ana", "packer")
    lapsing = await park(admin)
    await act(ana, lapsing, "claim", {"duration": "50ms"})
    await admin.rows.when(f"{ROWS}/{lapsing['id']}", claimedBy=None, status="pending")

    row = await park(admin, timeout="300ms", escalate={"role": "supervisor", "after": "100ms"})
    ended = await read(admin, row, params={"wait": 60})
    assert (ended["status"], ended["role"]) == ("expired", "supervisor")
    assert await history(admin, row) == [
        ("parked", "admin"),
        ("reassigned", "floorline"),
        ("expired", "floorline"),
    ]


async def test_wait_gives_the_pending_row_when_its_time_is_up(admin):
    row = await park(admin)
    assert (await read(admin, row, params={"wait": 0.05}))["status"] == "pending"
    for wait in ("-1", "nan", "soon", "1e9"):
        await read(admin, row, params={"wait": wait}, expect=422)


async def test_items_merge_their_facets_once_and_end_the_row_at_its_count(admin):
    ana = await admin.user("ana", "packer")
    row = await park(admin, accumulate={"count": 2}, metadata={"boxes": ["B0"]})
    await act(
        ana, row, "items", {"key": "a", "payload": {"n": 1}, "metadata": {"boxes": ["B1"], "last": "a"}}
    )
    again = await act(ana, row, "items", {"key": "a", "payload": {"n": 2}, "metadata": {"boxes": ["B9"]}})
    assert (again["status"], again["metadata"]) == ("pending", {"boxes": ["B0", "B1"], "last": "a"})

    last = {"key": "b", "metadata": {"boxes": ["B1", "B2"], "last": "b"}}
    row = await act(ana, row, "items", last)
    assert (row["status"], row["resolvedBy"], row["resolution"]) == ("resolved", "ana", {"count": 2})
    assert row["metadata"] == {"boxes": ["B0", "B1", "B2"], "last": "b"}
    assert [(item["key"], item["payload"], item["by"]) for item in row["items"]] == [
        ("a", {"n": 1}, "ana"),
        ("b", {}, "ana"),
    ]
    assert await act(ana, row, "items", last) == row
    assert await ids(admin, facets='{"boxes":["B2"]}') == [row["id"]]


async def test_a_resolution_must_be_on_offer_and_fit_the_form(admin):
    form = {"properties": {"note": {"type": "string", "minLength": 3}}, "required": ["note"]}
    row = await park(admin, metadata={"decisions": ["manual", "scrap"]}, formSchema=form)
    for resolution, field in [
        ({"decision": "retry", "note": "why not"}, "resolution.decision"),
        ({"note": "no decision"}, "resolution.decision"),
        ({"decision": "scrap"}, "resolution.note"),
        ({"decision": "scrap", "note": 7}, "resolution.note"),
    ]:
        assert (await resolve(admin, row, resolution, expect=422))["errors"][0]["field"] == field
    assert (await resolve(admin, row, {"decision": "scrap", "note": "torn"}))["status"] == "resolved"


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"priority": 5}, 422, "priority"),
        ({"timeout": "soon"}, 422, "timeout"),
        ({"colour": "red"}, 422, "colour"),
        ({"metadata": {"siteId": 7}}, 422, "metadata.siteId"),
        ({"metadata": {"decisions": "retry"}}, 422, "metadata.decisions"),
        ({"metadata": {"lots": "LOT-7"}}, 422, "metadata.lots"),
        ({"metadata": {"trace": [{"unit": "U1"}]}}, 422, "metadata.trace[0]"),
        ({"metadata": {"text": "x" * 600_000}}, 413, "limit"),
        ({"formSchema": {"type": "thing"}}, 422, "formSchema"),
    ],
)
async def test_a_bad_row_is_refused_with_the_cause(admin, fields, status, cause):
    problem = await admin.rows.post(ROWS, {"role": "packer", "type": "check", **fields}, expect=status)
    assert cause in problem["detail"]


async def test_in_bulk_each_row_gets_its_own_answer(admin):
    async def bulk(action, body):
        results = (await admin.rows.post(f"/api/bulk/escalations{action}", body))["results"]
        return [result["status"] for result in results], [result["row"] for result in results]

    new = {"role": "packer", "type": "check"}
    form = {"formSchema": {"required": ["note"]}}
    bodies = [new | {"key": "a"}, new | {"key": "a"}, new | {"metadata": {"lots": 1}}, new, new | form]
    statuses, rows = await bulk("", {"rows": bodies})
    assert statuses == [201, 200, 422, 201, 201]

    a, b, c = (rows[n]["id"] for n in (0, 3, 4))
    assert (await bulk("/claim", {"ids": [a, "row_none", b]}))[0] == [200, 404, 200]
    assert (await bulk("/release", {"ids": [a, c]}))[0] == [200, 409]
    _, [moved] = await bulk("/reassign", {"ids": [b], "role": "bonder"})
    assert (moved["role"], moved["claimedBy"]) == ("bonder", None)
    assert (await bulk("/resolve", {"ids": [a, a, c], "resolution": {}}))[0] == [200, 409, 422]
    assert (await bulk("/cancel", {"ids": [a, b, c]}))[0] == [409, 200, 200]
