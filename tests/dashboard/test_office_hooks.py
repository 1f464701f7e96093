import re
from decimal import Decimal

from playwright.async_api import expect

from tests.dashboard.floor import press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import MARKUP, delete, entry, expect_error, fill_in, row, submit, tab, top
from tests.support.browser import DESKTOP, hand_over
from tests.support.plant import add_hook, add_workcenter

LIMIT = f"""function main({{ request }}) {{
  console.log("{MARKUP}");
  if (request.quantity > 200) return {{ veto: true, reason: "Ask the shift lead." }};
}}"""


async def test_a_script_is_written_corrected_and_taken_back_to_an_old_version(browser, admin):
    browser.tolerate("status of 422", "status of 412")
    page = await browser.visit(admin, "/hooks", DESKTOP)
    await page.get_by_role("link", name="Write a script").click()
    await fill_in(top(page), {"Name": "Limit", "Source": "function main() {\n  return {;\n}"})
    await press(page, "Save").click()
    await expect_error(entry(page, "Source"), "line 2")
    await check_looks(page)

    await entry(page, "Source").fill(f'function main() {{ console.log("{MARKUP}"); return "{{}}"; }}')
    await press(page, "Test").click()
    await expect(top(page).locator(".console")).to_have_text(MARKUP)
    await expect(top(page).get_by_text('"{}"', exact=True)).to_be_visible()  # text, and not an object
    await submit(page, "Close")
    await submit(page, "Save", {"Source": LIMIT})

    await expect(row(page, "Limit")).to_be_visible()
    [script] = await admin.hooks.items("/api/scripts")
    path = f"/api/scripts/{script['id']}"
    await admin.hooks.patch(path, {"source": "function main() { /* since the list was loaded */ }"})
    await press(page, "Limit").click()
    await expect(entry(page, "Source")).to_have_value(re.compile("since the list"))
    await admin.hooks.patch(path, {"source": "function main() { /* meanwhile */ }"})
    await entry(page, "Source").fill("function main() {}")
    await press(page, "Save").click()
    await expect(row(top(page), "Yours differs")).to_contain_text("/* meanwhile */")
    await submit(page, "Save mine")
    version = row(page, "Limit").get_by_role("cell").nth(1)
    await expect(version).to_have_text("4")
    await press(page, "Limit").click()
    await press(page, "Versions").click()
    await press(page, "Version 1").click()
    await submit(page, "Put it in the editor")
    await expect(page.locator("dialog")).to_have_count(1)
    await submit(page, "Save")
    script = await admin.hooks.get(path)
    assert (script["version"], script["source"]) == (5, LIMIT)
    await expect(version).to_have_text("5")  # Delete names the version that the list shows
    await delete(page, "Limit")


async def test_a_hook_is_tried_on_history_added_reordered_turned_off_and_deleted(browser, admin, plex):
    exact = Decimal("123456789012345.123456789")
    await add_workcenter(admin, "Cutting", 61)
    for quantity in (5, exact):
        body = {"kind": "production", "workcenter": "Cutting", "request": {"quantity": quantity}}
        write = await admin.outbox.post("/api/writes", body)
    await admin.outbox.when(f"/api/writes/{write['id']}", state="sent")
    await add_hook(admin, "before", "function main() {}", "shop_floor.production")
    await admin.hooks.post("/api/scripts", {"name": "Limit", "source": LIMIT})
    page = await browser.visit(admin, "/hooks", DESKTOP)
    listed = page.get_by_role("region", name="Production").get_by_role("listitem").locator("strong")

    await press(page, "Add hook: Production").click()
    await entry(page, "Script").select_option(label="Limit")
    await press(top(page), "Try on history").click()
    await expect(top(page).get_by_text("1 would be stopped")).to_be_visible()
    await expect(row(top(page), f"quantity: {exact}")).to_contain_text("Ask the shift lead.")
    # The service's own limit is 40 s.
    out_of_time = {"tried": 0, "untried": 2, "outcomes": {}, "runs": []}
    await page.route("**/trial", lambda route: route.fulfill(json=out_of_time))
    await press(page, "Try again").click()
    await expect(top(page).get_by_text("Time ran out")).to_be_visible()
    await page.unroute_all()
    await submit(page, "Close")
    await submit(page, "Save")
    await expect(listed).to_have_text(["Hook 1", "Hook 2"])

    await check_looks(page)

    await press(page, "Test hook 2").click()
    await expect(top(page).locator("pre").first).to_contain_text(f'"quantity": {exact}')
    await submit(page, "Close")
    [_, added] = await admin.hooks.items("/api/hooks")
    await admin.hooks.patch(f"/api/hooks/{added['id']}", {"note": "Two\nlines "})
    await page.reload()
    await press(page, "Move hook 2 up").click()
    await expect(listed).to_have_text(["Hook 2", "Hook 1"])

    switch = page.get_by_role("switch", name="Run hook 2")
    await switch.press("Space")
    await expect(switch).not_to_be_checked()
    await expect(switch).to_be_focused()
    await press(page, "Edit hook 2").hover()
    await page.mouse.down()
    async with page.expect_request_finished(lambda request: "/api/scripts" in request.url):
        await page.get_by_role("switch", name="Run hook 1").dispatch_event("click")
    await page.mouse.up()  # the list's new answer has not replaced the button that was down
    await entry(page, "If it fails").select_option(label="Advisory: go ahead")
    await submit(page, "Save")
    await expect(page.get_by_role("switch", name="Run hook 1")).not_to_be_checked()
    await delete(page, "hook 1")
    [hook] = await admin.hooks.items("/api/hooks")
    assert (hook["number"], hook["enabled"], hook["required"], hook["note"]) == (
        2,
        False,
        False,
        "Two\nlines ",
    )


async def test_a_template_a_secret_and_a_host_serve_a_script_whose_run_and_mail_are_shown(browser, admin):
    page = await browser.visit(admin, "/scripts", DESKTOP)
    for name, noun, values in [
        (
            "Email templates",
            "template",
            {"Name": "made", "Subject": "Made {{what}}", "Text": "See {{what}}."},
        ),
        ("Secrets", "secret", {"Name": "key", "Value": "very\nsecret\n"}),
        ("Allowed hosts", "host", {"Host": "mes.example.com:8443"}),
    ]:
        await tab(page, name)
        await press(page, f"Add {noun}").click()
        await submit(page, "Save", values)
        await expect(row(page, next(iter(values.values())))).to_be_visible()
    await press(page, "Add host").click()
    await entry(page, "Host").fill("https://mes.example.com/scrap")
    await press(page, "Save").click()
    await expect_error(entry(page, "Host"), "This is not a host")
    await page.mouse.click(5, 5)  # beside the dialog
    await page.keyboard.press("Escape")
    await submit(page, "Discard")
    source = f"""function main() {{
      email.sendWithTemplate("made", {{ what: "{MARKUP}" }}, {{ to: "stores@example.com" }});
      console.warn(secrets.get("key"), secrets.get("key").split("\\n").length);
      throw new Error("Out of paper");
    }}"""
    hook = await add_hook(admin, "after", source)
    await admin.hooks.post(f"/api/hooks/{hook['id']}/test")

    await tab(page, "Mail queue")
    await expect(row(page, f"Made {MARKUP}")).to_contain_text("Queued")
    async with page.expect_response("**/retry") as retried:
        await press(page, "Retry").click()
    assert (await retried.value).ok
    await delete(page, "this email")
    await expect(page.get_by_text("No mail to show")).to_be_visible()
    browser.tolerate("status of 409")
    await tab(page, "Secrets")
    await press(page, "Delete key").click()
    await press(top(page), "Delete").click()
    await expect(page.get_by_text("The secret key is used by hook 1.")).to_be_visible()
    await page.keyboard.press("Escape")
    await admin.hooks.patch(f"/api/hooks/{hook['id']}", {"enabled": False})
    for name, record in {
        "Email templates": "made",
        "Secrets": "key",
        "Allowed hosts": "mes.example.com:8443",
    }.items():
        await tab(page, name)
        await delete(page, record)

    await hand_over(page, await admin.user("quinn", "quality"), "/executions")
    await row(page, "Out of paper").get_by_role("button").click()
    await expect(top(page).locator(".console")).to_have_text("warn: *** 2")
    await check_looks(page)
    await page.reload()
    await expect(top(page)).to_contain_text('"event": "after.shop_floor.scrap"')
    await submit(page, "Close")
    await entry(page, "Runs").select_option(label="Real only")
    await expect(page.get_by_text("No executions to show")).to_be_visible()


async def test_an_erp_script_starts_from_the_example_and_is_tried_without_booking(browser, admin):
    page = await browser.visit(admin, "/scripts?id=new&example=tryton", DESKTOP)
    await expect(entry(page, "Source")).to_have_value(re.compile("Books production and scrap in Tryton"))
    await expect(press(page, "Test")).to_have_count(0)
    await check_looks(page)
    await press(page, "Try check").click()
    await expect(top(page).get_by_text("there is no secret tryton-key")).to_be_visible()
    await submit(page, "Close")
    await entry(page, "Source").fill(
        "function book() {}\nconst find = ({id}) => ({outcome: 'found', reference: id})"
    )
    await press(page, "Try find").click()
    await expect(top(page).get_by_text("It found the booking: sample.")).to_be_visible()
    await submit(page, "Close")
    await submit(page, "Save")
    await expect(row(page, "Tryton")).to_contain_text("For an ERP connection")

    page = await browser.visit(admin, "/executions", DESKTOP)
    await expect(row(page, "ERP connection · Find scrap")).to_contain_text("Found")
    await expect(row(page, "ERP connection · Check connection")).to_contain_text("Failed")
