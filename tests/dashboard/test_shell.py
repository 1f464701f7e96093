"""What holds on every page: signing in and out, the keyboard, and outages."""

import secrets

from playwright.async_api import expect

from tests.dashboard.floor import JAM, park, park_decision, press, resolution_of
from tests.dashboard.looks import check_looks
from tests.support.browser import fill_sign_in


async def test_a_shift_by_keyboard_from_signing_in_to_signing_out(browser, shared_site, admin):
    browser.tolerate("line-gateway/api/lines", "status of 401")
    ana = await admin.user(f"ana-{secrets.token_hex(4)}", "line-operator", password="night shift")
    row = await park_decision(admin)
    page = await browser.open(shared_site.replica("escalations-api").url)
    await fill_sign_in(page, ana.name, "day shift")
    await expect(page.get_by_role("alert")).to_contain_text("Wrong name or password")
    await check_looks(page)
    await page.keyboard.type("night shift\n")
    await expect(page.get_by_text(JAM)).to_be_visible()
    await check_looks(page)

    for key in ("Tab", "Enter", "Tab", "Tab", "Tab"):  # skip to the page; the sound, Retry, Manual
        await page.keyboard.press(key)
    await expect(press(page, "Manual")).to_be_focused()
    await page.keyboard.press("Enter")
    assert await resolution_of(admin, row) == {"decision": "manual"}

    other_tab = await page.context.new_page()
    await other_tab.goto(page.url)
    await page.get_by_role("button", name=ana.name).press("Enter")
    await press(page, "Sign out").press("Space")
    for tab in (page, other_tab):
        await expect(press(tab, "Sign in")).to_be_visible()


async def test_outages_are_told_and_the_page_catches_up_with_what_was_typed_intact(browser, site):
    browser.tolerate("net::ERR_", "status of 503")
    [replica] = await site.start("escalations-api")
    admin = await site.company()
    await park(admin, "Count the pallets", formSchema={"properties": {"pallets": {"type": "integer"}}})
    page = await browser.visit(admin, "/overview")
    await expect(page.get_by_text("outbox-sender is not answering")).to_be_visible()
    await expect(page.get_by_role("listitem")).to_contain_text(["line-operator"])
    await page.get_by_role("link", name="Line board").tap()
    await expect(page.get_by_text("line-gateway is not answering")).to_be_visible()
    await page.get_by_role("link", name="My work").tap()
    await page.get_by_role("textbox", name="Pallets").fill("12")

    [spare] = await site.start("escalations-api")
    await replica.kill()
    await expect(page.get_by_text("Connection lost")).to_be_visible()
    await expect(press(page, "Submit")).to_be_disabled()
    await check_looks(page)
    await park_decision(admin)
    await spare.kill()
    await replica.start()

    await expect(page.get_by_text(JAM)).to_be_visible()
    await expect(page.get_by_text("Connection lost")).to_be_hidden()
    await expect(press(page, "Submit")).to_be_enabled()
    await expect(page.get_by_role("textbox", name="Pallets")).to_have_value("12")
