import re

import pytest
from aiohttp import web
from playwright.async_api import expect

from floorline_sim.example import example_line
from floorline_sim.receiver import Receiver
from tests.dashboard.floor import press, scan_into
from tests.dashboard.looks import check_looks
from tests.dashboard.office import entry, expect_error, submit
from tests.support.plant import line_with_workcenters, route
from tests.support.waiting import until


def tile(page, machine_id):
    return page.get_by_role("button", name=re.compile(f"^{machine_id}"))


async def test_an_operator_starts_a_route_watches_it_and_cancels_it(browser, admin, sim):
    ana = await admin.user("ana", "line-operator")
    sim["bond-01"].jam("in")
    page = await browser.visit(ana, "/line")
    dialog = page.get_by_role("dialog")
    await expect(tile(page, "cut-01")).to_contain_text("Idle")

    await press(page, "Start a route").tap()
    await scan_into(entry(dialog, "Unit 1"), "U1", "U2")
    await dialog.get_by_label("Quantity 2").fill("2.5")
    await dialog.get_by_label("Order").fill("SO-7")
    await dialog.get_by_label("Recipe on bond-01").select_option(label="RCP-BOND-A v1")
    await press(dialog, "Change").tap()
    for station in ("cut-01", "bond-01", "bonder", "Undo", "packer"):
        await press(dialog, station).tap()
    await expect(dialog.get_by_text("cut-01 → bond-01 → packer")).to_be_visible()
    await check_looks(page)
    await press(dialog, "Start the route").tap()

    [started] = await until(lambda: admin.gateway.items("/api/routes"))
    assert started["stations"] == ["cut-01", "bond-01", "packer"]
    assert started["recipes"]["bond-01"] == {"id": "RCP-BOND-A", "version": "1"}
    assert [(unit["unitId"], unit["quantity"]) for unit in started["units"]] == [("U1", 1), ("U2", 2.5)]
    await expect(page.get_by_role("row", name="SO-7")).to_contain_text("Waiting for a decision")
    await expect(page.get_by_role("list", name="Stations")).to_contain_text("2 units stopped")
    await expect(page.get_by_text("1 urgent item needs an answer")).to_be_visible()
    await check_looks(page)

    await press(page, "Cancel").tap()
    await press(dialog, "Cancel the route").tap()
    await admin.gateway.when(f"/api/routes/{started['id']}", status="cancelled")


async def test_a_machine_shows_its_work_alarms_replies_and_refused_messages(browser, admin, sim):
    bond = sim["bond-01"]
    bond.pause()
    bond.raise_alarm("A1", "warning", "<b>Film</b> is low")
    await admin.gateway.post("/api/routes", route("r1", "U1"))
    page = await browser.visit(admin, "/line")
    dialog = page.get_by_role("dialog")
    await expect(tile(page, "bond-01")).to_contain_text(re.compile(r"U1.*1 of 4.*Alarm: <b>Film</b> is low"))

    await tile(page, "bond-01").tap()
    await press(dialog, "Report state").tap()
    await expect(dialog.get_by_role("status")).to_have_text("Report state accepted.")
    await expect(dialog.get_by_role("row", name="Film")).to_contain_text("Warning")
    await check_looks(page)

    await press(dialog, "Acknowledge").tap()
    await expect(dialog.get_by_role("status")).to_have_text("Acknowledgement accepted.")
    await press(dialog, "Changeover").tap()
    await press(page, "Change over").tap()
    await expect_error(entry(page, "To the recipe"), "Choose one.")
    await entry(page, "To the recipe").select_option(label="RCP-BOND-A v1")
    await submit(page, "Change over")
    await expect(dialog.get_by_role("status")).to_have_text("Changeover accepted.")

    await dialog.get_by_role("tab", name="Messages").tap()
    await expect(dialog.get_by_role("cell", name="dispatch").first).to_be_visible()
    bond.connection.send_event(1000, b"not json")
    await dialog.get_by_role("tab", name="Refused").tap()
    await expect(dialog.get_by_role("cell", name="not json")).to_be_visible()

    await press(dialog, "Close").tap()
    await press(page, "Wall mode").tap()
    await expect(press(page, "Leave wall mode")).to_be_visible()
    await page.reload()
    await expect(tile(page, "bond-01")).to_be_visible()
    await expect(page.get_by_role("navigation")).to_be_hidden()
    await check_looks(page)


async def test_a_packer_signs_in_at_a_station_and_is_offered_no_commands(browser, admin, sim):
    ben = await admin.user("ben", "packer")
    await admin.gateway.put("/api/lines/site-1/line-2", line_with_workcenters("line-2"))
    page = await browser.visit(ben, "/line?line=site-1/line-2")
    dialog = page.get_by_role("dialog")

    await expect(tile(page, "cut-01")).to_contain_text("Never connected")
    await check_looks(page)
    await entry(page, "Line").select_option(label="site-1 / line-1")
    await expect(tile(page, "cut-01")).to_contain_text("Idle")

    await tile(page, "cut-01").tap()
    await expect(dialog.get_by_text("No job")).to_be_visible()
    await expect(dialog.get_by_text("the grant to park on the role cut-cell")).to_be_visible()
    await expect(page.get_by_role("button", name=re.compile("Start|Stop|Cause"))).to_have_count(0)
    await press(dialog, "Close").tap()

    await page.get_by_role("button", name="ben").tap()
    await press(dialog.locator(".tight", has_text="line-1"), "packer").tap()
    await expect(page.get_by_role("button", name="ben")).to_contain_text("at packer")
    assert (await ben.rows.get("/api/me"))["station"]["lineId"] == "line-1"


@pytest.fixture
async def demo(shared_site, admin):
    """A stand-in for the demo's plant, and a replica that knows of it."""

    async def accept(_request):
        return web.json_response({"message": "cut-01 will jam."}, status=202)

    async with Receiver() as plant:
        plant.answer_always("/faults", accept)
        [replica] = await shared_site.start("escalations-api", demo_url=plant.url)
        yield plant, replica
        await replica.stop()  # a kill could leave the shared site waiting out a lease


async def test_in_the_demo_the_board_asks_the_plant_for_a_fault_as_the_person(demo, browser, admin):
    plant, replica = demo
    await admin.gateway.put("/api/lines/site-1/line-1", example_line())
    page = await browser.visit(admin, "/line", replica=replica)
    await tile(page, "cut-01").tap()
    await press(page, "Cause a jam").tap()
    await expect(page.get_by_text("cut-01 will jam.")).to_be_visible()

    [asked] = plant.at("/faults")
    assert asked.json() == {"machineId": "cut-01", "fault": "jam"}
    assert asked.headers["Authorization"] == f"Bearer {admin.token}"


async def test_a_flood_shows_on_the_tile_beside_the_worst_alarm(browser, admin, sim):
    for number in range(3):
        sim["cut-01"].raise_alarm(f"A{number}", "warning", f"Film {number} is low")
    for _ in range(260):
        sim["cut-01"].connection._send("reply", b"x" * 240_000)
    for number in range(12):
        sim["bond-01"].raise_alarm(f"A{number}", "critical", f"Jam {number}")
    sim["bond-01"].raise_alarm("fire", "emergency", "Fire")
    page = await browser.visit(admin, "/line")
    await expect(tile(page, "bond-01")).to_contain_text(re.compile("Alarm: Fire.*It raises too many alarms"))
    await expect(tile(page, "cut-01")).to_contain_text(re.compile("Film 0.*It sends too many messages"))
    await check_looks(page)


async def test_the_board_says_how_many_large_routes_it_leaves_out(browser, admin):
    await admin.gateway.put("/api/lines/site-1/line-1", line_with_workcenters())
    ids = []
    for number in range(8):
        units = [f"{number}-{n}-".ljust(190, "x") for n in range(500)]
        ids.append((await admin.gateway.post("/api/routes", route(f"r{number}", *units)))["id"])
    board = await admin.gateway.get("/api/lines/site-1/line-1/board")
    shown = list(dict.fromkeys(unit["routeId"] for unit in board["units"]))
    assert 0 < len(shown) < board["runningRoutes"] == 8
    assert (shown, board["routesLeftOut"]) == (ids[: len(shown)], 8 - len(shown))
    page = await browser.visit(admin, "/line")
    await expect(page.get_by_text(re.compile(r"\d newer routes? (is|are) not shown"))).to_be_visible()
    for route_id in ids:
        await admin.gateway.post(f"/api/routes/{route_id}/cancel", {})
