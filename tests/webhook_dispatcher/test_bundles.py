"""Events that no webhook wanted are stored in bundles, and are listed and read like any other."""

from decimal import Decimal

import pytest

from floorline_contracts.floor import CarrierEntered, CarrierLeft, FloorFacts
from tests.support.waiting import until
from tests.webhook_dispatcher.plant import DISPATCHER, Plant
from webhook_dispatcher.events import bundles
from webhook_dispatcher.events.models import EventFilter
from webhook_dispatcher.events.store import find

STATION = {"name": "Press é\n", "force": Decimal("1.10")}


@pytest.fixture(scope="module")
async def admin(module_site):
    """Its events are numbered 0 to 11. Of each four, one commit brings three and the last is posted."""

    def emitted(number, kind, route):
        data = FloorFacts(station_id="press", order_id=f"O{number}", station=STATION)
        return kind(id=f"e{number:02}", company_id=admin.company_id, correlation_id=route, data=data)

    await module_site.start(DISPATCHER)
    gateway, admin = await module_site.play("line-gateway"), await module_site.company()
    plant = Plant(admin, None)
    await admin.webhooks.put("/api/entities/order/O1", {"colour": "red"})
    rules = [{"variable": "orderId", "comparer": "=", "value": "O4"}]
    webhook = {"name": "w", "url": "http://127.0.0.1:9/", "events": ["carrier.entered"], "rules": rules}
    made = await admin.webhooks.post("/api/webhooks", webhook)
    await admin.webhooks.post(f"/api/webhooks/{made['id']}/pause")
    for first in (0, 4, 8):
        route = f"route-{first}"
        await gateway.emit(
            emitted(first, CarrierEntered, route),
            emitted(first + 1, CarrierLeft, route),
            emitted(first + 2, CarrierLeft, None),
        )
        await until(lambda first=first: admin.webhooks.get(f"/api/events/e{first:02}"))
        await plant.post(
            {"type": "carrier.left", "data": {}, "id": f"e{first + 3:02}", "correlationId": route}
        )
    return admin


def numbers(events):
    return [int(event["id"][1:]) for event in events]


@pytest.mark.parametrize("limit", [1, 2, 5, 100])
async def test_pages_merge_them_with_the_others_in_order(admin, limit):
    async def listed(**filters):
        return numbers(await admin.webhooks.items("/api/events", limit=limit, **filters))

    assert await listed() == list(range(11, -1, -1))
    assert await listed(type="carrier.entered") == [8, 4, 0]
    assert await listed(correlationId="route-4") == [7, 5, 4]
    assert await listed(correlationId="route-0", type="carrier.left") == [3, 1]
    assert await listed(correlationId="e06") == [6]
    assert await listed(correlationId="carrier.left") == []


async def test_one_is_read_whole_with_its_entities_and_only_by_its_company(admin, module_site):
    event = await admin.webhooks.get("/api/events/e01")
    assert (event["source"], event["correlationId"]) == ("floorline", "route-0")
    assert event["linked"] == {"order": {"O1": {"colour": "red"}}}
    assert event["data"]["station"] == STATION
    assert str(event["data"]["station"]["force"]) == "1.10"
    await admin.webhooks.get("/api/events/e01x", expect=404)
    stranger = await module_site.company()
    await stranger.webhooks.get("/api/events/e01", expect=404)
    assert await stranger.webhooks.items("/api/events") == []


async def test_a_filter_reaches_past_the_recent_bundles(admin, module_site, monkeypatch):
    monkeypatch.setattr(bundles, "_RECENT_BUNDLES", 1)
    db = await module_site.database(DISPATCHER)
    found = await find(db, admin.company_id, EventFilter(type="carrier.entered"))
    assert [event.id for event in found.items] == ["e08", "e04", "e00"]
    assert await db.values("SELECT id FROM events WHERE source = 'floorline'") == ["e04"]


async def test_a_page_ends_at_the_limit_of_bytes_and_the_next_skips_nothing(admin, module_site, monkeypatch):
    monkeypatch.setattr(bundles, "MAX_BYTES", 1)
    db = await module_site.database(DISPATCHER)
    pages = [await find(db, admin.company_id, EventFilter())]
    while cursor := pages[-1].next_cursor:
        pages.append(await find(db, admin.company_id, EventFilter(cursor=cursor)))
    assert [int(event.id[1:]) for each in pages for event in each.items] == list(range(11, -1, -1))
    assert len(pages) == 8  # one for each bundled event
