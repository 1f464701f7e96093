"""Labels typed into the floor's forms by a keyboard wedge, and by a person."""

import asyncio
from functools import partial

import pytest
from playwright.async_api import expect

from tests.dashboard.floor import (
    card,
    changes_from,
    park,
    park_handoff,
    press,
    resolution_of,
    scan,
    scan_into,
    type_by_hand,
    waiting,
    with_alt,
)
from tests.dashboard.looks import check_looks
from tests.dashboard.office import entry, expect_error
from tests.support.plant import apply_line, line_with_workcenters, route
from tests.support.waiting import until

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
    await scan(page, f"01{GTIN}")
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
    await expect(container).to_be_focused()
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


async def test_a_scan_brings_up_that_units_work_and_chooses_the_unit(browser, admin, ana, sim):
    await park(admin, "Older and as urgent", priority=1)
    sim["cut-01"].jam("out")
    await admin.gateway.post("/api/routes", route("r1", "U1", "U2", "U3"))
    stop = await waiting(admin, "handoff-error", "U1", "U2", "U3")
    await admin.gateway.post("/api/routes", route("r2", "U7") | {"stations": ["packer"]})
    handoff = await waiting(admin, "handoff", "U7", role="packer")
    for unit_id in ("U3", "U7"):
        await until(partial(admin.rows.get, f"/api/trace/units/{unit_id}"))
    page = await browser.visit(ana)
    first = page.get_by_role("article").first
    await expect(page.get_by_role("article")).to_have_count(3)

    await scan(page, f"]d201{GTIN}21U7", end="\t")
    await expect(first).to_contain_text("Scanned U7")
    await press(first, "Claim").tap()
    await press(first, "Release").tap()
    await expect(press(first, "Claim")).to_be_visible()
    await press(first, "Received").tap()
    assert await resolution_of(admin, handoff) == {"received": True}

    for label in ("U1", "U1", "S-U3"):
        await scan(page, label)
    await expect(card(page, "Scanned U3")).to_contain_text("For 2 of 3 units")
    await expect(first).to_contain_text("Scanned U3")
    await check_looks(page)
    await press(first, "Retry").tap()
    assert await resolution_of(admin, stop) == {"decision": "retry", "units": ["U1", "U3"]}


async def test_a_scan_finds_work_beyond_the_rows_that_the_page_holds(browser, admin, ana):
    await asyncio.gather(*(park(admin, f"Question {number}", priority=2) for number in range(200)))
    await park(admin, "Weigh it", priority=3, metadata={"units": [{"unitId": "U9"}]})
    page = await browser.visit(ana)
    await expect(page.get_by_text("More work is waiting")).to_be_visible()

    await scan(page, "U9")

    await expect(page.get_by_role("article").first).to_contain_text("Weigh it")


async def test_a_unit_that_is_named_by_a_whole_label_is_not_parsed(browser, admin, ana):
    name = f"01{GTIN}21X1"
    await apply_line(admin, line_with_workcenters())
    await admin.gateway.post("/api/routes", route("r1", name) | {"stations": ["packer"]})
    await until(partial(admin.rows.get, f"/api/trace/units/{name}"))
    page = await browser.visit(ana, "/line")
    await press(page, "Start a route").tap()

    await scan_into(entry(page, "Unit 1"), f"]d2{name}", f"]d201{GTIN}21X2")

    await expect(entry(page, "Unit 1")).to_have_value(name)
    await expect(entry(page, "Unit 2")).to_have_value("X2")


async def test_a_known_containers_label_is_recorded_as_that_unit_and_not_as_its_lot(browser, admin, ana):
    await apply_line(admin, line_with_workcenters())
    await admin.gateway.post("/api/routes", route("r1", "S000777") | {"stations": ["packer"]})
    await until(partial(admin.rows.get, "/api/trace/units/S000777"))
    await park_handoff(admin)
    page = await browser.visit(ana)
    await press(card(page, "U1, U2"), "Record lots").tap()

    await scan_into(entry(page, "Material"), BRACKETS)

    await expect(entry(page, "Material").first).to_have_value("BR-7")
    await expect(entry(page, "Lot").first).to_have_value("S000777")


async def test_a_lot_is_scanned_into_a_machine_unless_it_is_held(browser, admin, ana):
    browser.tolerate("status of 409")
    await apply_line(admin, line_with_workcenters())
    await admin.rows.post("/api/holds", {"lot": "C-12", "reason": "Cracked coil"}, expect=201)
    page = await browser.visit(ana, "/line")
    await page.get_by_role("button", name="cut-01").tap()
    loading, loaded = page.get_by_role("dialog", name="Load cut-01"), page.get_by_role("row", name="coil")

    async def lots():
        machine = await admin.gateway.get("/api/lines/site-1/line-1/machines/cut-01")
        return [(each["material"], each["lot"]) for each in machine["materials"]]

    await press(page, "Load a lot").tap()
    await scan_into(entry(loading, "Material"), "coil", "C-10", "C-11")
    await press(loading, "Load it").tap()
    await expect(loaded).to_contain_text("C-11")
    await check_looks(page)

    await scan(page, BRACKETS)
    await expect(loading).to_contain_text("C-12 is on hold. Cracked coil")
    await expect(loading).to_contain_text("in place of C-11")
    await press(loading, "Load it").tap()
    await expect_error(entry(loading, "Lot"), "Cracked coil")
    await check_looks(page)
    await scan_into(entry(loading, "Lot"), GLUE)
    await press(loading, "Load it").tap()
    await expect(loaded).to_contain_text("G-103")
    assert await lots() == [("coil", "G-103")]

    await press(loaded, "Unload").tap()
    await press(page, "Unload it").tap()
    await expect(loaded).to_be_hidden()
    assert await lots() == []


_SERIAL_A = {"part": "33722799492306", "lot": "J_NFsL+", "serial": "A"}
LABELS = {
    # Encoded by zint and decoded by zxing-cpp, or written by biip. The GS1 fields are those that biip reads.
    "]d2013372279949230621A\x1d10J_NFsL+": _SERIAL_A,
    "(01)33722799492306(21)A(10)J_NFsL+": _SERIAL_A,
    "https://id.gs1.org/01/33722799492306/10/J_NFsL%2B/21/A": _SERIAL_A,
    "0158855027415767172802291127010191ppFtb5": {"part": "58855027415767"},
    f"]L2{BRACKETS}": {"part": "BR-7", "lot": "C-12", "serial": "S000777", "quantity": "200"},
    # Separators as some scanners spell or drop them
    f"01 {GTIN} 10 G-103 <GS> 30 40": {"part": GTIN, "lot": "G-103", "quantity": "40"},
    "[)>06\x1dS9\x1dTC-12": {"lot": "C-12", "serial": "9"},
    # No evidence
    "10012345": None,
    "S000123": None,
    "4006381333931": None,
    "010401234500001710G-103": None,
    "https://example.com/01/5": None,
    # Not to be trusted
    "]C1010401234500001710G-103": "not read correctly",
    "[)>06PBR-7Q200S777": "left out this label's separators",
    "[)>\x1e06\x1dS1\x1e06\x1dS2\x1e\x04": "several items",
}


async def test_a_label_is_parsed_only_on_evidence(browser, ana):
    page = await browser.visit(ana)
    read = await page.evaluate(
        """async (labels) => {
            const shell = document.querySelector('script[src$="shell.js"]').src;
            return labels.map((await import(new URL("scan/labels.js", shell))).readLabel);
        }""",
        list(LABELS),
    )

    for (scanned, expected), label in zip(LABELS.items(), read, strict=True):
        if isinstance(expected, str):
            assert (label["fields"], expected in label["problem"]) == ({}, True), scanned
        else:
            assert label.get("fields") == expected, scanned
