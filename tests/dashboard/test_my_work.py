from decimal import Decimal

import pytest
from playwright.async_api import expect

from tests.dashboard.floor import (
    JAM,
    card,
    centre,
    changes_from,
    park,
    park_decision,
    park_handoff,
    press,
    resolution_of,
    scan_into,
)
from tests.dashboard.office import submit
from tests.support.waiting import until


@pytest.fixture
async def ana(admin):
    return await admin.user("ana", "line-operator", "packer")


async def test_a_jam_appears_by_itself_and_one_tap_retries_once(browser, admin, ana):
    page = await browser.visit(ana)
    await expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    await page.evaluate(
        "() => { const start = OscillatorNode.prototype.start;"
        " OscillatorNode.prototype.start = function (at) { window.sounded = true; start.call(this, at); }; }"
    )
    await press(page, "Sound is off").tap()
    await expect(press(page, "Sound is on")).to_be_visible()
    await page.evaluate("window.sounded = false")
    await park(admin, "For somebody else", role="bonder")
    row = await park_decision(admin)

    await expect(page.get_by_role("article").get_by_role("heading")).to_have_text([JAM])
    await expect(page.locator(".answers button")).to_have_text(["Retry", "Manual", "Scrap"])
    await expect(page).to_have_title("(1 urgent) My work · Floorline")
    assert await page.evaluate("window.sounded")
    sent = changes_from(page)
    async with page.expect_response("**/resolve"):
        await press(page, "Retry").dblclick()

    assert await resolution_of(admin, row) == {"decision": "retry"}
    assert len(sent) == 1


async def test_scrap_takes_a_second_tap_that_a_double_tap_is_not(browser, admin, ana):
    row = await park_decision(admin, "U3 is a reject.", ["manual", "scrap"])
    page = await browser.visit(ana)
    await expect(page.locator(".answers button")).to_have_text(["Manual", "Scrap"])
    await press(page, "Note").tap()
    await page.get_by_label("Note").fill("Cracked")
    sent = changes_from(page)

    await press(page, "Scrap").dblclick()
    await expect(press(page, "Confirm scrap")).to_be_enabled()
    assert not sent
    await press(page, "Confirm scrap").tap()

    assert await resolution_of(admin, row) == {"decision": "scrap", "note": "Cracked"}


async def test_a_person_takes_units_records_lots_or_reports_a_problem(browser, admin, ana):
    plain, with_lots, failed = [await park_handoff(admin) for _ in range(3)]
    page = await browser.visit(ana)
    dialog = page.get_by_role("dialog")

    await press(page, "Problem").nth(2).tap()
    await dialog.get_by_label("Unreadable id").check()
    await dialog.get_by_label("U1").uncheck()
    await press(dialog, "Send to the operator").tap()
    assert await resolution_of(admin, failed) == {
        "received": False,
        "errorCode": "unreadable-id",
        "units": ["U1"],
    }

    await press(page, "Record lots").nth(1).tap()
    await scan_into(dialog.get_by_role("textbox").first, "box", "LOT-9")
    await dialog.get_by_role("group", name="Used in").first.get_by_label("U2").uncheck()
    await press(dialog, "Save as received").tap()
    assert (await resolution_of(admin, with_lots))["trace"] == [
        {"unitId": "U1", "result": "ok", "materials": [{"material": "box", "lot": "LOT-9"}]},
        {"unitId": "U2", "result": "ok", "materials": []},
    ]

    await press(page, "Received").first.tap()
    assert await resolution_of(admin, plain) == {"received": True}


async def test_a_schema_becomes_a_form_with_errors_beside_its_fields(browser, admin, ana):
    browser.tolerate("status of 422")
    schema = {
        "required": ["thickness", "passed"],
        "properties": {
            "thickness": {"type": "number", "maximum": 5, "title": "Thickness in mm"},
            "passed": {"type": "boolean"},
            "gauge.no": {"enum": [1, 2]},
        },
    }
    row = await park(admin, "<img src=x onerror=alert(1)> Measure", formSchema=schema)
    page = await browser.visit(ana)
    await expect(page.get_by_role("heading", name="<img src=x onerror=alert(1)> Measure")).to_be_visible()
    thickness = page.get_by_label("Thickness in mm")

    await press(page, "Submit").tap()
    await expect(thickness).to_have_accessible_description("Fill this in.")
    await page.get_by_label("No", exact=True).check()
    await page.get_by_label("2", exact=True).check()
    await thickness.fill("1,250")
    await press(page, "Submit").tap()
    await expect(thickness).to_have_accessible_description(
        "Write 1250 or 1.250: the comma could mean either."
    )
    await thickness.fill("7")
    await press(page, "Submit").tap()
    await expect(page.locator(".field", has=thickness)).to_contain_text("Use 5 or less.")
    await thickness.fill("0,12345678901234567891")
    await press(page, "Submit").tap()

    exact = Decimal("0.12345678901234567891")
    assert await resolution_of(admin, row) == {"thickness": exact, "passed": False, "gauge.no": 2}


async def test_a_claim_shows_who_holds_the_row_and_keeps_others_off(browser, admin, ana):
    ben = await admin.user("ben", "line-operator")
    row = await park_decision(admin)
    page = await browser.visit(ana)
    await expect(press(page, "Retry")).to_be_enabled()

    await ben.rows.post(f"/api/escalations/{row['id']}/claim", {"duration": "659s"})
    await expect(page.get_by_text("ben holds this for 10 min")).to_be_visible()
    await expect(press(page, "Retry")).to_be_disabled()
    await ben.rows.post(f"/api/escalations/{row['id']}/release")
    await press(page, "Claim").tap()
    await expect(page.get_by_text("You hold this for")).to_be_visible()

    await press(page, "Details").tap()
    await expect(page.get_by_role("dialog").get_by_role("row").last).to_contain_text("Claimedana")


async def test_a_row_is_handed_to_another_role_and_then_cancelled(browser, admin, ana):
    path = f"/api/escalations/{(await park(admin, 'Sweep bay 4'))['id']}"
    page = await browser.visit(admin)

    await press(page, "Details").tap()
    await press(page, "Reassign").tap()
    await page.get_by_label("packer").check()
    await submit(page, "Reassign")
    await expect(card(page, "Sweep bay 4")).to_contain_text("packer")

    await press(page, "Details").tap()
    await press(page, "Cancel this work").tap()
    await submit(page, "Cancel this work", {"Why?": "Done already"})
    await admin.rows.when(path, role="packer", status="cancelled")


async def test_nothing_moves_under_a_finger_and_then_the_urgent_comes_first(browser, admin, ana):
    above = await park(admin, "Oldest")
    pressed = await park_decision(admin, "Pressed", priority=2)
    await park(admin, "Typed in", formSchema={"properties": {"serial": {"type": "string"}}})
    page = await browser.visit(ana)
    await page.get_by_label("Serial").fill("half a ser")
    manual = press(card(page, "Pressed"), "Manual")
    await manual.hover()
    place = await centre(manual)
    await page.mouse.down()

    await park_decision(admin, "Urgent one")
    await admin.rows.post(f"/api/escalations/{above['id']}/cancel")
    await expect(card(page, "Oldest")).to_contain_text("Cancelled")
    await expect(page.get_by_text("1 urgent item needs an answer")).to_be_visible()
    assert await centre(manual) == place
    await page.mouse.up()

    assert await resolution_of(admin, pressed) == {"decision": "manual"}
    await expect(page.get_by_role("article").get_by_role("heading")).to_have_text(["Urgent one", "Typed in"])
    await expect(page.get_by_label("Serial")).to_have_value("half a ser")


async def test_tabs_share_one_stream_and_hand_it_on(browser, admin, ana):
    first = await browser.visit(ana)
    await expect(first.get_by_text("Nothing is waiting for you")).to_be_visible()
    tabs, streams = [await first.context.new_page() for _ in range(2)], set()
    for tab in tabs:
        tab.on("request", lambda request: request.url.endswith("/api/stream") and streams.add(request))
        for ended in ("requestfailed", "requestfinished"):
            tab.on(ended, lambda request: streams.discard(request))
        await tab.goto(first.url)
    await first.close()

    await park_decision(admin)
    for tab in tabs:
        await expect(tab.get_by_text(JAM)).to_be_visible()
    await until(lambda: len(streams) == 1)
