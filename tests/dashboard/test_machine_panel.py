"""A press at its place on the tablet, its containers' labels, and parallel machines on the board."""

import base64
import io
import re

import pytest
import zxingcpp
from PIL import Image
from playwright.async_api import expect

from floorline.machine import Connection, Machine
from tests.dashboard.floor import press, scan
from tests.dashboard.looks import check_looks
from tests.dashboard.office import MARKUP, entry, expect_error, row, submit, top
from tests.dashboard.test_line_board import tile
from tests.escalations_api.holding import HOLDS, place
from tests.line_gateway.pressing import PRESS
from tests.support.plant import apply_line, line_with_workcenters
from tests.support.waiting import until

LINE = "/api/lines/site-1/line-1"
MACHINE = f"{LINE}/machines/press-01"


def plant(presses=2):
    line = line_with_workcenters()
    cutter = line["machines"][0]
    return line | {
        "machines": [
            *(PRESS | {"machineId": f"press-{n:02}"} for n in range(1, presses + 1)),
            {"machineId": "weld-01", "process": "weld", "then": ["cut-01", "packer"]},
            cutter,
            cutter | {"machineId": "cut-02", "role": "cut-cell-2"},
        ]
    }


@pytest.fixture
async def machine(shared_site, admin):
    login = (await apply_line(admin, plant()))["press-01"]
    credentials = {name: login[name] for name in ("topic", "username", "password")}
    connection = Connection("127.0.0.1", shared_site.mosquitto.port, **credentials)
    async with Machine(connection, software="1") as machine:
        yield machine


async def printed(page):
    """Taps Print. Gives the printed page's text, and its barcode as an independent decoder reads it."""
    # The browser's own print dialog cannot be driven, and would block the PDF.
    await page.evaluate("() => { window.printed = false; window.print = () => (printed = true); }")
    await press(top(page), "Print").tap()
    await until(lambda: page.evaluate("printed"))
    pdf = await page.pdf(prefer_css_page_size=True)
    assert re.findall(rb"/MediaBox \[0 0 (\d+) (\d+)\]", pdf) == [(b"288", b"432")]  # one page, in points
    await page.emulate_media(media="print")
    text, devtools = await page.locator("body").inner_text(), await page.context.new_cdp_session(page)
    at_203_dpi = {"x": 0, "y": 0, "width": 4 * 96, "height": 6 * 96, "scale": 203 / 96}
    picture = base64.b64decode((await devtools.send("Page.captureScreenshot", {"clip": at_203_dpi}))["data"])
    await page.emulate_media(media="null")
    await devtools.detach()
    [barcode] = zxingcpp.read_barcodes(Image.open(io.BytesIO(picture)))
    return " ".join(text.split()), barcode.text


async def test_an_operator_runs_an_order_and_labels_its_containers(browser, admin, plex, machine):
    ana = await admin.user("ana", "line-operator")
    page = await browser.visit(ana, "/line")
    filling = page.get_by_role("region", name="Being filled")
    await expect(tile(page, "press-01")).to_contain_text(re.compile("No order.*0 of 200"))
    await tile(page, "press-01").tap()

    await press(page, "Set an order").tap()
    await press(page, "Set the order").tap()
    await expect_error(entry(top(page), "Order"), "Fill this in.")
    await expect(press(page, "Set the order")).to_be_enabled()
    await submit(page, "Set the order", {"Order": "PO-1", "Part": MARKUP, "Parts in a container": "100"})
    await scan(page, "C-12")
    await submit(page, "Load it", {"Material": "steel"})
    machine.counted(130, 2)
    await expect(filling).to_contain_text("30 of 100")
    await expect(page.get_by_role("region", name="Count")).to_contain_text("130 good2 rejected")
    await expect(top(page).get_by_text(re.compile("No job|park rows|not taken it"))).to_have_count(0)
    await check_looks(page)
    board = await ana.gateway.get(f"{LINE}/board")
    second, first = (each["unitId"] for each in board["machines"][0]["containers"])
    assert board["units"] == []
    assert (await ana.rows.get(f"/api/trace/labels/{second}"))["filledAt"] is None

    # The container fills while she is being asked, and her answer must not close the next one.
    await press(page, "Close container").tap()
    machine.counted(207, 2)
    await expect(filling).to_contain_text("7 of 100")
    await submit(page, "Close it")
    await expect(top(page)).to_contain_text(re.compile(f"Label of {second}.*Quantity100"))
    await press(top(page), "Close").tap()
    third = (await ana.gateway.get(MACHINE))["container"]["unitId"]

    await press(page, "Close container").dblclick()
    await submit(page, "Close it")
    await expect(top(page)).to_contain_text(f"Label of {third}")
    await check_looks(page)

    async def erp_number():
        return (await ana.rows.get(f"/api/trace/labels/{third}"))["erpNumber"]

    number = await until(erp_number)
    hold = await place(admin, lot="C-12", expect=None)
    await admin.rows.when(f"{HOLDS}/{hold['id']}", inForce=True)
    text, scanned = await printed(page)
    assert text.startswith(f"HOLD {third} Part {MARKUP} Quantity 7 Order PO-1 Filled ")
    assert text.endswith(f"Machine press-01 ERP number {number} Lots C-12 (steel)")
    await press(top(page), "Close").tap()
    await press(page, "Label the last closed").tap()
    await expect(top(page)).to_contain_text(f"Label of {third}")
    await press(top(page), "Close").tap()
    await press(row(page, first), "Label").tap()
    await expect(top(page)).to_contain_text(f"Label of {first}")
    await press(top(page), "Close").tap()

    browser.tolerate("status of 409")
    await press(page, "End order").tap()
    await admin.gateway.put(f"{MACHINE}/order", {"orderRef": "PO-2"})
    await press(page, "End the order").tap()
    await expect(top(page)).to_contain_text("press-01 has gone on to PO-2")
    await expect(page.get_by_role("region", name="Order")).to_contain_text("PO-2")
    await press(top(page), "Close").tap()
    await press(page, "End order").tap()
    await submit(page, "End the order")
    await expect(page.get_by_role("region", name="Order")).to_contain_text("No order")
    await press(top(page), "Close").tap()

    await scan(page, scanned)
    await expect(top(page).get_by_role("heading", name=f"Unit {third}")).to_be_visible()
    await press(top(page), "Label").tap()
    await expect(top(page).get_by_role("img", name=f"Barcode of {third}")).to_be_visible()

    await admin.rows.get("/api/trace/labels/C-12", expect=404)
    stranger = await admin.user("ben", {"role": "packer", "siteId": "site-2"})
    await stranger.rows.get(f"/api/trace/labels/{third}", expect=404)


async def test_machines_of_one_process_are_drawn_and_offered_as_alternatives(browser, admin):
    await admin.gateway.put(LINE, plant())
    page = await browser.visit(admin, "/line")
    await expect(tile(page, "weld-01")).to_contain_text(re.compile("Then cut-01 → packer.*0 made"))
    one, other, weld = [await tile(page, name).bounding_box() for name in ("press-01", "press-02", "weld-01")]
    assert one["x"] == other["x"] < weld["x"]
    await expect(page.locator(".picture > .fed")).to_contain_text(["cut-01", "packer"])
    await expect(page.locator(".picture > .fed")).to_have_count(2)
    await check_looks(page)

    for material in ("bracket", "nut"):
        await admin.gateway.put(f"{LINE}/machines/weld-01/materials/{material}", {"lot": f"{material}-1"})
    await tile(page, "weld-01").tap()
    await expect(row(page, "nut-1")).to_be_visible()
    await scan(page, "B-2")
    await press(page, "bracket").click()  # it lies over the tile, so a tap this soon would be a double tap
    await expect(entry(page, "Material")).to_have_value("bracket")
    await submit(page, "Load it")
    await expect(row(page, "B-2")).to_contain_text("bracket")
    await press(page, "Close").tap()

    await press(page, "Start a route").tap()
    await entry(page, "Machine for cut").select_option("cut-02")
    await expect(page.get_by_text("cut-02 → packer")).to_be_visible()
    await check_looks(page)
    await submit(page, "Start the route", {"Unit 1": "U1"})
    [started] = await admin.gateway.items("/api/routes")
    assert started["stations"] == ["cut-02", "packer"]

    await press(page, "Wall mode").tap()
    await expect(press(page, "Leave wall mode")).to_be_visible()
    await expect(tile(page, "press-02")).to_be_in_viewport(ratio=1)
    assert (await tile(page, "press-02").bounding_box())["height"] < one["height"]
    await press(page, "Leave wall mode").tap()

    await admin.gateway.put(LINE, plant(presses=200))
    presses = page.get_by_role("group", name="stamp: 200 machines side by side")
    await expect(presses.get_by_role("button")).to_have_count(200)
    await check_looks(page)
