import json
from decimal import Decimal
from unittest.mock import ANY

import pytest
from playwright.async_api import expect

from floorline_contracts.bus import SERVICES
from floorline_sim.example import example_line
from floorline_sim.line import SimLine
from floorline_sim.plex import PlexStandIn
from tests.dashboard.floor import press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import (
    MARKUP,
    delete,
    entry,
    expect_error,
    fill_in,
    row,
    shown_once,
    submit,
    tab,
    top,
)
from tests.plant_files.plant import edit, floorline
from tests.support.browser import DESKTOP
from tests.support.waiting import until

PASSWORD = "a long password"
LINE = "/api/lines/site-1/line-1"


@pytest.fixture
async def admin(shared_site):
    await shared_site.ensure(*SERVICES)
    return await shared_site.company(password=PASSWORD)


async def make_a_unit(browser, admin, plex):
    url = admin.site.replica("escalations-api").url
    tablet = await browser.sign_in(f"{url}/line", "ana", PASSWORD, company=admin.company_name)
    await tablet.get_by_role("button", name="Start a route").click()
    await submit(tablet, "Start the route", {"Unit 1": "U1"})
    await tablet.get_by_role("link", name="My work").click()
    await expect(tablet.get_by_role("article")).to_contain_text("U1")
    await until(lambda: plex.bookings("production"))


async def test_an_admin_takes_an_empty_install_to_a_working_plant_and_moves_it_to_another(
    browser, admin, shared_site, site, tmp_path
):
    """Only the browser sets the first plant up, and its machine knows only what the page showed."""
    url = shared_site.replica("escalations-api").url
    page = await browser.sign_in(f"{url}/setup", "admin", PASSWORD, DESKTOP, company=admin.company_name)
    await expect(page.get_by_text("To do")).to_have_count(5)
    await check_looks(page)

    async with PlexStandIn() as plex:
        await page.get_by_role("link", name="Connect Plex").click()
        await press(page, "Connect Plex").click()
        login = {"Address": plex.url, "Web service user": plex.username, "Password": plex.password}
        await submit(page, "Save and check", login)
        await expect(page.get_by_text("Plex answers, and agrees")).to_be_visible()

        await tab(page, "Workcenters")
        await press(page, "Add a workcenter").click()
        await submit(
            page, "Save", {"Name": "Cutting", "Site": "site-1", "Plex key": "61", "Plex code": "CUT"}
        )

        await tab(page, "Lines")
        await press(page, "Add a line").click()
        await page.get_by_text("Carriers, production and status in Plex").click()
        await entry(page, "Book its production in Plex").check()
        machine = {
            "Machine id": "cut-01",
            "Process": "cut",
            "Machine's role": "cut-cell",
            "Workcenter": "Cutting",
        }
        machine |= {
            "Seconds for a job": "6",
            "Allowed software": "1.4.0",
            "Recipe": "A",
            "Recipe versions": "1",
        }
        await submit(page, "Save", {"Site": "site-1", "Line": "line-1", **machine})
        await press(page, "Issue credentials: cut-01").click()
        shown = await shown_once(page, "User name", "Password", "Topic")
        credentials = {"cut-01": dict(zip(("username", "password", "topic"), shown, strict=True))}
        async with page.expect_download() as download:
            await press(page, "Download file").click()
        line = json.loads((await (await download.value).path()).read_text())

        await tab(page, "People")
        await press(page, "Add a person").click()
        await fill_in(top(page), {"User name": "ana", "Password": PASSWORD, "Role": "line-operator"})
        await press(page, "Add role").click()
        await page.keyboard.type("packer")
        await submit(page, "Save")

        async with SimLine(line, "127.0.0.1", shared_site.mosquitto.port, credentials):
            await page.goto(f"{url}/setup")
            await expect(page.get_by_text("Done", exact=True)).to_have_count(5)

            await make_a_unit(browser, admin, plex)

        assert [booking["Workcenter_Key"] for booking in plex.bookings("production")] == [61]
        await page.goto(f"{url}/outbox")
        await expect(row(page, "Production of 1")).to_contain_text("Sent")

    await page.goto(f"{url}/setup?tab=audit")
    for action in ("Plex saved", "Workcenter saved", "Credentials issued", "User created"):
        await expect(row(page, action)).to_contain_text("admin")

    await floorline(admin, "export", tmp_path / "plant")
    await site.start(*SERVICES)
    production = await site.company()
    async with PlexStandIn() as plex:
        edit(tmp_path / "plant/plex.json", baseUrl={"env": "PLEX_URL"}, username={"env": "PLEX_USER"})
        env = {"PLEX_URL": plex.url, "PLEX_USER": plex.username, "PLANT_PLEX_PASSWORD": plex.password}
        await floorline(
            production, "apply", tmp_path / "plant", env=env | {"PLANT_PERSON_ANA_PASSWORD": PASSWORD}
        )
        credentials = {"cut-01": await production.gateway.post(f"{LINE}/machines/cut-01/credentials")}
        async with SimLine(line, "127.0.0.1", site.mosquitto.port, credentials):
            await make_a_unit(browser, production, plex)
        assert [booking["Workcenter_Key"] for booking in plex.bookings("production")] == [61]
    assert await browser.close() == []  # before its pages lose the second install


async def test_a_data_source_is_corrected_until_the_check_agrees(browser, admin):
    browser.tolerate("status of 422")
    async with PlexStandIn() as plex:
        wrong = {"scrap": {"inputs": {"Qty": "request.quantity"}}}
        await admin.outbox.put("/api/plex", plex.settings | {"dataSources": wrong})
        page = await browser.visit(admin, "/setup?tab=plex", DESKTOP)
        await press(page, "Check").click()
        await expect(row(page, "Book scrap")).to_contain_text("Plex has no input Qty")
        await check_looks(page)

        await press(page, "Book scrap").click()
        quantity = page.get_by_role("group", name="input").last
        await fill_in(quantity, {"Plex's name": "Scrap_Quantity", "Filled with": "amount"})
        await press(page, "Save and check").click()
        await expect_error(entry(quantity, "Filled with"), "amount is not one of")
        await entry(quantity, "Filled with").fill("request.quantity")
        await submit(page, "Save and check")
        await expect(row(page, "Book scrap")).to_contain_text("Agrees")

        await press(page, "Change a status").click()
        await submit(page, "Save and check", {"Data source id": "900001"})
        await expect(row(page, "Change a status")).to_contain_text("Agrees")
        await expect(row(page, "Book scrap")).to_contain_text("Agrees")
        await delete(page, "the connection")


async def test_the_statuses_of_held_containers_are_named_and_survive_other_edits(browser, admin):
    source = "Set a held container's status"
    async with PlexStandIn() as plex:
        await admin.outbox.put("/api/plex", plex.settings | {"dataSources": {}})
        page = await browser.visit(admin, "/setup?tab=plex", DESKTOP)
        await press(page, source).click()
        await check_looks(page)
        await submit(page, "Save and check", {"Data source id": "900004", "On hold": "Quarantine"})
        await expect(row(page, source)).to_contain_text("Agrees")
        await press(page, "Edit").click()
        await submit(page, "Save and check", {"Calls at once": "2"})
        saved = await admin.outbox.when("/api/plex", concurrency=2)

    assert saved["containerStatuses"] == {
        "hold": "Quarantine",
        "use": "OK",
        "rework": "Rework",
        "scrap": None,
    }


async def test_a_workcenter_keeps_every_digit_and_is_not_replaced_by_accident(browser, admin):
    browser.tolerate("status of 422", "status of 412")
    statuses = [{"name": "Idle", "key": 1}, {"name": "Running", "key": 2**63 - 1}]
    stored = await admin.outbox.put(
        "/api/workcenters/Press 1/A",
        {"siteId": "site-1", "plexKey": 2**53 + 1, "plexCode": MARKUP, "statuses": statuses}
        | {
            "maxQuantity": Decimal("123456789012345.123456789"),
            "scrapReasons": ['Bent, or "warped"', "Burr"],
        },
    )
    page = await browser.visit(admin, "/setup?tab=workcenters", DESKTOP)
    await expect(row(page, MARKUP)).to_contain_text("At most 123456789012345.123456789")

    await press(page, "Press 1/A").click()
    await press(page, "Remove this status").first.click()
    await entry(page, "Status key in Plex").fill("-1")
    await press(page, "Save").click()
    await expect_error(entry(page, "Status key in Plex"), "Use 0 or more.")
    await submit(page, "Save", {"Status key in Plex": str(2**63 - 1)})
    assert await admin.outbox.get("/api/workcenters/Press 1/A") == stored | {
        "statuses": statuses[1:],
        "etag": ANY,
    }

    await press(page, "Add a workcenter").click()
    await fill_in(top(page), {"Name": "Press 1/A", "Plex key": "1", "Plex code": "P"})
    await press(page, "Save").click()
    await expect_error(entry(page, "Name"), "already exists")
    await page.keyboard.press("Escape")
    await submit(page, "Discard")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await delete(page, "Press 1/A")


async def test_a_line_file_from_windows_is_imported_and_an_edit_keeps_the_rest(browser, admin):
    # A poll may cross the deletion.
    browser.tolerate("status of 422", f"status of 404.*{LINE}/(board|connector)")
    line = example_line() | {"scrapReasons": {"jam": "Jammed", "burr, 0.2 mm": "Rough"}, "hopTimeout": "5m"}
    line["machines"][2] |= {
        "workcenter": "QA",
        "statusKeys": {"emergency-stop": 4109},
        "carrier": "release",
        "limits": {"leakRate": {"min": 0, "max": 5.25, "unit": "sccm"}, "gap.left": {"min": -0.5}},
        "rework": {"role": "bench", "maxTries": 3},
    }
    page = await browser.visit(admin, "/setup?tab=lines", DESKTOP)
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await press(page, "Import a file").click()
    await entry(page, "Line file").fill('{"a": {"b": "{\\"b\\": 1}", "c": {"a": 1}}, "b": 1, "\\u0061" : 2}')
    await press(page, "Save").click()
    await expect_error(entry(page, "Line file"), 'The key "\\u0061" is given twice')
    await entry(page, "Line file").clear()
    content = json.dumps(line, indent=2).replace("\n", "\r\n").encode("utf-16")
    await entry(page, "Choose a file").set_input_files({"name": "l.json", "mimeType": "", "buffer": content})
    await expect(entry(page, "Line file")).not_to_have_value("")
    await submit(page, "Save")
    before = (await admin.gateway.get(LINE))["file"]
    assert before["machines"][2]["statusKeys"] == {"emergency-stop": 4109}

    await press(page, "Edit line-1 at site-1").click()
    await press(page, "Remove this machine").first.click()
    await entry(page, "Machine's role").last.fill("packer")
    await press(page, "Save").click()
    await expect_error(entry(page, "Machine's role").last, "is a role of people")
    await check_looks(page)
    await entry(page, "Machine's role").last.fill("inspect-cell")
    await submit(page, "Save")
    assert (await admin.gateway.get(LINE))["file"] == before | {"machines": before["machines"][1:]}

    await press(page, "Issue credentials: bond-01").click()
    [first] = await shown_once(page, "Password")
    await press(page, "Replace credentials: bond-01").click()
    await submit(page, "Replace")
    await press(page, "Copy: Password").click()
    await expect(press(page, "Copy: Password")).to_have_text("Copied")
    [second] = await shown_once(page, "Password")
    assert await page.evaluate("navigator.clipboard.readText()") == second != first
    await press(page, "Revoke credentials: bond-01").click()
    await submit(page, "Revoke")
    await expect(row(page, "bond-01")).to_contain_text("No credentials")
    await delete(page, "line-1 at site-1")


async def test_limits_and_rework_are_edited_in_the_form(browser, admin):
    browser.tolerate("status of 422")
    await admin.gateway.put(LINE, example_line() | {"machines": example_line()["machines"][:1]})
    page = await browser.visit(admin, "/setup?tab=lines", DESKTOP)
    await press(page, "Edit line-1 at site-1").click()
    await page.get_by_text("Limits and rework").click()
    await press(page, "Add limit").click()
    for label, text in (
        ("Measurement", "leakRate"),
        ("Lowest", "6"),
        ("Highest", "5"),
        ("Measured in", "sccm"),
    ):
        await entry(page, label).fill(text)
    await entry(page, "Rejects can be reworked by").fill("bench")
    await press(page, "Save").click()
    await expect_error(entry(page, "Lowest"), "min 6 is above max 5")
    await check_looks(page)
    await entry(page, "Lowest").clear()
    await submit(page, "Save")
    [machine] = (await admin.gateway.get(LINE))["file"]["machines"]
    assert machine["limits"] == {"leakRate": {"min": None, "max": 5, "unit": "sccm"}}
    assert machine["rework"] == {"role": "bench", "maxTries": 2}
    await expect(page.get_by_text("People: line-operator, packer, bonder, bench")).to_be_visible()

    await press(page, "Edit line-1 at site-1").click()
    await page.get_by_text("Limits and rework").click()
    await press(page, "Remove this limit").click()
    await entry(page, "Rejects can be reworked by").clear()
    await submit(page, "Save")
    [machine] = (await admin.gateway.get(LINE))["file"]["machines"]
    assert (machine["limits"], machine["rework"]) == ({}, None)


async def test_a_person_gets_a_limited_role_and_a_token_that_is_then_revoked(browser, admin):
    ben = await admin.user("ben", "quality", full_name=MARKUP)
    page = await browser.visit(admin, "/setup?tab=people", DESKTOP)
    await press(page, MARKUP).click()
    await submit(page, "Save", {"Role": "approver", "Only at site": "site-2"})
    await expect(row(page, MARKUP)).to_contain_text("approver at site-2")

    await press(row(page, MARKUP), "Tokens").click()
    await entry(page, "What it is for").fill("MES")
    await press(page, "Make a token").click()
    [ben.rows.token] = await shown_once(page, "Token")
    assert (await ben.rows.get("/api/me"))["name"] == "ben"
    await press(row(top(page), "MES"), "Revoke").click()
    await submit(page, "Revoke")
    await until(lambda: ben.rows.get("/api/me", expect=401))
    await submit(page, "Close")

    await tab(page, "Roles")
    await expect(row(page, "approver").get_by_role("cell").nth(1)).to_have_text("1")
    await tab(page, "People")
    await delete(page, "ben")
