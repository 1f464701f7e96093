import re
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import pytest
from playwright.async_api import expect

from floorline_sim.receiver import Receiver
from tests.dashboard.floor import JAM, changes_from, press, scan
from tests.dashboard.looks import check_looks
from tests.support.browser import DESKTOP
from tests.support.plant import add_hook, route
from tests.support.waiting import until

ZONE = "Asia/Kathmandu"


@pytest.fixture
async def scrapped(admin, plex, sim):
    """U1 used LOT-7, jammed, and was scrapped by ana. U2 used it too, and was packed. Gives U1's write."""

    async def answer(kind, role, resolution):
        [row] = await until(lambda: ana.rows.items("/api/escalations", type=kind, role=role, workable=True))
        await ana.rows.post(f"/api/escalations/{row['id']}/resolve", {"resolution": resolution})

    ana = await admin.user("ana", "line-operator", "packer")
    await add_hook(admin, "before", "function main() {}")
    async with Receiver() as receiver:
        await admin.webhooks.post(
            "/api/webhooks", {"name": "Planning", "url": receiver.url, "events": ["write.sent"]}
        )
        sim["cut-01"].load("film", "LOT-7")
        sim["cut-01"].jam("out", ["U1"])
        await admin.gateway.post("/api/routes", route("r1", "U1"))
        await answer("handoff-error", "line-operator", {"decision": "scrap", "note": "Bent"})
        second = await admin.gateway.post("/api/routes", route("r2", "U2"))
        await answer("handoff", "packer", {"received": True})
        await admin.gateway.when(f"/api/routes/{second['id']}", status="finished")
        await until(lambda: admin.webhooks.items("/api/log"))

    async def both_have_ended():
        return (await admin.rows.get("/api/trace/lots/LOT-7"))["statuses"] == {"done": 1, "scrapped": 1}

    await until(both_have_ended)
    [write] = await admin.outbox.items("/api/writes")
    return write


async def test_quality_follows_a_lot_to_one_units_story_and_sees_the_shift(browser, admin, scrapped):
    page = await browser.visit(await admin.user("quinn", "quality"), "/", DESKTOP, timezone_id=ZONE)
    await page.get_by_role("link", name="Trace a unit or a lot").click()
    await page.get_by_label("Unit, carrier, container or lot").focus()
    await scan(page, "lot 7")
    await page.get_by_role("alert").get_by_role("link", name="LOT-7").click()
    await expect(page.get_by_role("heading", name="2 units used the lot LOT-7")).to_be_visible()
    await expect(page.get_by_role("row", name="U2")).to_contain_text("Done")
    await check_looks(page)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download CSV").click()
    assert "U2" in (await (await download.value).path()).read_text()

    await page.get_by_role("link", name="U1").click()
    moments = page.locator(".timeline li")
    await expect(moments).to_contain_text(
        [
            "Arrived at cut-01",
            "Used film of the lot LOT-7",
            "U1 stopped at cut-01: jam",
            re.compile("ana chose scrap.*Bent"),
            "before shop_floor.scrap v1 ran",
            re.compile(f"Scrap 2 from S-U1.*{scrapped['transactionNo']}"),
            "Delivered to Planning",
        ]
    )
    sent_at = datetime.fromisoformat(scrapped["updatedAt"]).astimezone(ZoneInfo(ZONE))
    await expect(moments.filter(has_text="Scrap 2 from")).to_contain_text(f"{sent_at:%H:%M:%S}")
    await check_looks(page)

    await page.get_by_role("link", name="Overview").click()
    await expect(page.locator(".figure strong")).to_have_text(["1", "1", "1", re.compile(r"\d+ s")])
    await expect(page.get_by_role("img", name="1 finished")).to_be_visible()
    await expect(page.get_by_role("listitem")).to_contain_text(["cut-01 · jam1"])
    await expect(
        page.get_by_role("img", name=re.compile(r"^Median time to answer.*\d seconds"))
    ).to_be_visible()
    await expect(page.get_by_text("Nothing is waiting for Plex")).to_be_visible()
    await check_looks(page)


async def test_a_scan_opens_a_unit_over_the_page_and_presses_no_button(browser, admin, sim):
    sim["cut-01"].jam("out")
    await admin.gateway.post("/api/routes", route("r1", "U1", "U2"))
    for unit_id in ("U1", "U2"):  # a lookup is made once, and the trace does not arrive with the row
        await until(partial(admin.rows.get, f"/api/trace/units/{unit_id}"))
    page = await browser.visit(await admin.user("ana", "line-operator"))
    dialog = page.get_by_role("dialog")
    pressed = changes_from(page)

    await press(page, "Retry").focus()
    await scan(page, "U2", end="\r\r")  # some scanners end with CR and LF
    await press(page, "Look up U2").tap()
    await expect(dialog.get_by_role("heading", name="Unit U2")).to_be_visible()
    await expect(dialog.get_by_text(JAM)).to_be_visible()
    await check_looks(page)
    await scan(page, "NO SUCH/1")
    await expect(dialog.get_by_text("Nothing is known as NO SUCH/1")).to_be_visible()
    await scan(page, "S-U1")
    await press(page, "Look up S-U1").tap()
    await expect(dialog.get_by_role("heading", name="In the container S-U1")).to_be_visible()
    await page.keyboard.press("Escape")

    await press(page, "Details").tap()
    await press(dialog, "Cancel this work").focus()
    await scan(page, "U1")
    await expect(page.get_by_role("heading", name="Unit U1")).to_be_visible()
    await expect(page.locator("dialog > header h2")).to_have_text(["Details", "U1"])
    assert not pressed
