import re
from decimal import Decimal

import pytest
from playwright.async_api import expect

from tests.dashboard.floor import press, scan_into
from tests.dashboard.looks import check_looks

WORKCENTER = {
    "siteId": "site-1",
    "plexKey": 7,
    "plexCode": "CUT",
    "statuses": [{"name": "Running", "key": 41}, {"name": "Down", "key": 42}],
    "scrapReasons": ["Cracked", "Scratched"],
}


@pytest.fixture
async def page(browser, admin, plex):
    await admin.outbox.put("/api/workcenters/cut", WORKCENTER)
    return await browser.visit(await admin.user("ana", "line-operator"), "/book")


def booking(page, text):
    return page.locator("section", has_text="Your bookings").get_by_role("listitem").filter(has_text=text)


async def test_each_booking_shows_as_queued_and_then_its_outcome(page, admin, plex):
    await admin.outbox.post("/api/sender/pause")
    await page.get_by_label("Down").check()
    await press(page, "Change status").dblclick()
    await expect(booking(page, "Status: Down")).to_contain_text("Queued")
    await admin.outbox.post("/api/sender/resume")

    await page.get_by_role("tab", name="Scrap").tap()
    await page.get_by_label("Cracked").check()
    await page.get_by_label("Container", exact=True).tap()
    await scan_into(page.get_by_label("Container", exact=True), "S-100", "Q1.10")
    await expect(page.get_by_label("Quantity")).to_have_value("1.10")
    await check_looks(page)
    await press(page, "Book scrap").tap()

    await page.get_by_role("tab", name="Move").tap()
    await page.get_by_label("Its number").fill("S-100")
    await page.get_by_label("To the location").fill("Dock 2")
    await press(page, "Request move").tap()

    await page.get_by_role("tab", name="Build").tap()
    await page.get_by_label("Containers").tap()
    await scan_into(page.get_by_label("Containers"), "S-1", "S-2", "S-1")
    await press(page, "Build master unit").tap()

    for text in (
        "Status: Down",
        "Scrap 1.10 from S-100 (Cracked)",
        "Move S-100 to Dock 2",
        re.compile(r"Master unit of S-1, S-2(?!,)"),
    ):
        await expect(booking(page, text).locator(".badge")).to_have_text("Sent")
    assert [booked["Workcenter_Status_Key"] for booked in plex.bookings("status")] == [42]
    assert [booked["Scrap_Quantity"] for booked in plex.bookings("scrap")] == [Decimal("1.10")]


async def test_a_repeat_after_a_lost_answer_books_once_and_a_later_one_books_again(
    browser, page, admin, plex
):
    browser.tolerate("status of 422", "ERR_FAILED")
    await page.get_by_role("tab", name="Production").tap()
    await page.get_by_label("Quantity").fill("0")
    await press(page, "Book production").tap()
    await expect(page.locator(".field", has_text="Quantity")).to_contain_text("greater than 0")

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    # A poll that left earlier could still find the booking. Polls take turns, so wait for one to be lost.
    async with page.expect_event("requestfailed"):
        await page.route("**/api/writes*", lose_the_answer)
    await page.get_by_label("Quantity").fill("12")
    for _ in range(2):
        async with page.expect_event("requestfailed", lambda request: request.method == "POST"):
            await press(page, "Book production").tap()
        await expect(page.get_by_text("This may have gone through")).to_be_visible()
    await page.unroute_all(behavior="wait")

    await expect(page.get_by_label("Quantity")).to_be_empty()
    await expect(page.get_by_text("This may have gone through")).to_be_hidden()
    assert len(await admin.outbox.items("/api/writes")) == 1
    await page.get_by_label("Quantity").fill("12")
    await press(page, "Book production").tap()
    await expect(booking(page, "Production of 12")).to_have_count(2)


async def test_another_workcenter_keeps_what_was_entered_and_a_delay_has_its_cause(page, admin, plex):
    await admin.outbox.put("/api/workcenters/weld", WORKCENTER | {"plexKey": 8, "scrapReasons": ["Cracked"]})
    await admin.outbox.put("/api/plex", plex.settings | {"password": "outdated"})
    await page.goto(f"{page.url}?tab=scrap")
    await page.get_by_label("Container", exact=True).fill("S-100")
    await page.get_by_label("Quantity").fill("3")
    await page.get_by_label("Cracked").check()

    await page.get_by_label("Workcenter").select_option("weld")
    await expect(page.get_by_label("Scratched")).to_be_hidden()
    await press(page, "Book scrap").tap()

    scrap = booking(page, "Scrap 3 from S-100 (Cracked)")
    await expect(scrap).to_contain_text("weld")
    await expect(scrap).to_contain_text("Not booked yet: Plex rejects Floorline's login.")
    await expect(page.get_by_label("Cracked")).not_to_be_checked()
    await check_looks(page)
