"""Submitting writes, and their way to Plex when nothing goes wrong."""

import asyncio
from decimal import Decimal

import pytest

from floorline_contracts.exact_json import dumps
from tests.outbox_sender.plant import WORKCENTER, move, path, production, scrap, status
from tests.support.waiting import until


async def test_each_kind_is_queued_at_once_and_reaches_plex(plant):
    queued = await plant.submit(scrap("S1", 2))
    assert (queued["state"], queued["attempt"], queued["correlationId"]) == ("queued", 1, queued["id"])
    scrapped = await plant.reaches(queued, "sent")
    made = await plant.send(production(5))
    await plant.send(status(7, description="Running") | {"eventKey": 3})

    assert [(booking.source, booking.inputs) for booking in plant.plex.ledger] == [
        ("scrap", {"Serial_No": "S1", "Scrap_Reason": "jam", "Scrap_Quantity": 2}),
        ("production", {"Workcenter_Key": 101, "Quantity": 5}),
        (
            "status",
            {
                "Workcenter_Key": 101,
                "Workcenter_Status_Key": 7,
                "Workcenter_Event_Key": 3,
                "Description": "Running",
            },
        ),
    ]
    assert (scrapped["transactionNo"], scrapped["result"]) == ("1", "Sent to Plex (transaction 1).")
    assert made["serialNo"] == "P000002"
    history = await plant.api.items(f"{path(queued)}/history")
    assert [(step["state"], step["by"]) for step in history] == [("sent", "floorline"), ("queued", "admin")]


async def test_metrics_and_backlogs_show_the_work(plant):
    await plant.send(scrap())
    await plant.pause()
    await plant.submit(move())
    waiting = {
        backlog["queue"]: backlog["waiting"] for backlog in (await plant.api.get("/api/backlogs"))["items"]
    }
    assert (waiting["queued-moves"], waiting["queued-writes"], waiting["unconfirmed"]) == (1, 0, 0)
    metrics = (await plant.api.send("GET", "/metrics")).text
    assert 'floorline_outbox_states_total{kind="scrap",state="sent"}' in metrics
    assert 'floorline_plex_call_seconds_count{outcome="accepted",source="scrap"}' in metrics


async def test_a_workcenter_is_saved_whole_and_audited(plant):
    offers = {"statuses": [{"name": "Running", "key": 4471}], "scrapReasons": ["jam"]}
    saved = await plant.workcenter(maxQuantity=Decimal("2.5"), **offers)
    assert {"id": "cut", "maxQuantity": Decimal("2.5"), **offers}.items() <= saved.items()
    assert await plant.api.get("/api/workcenters/cut") == saved
    assert (await plant.api.items("/api/audit", target="cut"))[0]["changes"]["scrapReasons"] == ["jam"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [({"plexKey": "101"}, "plexKey"), ({"statuses": [{"name": "Running", "key": "7"}]}, "statuses[0].key")],
)
async def test_a_workcenters_plex_keys_must_be_numbers(plant, fields, named):
    problem = await plant.api.put("/api/workcenters/cut", WORKCENTER | fields, expect=422)
    assert f"{named}: Input should be a valid integer" in problem["detail"]


async def test_quantities_keep_every_digit(plant):
    await plant.hook("return {patch: {reason: 'bent'}}")
    exact = Decimal("123456789012345.000000001")
    assert (await plant.send(scrap(quantity=exact)))["request"]["quantity"] == exact
    await plant.send(scrap(quantity=Decimal("1E+2")))
    booked = [dumps(inputs["Scrap_Quantity"]) for inputs in plant.plex.bookings("scrap")]
    assert booked == [b"123456789012345.000000001", b"100"]


async def test_an_idempotency_key_gives_one_write(plant):
    key = {"headers": {"Idempotency-Key": "k1"}}
    same = [scrap(quantity=5), scrap(quantity=Decimal("5.0")), dict(reversed(scrap(quantity=5).items()))]
    answers = await asyncio.gather(*(plant.submit(body, **key) for body in same * 3))
    assert len({answer["id"] for answer in answers}) == 1
    await plant.reaches(answers[0], "sent")
    assert (await plant.submit(same[0], **key))["state"] == "sent"

    problem = await plant.api.post("/api/writes", scrap(quantity=6), expect=409, **key)
    assert problem["code"] == "idempotency-key-reused"
    assert len(plant.plex.ledger) == 1
    assert (await plant.submit(move(), **key))["id"] == (await plant.submit(move(), **key))["id"]


async def test_one_workcenter_goes_in_order_and_others_in_parallel_up_to_the_limit(plant):
    await plant.connect(concurrency=3)
    plant.plex.latency_sec = 0.02
    await plant.pause()
    for number in range(5):
        await plant.workcenter(f"wc{number}", plexKey=number + 1)
        for quantity in range(1, 7):
            await plant.submit(production(quantity, f"wc{number}"))
    await plant.resume()

    await until(lambda: len(plant.plex.ledger) == 30)
    for key in range(1, 6):
        booked = [b["Quantity"] for b in plant.plex.bookings("production") if b["Workcenter_Key"] == key]
        assert booked == [1, 2, 3, 4, 5, 6]
    assert not any(call.overlapped for call in plant.plex.calls)
    assert 2 <= plant.plex.peak_concurrency <= 3


@pytest.mark.parametrize(
    ("noun", "body", "named"),
    [
        ("writes", scrap(quantity=0), "request.quantity"),
        ("writes", scrap(quantity=True), "request.quantity"),
        ("writes", scrap(quantity=Decimal("1E+30")), "request.quantity"),
        ("writes", scrap(container=" S1"), "request.container"),
        ("writes", production() | {"request": {"quantity": 1, "colour": "red"}}, "request.colour"),
        ("writes", scrap(workcenter="nowhere"), "no workcenter nowhere"),
        ("writes", status(2**63), "statusKey"),
        ("writes", status(True), "statusKey"),
        ("writes", status("101"), "statusKey"),
        ("writes", status() | {"eventKey": "101"}, "eventKey"),
        ("writes", status() | {"detailReasonKey": "101"}, "detailReasonKey"),
        ("writes", move(), "kind"),
        ("moves", move(masterUnit="M1"), "either `container` or `masterUnit`"),
        ("moves", move() | {"request": {}}, "request.location"),
        ("moves", move(workcenter="cut", siteId="south"), "at the site north"),
        ("moves", {"kind": "master_unit_build"}, "takes `containers`"),
        ("moves", {"kind": "master_unit_build", "containers": ["S1,S2"]}, "comma"),
    ],
)
async def test_a_bad_submission_is_refused_with_its_cause(plant, noun, body, named):
    assert named in (await plant.api.post(f"/api/{noun}", body, expect=422))["detail"]
    assert await plant.api.items(f"/api/{noun}") == []


async def test_lists_filter_and_count(plant):
    await plant.hook("if (context.request.quantity == 9) return {veto: true}")
    await plant.workcenter("a/b", approve=["scrap"], maxQuantity=1)
    ana = await plant.admin.user("ana", "cutter")
    sent = await plant.send(scrap(unitId="U1", correlationId="route-1"), by=ana)
    stopped = await plant.send(scrap(quantity=9), "stopped")
    declined = await plant.do("decline", await plant.submit(scrap(workcenter="a/b")))
    refused = await plant.send(production(2, "a/b"), "refused")
    moved = await plant.send(move(workcenter="cut"))

    async def ids(noun="writes", **filters):
        return [entry["id"] for entry in await plant.api.items(f"/api/{noun}", **filters)]

    assert await ids(state="rejected", limit=2) == [refused["id"], declined["id"], stopped["id"]]
    assert await ids(state=["sent", "stopped"]) == [stopped["id"], sent["id"]]
    assert await ids(workcenter="a/b", kind="scrap") == [declined["id"]]
    for only in ({"unitId": "U1"}, {"correlationId": "route-1"}, {"submittedBy": "ana"}):
        assert await ids(**only) == [sent["id"]]
    assert await ids("moves", workcenter="cut", state="sent") == [moved["id"]]
    await plant.api.get(f"/api/writes/{moved['id']}", expect=404)
    await plant.api.get("/api/writes", params={"state": "lost"}, expect=422)

    async def counts(**period):
        counted = await plant.api.get("/api/writes/counts", params=period)
        return {state: count for state, count in counted.items() if count}

    assert await counts() == {"sent": 1, "stopped": 1, "declined": 1, "refused": 1}
    assert await counts(since=moved["createdAt"]) == {"refused": 1}
    await plant.api.get("/api/writes/counts", params={"since": "0001-01-01T00:00:00+14:00"}, expect=422)


async def test_roles_and_sites_limit_who_submits_reads_and_decides(plant):
    await plant.workcenter(approve=["scrap"])
    north, south, quality, approver, far_approver = [
        await plant.admin.user(f"user-{n}", role)
        for n, role in enumerate(
            [
                {"role": "cutter", "siteId": "north", "lineId": "l1"},
                {"role": "cutter", "siteId": "south"},
                "quality",
                {"role": "approver", "siteId": "north"},
                {"role": "approver", "siteId": "south"},
            ]
        )
    ]
    write = await plant.submit(scrap(), north)
    assert (await plant.submit(move(), north))["siteId"] == "north"
    for outsider in (south, quality, approver):
        await outsider.outbox.post("/api/writes", scrap(), expect=403)
    await south.outbox.post("/api/moves", move(siteId="north"), expect=403)
    for listing in ("writes", "moves", "workcenters"):
        assert await south.outbox.items(f"/api/{listing}") == []
        assert len(await north.outbox.items(f"/api/{listing}")) == 1
    await south.outbox.get(path(write), expect=403)
    await quality.outbox.get(path(write))
    for outsider in (north, quality, far_approver):
        await plant.do("approve", write, actor=outsider, expect=403)
    await plant.do("retry", write, actor=approver, expect=403)
    await approver.outbox.get("/api/plex", expect=403)

    stranger = await plant.site.company()
    await stranger.outbox.get(path(write), expect=404)
    await plant.do("approve", write, actor=stranger, expect=404)
    assert (await plant.do("approve", write, actor=approver))["approvedBy"] == "user-3"
