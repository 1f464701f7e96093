"""What the pages say when a service, or the dashboard itself, is down."""

import pytest
from playwright.async_api import expect

from floorline_cli.stack.process import free_port
from floorline_contracts.bus import SERVICES, snake_name
from tests.dashboard.floor import JAM, park, park_decision, press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import row
from tests.support.browser import DESKTOP


@pytest.fixture(scope="module")
async def replica(shared_site):
    """A second escalations-api, which reaches none of the other services."""
    await shared_site.ensure(*SERVICES)
    nowhere = {
        f"{snake_name(name)}_url": f"http://127.0.0.1:{free_port()}"
        for name in SERVICES
        if name != "escalations-api"
    }
    [replica] = await shared_site.start("escalations-api", **nowhere)
    yield replica
    await replica.stop()  # a kill could leave the shared site waiting out a lease


async def test_each_page_says_when_its_service_is_down_and_the_rest_works(browser, admin, replica):
    browser.tolerate("status of 503")
    await admin.rows.post("/api/users", {"name": "ana", "roles": ["packer"]})
    page = await browser.visit(admin, "/setup?tab=audit", DESKTOP, replica=replica)
    await expect(page.get_by_text("Webhooks is missing from this list")).to_be_visible()
    await expect(row(page, "User created")).to_contain_text("ana")

    for name, service in {
        "Write Outbox": "outbox-sender",
        "Transaction hooks": "hook-runner",
        "Scripts": "hook-runner",
        "Executions": "hook-runner",
        "Webhooks": "webhook-dispatcher",
        "Setup": "line-gateway",
    }.items():
        await page.get_by_role("navigation", name="Office").get_by_role("link", name=name).click()
        await expect(page.get_by_role("heading", level=1)).to_have_text(name)
        await expect(
            page.get_by_role("alert").filter(has_text=f"{service} is not answering").first
        ).to_be_visible()


async def test_outages_are_told_and_the_page_catches_up_with_what_was_typed_intact(browser, admin, replica):
    browser.tolerate("net::ERR_", "status of 503")
    await park(admin, "Count the pallets", formSchema={"properties": {"pallets": {"type": "integer"}}})
    page = await browser.visit(admin, "/overview", replica=replica)
    await expect(page.get_by_text("outbox-sender is not answering")).to_be_visible()
    await expect(page.get_by_role("listitem")).to_contain_text(["line-operator"])
    await page.get_by_role("link", name="Line board").tap()
    await expect(page.get_by_text("line-gateway is not answering")).to_be_visible()
    await page.get_by_role("link", name="My work").tap()
    await page.get_by_role("textbox", name="Pallets").fill("12")

    await replica.kill()
    await expect(page.get_by_text("Connection lost")).to_be_visible()
    await expect(press(page, "Submit")).to_be_disabled()
    await check_looks(page)
    await park_decision(admin)
    await replica.start()

    await expect(page.get_by_text(JAM)).to_be_visible()
    await expect(page.get_by_text("Connection lost")).to_be_hidden()
    await expect(press(page, "Submit")).to_be_enabled()
    await expect(page.get_by_role("textbox", name="Pallets")).to_have_value("12")
