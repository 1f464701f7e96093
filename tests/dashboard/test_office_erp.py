"""Setup's connection to the ERP, and the ERP's own name on the screens."""

import pytest
from playwright.async_api import expect

from floorline_contracts.bus import SERVICES
from floorline_sim.plex import PlexStandIn
from tests.dashboard.floor import press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import entry, row, submit, tab
from tests.outbox_sender.plant import production
from tests.outbox_sender.script_erp import RestErp
from tests.support.browser import DESKTOP
from tests.support.waiting import until


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure(*SERVICES)
    return await shared_site.company()


def first_step(page):
    return page.locator(".steps li").first


async def test_plex_is_done_only_once_it_has_accepted_the_password(browser, admin):
    async with PlexStandIn() as plex:
        await admin.outbox.put("/api/plex", plex.settings)
        page = await browser.visit(admin, "/setup", DESKTOP)
        await expect(first_step(page)).to_contain_text("Plex has not answered yet")
        await tab(page, "ERP")
        await press(page, "Edit").click()
        await submit(page, "Save and check", {"Password": "wrong"})
        await expect(page.locator(".notice.bad")).to_contain_text("rejects the user name or password")
        await page.goto(page.url.partition("?")[0])
        await expect(first_step(page)).to_contain_text("rejects the user name or password")
        await expect(first_step(page)).to_contain_text("To do")
        assert plex.account.failures_in_a_row == 1

        plex.password = "wrong"
        await tab(page, "ERP")
        await expect(page.locator(".notice.bad")).to_contain_text("Nothing is tried until you save or check")
        await press(page, "Check").click()
        await expect(page.get_by_text("Plex answers, and agrees")).to_be_visible()
        await admin.outbox.when("/api/sender", outage=None)
        await page.goto(page.url.partition("?")[0])
        await expect(first_step(page)).to_contain_text("Done")


async def test_another_erp_is_connected_and_called_by_its_name(browser, admin):
    async with RestErp() as erp:
        await erp.save_script(admin)
        page = await browser.visit(admin, "/setup?tab=erp", DESKTOP)
        await press(page, "Connect another ERP").click()
        await entry(page, "Script").select_option(label="Link")
        await entry(page, "Send the script each held container's status").check()
        await check_looks(page)
        await submit(page, "Save and check", {"The ERP's name": "Odoo", "On hold": "Blocked"})
        await expect(page.get_by_text("Odoo answers the script.")).to_be_visible()
        await expect(page.get_by_text("A held container gets the status Blocked.")).to_be_visible()
        await check_looks(page)
        await press(page, "Edit").click()
        await entry(page, "Send the script each held container's status").uncheck()
        await submit(page, "Save and check")
        await expect(page.get_by_text("are not shown in Odoo")).to_be_visible()

        await tab(page, "Workcenters")
        await press(page, "Add a workcenter").click()
        await expect(entry(page, "Odoo code")).to_be_visible()
        await submit(page, "Save", {"Name": "cut", "Site": "north"})
        write = await admin.outbox.post("/api/writes", production())
        await admin.outbox.when(f"/api/writes/{write['id']}", state="sent")

    async def is_named():
        await page.goto(page.url.partition("?")[0])
        return "Connect Odoo" in await first_step(page).inner_text()

    await until(is_named)
    await expect(first_step(page)).to_contain_text("Done")
    assert "Plex" not in await page.locator("body").inner_text()
    await page.get_by_role("link", name="Write Outbox").click()
    await press(page, "Pause sending").click()
    await expect(row(page, "Production of 1")).to_contain_text("Sent")
    await expect(page.get_by_text("Pause sending to Odoo")).to_be_visible()
