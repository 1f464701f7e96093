"""No editor undoes a colleague's change, or drops a draft, without asking."""

import json
import secrets
from functools import partial
from urllib.parse import urljoin

from playwright.async_api import expect

from tests.dashboard.floor import press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import MARKUP, entry, fill_in, row, submit, tab, top
from tests.support.browser import DESKTOP, fill_sign_in
from tests.support.plant import add_hook, line_with_workcenters

CUT, LINE = "/api/workcenters/Cut", "/api/lines/site-1/one"
LIMIT = "Most that one write may book"


async def save_over(page, changed, answer="Save both", save="Save", by="admin", note=""):
    """Saves, finds the colleague's change and name on show, and goes on."""
    await press(top(page), save).click()
    await expect(row(top(page), changed)).to_be_visible()
    await expect(top(page)).to_contain_text(f"The last change was by {by},")
    await expect(top(page)).to_contain_text(note)
    await submit(page, answer)
    await expect(page.locator("dialog")).to_have_count(0)


async def test_setups_editors_show_a_colleagues_change_and_keep_it(browser, admin, plex):
    browser.tolerate("status of 412", "status of 404")
    cut, line = {"siteId": "site-1", "plexKey": 1, "plexCode": "C"}, line_with_workcenters("one")
    await admin.outbox.put(CUT, cut)
    await admin.gateway.put(LINE, line)
    page = await browser.visit(admin, "/setup?tab=workcenters", DESKTOP)

    await press(page, "Cut").click()
    await fill_in(top(page), {LIMIT: "5"})
    await admin.outbox.put(CUT, cut | {"approve": ["scrap"], "maxQuantity": 9, "scrapReasons": [MARKUP]})
    await press(page, "Save").click()
    await expect(row(top(page), "Yours differs")).to_contain_text("Max quantity")
    await expect(row(top(page), "Scrap reasons")).to_contain_text(MARKUP)
    await check_looks(page)
    await press(top(page), "Close").click()
    await expect(entry(page, LIMIT)).to_have_value("5")
    assert (await admin.outbox.get(CUT))["maxQuantity"] == 9
    await expect(press(page, "Save")).to_be_enabled()
    await save_over(page, "Approve", "Save mine")
    await admin.outbox.when(CUT, approve=["scrap"], maxQuantity=5, scrapReasons=[MARKUP])

    await expect(row(page, "At most 5")).to_be_visible()
    await admin.outbox.put(CUT, cut | {"plexCode": "Changed"})
    await press(page, "Delete Cut").click()
    await save_over(page, "Changed", "Delete anyway", save="Delete")
    assert await admin.outbox.items("/api/workcenters") == []

    await tab(page, "Lines")
    await press(page, "Edit one at site-1").click()
    await entry(page, "Process").first.fill("trim")
    first, _, *rest = line["machines"]
    machines = [first | {"queueDepth": 7}, *rest, first | {"machineId": "cut-99"}]
    await admin.gateway.put(LINE, line | {"machines": machines})
    await save_over(page, "cut-99")
    stored = (await admin.gateway.get(LINE))["file"]["machines"]
    assert [each["machineId"] for each in stored] == [each["machineId"] for each in machines]
    assert (stored[0]["process"], stored[0]["queueDepth"]) == ("trim", 7)

    await tab(page, "Shifts")
    await press(page, "site-1").click()
    await fill_in(top(page), {"Time zone": "Asia/Tokyo"})
    early = {"name": "Early", "from": "06:00", "to": "14:00"}
    await admin.rows.put("/api/sites/site-1", {"timeZone": "Asia/Tokyo", "shifts": [early]})
    await save_over(page, "Early")
    assert len((await admin.rows.get("/api/sites/site-1"))["shifts"]) == 1

    await tab(page, "ERP")
    await press(page, "Edit").click()
    await fill_in(top(page), {"Calls at once": "2"})
    await admin.outbox.put("/api/plex", plex.settings | {"timeoutSec": 33})
    await save_over(page, "Timeout", save="Save and check", note="If you typed one, it replaces")
    await admin.outbox.when("/api/plex", concurrency=2, timeoutSec=33)


async def test_a_restored_script_replaces_a_later_version_and_a_draft_outlasts_its_session(browser, admin):
    browser.tolerate("status of 412", "status of 40[13]")
    first, password = "function main() {\n  // first\n}", "correct horse"
    ana = await admin.user(f"ana-{secrets.token_hex(4)}", "admin", password=password)
    script = await admin.hooks.post("/api/scripts", {"name": "Limit", "source": first})
    path = f"/api/scripts/{script['id']}"
    page = await browser.visit(ana, "/scripts", DESKTOP)

    await press(page, "Limit").click()
    await entry(page, "Source").fill("function main() { /* typed */ }")
    await admin.hooks.patch(path, {"source": first.replace("first", "second")})
    await press(page, "Versions").click()
    await press(page, "Version 1").click()
    await press(page, "Put it in the editor").click()
    await expect(top(page)).to_contain_text("Replace your changes?")
    await expect(entry(page, "Source")).to_have_value("function main() { /* typed */ }")
    await submit(page, "Replace")
    await expect(page.locator("dialog")).to_have_count(1)
    await save_over(page, "// second", "Save mine")
    await admin.hooks.when(path, version=3, source=first)

    await press(page, "Limit").click()
    await entry(page, "Source").fill("function main() { /* draft */ }")
    [token] = await admin.rows.items(f"/api/users/{ana.user_id}/tokens")
    await admin.rows.delete(f"/api/users/{ana.user_id}/tokens/{token['id']}")
    await press(page, "I have signed in").click()
    await expect(top(page)).to_contain_text("You have not signed in yet.")
    async with page.context.expect_page() as opening:
        await page.get_by_role("link", name="Sign in again").click()
    other_tab = await opening.value
    await fill_sign_in(other_tab, ana.name, password)
    await other_tab.locator("#account").wait_for()
    await other_tab.close()
    await expect(page.locator("dialog")).to_have_count(1)
    await submit(page, "Save")
    await admin.hooks.when(path, version=4, source="function main() { /* draft */ }")


async def test_buttons_and_imports_name_the_colleague_who_came_first(browser, admin):
    browser.tolerate("status of 412")
    bo, ivy = await admin.user("bo", "admin"), await admin.user("ivy", "integrator")

    async def press_after(page, button, step, change, answer):
        """The colleague's change lands while the page's call is on its way, so no refresh can reveal it."""

        async def overtake(route):
            await change()
            await route.continue_()

        await page.route(f"**/{step}", overtake, times=1)
        await button.click()
        await expect(top(page)).to_contain_text("The last change was by bo,")
        await submit(page, answer)

    first, second = [await add_hook(admin, "after", "function main() {}") for _ in range(2)]
    page = await browser.visit(admin, "/hooks", DESKTOP)
    move = partial(bo.hooks.post, f"/api/hooks/{first['id']}/move", {"direction": "down"})
    await press_after(page, press(page, "Move hook 2 up"), "move", move, "Close")
    assert [hook["id"] for hook in await admin.hooks.items("/api/hooks")] == [second["id"], first["id"]]

    line = line_with_workcenters("one")
    await admin.gateway.put(LINE, line)
    await page.goto(urljoin(page.url, "/setup?tab=lines"))
    await expect(press(page, "Edit one at site-1")).to_be_visible()
    await press(page, "Import a file").click()
    await entry(page, "Line file").fill(json.dumps(line | {"hopTimeout": "7m"}))
    await entry(page, "Replace the line if it exists").check()
    await bo.gateway.put(
        LINE, line | {"machines": [*line["machines"], line["machines"][0] | {"machineId": "cut-99"}]}
    )
    await save_over(page, "cut-99", by="bo")
    stored = (await admin.gateway.get(LINE))["file"]
    assert (stored["hopTimeout"], stored["machines"][-1]["machineId"]) == ("7m", "cut-99")

    await tab(page, "Audit")
    await expect(row(page, "Line declared")).to_have_count(3)
    await entry(page, "Search by name").fill("hook 2")
    await expect(row(page, "Line declared")).to_have_count(0)
    script = await admin.hooks.get(f"/api/scripts/{second['scriptId']}")
    await expect(row(page, "Hook added")).to_contain_text(f"script: {script['name']}")
    await check_looks(page)

    wanted = {"name": "MES", "url": "http://127.0.0.1:1", "events": ["operator.login"]}
    added = await admin.webhooks.post("/api/webhooks", wanted)
    path = f"/api/webhooks/{added['id']}"
    page = await browser.visit(ivy, f"/webhooks?id={added['id']}", DESKTOP)
    rename = partial(bo.webhooks.patch, path, {"name": "Renamed"})
    await press_after(page, press(page, "Pause"), "pause", rename, "Pause anyway")
    await expect(press(page, "Resume")).to_be_visible()
    await press(page, "Rotate secret").click()
    rotate = partial(bo.webhooks.post, f"{path}/rotate-secret", {})
    await press_after(page, press(page, "Rotate"), "rotate-secret", rotate, "Close")
    assert [
        each["by"] for each in await admin.webhooks.items("/api/audit", action="webhook.secret-rotated")
    ] == ["bo"]
