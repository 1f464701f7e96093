from decimal import Decimal

import pytest
from playwright.async_api import expect

from tests.dashboard.floor import press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import MARKUP, entry, row, submit, tab, top
from tests.support.browser import DESKTOP

WORKCENTER = {"siteId": "site-1", "plexKey": 61, "plexCode": "CUT", "maxQuantity": 100, "approve": ["scrap"]}


@pytest.fixture(autouse=True)
async def workcenter(admin, plex):
    await admin.outbox.put("/api/workcenters/Cutting", WORKCENTER)


async def book(admin, quantity, ending, kind="production", **request):
    body = {"kind": kind, "workcenter": "Cutting", "request": {"quantity": quantity, **request}}
    write = await admin.outbox.post("/api/writes", body)
    return await ends(admin, write, ending)


async def ends(admin, write, state):
    return await admin.outbox.when(f"/api/writes/{write['id']}", state=state)


async def test_an_approver_approves_and_declines_and_is_offered_nothing_else(browser, admin, plex):
    good, _ = [
        await book(admin, n, "awaiting_approval", "scrap", reason=MARKUP, container="S1") for n in (3, 4)
    ]
    await book(admin, 500, "refused")
    approver = await admin.user("bea", {"role": "approver", "siteId": "site-1"})
    page = await browser.visit(approver, "/outbox", DESKTOP)
    await expect(press(page, "2 Awaiting approval")).to_be_visible()
    await expect(row(page, "Scrap 3")).to_contain_text(MARKUP)
    for admins_own in ("Retry", "Pause sending"):
        await expect(page.get_by_role("button", name=admins_own)).to_have_count(0)

    await check_looks(page)

    await press(row(page, "Scrap 3"), "Approve").click()
    await submit(page, "Approve")
    await press(row(page, "Scrap 4"), "Decline").click()
    await submit(page, "Decline", {"Note": "Count again"})

    assert (await ends(admin, good, "sent"))["approvedBy"] == "bea"
    await entry(page, "State").select_option("Rejected")
    await expect(page.locator("tbody .badge")).to_have_text(["Refused", "Declined"])
    await expect(row(page, "Scrap 4")).to_contain_text("Declined by bea. Count again")


async def test_one_lines_approver_is_offered_only_the_writes_of_her_line(browser, shared_site, admin):
    await admin.outbox.put("/api/workcenters/Bonding", WORKCENTER)
    db = await shared_site.database("outbox-sender")
    await db.execute(
        "INSERT INTO line_workcenters VALUES ($1, 'site-1', 'Bonding', 'line-1')", admin.company_id
    )
    await book(admin, 3, "awaiting_approval", "scrap", reason="Bent", container="S1")
    request = {"quantity": 4, "reason": "Bent", "container": "S1"}
    await admin.outbox.post("/api/writes", {"kind": "scrap", "workcenter": "Bonding", "request": request})
    approver = await admin.user("bea", {"role": "approver", "siteId": "site-1", "lineId": "line-1"})
    page = await browser.visit(approver, "/")

    await expect(page.locator("article h2")).to_contain_text(["1 write awaits approval. It is scrap of 4"])
    await check_looks(page)
    await page.get_by_role("link", name="Open the Write Outbox").click()
    await expect(press(row(page, "Scrap 4"), "Approve")).to_be_visible()
    await expect(row(page, "Scrap 3")).to_contain_text("Awaiting approval")
    await expect(press(row(page, "Scrap 3"), "Approve")).to_have_count(0)


async def test_two_rules_are_waived_in_turn_and_a_dialog_left_open_settles_no_later_attempt(
    browser, admin, plex
):
    browser.tolerate("status of 409")
    await admin.outbox.put("/api/workcenters/Cutting", WORKCENTER | {"active": False})
    write = await book(admin, 500, "refused")
    path = f"/api/writes/{write['id']}"
    page = await browser.visit(admin, "/outbox", DESKTOP)
    plex.fail("500", times=2)
    for rule, outcome in (
        ("The workcenter must be active", "is over"),
        ("The quantity limit", "Unconfirmed"),
    ):
        await press(row(page, "Production of 500"), "Retry").click()
        await entry(page, rule).check()
        await submit(page, "Retry")
        await expect(row(page, "Production of 500")).to_contain_text(outcome)

    await press(row(page, "Production of 500"), "Settle").click()
    await admin.outbox.post(f"{path}/settle", {"booked": False, "attempt": 3})
    await admin.outbox.post(f"{path}/retry", {"attempt": 3, "waive": ["active"], "request": {"quantity": 50}})
    await ends(admin, write, "unconfirmed")
    await entry(page, "It is not in Plex").check()
    await press(top(page), "Settle").click()
    await expect(top(page).get_by_role("alert")).to_contain_text("is at attempt 4")
    await check_looks(page)
    assert (await admin.outbox.get(path))["state"] == "unconfirmed"

    await submit(page, "Close")
    await press(page, "Production of 50").click()
    await expect(top(page)).to_contain_text("Quantity: 500 → 50.")
    await check_looks(page)


async def test_an_admin_retries_with_a_waiver_a_correction_and_in_bulk(browser, admin, plex):
    exact = Decimal("123456789012345.123456789")
    writes = [await book(admin, quantity, "refused") for quantity in (exact, 200, 300, 400)]
    page = await browser.visit(admin, "/outbox", DESKTOP)

    await press(row(page, str(exact)), "Retry").click()
    await page.get_by_text("Correct it first").click()
    await entry(page, "The quantity limit").check()
    await submit(page, "Retry", {"Description": "Checked"})
    await press(row(page, "Production of 200"), "Retry").click()
    await page.get_by_text("Correct it first").click()
    await submit(page, "Retry", {"Quantity": "20"})
    await expect(page.locator("tbody").get_by_role("checkbox")).to_have_count(2)

    await entry(page, "Select all shown").check()
    await press(page, "Retry 2 selected").click()
    await entry(page, "The quantity limit").check()
    await submit(page, "Retry")
    await ends(admin, writes[-1], "sent")
    assert [booking["Quantity"] for booking in plex.bookings("production")] == [exact, 20, 300, 400]


async def test_unconfirmed_writes_are_settled_from_a_link_and_from_the_list(browser, admin, plex):
    plex.fail("500-after")
    write = await book(admin, 7, "unconfirmed")
    page = await browser.visit(admin, f"/outbox?id={write['id']}", DESKTOP, timezone_id="Asia/Tokyo")
    await press(top(page), "Settle").click()
    await press(top(page), "Settle").click()
    await expect(page.get_by_text("Choose one.")).to_be_visible()
    await entry(page, "It is in Plex").check()
    await submit(page, "Settle")

    await expect(top(page).get_by_role("listitem").locator("strong")).to_have_text(
        ["Queued", "Unconfirmed", "Sent"]
    )
    hour_in_tokyo = (int(write["createdAt"][11:13]) + 9) % 24
    await expect(top(page).locator("time").first).to_contain_text(
        f"{hour_in_tokyo:02}{write['createdAt'][13:16]}"
    )
    assert len(plex.ledger) == 1
    await check_looks(page)

    plex.fail("500")
    other = await book(admin, 8, "unconfirmed")
    await submit(page, "Close")
    await entry(page, "Select: Production of 8").check()
    await press(page, "Settle 1 selected").click()
    await entry(page, "It is not in Plex").check()
    await submit(page, "Settle")
    await ends(admin, other, "not_sent")


async def test_a_move_waits_while_sending_is_paused_and_shows_in_its_requests_history(browser, admin, plex):
    page = await browser.visit(admin, "/outbox", DESKTOP)
    await press(page, "Pause sending").click()
    await submit(page, "Pause", {"Why": "Month end"})
    await expect(page.get_by_role("alert").filter(has_text="Paused since")).to_contain_text("Month end")
    move = {
        "kind": "container_move",
        "container": "S1",
        "materialRequest": "MR/7",
        "request": {"location": "B2"},
    }
    await admin.outbox.post("/api/moves", move)
    await tab(page, "Moves")
    await expect(row(page, "Move S1 to B2")).to_contain_text("Queued")

    await press(page, "Resume sending").click()
    await submit(page, "Resume")
    await press(page, "MR/7").click()
    await expect(top(page).get_by_role("listitem").last).to_contain_text("S1: Sent")


async def test_after_a_restore_a_queued_write_is_settled_and_never_sent(browser, shared_site, admin, plex):
    await admin.outbox.post("/api/sender/pause")
    db = await shared_site.database("outbox-sender")
    await db.execute("UPDATE pauses SET after_restore = true WHERE company_id = $1", admin.company_id)
    _, later = [await book(admin, quantity, "queued") for quantity in (5, 6)]
    page = await browser.visit(admin, "/outbox", DESKTOP)

    await press(row(page, "Production of 5"), "Settle").click()
    await entry(page, "It is in Plex").check()
    await submit(page, "Settle")
    await press(page, "Resume sending").click()
    await expect(top(page)).to_contain_text("The database was restored")
    await submit(page, "Resume")

    await ends(admin, later, "sent")
    assert [booking["Quantity"] for booking in plex.bookings("production")] == [6]
