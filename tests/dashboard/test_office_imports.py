"""Setup imports spreadsheets, and points out names that refer to nothing."""

from playwright.async_api import expect

from tests.dashboard.floor import press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import MARKUP, row, submit, tab, top
from tests.support.browser import DESKTOP
from tests.support.plant import line_with_workcenters


async def choose(page, content, name="sheet.csv"):
    async with page.expect_file_chooser() as chooser:
        await press(page, "Choose a CSV file").click()
    await (await chooser.value).set_files({"name": name, "mimeType": "text/csv", "buffer": content})


async def example(page):
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download an example").click()
    return (await (await download.value).path()).read_bytes()


async def test_excels_files_are_previewed_corrected_and_imported(browser, admin):
    browser.tolerate("status of 409")
    page = await browser.visit(admin, "/setup?tab=people", DESKTOP)
    await press(page, "Import a spreadsheet").click()
    await choose(page, b"PK\x03\x04\x00\x00", "people.xlsx")
    await expect(top(page)).to_contain_text("people.xlsx is not a CSV file")
    await choose(page, await example(page))
    await expect(top(page)).to_contain_text("2 to add")

    sheet = "\r\n".join(
        ["Name;Full name;Badge;Roles", 'jose;José Muñoz;;"packer\nQuality"', f"ben;{MARKUP};1,23E+11;", ";;;"]
    )
    await choose(page, sheet.encode("cp1252"))
    await expect(top(page).get_by_label("José Muñoz (Windows, Western)")).to_be_checked()
    await submit(page, "Continue")
    await expect(row(top(page), "ben")).to_contain_text("4Row 3 in Excel")
    await expect(row(top(page), "ben")).to_contain_text('Badge: "1,23E+11" is a number')
    await expect(row(top(page), "José Muñoz")).to_contain_text('"Quality" differs from "quality"')
    await expect(press(top(page), "Import")).to_be_disabled()
    await check_looks(page)

    await choose(page, sheet.replace("1,23E+11", "123456789012").encode("utf-16"))
    await expect(row(top(page), MARKUP)).to_contain_text("a new badge")
    await admin.rows.post("/api/users", {"name": "jose", "roles": ["welder"]})
    await press(top(page), "Import").click()
    await expect(top(page)).to_contain_text("Somebody has changed one of these")
    await expect(row(top(page), "jose")).to_contain_text("welder → Quality; packer")
    await submit(page, "Import")
    await expect(row(page, MARKUP)).to_contain_text("With a badge")
    await expect(page.get_by_role("alert", name="Warnings")).to_contain_text('jose: The role "Quality"')

    await tab(page, "Workcenters")
    await press(page, "Import a spreadsheet").click()
    await choose(page, await example(page))
    await expect(row(top(page), "Cutting")).to_contain_text("Statuses: Production=1; Idle=2")
    await expect(top(page)).not_to_contain_text("ignored")
    await submit(page, "Import")
    await expect(row(page, "Cutting")).to_contain_text("Scrap needs approval")


async def test_a_save_points_out_a_missing_name_and_start_waits_for_it(browser, admin):
    line = line_with_workcenters()
    await admin.gateway.put("/api/lines/site-1/line-1", line)
    for machine in line["machines"]:
        await admin.outbox.put(f"/api/workcenters/{machine['workcenter']}", {"siteId": "site-1"})
    await admin.user("ana", "line-operator", "packer", *line["roles"].get("receivers", []))
    page = await browser.visit(admin, "/setup?tab=lines", DESKTOP)
    warnings = page.get_by_role("alert", name="Warnings")

    await press(page, "Edit line-1 at site-1").click()
    await top(page).get_by_label("Workcenter", exact=True).first.fill("Cuting")
    await submit(page, "Save")
    await expect(warnings).to_contain_text('cut-01 names the workcenter "Cuting", which does not exist')
    await check_looks(page)

    await tab(page, "People")
    await press(page, "Add a person").click()
    place = {"Only at site": "site-1", "Only on line": "line-2"}
    await submit(page, "Save", {"User name": "ben", "Role": "packer", **place})
    await expect(warnings).to_contain_text('ben: There is no line "line-2" at site-1.')

    await tab(page, "Start")
    for step, cause in ("Add workcenters", "Cuting"), ("Describe a line", "Cuting"), ("Add people", "line-2"):
        item = page.get_by_role("listitem").filter(has=page.get_by_role("link", name=step))
        await expect(item).to_contain_text(cause)
        await expect(item).to_contain_text("To do")


async def test_start_wants_somebody_for_each_role_on_each_line(browser, admin):
    for line_id in ("line-1", "line-2"):
        await admin.gateway.put(f"/api/lines/site-1/{line_id}", line_with_workcenters(line_id))
    others = ["line-operator", *line_with_workcenters()["roles"].get("receivers", [])]
    packer = {"role": "packer", "siteId": "site-1"}
    roles = [*others, packer | {"lineId": "line-1"}, packer | {"access": "park"}]
    await admin.rows.post("/api/users", {"name": "ana", "roles": roles})
    page = await browser.visit(admin, "/setup", DESKTOP)
    item = page.get_by_role("listitem").filter(has=page.get_by_role("link", name="Add people"))

    await expect(item).to_contain_text("Nobody has the role packer on line-2 at site-1 yet.")
    await expect(item).to_contain_text("To do")

    await admin.rows.post("/api/users", {"name": "ben", "roles": [packer]})
    await page.reload()
    await expect(item).to_contain_text("Done")
