import asyncio
import csv
import io
import json
from xml.etree import ElementTree

import pytest
from standardwebhooks import Webhook

from tests.webhook_dispatcher.plant import COMPLETED, event

FLOOR = [
    "carrier.entered",
    "carrier.left",
    "loading.finalized",
    "operation.aborted",
    "operation.completed",
    "operation.started",
    "operator.login",
    "operator.logout",
]


async def test_each_floor_event_can_be_posted_and_reaches_those_who_chose_it(plant):
    everything, logins = (
        await plant.webhook(events=FLOOR),
        await plant.webhook("/b", events=["operator.login"]),
    )

    await plant.post([{"type": name, "data": {}} for name in FLOOR])

    assert [entry["eventType"] for entry in await plant.drained(everything)] == FLOOR
    assert [entry["eventType"] for entry in await plant.drained(logins)] == ["operator.login"]
    [delivery] = plant.receiver.at("/b")
    assert (delivery.method, delivery.headers["Content-Type"]) == ("POST", "application/json")
    assert list(delivery.json()) == ["id", "type", "timestamp", "data"]
    catalog = await plant.api.get("/api/event-types")
    assert [entry["type"] for entry in catalog["items"] if entry["postable"]] == FLOOR


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            b'{"type": "operation.complete", "data": {}}',
            'type: "operation.complete" is not an event type. Did',
        ),
        (b'[%s, {"type": "Operator Login", "data": {}}]', 'you mean "operator.login"?'),
        (b'[%s, {"type": "write.sent", "data": {}}]', "[1].type: only Floorline itself"),
        (rb'[%s, {"type": "carrier.left", "data": {"a": "a\u0000b"}}]', "NUL"),
        (rb'[%s, {"type": "carrier.left", "data": {"a": "\ud800"}}]', "surrogate"),
        (b'{"type": "carrier.left", "data": {}, "station": 1}', "station: is not a known field"),
        (b'{"type": "carrier.left", "data": {}, "timestamp": "0001-01-01T00:00:00+23:00"}', "timestamp"),
        (b'{"type": "carrier.left", "data": {"a": "' + b"x" * 300_000 + b'"}}', "262,144 bytes"),
        (b"[" + b"%s," * 1000 + b"%s]", "at most 1000"),
        (b"7", "valid dictionary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_post_is_refused_whole_and_the_next_one_flows(plant, body, cause):
    webhook = await plant.webhook()

    response = await plant.api.send(
        "POST", "/api/events", content=body.replace(b"%s", json.dumps(event()).encode())
    )

    assert response.status_code in (400, 422)
    assert cause in response.json()["detail"]
    await plant.post(event("next"))
    assert [entry["eventId"] for entry in await plant.drained(webhook)] == ["next"]


async def test_a_time_is_never_guessed(plant):
    unclear = ["20260308023000", "20260308", "1772937000.5", "-1", "2026-03-08", "2026-03-08T02:30:00"]
    for time in [*unclear, 20260308023000, 1772937000]:
        refusal = await plant.api.post("/api/events", event() | {"timestamp": time}, expect=422)
        assert "timestamp" in refusal["detail"]
        assert "zone" in refusal["detail"]
        await plant.api.get("/api/log", params={"since": time}, expect=422)

    await plant.post(event("clear") | {"timestamp": "2026-03-08 02:30:00+02:00"})

    assert (await plant.api.get("/api/events/clear"))["timestamp"] == "2026-03-08T00:30:00Z"


async def test_an_id_is_delivered_once_however_it_is_repeated(plant):
    webhooks = [await plant.webhook(path) for path in ("/a", "/b")]

    receipts = await asyncio.gather(*(plant.post(event("same")) for _ in range(20)))
    batch = await plant.post([event("same"), event("twice", n=1), event("twice", n=2)])

    assert sorted(receipt["repeated"] for receipt in receipts) == [False] + [True] * 19
    assert [receipt["repeated"] for receipt in batch["items"]] == [True, False, True]
    for webhook in webhooks:
        await plant.drained(webhook)
    assert plant.ids("/a") == plant.ids("/b") == ["same", "twice"]
    assert plant.receiver.at("/a")[1].json()["data"] == {"n": 1}
    assert [each["id"] for each in await plant.api.items("/api/events", limit=1)] == ["twice", "same"]
    assert (await plant.post([]))["items"] == []


async def test_digits_and_order_are_kept_on_first_send_retry_and_replay(plant):
    webhook = await plant.webhook()
    plant.receiver.answer_next("/a", 500)
    data = b'{"z":9007199254740993,"a":1.10,"m":1e-7}'

    await plant.post(None, content=b'{"type": "operation.completed", "id": "\xc3\x85 1", "data": %s}' % data)
    [entry] = await plant.drained(webhook)
    await plant.api.post(f"/api/log/{entry['id']}/replay")

    deliveries = await plant.got(3)
    [body] = {delivery.body for delivery in deliveries}
    assert body.endswith(b'"data":%s}' % data)
    assert plant.ids() == ["%C3%85%201"] * 3
    assert [each.headers["webhook-sequence"] for each in deliveries] == ["1", "1", "2"]


async def test_rules_and_payloads_follow_links_as_they_were_at_acceptance(plant):
    await plant.api.put("/api/entities/order/SO/1", {"customer": "Acme"})
    await plant.api.post(
        "/api/entities",
        [
            {"kind": "orderLine", "id": 7, "fields": {"orderId": "SO/1"}},
            {"kind": "bundle", "id": "B", "fields": {"orderLineId": "7", "carrierId": "C"}},
            {"kind": "carrier", "id": "C", "fields": {"bundleId": "B", "operationLogId": "L"}},
            {"kind": "operationLog", "id": "L", "fields": {"operationId": "O"}},
            {"kind": "operation", "id": "O", "fields": {"stationId": 1001}},
            {"kind": "station", "id": "1001", "fields": {"name": "Hem"}},
        ],
    )
    webhook = await plant.webhook(
        rules=[
            {"variable": "carrier.bundle.orderLine.order.customer", "comparer": "=", "value": "Acme"},
            {"variable": "quantity", "comparer": "<", "value": 10},
        ],
        payload={
            "formatter": "csv",
            "template": "{{event.id}},{{carrier.bundle.orderLine.order.customer}},"
            "{{carrier.operationLog.operation.station.name}}",
        },
    )
    await plant.api.post(f"{webhook['at']}/pause")

    await plant.post([event(1, carrierId="C", quantity="9"), event(2, carrierId="C", quantity=10), event(3)])
    await plant.api.put("/api/entities/order/SO/1", {"customer": "Other"})
    await plant.api.delete("/api/entities/station/1001")
    await plant.post(event(4, carrierId="C", quantity=1))
    await plant.api.post(f"{webhook['at']}/resume")

    await plant.drained(webhook)
    assert [delivery.body for delivery in plant.receiver.at("/a")] == [b"1,Acme,Hem"]
    assert (await plant.api.get("/api/entities/order/SO/1"))["fields"] == {"customer": "Other"}
    assert len(await plant.api.items("/api/entities", limit=2)) == 6
    kinds = {each["kind"]: each for each in (await plant.api.get("/api/entity-kinds"))["items"]}
    assert kinds["orderLine"] == {"kind": "orderLine", "fields": ["id", "orderId"], "opens": ["order"]}


@pytest.mark.parametrize(
    ("formatter", "template", "content_type", "read"),
    [
        ("json", '{"v": {{v}}}', "application/json", lambda body: json.loads(body)["v"]),
        ("xml", "<v>{{v}}</v>", "application/xml", lambda body: ElementTree.fromstring(body).text),
        ("csv", "1,{{v}}", "text/csv", lambda body: next(csv.reader(io.StringIO(body.decode())))[1]),
    ],
)
async def test_an_awkward_value_is_read_back_and_the_signature_verifies(
    plant, formatter, template, content_type, read
):
    webhook = await plant.webhook(payload={"formatter": formatter, "template": template})

    await plant.post(event(v='Å"<&\n😀'))

    [delivery] = await plant.got(1)
    assert read(delivery.body) == 'Å"<&\n😀'
    assert delivery.headers["Content-Type"].partition(";")[0] == content_type
    Webhook(webhook["secret"]).verify(delivery.body, dict(delivery.headers), json_parse=False)


async def test_a_preview_of_a_sample_and_of_a_recent_event(plant):
    await plant.api.put("/api/entities/station/9", {"name": "Hem"})
    await plant.post(event("recent", stationId=9))
    await plant.api.put("/api/entities/station/9", {"name": "Renamed"})
    draft = {
        "rules": [{"variable": "station.name", "comparer": "=", "value": "Hem"}],
        "payload": {"formatter": "json", "template": '{"at": {{station.name}},\n "by": {{nobody}},}'},
    }

    recent = await plant.api.post("/api/webhooks/preview", draft | {"eventId": "recent"})
    sample = await plant.api.post("/api/webhooks/preview", draft | {"type": COMPLETED})

    assert (recent["matches"], recent["body"]) == (True, '{"at": "Hem",\n "by": null,}')
    assert (recent["flaw"]["line"], recent["missing"]) == (2, ["nobody"])
    assert recent["variables"]["station.name"] == "Hem"
    assert (sample["matches"], sample["rules"][0]["actual"]) == (False, "cut-01")
    await plant.api.post("/api/webhooks/preview", draft, expect=422)
    assert not plant.receiver.deliveries
