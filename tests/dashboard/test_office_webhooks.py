from decimal import Decimal
from unittest.mock import ANY

import pytest
from playwright.async_api import expect

from floorline_sim.receiver import Receiver
from tests.dashboard.floor import press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import (
    MARKUP,
    delete,
    entry,
    expect_error,
    fill_in,
    paste,
    row,
    shown_once,
    submit,
    tab,
    top,
)
from tests.support.browser import DESKTOP, hand_over
from tests.support.waiting import until
from tests.webhook_dispatcher.test_credentials import Identity

BIG = 2**53 + 1


@pytest.fixture
async def receiver():
    async with Receiver() as receiver:
        yield receiver


async def completed(admin, station_id):
    event = {"type": "operation.completed", "data": {"stationId": station_id, "bundleId": "B1"}}
    await admin.webhooks.post("/api/events", event)


async def add_webhook(admin, receiver, **fields):
    body = {"name": "Planning", "url": f"{receiver.url}/in", "events": ["operation.completed"], **fields}
    return await admin.webhooks.post("/api/webhooks", body)


async def test_a_webhook_is_built_with_the_picker_and_the_preview_and_then_delivers(browser, admin, receiver):
    browser.tolerate("status of 422")
    await admin.webhooks.put(f"/api/entities/station/{BIG}", {"name": MARKUP})
    await admin.webhooks.put("/api/entities/bundle/B1", {"orderId": "O1"})
    await admin.webhooks.put("/api/entities/order/O1", {"customer": "Acme & Co"})
    await completed(admin, BIG)
    page = await browser.visit(await admin.user("ivo", "integrator"), "/webhooks", DESKTOP)
    preview = page.get_by_role("region", name="Preview")
    await page.get_by_role("link", name="New webhook").click()
    await fill_in(page, {"Name": "Planning", "URL": f"{receiver.url}/in"})
    await entry(page, "operation.completed").check()
    await expect(preview).to_contain_text(f'"stationId": {BIG}')

    await press(page, "Add rule").click()
    await press(page, "Pick a variable").click()
    await submit(page, "stationId")
    await entry(page, "Comparer").select_option(label="is one of")
    await entry(page, "Value").fill(f"7, {BIG - 1}")
    await expect(preview).to_contain_text("This event would not be sent")
    await entry(page, "Value").clear()
    await paste(entry(page, "Value"), f"7\r\n{BIG}\r\n")  # a spreadsheet's column
    await expect(preview).to_contain_text("This event would be sent")

    await entry(page, "Format").select_option(label="My own XML")
    await entry(page, "Template").fill("<for>")
    await press(page, "Insert a variable").click()
    bundle = top(page).locator("details").filter(has_text="bundle linked record")
    await bundle.locator("summary").click()
    await bundle.get_by_text("order linked record").click()
    await submit(page, "bundle.order.customer")
    await expect(preview).to_contain_text("Not well formed")
    await page.keyboard.type("</for>")
    await expect(preview.locator("pre")).to_have_text("<for>Acme &amp; Co</for>")

    await page.get_by_text("Headers", exact=True).click()
    await press(page, "Add header").click()
    await fill_in(page, {"Header": "X Key", "Header value": "k1"})
    await press(page, "Save").click()
    await expect_error(entry(page, "Header"), "is not a header's name")
    await entry(page, "Header").fill("X-Key")
    await page.get_by_text("TLS", exact=True).click()
    await entry(page, "Private CA").fill("not a certificate")
    await page.get_by_text("TLS", exact=True).click()
    await press(page, "Save").click()
    await expect(entry(page, "Private CA")).to_be_focused()
    await check_looks(page)
    await entry(page, "Private CA").fill(Identity("Plant CA").certificate)
    await press(page, "Save").click()
    [secret] = await shown_once(page, "Secret")

    await expect(page.get_by_text("header X-Key, private CA")).to_be_visible()

    for station_id in (BIG - 1, BIG):
        await completed(admin, station_id)
    await expect(row(page, "operation.completed")).to_contain_text("Delivered")
    [delivery] = receiver.deliveries
    assert (delivery.body, delivery.headers["X-Key"]) == (b"<for>Acme &amp; Co</for>", "k1")
    assert delivery.is_signed_with(secret)


async def test_an_edit_keeps_what_it_does_not_touch_secrets_included(browser, admin, receiver):
    before = await add_webhook(
        admin,
        receiver,
        headers={"X-Kept": "k", "X-Gone": "g"},
        rules=[
            {"variable": "stationId", "comparer": "not in", "value": [BIG, "a, b"]},
            {"variable": "quantity", "comparer": "<", "value": Decimal("1E+3")},
            {"variable": "note", "comparer": "!=", "value": " two\nlines "},
        ],
        timeoutSec=Decimal("6E+1"),
        payload={"formatter": "csv", "template": "id\r\n{{stationId}}\r\n"},
        oauth={"tokenUrl": f"{receiver.url}/token", "clientId": "c", "clientSecret": "s"},
        maxAttempts=None,
    )
    path = f"/api/webhooks/{before['id']}"
    before = await admin.webhooks.get(path)
    page = await browser.visit(admin, f"/webhooks?id={before['id']}", DESKTOP)
    await page.get_by_role("link", name="Edit").click()
    await press(page, "Remove this header").nth(before["headerNames"].index("X-Gone")).click()
    await entry(page, "Scope").fill("write")
    await press(page, "Add rule").click()
    await entry(page, "Variable").last.fill("orderId")
    await press(page, "Save").click()
    await expect_error(entry(page, "Value").last, "Fill this in.")
    await entry(page, "Value").last.fill('""')
    await press(page, "Add header").click()
    await entry(page, "Header").last.fill("x-kept")
    await entry(page, "Header value").last.fill("other")
    await press(page, "Save").click()
    await expect_error(entry(page, "Header").last, "given twice")
    await press(page, "Remove this header").last.click()
    await press(page, "Save").click()
    await expect(page.get_by_text("header X-Kept, OAuth2")).to_be_visible()
    changed = {"headerNames": ["X-Kept"], "oauth": before["oauth"] | {"scope": "write"}}
    changed["rules"] = [*before["rules"], {"variable": "orderId", "comparer": "=", "value": ""}]
    assert await admin.webhooks.get(path) == before | changed | {"etag": ANY}

    await page.get_by_role("link", name="Edit").click()
    await entry(page, "Token URL").fill("")
    await press(page, "Save").click()
    await press(page, "Rotate secret").click()
    await submit(page, "Rotate")
    [secret] = await shown_once(page, "Secret")
    await press(page, "Send a test").click()
    await submit(page, "Send")
    await expect(top(page)).to_contain_text("Delivered")
    [delivery] = receiver.deliveries
    assert delivery.is_signed_with(secret)
    assert delivery.headers["X-Kept"] == "k"


async def test_the_queue_is_paused_skipped_and_purged_and_the_log_is_replayed(browser, admin, receiver):
    webhook = await add_webhook(admin, receiver, maxAttempts=1)
    page = await browser.visit(admin, "/webhooks", DESKTOP, timezone_id="Pacific/Auckland")
    await page.get_by_role("link", name="Planning").click()
    await press(page, "Pause").click()
    await expect(page.get_by_text("Paused by admin")).to_be_visible()
    for station_id in (1, 0):
        await completed(admin, station_id)
    await tab(page, "Queue")
    await press(row(page, "No. 1"), "Skip").click()
    await submit(page, "Skip")
    await press(page, "Purge").click()
    await submit(page, "Purge")
    await completed(admin, 2)
    receiver.answer_next("/in", 500)
    await press(page, "Resume").click()
    await tab(page, "Communication log")
    await expect(page.locator("tbody .badge")).to_have_text(["Given up", "Purged", "Skipped"])

    await check_looks(page)

    await press(page, "Replay failures").click()
    await submit(page, "Replay")
    await until(lambda: len(receiver.deliveries) == 2)  # or the older message would go ahead of it
    await press(row(page, "Skipped"), "Replay").click()
    await until(lambda: len(receiver.deliveries) == 3)
    assert [delivery.json()["data"]["stationId"] for delivery in receiver.deliveries] == [2, 2, 1]

    await hand_over(page, await admin.user("quinn", "quality"), f"/webhooks?id={webhook['id']}")
    await row(page, "Given up").get_by_role("button").click()
    await expect(row(top(page), "500")).to_be_visible()
    await expect(page.get_by_role("button", name="Replay")).to_have_count(0)


async def test_a_waiting_message_is_retried_now_and_the_webhook_is_deleted(browser, admin, receiver):
    webhook = await add_webhook(admin, receiver, retryDelaySec=3600, maxRetryDelaySec=3600)
    browser.tolerate(f"status of 404.*{webhook['id']}")  # a poll that crosses the deletion
    receiver.answer_next("/in", 503)
    await completed(admin, 1)
    await admin.webhooks.when(f"/api/webhooks/{webhook['id']}", status="failing")
    page = await browser.visit(admin, f"/webhooks?id={webhook['id']}&tab=queue", DESKTOP)
    await expect(row(page, "No. 1")).to_contain_text("503")

    await press(page, "Retry now").click()
    await until(lambda: len(receiver.deliveries) == 2)
    await delete(page, "Planning")
    await expect(page.get_by_text("No webhooks yet")).to_be_visible()


async def test_given_up_messages_are_shown_and_replayed_and_a_flaw_is_asked_about(browser, admin, receiver):
    webhook = await add_webhook(admin, receiver, maxAttempts=1)
    path = f"/api/webhooks/{webhook['id']}"
    receiver.answer_next("/in", 404)
    await completed(admin, 1)
    await admin.webhooks.when(path, givenUp=1)
    page = await browser.visit(admin, "/overview", DESKTOP)
    await expect(page.get_by_text("Planning · failing, 1 given up")).to_be_visible()

    await page.goto(page.url.replace("/overview", f"/webhooks?id={webhook['id']}"))
    await expect(page.locator(".card .badge")).to_have_text(["Failing", "1 given up"])
    db = await admin.site.database("webhook-dispatcher")
    await db.execute("UPDATE log SET ended_at = now() - interval '9 d' WHERE webhook_id = $1", webhook["id"])
    await press(page, "Replay failures").click()
    await submit(page, "Replay")
    await until(lambda: len(receiver.deliveries) == 2)

    await page.get_by_role("link", name="Edit").click()
    await press(page, "Add rule").click()
    await fill_in(page, {"Variable": "lot", "Value": "4711.10"})
    await entry(page, "Read as").select_option(label="Text")
    await entry(page, "Format").select_option(label="My own JSON")
    await entry(page, "Template").fill('{"lot": {{lot}},}')
    await press(page, "Save").click()
    await expect(top(page)).to_contain_text("Not well formed at line 1")
    await press(top(page), "Close").click()
    assert (await admin.webhooks.get(path))["payload"] is None
    await press(page, "Save").click()
    await submit(page, "Save anyway")
    await page.wait_for_url(f"**/webhooks?id={webhook['id']}")  # the editor's preview shows the rule too
    await expect(page.get_by_text("lot = 4711.10 (as text)")).to_be_visible()
