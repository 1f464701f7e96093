"""The rows that a running line raises, answered on the tablet."""

import pytest
from playwright.async_api import expect

from tests.dashboard.floor import card, centre, changes_from, park, press, resolution_of, scan_into, waiting
from tests.dashboard.looks import check_looks
from tests.dashboard.office import entry, expect_error, submit, top
from tests.escalations_api import tracing
from tests.support.plant import line_with_workcenters, route
from tests.support.waiting import until

CUTTING = {"siteId": "site-1", "plexKey": 1, "plexCode": "CUT", "scrapReasons": ["Bent", "Cracked"]}


@pytest.fixture
async def ana(admin):
    return await admin.user("ana", "line-operator", "packer")


async def only_scrap(admin):
    [write] = await until(lambda: admin.outbox.items("/api/writes", kind="scrap"))
    return write


async def test_one_unit_of_a_jam_is_scrapped_and_the_other_retried(browser, admin, ana, plex, sim):
    await admin.outbox.put("/api/workcenters/line-1-cut", CUTTING)
    sim["cut-01"].jam("out")
    await admin.gateway.post("/api/routes", route("r1", "U1", "U2"))
    first = await waiting(admin, "handoff-error", "U1", "U2")
    page = await browser.visit(ana)
    await expect(page.get_by_text("For all 2 units")).to_be_visible()
    place = await centre(press(page, "Scrap"))

    await entry(page, "U1").uncheck()
    await entry(page, "U2").uncheck()
    await press(page, "Retry").tap()
    await expect(page.get_by_text("Choose at least one unit.")).to_be_visible()
    await entry(page, "U1").check()
    assert await centre(press(page, "Scrap")) == place
    await check_looks(page)
    sent = changes_from(page)
    await press(page, "Scrap").dblclick()
    await expect(top(page).locator(".statement > *")).to_have_text(
        ["1 of 2 units, 2 pieces", "U1", "You will be asked again about U2."]
    )
    await entry(page, "Bent").check()
    await check_looks(page)
    assert not sent
    await submit(page, "Confirm scrap")

    assert await resolution_of(admin, first) == {"decision": "scrap", "units": ["U1"], "reason": "Bent"}
    write = await only_scrap(admin)
    assert (write["unitId"], write["request"]["reason"]) == ("U1", "Bent")
    second = await waiting(admin, "handoff-error", "U2")
    await expect(page.get_by_role("article").get_by_role("heading")).to_have_text([second["description"]])
    await expect(page.locator(".about time")).to_have_attribute("datetime", first["metadata"]["stoppedSince"])
    await press(page, "Retry").tap()
    assert await resolution_of(admin, second) == {"decision": "retry", "units": ["U2"]}

    await page.goto(f"{page.url}trace?q=U2")
    await expect(page.locator(".timeline")).to_contain_text("ana chose retry")
    await expect(page.locator(".timeline")).not_to_contain_text("chose scrap")


async def test_a_reject_that_joins_a_narrowed_choice_is_left_out(browser, admin, ana, plex, sim):
    await admin.outbox.put("/api/workcenters/line-1-cut", CUTTING)
    units = ["U1", "U2", "U3", "U4"]
    for unit_id in units:
        sim["cut-01"].reject(unit_id, "Cracked")
    await admin.gateway.post("/api/routes", route("r1", *units))
    stop = await waiting(admin, "handoff-error", *units)
    page = await browser.visit(ana)
    await press(page, "None").tap()
    await expect(entry(page, "U3")).not_to_be_checked()
    await entry(page, "U3").check()
    await press(page, "Note").tap()
    await page.get_by_label("Note").fill("By the weld")
    await page.get_by_label("Note").blur()

    joined = {"key": "late", "metadata": {"units": [{"unitId": "U5"}]}}
    await admin.rows.post(f"/api/escalations/{stop['id']}/items", joined)
    await expect(page.get_by_role("article")).to_contain_text("stopped at cut-01: rejected.")
    await expect(entry(page, "U5")).not_to_be_checked()
    await check_looks(page)
    await press(page, "Scrap").tap()
    await expect(entry(page, "Cracked")).to_be_checked()
    await submit(page, "Confirm scrap")

    assert await resolution_of(admin, stop) == {"decision": "scrap", "units": ["U3"], "note": "By the weld"}
    assert (await only_scrap(admin))["request"]["reason"] == "Cracked"


async def test_a_unit_that_joins_behind_the_confirmation_is_not_scrapped(browser, admin, ana, plex, sim):
    sim["cut-01"].reject("U1")
    await admin.gateway.post("/api/routes", route("r1", "U1"))
    stop = await waiting(admin, "handoff-error", "U1")
    page = await browser.visit(ana)
    await press(page, "Scrap").tap()
    await expect(top(page)).to_contain_text("1 unit, 2 pieces")

    joined = {"key": "late", "metadata": {"units": [{"unitId": "U2"}]}}
    await admin.rows.post(f"/api/escalations/{stop['id']}/items", joined)
    await expect(page.get_by_text("For all 2 units")).to_be_visible()
    await submit(page, "Confirm scrap")

    assert await resolution_of(admin, stop) == {"decision": "scrap", "units": ["U1"]}


async def test_a_unit_whose_result_could_not_be_read_is_found_good(browser, admin, ana, sim):
    sim["cut-01"].garble("result", "U1")
    await admin.gateway.post("/api/routes", route("r1", "U1"))
    stop = await waiting(admin, "handoff-error", "U1")
    page = await browser.visit(ana)
    await expect(press(page, "It is good")).to_be_visible()
    await expect(page.get_by_role("article")).not_to_contain_text("unreadable-result")
    await check_looks(page)

    await press(page, "It is good").tap()
    await submit(page, "Confirm it is good")

    assert await resolution_of(admin, stop) == {"decision": "accept", "units": ["U1"]}
    await waiting(admin, "handoff", "U1", role="packer")


async def test_a_count_that_could_not_be_read_must_be_given(browser, admin, ana, sim):
    sim["cut-01"].garble("quantity", "U1")
    started = await admin.gateway.post("/api/routes", route("r1", "U1"))
    page = await browser.visit(ana)

    await press(page, "It is good").tap()
    await press(page, "Confirm it is good").tap()
    await expect_error(entry(page, "Pieces in it"), "Fill this in.")
    await check_looks(page)
    await submit(page, "Confirm it is good", {"Pieces in it": "137"})

    await waiting(admin, "handoff", "U1", role="packer")
    [unit] = (await admin.gateway.get(f"/api/routes/{started['id']}"))["units"]
    assert unit["quantity"] == 137


async def test_unknown_lots_are_given_for_one_unit_and_denied_for_the_other(browser, admin, sim):
    for unit_id in ("U1", "U2"):
        sim["cut-01"].garble("lot", unit_id)
    await admin.gateway.post("/api/routes", route("r1", "U1", "U2"))
    await waiting(admin, "unknown-lots", "U1", "U2")
    page = await browser.visit(await admin.user("ana", "line-operator"))

    await entry(page, "U2").uncheck()
    await check_looks(page)
    await press(page, "Give the lots").tap()
    await press(page, "Save the lots").tap()
    await expect_error(entry(page, "Material 1"), "Give a material and its lot.")
    await scan_into(entry(page, "Material 1"), "coil", "COIL-5")
    await check_looks(page)
    await submit(page, "Save the lots")
    rest = await waiting(admin, "unknown-lots", "U2")
    await expect(page.get_by_role("article").get_by_role("heading")).to_have_text([rest["description"]])
    await press(page, "None were used").tap()
    await submit(page, "Confirm none were used")

    assert await resolution_of(admin, rest) == {"noLots": True, "units": ["U2"]}
    assert [unit["unitId"] for unit in (await tracing.lot(admin, "COIL-5"))["units"]] == ["U1"]


async def test_scrap_that_is_not_booked_takes_no_empty_answer(browser, admin, ana, plex, sim):
    sim["cut-01"].reject("U1")
    await admin.gateway.post("/api/routes", route("r1") | {"units": [{"unitId": "U1"}]})
    page = await browser.visit(ana)
    await press(page, "Scrap").tap()
    await submit(page, "Confirm scrap", {"Reason (optional)": "Burr"})
    await waiting(admin, "scrap-not-booked", "U1")
    sent = changes_from(page)

    await press(page, "Submit").tap()
    await expect_error(entry(page, "Container"), "Give this, or say how you booked the scrap.")
    await check_looks(page)
    assert not sent
    await entry(page, "Container").fill("S-9")
    await expect(press(page, "Submit")).to_be_enabled()
    await press(page, "Submit").tap()

    request = (await only_scrap(admin))["request"]
    assert (request["container"], request["reason"]) == ("S-9", "Burr")


async def test_an_acknowledged_alarm_stays_on_top_and_calls_nobody(browser, admin, ana, sim):
    await park(admin, "Sweep bay 4")
    sim["cut-01"].raise_alarm("A1", "emergency", "The guard is open")
    page = await browser.visit(ana)
    await expect(page).to_have_title("(1 urgent) My work · Floorline")

    await press(page, "Acknowledge").tap()
    alarm = page.get_by_role("article").first
    await expect(alarm.locator(".badge")).to_have_text("Still active")
    await expect(alarm).to_contain_text("The guard is open")
    await expect(alarm.locator(".answers button")).to_have_count(0)
    await expect(page).to_have_title("My work · Floorline")
    await check_looks(page)

    sim["cut-01"].clear_alarm("A1")
    await expect(page.get_by_role("article").get_by_role("heading")).to_have_text(["Sweep bay 4"])


async def test_a_cancelled_routes_unit_is_followed_as_the_machine_finishes_it(browser, admin, ana, sim):
    cut = sim["cut-01"]
    cut.materials = lambda _: cut.connection.mute() or []  # just before it reports its result
    started = await admin.gateway.post("/api/routes", route("r1", "U1"))
    await until(lambda: sim.history.events("released", "cut-01"))
    await admin.gateway.post(f"/api/routes/{started['id']}/cancel")
    page = await browser.visit(ana)
    off_route = card(page, "Take U1 off the line (route cancelled)")
    await expect(off_route).to_contain_text("Steps not done: cut-01, bond-01")

    cut.connection.unmute()

    await expect(off_route).to_contain_text(
        "last seen at cut-01. Steps not done: bond-01, inspect-01, packer."
    )
    await check_looks(page)
    await press(page, "Done").tap()
    await expect(off_route).to_have_count(0)


async def test_a_packer_rejects_one_unit_with_a_reason_and_counts_the_other(browser, admin, ana, sim):
    await admin.gateway.post("/api/routes", route("r1", "U1", "U2") | {"stations": ["packer"]})
    handoff = await waiting(admin, "handoff", "U1", "U2")
    page = await browser.visit(ana)

    await press(page, "Record lots").tap()
    await page.get_by_role("group", name="Rejects, if any").get_by_label("U1").check()
    await page.get_by_label("Why is U1 a reject?").fill("Scratched")
    await page.get_by_text("I counted another quantity").tap()
    await entry(page, "Pieces in U2").fill("137")
    await check_looks(page)
    await submit(page, "Save as received")

    assert (await resolution_of(admin, handoff))["trace"] == [
        {"unitId": "U1", "result": "reject", "reason": "Scratched", "materials": []},
        {"unitId": "U2", "result": "ok", "quantity": 137, "materials": []},
    ]
    await expect(card(page, "U1 stopped")).to_contain_text("Scratched")


async def test_a_unit_outside_its_limits_is_reworked_and_passes(browser, admin, plex, sim):
    file = line_with_workcenters()
    file["machines"][2] |= {"limits": {"leakRate": {"max": 5, "unit": "sccm"}}, "rework": {"role": "bench"}}
    await admin.gateway.put("/api/lines/site-1/line-1", file)
    leak_rates = iter([8, 3])
    sim["inspect-01"].measurements = lambda _: {"leakRate": next(leak_rates)}
    started = await admin.gateway.post("/api/routes", route("r1", "U1") | {"stations": ["inspect-01"]})
    page = await browser.visit(await admin.user("bea", "line-operator", "bench"))
    await expect(page.get_by_text("Reason: leakRate 8 is over 5 sccm")).to_be_visible()
    await check_looks(page)
    await press(page, "Rework").tap()
    await expect(
        page.get_by_text("U1: rework (leakRate 8 is over 5 sccm), then back to inspect-01")
    ).to_be_visible()
    await press(page, "Reworked").tap()
    ended = await admin.gateway.when(f"/api/routes/{started['id']}", status="finished")
    assert ended["units"][0]["status"] == "done"
