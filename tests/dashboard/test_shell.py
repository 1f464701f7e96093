"""What holds on every page: signing in and out, the keyboard, and the account."""

import secrets

from playwright.async_api import expect

from tests.dashboard.floor import JAM, park_decision, press, resolution_of
from tests.dashboard.looks import check_looks
from tests.dashboard.office import entry, expect_error, fill_in, submit, top
from tests.support.browser import fill_sign_in


async def test_a_shift_by_keyboard_from_signing_in_to_signing_out(browser, shared_site, admin):
    browser.tolerate("status of 401", "status of 422")
    ana = await admin.user(f"ana-{secrets.token_hex(4)}", "line-operator", password="night shift")
    row = await park_decision(admin)
    page = await browser.open(shared_site.replica("escalations-api").url)
    await fill_sign_in(page, ana.name, "day shift")
    await expect(page.get_by_role("alert")).to_contain_text("Wrong name or password")
    await check_looks(page)
    await expect(page.get_by_label("Password")).to_be_focused()
    await page.keyboard.type("night shift\n")
    await expect(page.get_by_text(JAM)).to_be_visible()
    await check_looks(page)

    for key in ("Tab", "Enter", "Tab", "Tab", "Tab"):  # skip to the page; the sound, Retry, Manual
        await page.keyboard.press(key)
    await expect(press(page, "Manual")).to_be_focused()
    await page.keyboard.press("Enter")
    assert await resolution_of(admin, row) == {"decision": "manual"}

    await page.get_by_role("button", name=ana.name).tap()
    await press(page, "Change password").tap()
    await fill_in(top(page), {"Current password": "day shift", "New password": "late shift"})
    await press(top(page), "Change password").tap()
    await expect_error(entry(page, "Current password"), "not your current password")
    await submit(page, "Change password", {"Current password": "night shift"})

    other_tab = await page.context.new_page()
    await other_tab.goto(page.url)
    await page.get_by_role("button", name=ana.name).press("Enter")
    await press(page, "Sign out").press("Space")
    for tab in (page, other_tab):
        await expect(press(tab, "Sign in")).to_be_visible()
    await fill_sign_in(page, ana.name, "late shift")
    await expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
