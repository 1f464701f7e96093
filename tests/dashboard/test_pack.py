"""Packing by scanning, and the warning about a held label."""

from functools import partial

import pytest
from playwright.async_api import expect

from tests.dashboard.floor import press, scan, scan_into, type_by_hand
from tests.dashboard.looks import check_looks
from tests.dashboard.office import entry
from tests.support.plant import apply_line, line_with_workcenters, route
from tests.support.waiting import until

SSCC = "340123450000000017"


@pytest.fixture
async def packer(admin):
    """U1 to U4 are on their way to her."""
    await apply_line(admin, line_with_workcenters())
    await admin.gateway.post("/api/routes", route("r1", "U1", "U2", "U3", "U4") | {"stations": ["packer"]})
    await until(partial(admin.rows.get, "/api/trace/units/U4"))
    return await admin.user("ana", "packer")


async def contents(admin, package_id):
    package = await admin.rows.get(f"/api/packages/{package_id}")
    return [unit["unitId"] for unit in package["units"]] + [box["packageId"] for box in package["packages"]]


def alert(page, text):
    return page.get_by_role("alert").filter(has_text=text)


async def test_units_go_into_boxes_and_boxes_onto_a_pallet(browser, admin, packer):
    browser.tolerate("status of 4(04|09|22)")
    page = await browser.visit(packer, "/pack")
    outcome = page.locator(".packed")
    await expect(page.get_by_text("Scan the label of a box or a pallet")).to_be_visible()
    await scan(page, "U1")
    await expect(alert(page, "U1 is not a box or a pallet")).to_be_visible()

    for label in ("BOX/1", "BOX/1", "U1", "U1", "BOX-2", "S-U2"):
        await scan(page, label)
    await expect(outcome).to_have_text("✓ S-U2 is in BOX/1.")
    await expect(page.get_by_role("main").get_by_role("alert")).to_contain_text(["BOX-2"])
    assert await contents(admin, "BOX/1") == ["U1", "U2"]
    await check_looks(page)

    await press(page, "Open BOX-2").tap()
    await expect(page.get_by_role("heading", name="BOX-2")).to_be_visible()
    await scan(page, "U1")
    await expect(alert(page, "U1")).to_contain_text("BOX/1")
    await entry(page, "Scan or type a label").tap()
    await expect(entry(page, "Scan or type a label")).to_be_focused()
    await type_by_hand(page, "U3\n")
    await scan(page, "U4", end="\t")
    await press(page, "Take out U4").tap()
    await expect(outcome).to_have_text("✓ U4 was taken out of BOX-2.")
    await scan(page, "BOX/1")
    await expect(alert(page, "BOX/1 is another package")).to_be_visible()
    assert await contents(admin, "BOX-2") == ["U3"]

    await press(page, "Next package").tap()
    for label in (f"]C100{SSCC}", "BOX/1", "BOX-2"):
        await scan(page, label)
    await expect(page.get_by_text("3 units in 2 packages")).to_be_visible()
    await page.reload()
    await entry(page, "Takes out").check()
    await scan(page, "BOX-2")
    await expect(page.get_by_text("2 units in 1 package")).to_be_visible()
    assert await contents(admin, SSCC) == ["BOX/1"]


async def test_a_held_unit_and_its_box_are_red_wherever_they_are_scanned(browser, admin, packer):
    browser.tolerate("status of 409")
    await admin.outbox.put("/api/workcenters/cut", {"siteId": "site-1", "plexKey": 7, "plexCode": "CUT"})
    await admin.rows.post("/api/packages/BOX-1/add", {"units": ["U1", "U2"]})
    await admin.rows.post("/api/holds", {"units": ["U1", "U3"], "reason": "Cracked coil"})
    page = await browser.visit(packer, "/book?tab=move")
    warning = page.locator(".held-warning")

    await entry(page, "Its number").tap()
    await scan_into(entry(page, "Its number"), "S-U1")
    await expect(warning).to_contain_text("S-U1 is on hold. Cracked coil")
    await check_looks(page)
    await press(warning, "Dismiss").tap()
    await scan(page, "BOX-1")
    await expect(page.get_by_role("dialog").locator(warning)).to_contain_text(
        "BOX-1 has units that are on hold. Cracked coil"
    )
    await check_looks(page)

    await page.get_by_role("dialog").get_by_role("button", name="Close").tap()
    await page.get_by_role("link", name="Pack").tap()
    await expect(page.get_by_text("Scan the label of a box or a pallet")).to_be_visible()
    for label in ("BOX-1", "U3", "U4"):
        await scan(page, label)
    await expect(page.locator(".packed")).to_have_text("✓ U4 is in BOX-1.")
    await expect(warning).to_contain_text(["U3 is on hold", "BOX-1 has units that are on hold"])
    await expect(page.get_by_role("row", name="U1")).to_contain_text("On hold Cracked coil")
    await press(page, "Take out U1").tap()
    await expect(page.get_by_role("row", name="U1")).to_be_hidden()
    assert await contents(admin, "BOX-1") == ["U2", "U4"]
