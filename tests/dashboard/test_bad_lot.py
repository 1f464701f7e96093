"""The steel mill phones: coil C-12 is cracked. Real services and simulated machines, from press to pallet."""

import re
from decimal import Decimal

import pytest
from playwright.async_api import expect

from floorline_sim.line import SimLine
from tests.dashboard.floor import press, scan, waiting
from tests.dashboard.looks import check_looks
from tests.dashboard.office import entry, expect_error, row, submit, top
from tests.escalations_api.tracing import pack
from tests.support.browser import DESKTOP, hand_over
from tests.support.plant import apply_line
from tests.support.waiting import until

REASON = "The mill reports cracks"
LEAK_RATES = {"A1": "1.2", "A2": "5", "A3": "7.9", "A4": "2.4", "B1": "0.8"}


def machine(process, **fields):
    return {
        "machineId": f"{process}-01",
        "process": process,
        "role": f"{process}-cell",
        "cycleSec": 1,
        "queueDepth": 4,
        "recipes": {"BRACKET": ["1"]},
        "allowedSoftware": ["1"],
        **fields,
    }


def line(line_id, exit_role, *machines):
    roles = {"exit": exit_role, "operator": "line-operator"}
    return {"siteId": "site-1", "lineId": line_id, "roles": roles, "machines": machines}


PRESSING = line("pressing", "driver", machine("press", workcenter="PRESS", bookProduction=True))
WELDING = line(
    "welding", "packer", machine("weld"), machine("leak", limits={"leakRate": {"max": 5, "unit": "sccm"}})
)


def route(line, *unit_ids, quantity=1):
    return {
        "key": "+".join(unit_ids),
        "siteId": "site-1",
        "lineId": line["lineId"],
        "stations": [*(each["machineId"] for each in line["machines"]), line["roles"]["exit"]],
        "units": [{"unitId": unit_id, "quantity": quantity} for unit_id in unit_ids],
    }


async def run(admin, line, *unit_ids, **options):
    started = await admin.gateway.post("/api/routes", route(line, *unit_ids, **options))
    handoff = await waiting(admin, "handoff", *unit_ids, role=line["roles"]["exit"])
    await admin.rows.post(f"/api/escalations/{handoff['id']}/resolve", {"resolution": {"received": True}})
    await admin.gateway.when(f"/api/routes/{started['id']}", status="finished")


@pytest.fixture
async def plant(shared_site, admin, plex):
    """C-12 is in the containers K1 and K2, and C-13 in K3. A3 has failed its leak test."""
    port = shared_site.mosquitto.port
    async with (
        SimLine(PRESSING, "127.0.0.1", port, await apply_line(admin, PRESSING)) as pressing,
        SimLine(WELDING, "127.0.0.1", port, await apply_line(admin, WELDING)) as welding,
    ):
        pressing["press-01"].materials = lambda unit_id: [
            {"material": "coil", "lot": "C-13" if unit_id == "K3" else "C-12"}
        ]
        await run(admin, PRESSING, "K1", "K2", "K3", quantity=200)

        async def numbers_of_k1():
            return (await admin.rows.get("/api/trace/units/K1"))["names"]

        [number] = await until(numbers_of_k1)
        brackets = {"A1": number, "A2": number, "A3": "K2", "A4": "K2", "B1": "K3"}
        welding["weld-01"].materials = lambda unit_id: [
            {"material": "bracket", "lot": brackets[unit_id]},
            {"material": "nut", "lot": "N-7"},
        ]
        welding["leak-01"].materials = lambda _: []
        welding["leak-01"].measurements = lambda unit_id: {"leakRate": Decimal(LEAK_RATES[unit_id])}
        await run(admin, WELDING, "A1", "A2", "A4", "B1")
        await admin.gateway.post("/api/routes", route(WELDING, "A3"))
        await waiting(admin, "handoff-error", "A3")

        await pack(admin, "BOX-1", "A1", "A2")
        await pack(admin, "BOX-2", "B1")
        for number, contents in {1: ["A1", "A2"], 2: ["B1"]}.items():
            await pack(admin, f"PAL-{number}", packages=[f"BOX-{number}"])
            plex.add_master_unit(f"PAL-{number}", contents)
        yield


async def request_move(page, pallet):
    await page.get_by_role("tab", name="Move").click()
    await page.get_by_label("A master unit").check()
    await page.get_by_label("Its number").fill(pallet)
    await page.get_by_label("To the location").fill("Dock 2")
    await press(page, "Request move").click()


async def test_from_the_phone_call_to_a_pallet_that_cannot_be_moved(browser, admin, plex, plant):
    browser.tolerate("status of 409")
    quinn, dan = await admin.user("quinn", "quality"), await admin.user("dan", "driver", "packer")

    # Quality follows the coil to its containers, assemblies and pallet.
    office = await browser.visit(quinn, "/trace", DESKTOP)
    await scan(office, "C-12")
    await expect(office.get_by_role("list", name="Levels").get_by_role("listitem")).to_contain_text(
        ["used C-122 units", "Level 24 units", "2 packages"]
    )
    units = office.locator(".tree .name a")
    await expect(units).to_have_text(["K1", "K2"])
    await press(office, "2 units made from K1").click()
    await press(office, "2 units made from K2").click()
    await expect(units).to_have_text(["K1", "A1", "A2", "K2", "A3", "A4"])
    await expect(row(office.locator(".tree"), "A1")).to_contain_text("BOX-1 in PAL-1")

    await press(office, "Hold the lot").click()
    await press(office, "Place the hold").click()
    await expect_error(entry(office, "Why?"), "Fill this in.")
    await check_looks(office)
    await submit(office, "Place the hold", {"Why?": REASON})
    await expect(office.get_by_role("heading", name="The hold on the lot C-12 is in force")).to_be_visible()
    await expect(office.locator(".tree .badge")).to_have_text(["On hold"] * 6)
    await check_looks(office)

    # The driver is warned of the pallet, and cannot move it. The other coil's pallet moves.
    tablet = await browser.visit(dan, "/book")
    await scan(tablet, "PAL-1")
    await expect(top(tablet).get_by_role("alert").filter(has_text=REASON)).to_be_visible()
    await expect(top(tablet).get_by_role("heading", name="Package PAL-1")).to_be_visible()
    await check_looks(tablet)
    await submit(tablet, "Close")
    await request_move(tablet, "PAL-1")
    await expect(tablet.locator("form .error").filter(has_text=REASON)).to_be_visible()
    await request_move(tablet, "PAL-2")
    await expect(tablet.get_by_role("listitem").filter(has_text="PAL-2").locator(".badge")).to_have_text(
        "Sent"
    )
    assert [move["kind"] for move in await admin.outbox.items("/api/moves")].count("container_move") == 1
    assert (await pack(dan, "BOX-3", "A4", expect=409))["code"] == "unit-not-available"
    refusal = await admin.gateway.post("/api/routes", route(WELDING, "K2"), expect=409)
    assert refusal["code"] == "unit-not-available"

    await tablet.goto(tablet.url.split("/book")[0] + "/line?line=site-1/welding")
    await expect(tablet.locator(".tile").filter(has_text="leak-01")).to_contain_text("1 unit on hold")
    await expect(row(tablet, "A3")).to_contain_text("On hold")
    await check_looks(tablet)

    # He fetches what is held, and quality scraps it.
    await hand_over(tablet, dan, "/holds")
    await tablet.get_by_role("link", name="Lot C-12").click()
    await expect(tablet.locator(".place").filter(has_text="in PAL-1").get_by_role("link")).to_have_text(
        ["A1", "A2"]
    )
    await scan(tablet, "PAL-1")
    await expect(tablet.get_by_role("log")).to_have_text("Found PAL-1: 2 held units")
    await expect(tablet.locator(".facts")).to_contain_text("2 of 6 held")
    await expect(tablet.get_by_role("button", name="Release")).to_have_count(0)
    await check_looks(tablet)

    await office.get_by_role("link", name="Open the hold").click()
    await press(office, "Release all").click()
    await office.get_by_label("Scrap", exact=True).check()
    await submit(office, "Release", {"Why?": "Cracks confirmed"})
    await expect(office.locator(".card .badge")).to_have_text("Released")
    await office.get_by_role("link", name="C-12").click()
    await expect(top(office).get_by_text("6 scrapped")).to_be_visible()


async def test_a_pallet_leads_back_to_its_lots_and_a_leak_rate_to_its_chart(browser, admin, plant):
    page = await browser.visit(await admin.user("quinn", "quality"), "/trace?q=PAL-1", DESKTOP)
    await expect(page.get_by_role("heading", name="PAL-1 has 2 units and 2 lots in it")).to_be_visible()
    await expect(row(page, "coil")).to_contain_text("C-12")
    await press(page, "1 unit used in A1").click()
    await expect(row(page.locator(".tree"), "K1")).to_contain_text("C-12")
    await check_looks(page)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download CSV").click()
    assert "N-7" in (await (await download.value).path()).read_text()

    await scan(page, "A2")
    leak_rate = page.locator(".measured").filter(has_text="leakRate")
    await expect(leak_rate).to_contain_text("leakRate 5 sccm (at most 5 sccm) Within limits")
    await expect(page.locator(".timeline")).to_contain_text(re.compile("Packed in BOX-1.*Packed in PAL-1"))
    await page.get_by_text("What it was made from").click()
    await expect(page.get_by_role("heading", name="A2 has 2 lots in it")).to_be_visible()
    await check_looks(page)

    await scan(page, "K2")
    await expect(page.get_by_role("heading", name="Unit K2")).to_be_visible()
    await page.get_by_text("What was made from it").click()
    await expect(page.get_by_role("heading", name="2 units used K2")).to_be_visible()
    await page.get_by_role("link", name="A3").click()
    await expect(leak_rate).to_contain_text("leakRate 7.9 sccm (at most 5 sccm) Too high")
    await check_looks(page)
    await press(page, "Chart of leakRate").click()
    chart = page.get_by_role("img", name="leakRate: 5 measurements, 1 outside the limits (at most 5 sccm)")
    await expect(chart.locator("circle.breach")).to_contain_text(["A3: 7.9 sccm"])
    await expect(row(top(page), "A3")).to_contain_text("Too high")
    await check_looks(page)
