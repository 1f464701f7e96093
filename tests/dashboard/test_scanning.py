"""Labels typed into the floor's forms by a keyboard wedge, and by a person."""

import pytest
from playwright.async_api import expect

from tests.dashboard.floor import (
    changes_from,
    park_handoff,
    press,
    resolution_of,
    scan,
    scan_into,
    type_by_hand,
    with_alt,
)
from tests.dashboard.office import entry, expect_error
from tests.support.plant import apply_line, line_with_workcenters

GTIN = "04012345000016"
GLUE = f"01{GTIN}10G-103\x1d3040"
BRACKETS = "[)>\x1e06\x1dPBR-7\x1dQ0200\x1d3SS000777\x1d1TC-12\x1e\x04"
NOT_A_QUANTITY = "That barcode is not a quantity. Type the number."


@pytest.fixture
async def ana(admin):
    return await admin.user("ana", "line-operator", "packer")


async def test_each_lot_gets_a_line_and_a_label_read_twice_counts_once(browser, admin, ana):
    row = await park_handoff(admin)
    page = await browser.visit(ana)
    dialog = page.get_by_role("dialog")
    await press(page, "Record lots").tap()

    first = dialog.get_by_role("textbox").first
    await scan_into(first, "glue", "glue", "G-102", "G-102", "film", "F-55", "glue", "G-102")
    await scan(page, "primer", end="\t")
    await scan(page, f"]C1{GLUE}", end="\r\t")
    await scan(page, BRACKETS, end="\t\r", controls=with_alt)
    await type_by_hand(page, "tape\n")
    await scan(page, f"01{GTIN}21X1")
    await expect(dialog.get_by_text("This label has no lot.")).to_be_visible()
    await scan(page, "T-2027-0001", stall_at=6)
    await press(dialog, "Save as received").tap()

    used = (await resolution_of(admin, row))["trace"][0]["materials"]
    assert [(each["material"], each["lot"]) for each in used] == [
        ("glue", "G-102"),
        ("film", "F-55"),
        ("primer", "G-103"),
        ("BR-7", "C-12"),
        ("tape", "T-2027-0001"),
    ]


async def test_a_scan_replaces_a_field_and_fills_a_quantity_only_from_a_labels_own(browser, admin, ana, plex):
    await admin.outbox.put("/api/workcenters/cut", {"siteId": "site-1", "plexKey": 7, "plexCode": "CUT"})
    page = await browser.visit(ana, "/book?tab=scrap")
    container, quantity = entry(page, "Container"), entry(page, "Quantity")
    await container.wait_for()
    sent = changes_from(page)

    for label, number in (("S000123", "S000123"), ("]A0S000124", "S000124"), (BRACKETS, "S000777")):
        await container.tap()
        await scan_into(container, label, label)
        await expect(container).to_have_value(number)
        await expect(quantity).to_be_empty()

    await type_by_hand(page, "12")
    for barcode, end in (("4006381333931", "\r"), ("40", "\t"), ("S000125", "\r"), ("4006381333931", "")):
        await quantity.tap()
        await scan(page, barcode, end)
        await expect_error(quantity, NOT_A_QUANTITY)
        await expect(quantity).to_have_value("12")
    await quantity.tap()
    await scan(page, GLUE)
    await expect(quantity).to_have_value("40")

    await container.tap()
    await page.keyboard.press("End")
    await type_by_hand(page, "-B")
    await page.keyboard.press("Tab")
    await expect(container).to_have_value("S000777-B")
    await expect(quantity).to_be_focused()

    await page.get_by_role("tab", name="Build").tap()
    await entry(page, "Containers").fill("S1")
    await scan_into(entry(page, "Containers"), "S2", BRACKETS, "S2")
    await expect(entry(page, "Containers")).to_have_value("S1\nS2\nS000777\n")
    assert not sent


async def test_a_route_lists_a_unit_once_with_the_quantity_on_its_label(browser, admin, ana):
    await apply_line(admin, line_with_workcenters())
    page = await browser.visit(ana, "/line")
    await press(page, "Start a route").tap()

    await scan_into(entry(page, "Unit 1"), "U1", "U1", BRACKETS, "U1", "U3")

    for name, value in {"Unit 1": "U1", "Unit 2": "S000777", "Quantity 2": "200", "Unit 3": "U3"}.items():
        await expect(entry(page, name)).to_have_value(value)
    await expect(entry(page, "Unit 4")).to_be_empty()
