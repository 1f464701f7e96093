"""Trace reports that are in doubt, that are corrected, and that are found by another name."""

import re
from datetime import timedelta

import pytest
from playwright.async_api import expect

from tests.dashboard.floor import press, waiting
from tests.dashboard.looks import check_looks
from tests.dashboard.office import entry, expect_error, row, submit, top
from tests.escalations_api import tracing
from tests.support.plant import line_with_workcenters, route
from tests.support.waiting import until


@pytest.fixture
async def quinn(admin):
    return await admin.user("quinn", "quality")


def moment(page, text):
    return page.locator(".timeline li").filter(has_text=text)


async def test_a_recall_in_doubt_says_so_and_shows_what_is_known(browser, admin, quinn, sim):
    sim["cut-01"].materials = lambda _: [{"material": "coil", "lot": "COIL-5"}]
    sim["cut-01"].garble("lot", "U2")
    await admin.gateway.post("/api/routes", route("r1", "U1", "U2"))
    question = await waiting(admin, "unknown-lots", "U2")
    warning = "This report is not whole"

    page = await browser.visit(quinn, "/trace?q=NEVER-SEEN")
    await expect(page.get_by_role("alert").filter(has_text=warning)).to_be_visible()
    await expect(page.get_by_text("Nothing is known")).to_have_count(0)

    await page.goto(page.url.replace("NEVER-SEEN", "COIL-5"))
    await expect(page.get_by_role("heading", name="At least 1 unit used the lot COIL-5")).to_be_visible()
    await expect(row(page.locator(".not-whole"), "U2")).to_contain_text("cut-01")
    await expect(page.get_by_text("Report made")).to_be_visible()
    await check_looks(page)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download CSV (not whole)").tap()
    sheet = (await (await download.value).path()).read_text()
    assert "U1" in sheet
    assert "U2" in sheet

    lots = {"materials": [{"material": "coil", "lot": "COIL-5"}]}
    await admin.rows.post(f"/api/escalations/{question['id']}/resolve", {"resolution": lots})
    await press(page, "Make it again").tap()
    await expect(page.get_by_role("heading", name="2 units used the lot COIL-5", exact=True)).to_be_visible()
    await expect(page.get_by_text(warning)).to_have_count(0)


async def test_quality_corrects_and_withdraws_a_step_and_the_old_values_stay(browser, admin, quinn, sim):
    browser.tolerate("status of 409")
    sim["cut-01"].materials = lambda _: [{"material": "coil", "lot": "0004711"}]
    sim["cut-01"].count(137)
    sim["cut-01"].measurements = lambda _: {f"probe{number}": number for number in range(99)}
    await admin.gateway.post("/api/routes", route("r1", "U1"))
    await waiting(admin, "handoff", "U1", role="packer")
    await tracing.unit(admin, "U1")  # a report waits for the log, and the page's one look-up does not
    page = await browser.visit(quinn, "/trace?q=4711")
    await page.get_by_role("alert").get_by_role("link", name="0004711").tap()
    await page.get_by_role("link", name="U1").tap()
    cut = moment(page, "Finished at cut-01")
    await expect(cut).to_contain_text("counted 137")
    await expect(cut.locator("summary")).to_have_text("88 more measurements")

    await press(cut, "Correct").tap()
    await entry(page, "Lot 1").fill("0004712")
    await press(page, "Save the correction").tap()
    await expect_error(entry(page, "Why?"), "Fill this in.")
    await check_looks(page)
    await submit(page, "Save the correction", {"Pieces counted": "136", "Why?": "Wrong label"})
    await expect(cut).to_contain_text(re.compile("counted 136.*lot 0004712.*Corrected by quinn.*Wrong label"))
    await expect(cut.locator("del")).to_have_text("good, counted 137, coil of the lot 0004711")

    bond = moment(page, "Finished at bond-01")
    await press(bond, "Withdraw").tap()
    steps = (await tracing.unit(admin, "U1"))["steps"]
    [fact_id] = [step["factId"] for step in steps if step["kind"] == "work" and step["machine"] == "bond-01"]
    await admin.rows.post(f"/api/trace/facts/{fact_id}/correct", {"reason": "Recounted", "quantity": 5})
    await entry(page, "Why?").fill("Another unit")
    await press(page, "Withdraw the step").tap()
    await expect(top(page).get_by_role("alert")).not_to_be_empty()
    await submit(page, "Close")
    await expect(bond).to_contain_text("Recounted")
    await press(bond, "Withdraw").tap()
    await submit(page, "Withdraw the step", {"Why?": "Another unit"})
    await expect(bond).to_contain_text(re.compile("Withdrawn by quinn.*Another unit"))
    await expect(bond.get_by_role("button")).to_have_count(0)
    await check_looks(page)


async def test_a_reject_cannot_be_started_again_until_quality_clears_it(browser, admin, quinn, sim):
    browser.tolerate("status of 409")
    sim["cut-01"].reject("U1", "Burr")
    started = await admin.gateway.post("/api/routes", route("r1", "U1"))
    stop = await waiting(admin, "handoff-error", "U1")
    await tracing.unit(admin, "U1")
    report = await browser.visit(quinn, "/trace?q=U1")
    await expect(report.locator(".facts")).to_contain_text("WhereStopped at cut-01Line")
    await admin.rows.post(f"/api/escalations/{stop['id']}/resolve", {"resolution": {"decision": "manual"}})
    await admin.gateway.when(f"/api/routes/{started['id']}", status="finished")

    board = await browser.visit(await admin.user("ana", "line-operator"), "/line")
    await press(board, "Start a route").tap()
    await entry(board, "Unit 1").fill("U1")
    await press(board, "Start the route").tap()
    await expect(top(board).get_by_role("alert")).to_have_text(re.compile("^U1: rejected.*quality"))
    await check_looks(board)

    await check_looks(report)
    await press(report, "Clear the reject").tap()
    await submit(report, "Clear the reject", {"Why?": "Deburred"})
    await expect(press(report, "Clear the reject")).to_have_count(0)
    await expect(report.locator(".timeline")).to_contain_text(re.compile("Rejected at cut-01.*Deburred"))

    async def starts():
        return (await admin.gateway.send("POST", "/api/routes", route("r2", "U1"))).status_code == 201

    await until(starts)


async def test_a_step_shows_when_it_was_recorded_and_a_wrong_clock(browser, admin, quinn, sim):
    sim["bond-01"].skew_clock(-3600)
    cut = sim["cut-01"]
    true_time = cut.now
    report_result = cut.finished

    def finished_long_ago(*args, **options):
        cut.now = lambda: true_time() - timedelta(minutes=20)
        report_result(*args, **options)
        cut.now = true_time

    cut.finished = finished_long_ago
    await admin.gateway.post("/api/routes", route("r1", "U1"))
    await waiting(admin, "handoff", "U1", role="packer")
    await tracing.unit(admin, "U1")
    page = await browser.visit(quinn, "/trace?q=U1")

    await expect(moment(page, "Finished at cut-01")).to_contain_text(re.compile("Recorded .*, 20 min later"))
    await expect(page.locator(".timeline strong")).to_contain_text(
        ["Arrived at cut-01", "Finished at cut-01"]
    )
    await expect(moment(page, "Finished at bond-01")).to_contain_text("The clock of bond-01 was wrong")
    await expect(moment(page, "Finished at inspect-01")).not_to_contain_text(re.compile("Recorded|clock"))
    await check_looks(page)


async def test_the_container_number_from_plex_finds_the_unit(browser, admin, quinn, plex, sim):
    line = line_with_workcenters()
    line["machines"][0]["bookProduction"] = True
    await admin.gateway.put("/api/lines/site-1/line-1", line)
    await admin.gateway.post("/api/routes", route("r1", "U1"))

    async def names():
        return (await admin.rows.get("/api/trace/units/U1"))["names"]

    [serial] = await until(names)
    page = await browser.visit(quinn, f"/trace?q={serial}")

    await expect(page.get_by_role("heading", name="Unit U1")).to_be_visible()
    await expect(page.locator(".facts")).to_contain_text(serial)
    await check_looks(page)


async def test_the_overview_gives_the_reasons_for_stops_and_scrap(browser, admin, quinn, plex, sim):
    for unit_id in ("U1", "U2"):
        sim["cut-01"].reject(unit_id, "Burr")
    await admin.gateway.post("/api/routes", route("r1", "U1", "U2"))
    stop = await waiting(admin, "handoff-error", "U1", "U2")
    await admin.rows.post(f"/api/escalations/{stop['id']}/resolve", {"resolution": {"decision": "scrap"}})

    async def both_are_scrap():
        return sum(each["units"] for each in (await admin.rows.get("/api/figures"))["scrap"]) == 2

    await until(both_are_scrap)
    page = await browser.visit(quinn, "/overview")

    await expect(page.get_by_role("listitem")).to_contain_text(
        ["cut-01 · rejected: Burr1", "Burr · 2 units at cut-014"]
    )
    await check_looks(page)

    async def as_if_pruned(call):  # the site is shared, so nothing in it may really be pruned
        doubts = [{"cause": "pruned", "detail": "Old records are no longer kept."}]
        await call.fulfill(json=await (await call.fetch()).json() | {"doubts": doubts})

    await expect(page.locator(".not-whole")).to_have_count(0)
    await page.route("**/api/figures?*", as_if_pruned, times=1)
    await page.reload()
    await expect(page.locator(".not-whole")).to_contain_text("Old records are no longer kept.")
