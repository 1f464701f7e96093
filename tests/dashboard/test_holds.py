"""Recall trees and holds, on a site where the test speaks for the services that enforce a hold."""

import re
from decimal import Decimal

import pytest
from playwright.async_api import expect

from floorline_contracts.facts import Limit
from floorline_contracts.holds import ENFORCERS, HoldApplied
from tests.dashboard.floor import press, scan
from tests.dashboard.looks import check_looks
from tests.dashboard.office import MARKUP, entry, expect_error, row, submit, top
from tests.escalations_api.tracing import Line, lot, pack
from tests.support.browser import DESKTOP


@pytest.fixture(scope="module")
async def gateway(module_site):
    await module_site.ensure("escalations-api")
    return await module_site.play("line-gateway")


@pytest.fixture
async def plant(module_site, gateway):
    return await module_site.company()


@pytest.fixture
def line(plant):
    return Line(plant)


@pytest.fixture
async def quinn(browser, plant):
    browser.tolerate("status of 503")  # a unit's timeline also asks the services that are not running
    return await plant.user("quinn", "quality")


async def apply(gateway, line, hold, *services):
    await gateway.emit(
        *(
            HoldApplied(**line.about, hold_id=hold["id"], revision=hold["revision"], service=each)
            for each in services
        )
    )


async def test_a_hold_is_in_force_only_once_every_service_has_it(browser, gateway, plant, line, quinn):
    page = await browser.visit(quinn, "/trace?q=C-14", DESKTOP)
    await expect(page.get_by_text("Nothing is known as C-14")).to_be_visible()
    await press(page, "Hold the lot").click()
    await submit(page, "Place the hold", {"Why?": MARKUP})
    notice = page.locator(".hold-notice")
    await expect(notice).to_contain_text(re.compile("is not yet in force.*The lines have not.*link to Plex"))
    await expect(notice).to_contain_text(MARKUP)
    await check_looks(page)

    [hold] = await plant.rows.items("/api/holds")
    await apply(gateway, line, hold, "line-gateway")
    await expect(notice).not_to_contain_text("The lines have not")
    await expect(notice).to_contain_text("is not yet in force")
    await apply(gateway, line, hold, *ENFORCERS)
    await expect(notice.get_by_role("heading")).to_have_text("The hold on the lot C-14 is in force")


async def test_units_are_ticked_off_and_released_and_a_stale_release_is_refused(
    browser, gateway, plant, line, quinn
):
    browser.tolerate("status of 4(09|22|04)")
    await gateway.emit(
        *(line.worked(unit_id, "COIL") for unit_id in ("U1", "U2", "U3")),
        line.worked("OTHER", "GOOD-COIL"),
        line.move("U1", "done", "packer"),
        line.move("U2", "done", "packer"),
        line.move("U3", "moving", "cut-01", next_station="bond-01"),
    )
    await pack(plant, "BOX", "U1", "U2")
    page = await browser.visit(quinn, "/trace?q=COIL", DESKTOP)
    await entry(page, "Choose U3").check()
    await entry(page, "Find in this report").fill("box")
    await expect(page.locator(".tree .name a")).to_have_text(["U1", "U2"])
    await press(page, "Choose them all").click()
    await press(page, "Hold 3 chosen units").click()
    await submit(page, "Place the hold", {"Why?": "Burrs"})
    await page.get_by_role("link", name="Open the hold").click()
    await expect(page.locator(".place h3")).to_have_text(
        ["site-1 / line-1 · cut-01, before bond-01", "site-1 / line-1 · packer, in BOX"]
    )

    await entry(page, "Scan a unit or a package that you have found").focus()
    for label in ("OTHER", "U1", "U1"):
        await scan(page, label)
    await expect(page.get_by_role("log").locator("p")).to_contain_text(
        ["Found U1", "OTHER was not ticked off"]
    )
    await press(page, "Found it: U3").click()
    await expect(page.locator(".facts")).to_contain_text("2 of 3 held")
    await press(page, "Undo: U3").click()
    await expect(page.locator(".facts")).to_contain_text("1 of 3 held")

    await entry(page, "Choose U1").check()
    await check_looks(page)
    await press(page, "Release 1 chosen unit").click()
    await entry(page, "Why?").fill("Measured good")
    await press(page, "Release").click()
    await expect_error(top(page).locator("fieldset > .row"), "Choose one.")
    await entry(page, "Use").check()
    await check_looks(page)
    await submit(page, "Release")
    await expect(row(page, "U1")).to_contain_text(re.compile("Released for use.*Measured good"))
    await entry(page, "Still to find").check()
    await expect(page.locator(".place a")).to_have_text(["U3", "U2"])

    await press(page, "Release all").click()
    await gateway.emit(line.worked("LATE", "U2"))
    await expect(page.locator(".place a").filter(has_text="LATE")).to_have_count(1)
    await entry(page, "Rework").check()
    await entry(page, "Why?").fill("Deburr")
    await press(page, "Release").click()
    await expect(top(page).get_by_role("alert")).not_to_be_empty()
    await submit(page, "Close")
    await press(page, "Release all").click()
    await expect(top(page)).to_contain_text("3 units still held")
    await entry(page, "Rework").check()
    await submit(page, "Release", {"Why?": "Deburr"})
    await expect(page.locator(".card .badge")).to_have_text("Being released")

    await page.get_by_role("link", name="All holds").click()
    await expect(page.get_by_text("Nothing is on hold")).to_be_visible()
    await page.get_by_role("tab", name="Released").click()
    await expect(row(page, "Burrs")).to_contain_text("4 units")
    await check_looks(page)
    await scan(page, "U1")
    await expect(top(page).locator(".timeline strong")).to_contain_text(
        ["Put on hold by quinn", "Released for use by quinn"]
    )


async def test_a_large_recall_draws_only_what_is_opened(browser, gateway, plant, line, quinn):
    sources = {f"K{number:02}": "COIL" for number in range(30)}
    sources |= {f"A{number:04}": "K00" for number in range(200)}
    await gateway.emit(
        *(line.worked(unit_id, source) for unit_id, source in sources.items()),
        line.worked("FRAME", "A0000", "A0199"),
        line.worked("K00", "FRAME", job_id="cycle"),
    )
    assert (await lot(plant, "COIL"))["count"] == 231
    page = await browser.visit(quinn, "/trace?q=COIL")
    units = page.locator(".tree .name a")
    await expect(units).to_have_count(25)
    await press(page, "200 units made from K00").tap()
    await expect(units).to_have_count(50)
    await press(page, "1 unit made from A0000").tap()
    await expect(row(page, "FRAME").get_by_role("button")).to_have_count(0)
    await press(row(page, "25 of 200 shown"), "Show more").tap()
    await expect(units).to_have_count(151)

    await gateway.emit(line.worked("A0000b", "K00"))
    await press(page, "Make it again").tap()
    await expect(press(page, "201 units made from K00")).to_have_attribute("aria-expanded", "true")
    await press(page, "201 units made from K00").tap()
    await expect(units).to_have_count(25)
    await entry(page, "Level").select_option(label="Level 3")
    await expect(units).to_have_text(["FRAME"])
    await check_looks(page)


async def test_each_measurement_is_shown_against_its_limits(browser, gateway, line, quinn):
    measurements = {
        "bore": Decimal("0.10000000149"),
        "depth": "1.5",
        "gap": Decimal("5.0000001"),
        "torque": "n/a",
        "probe": {"x": 1, "seen": [True, False]},
    }
    limits = {
        "bore": Limit(max=Decimal("0.1")),
        "depth": Limit(min=2, max=3, unit="mm"),
        "gap": Limit(max=5),
        "torque": Limit(min=1, unit="Nm"),
        "leakRate": Limit(max=5),
    }
    await gateway.emit(line.worked("U1", result="reject", measurements=measurements, limits=limits))
    await lot(quinn, "U1")  # a report waits for the log, and a look-up does not
    page = await browser.visit(quinn, "/trace?q=U1")

    for text in (
        "bore 0.10000000149 (at most 0.1) Within limits",
        "depth 1.5 mm (2 to 3 mm) Too low",
        "gap 5.0000001 (at most 5) Too high",
        "torque n/a (at least 1 Nm) Not a number",
        "leakRate no value (at most 5) Missing",
        "probe (x 1, seen yes, no)",
    ):
        await expect(page.locator(".measured").filter(has_text=text)).to_be_visible()
    await check_looks(page)
    await press(page, "Chart of leakRate").tap()
    await expect(row(top(page), "U1")).to_contain_text("Missing")
