import json
import re
from pathlib import Path

from playwright.async_api import expect

from floorline_sim.receiver import Receiver
from tests.dashboard.floor import card, press
from tests.dashboard.looks import check_looks
from tests.dashboard.office import entry, submit, tab
from tests.support.browser import DESKTOP
from tests.support.waiting import until

HOW_TO = Path(__file__).parents[2] / "docs/how-to/call-people.md"
ROWS = "/api/escalations"
LINE = "/api/lines/site-1/line-1"


async def declare(admin, **fields):
    file = (await admin.gateway.get(LINE))["file"]
    await admin.gateway.put(LINE, file | fields)


async def test_a_double_tap_calls_once_and_the_caller_sees_who_takes_it(browser, admin, sim):
    ana, fitter = await admin.user("ana", "line-operator"), await admin.user("mo", "maintenance")
    page = await browser.visit(ana)
    await press(page, "Sign in at a station to call for help").tap()
    await press(page, "cut-01").tap()
    await press(page, "Call maintenance").dblclick()
    await expect(page.get_by_text("Nobody has taken it yet.")).to_be_visible()
    [call] = await fitter.rows.items(ROWS)
    assert (call["status"], call["description"]) == ("pending", "ana needs maintenance at cut-01.")
    await fitter.rows.post(f"{ROWS}/{call['id']}/claim", {})
    await expect(page.get_by_text("mo has taken your call.")).to_be_visible()
    await admin.rows.patch(f"/api/users/{ana.user_id}", {"language": "es"})
    await page.reload()
    await expect(page.get_by_text("mo tomó su llamada.")).to_be_visible()
    await check_looks(page)
    await press(page, "Anular").tap()
    await expect(press(page, "Llamar a mantenimiento")).to_be_visible()


async def test_an_acknowledged_fault_climbs_to_a_supervisor_and_a_webhook(browser, admin, sim):
    ana, lee = await admin.user("ana", "line-operator"), await admin.user("lee", "supervisor")
    first, later = {"after": "1ms", "role": "line-operator"}, {"after": "1h", "role": "manager"}
    await declare(admin, ladder=[first, later])
    page = await browser.visit(lee)
    async with Receiver() as receiver:
        webhook = json.loads(HOW_TO.read_text().split("```json")[1].split("```")[0])
        await admin.webhooks.post("/api/webhooks", webhook | {"url": f"{receiver.url}/chat"})
        sim["cut-01"].pause("faulted")
        [fault] = await until(lambda: ana.rows.items(ROWS, type="machine-faulted"))
        await ana.rows.post(f"{ROWS}/{fault['id']}/resolve", {"resolution": {}})
        [follow_up] = await until(lambda: ana.rows.items(ROWS, type="machine-faulted", status="pending"))
        assert (follow_up["priority"], follow_up["nextStepAt"] is None) == (2, False)
        await declare(admin, ladder=[first, {"after": "2ms", "role": "supervisor"}, later])
        [delivery] = await until(lambda: receiver.at("/chat"))
    assert delivery.json()["text"].startswith("line-1: cut-01 is stopped by a fault. ana has acknowledged")
    await expect(card(page, "cut-01")).to_contain_text("Also called: line-operator, supervisor")
    await expect(card(page, "cut-01")).to_contain_text("Goes to manager in 59 min")
    await expect(page).to_have_title(re.compile("1 urgent"))
    await check_looks(page)
    sim["cut-01"].resume()
    await expect(page.get_by_role("article")).to_have_count(0, timeout=60_000)


async def test_a_card_promises_no_call_that_has_been_made_or_will_never_be(browser, admin, sim):
    await declare(admin, ladder=[{"after": "1h", "role": "supervisor"}])
    place = {"siteId": "site-1", "lineId": "line-1"}
    leak = await admin.rows.post(
        ROWS, {"role": "supervisor", "type": "leak", "priority": 1, "description": "Oil", "metadata": place}
    )
    page = await browser.visit(await admin.user("lee", "supervisor"))
    reminder = page.get_by_text("Reminds supervisor in 59 min")
    await expect(reminder).to_be_visible()

    async def lose_the_race(route):
        await admin.rows.post(f"{ROWS}/{leak['id']}/resolve", {"resolution": {}})
        await route.continue_()

    browser.tolerate("status of 409")
    await page.route("**/resolve", lose_the_race)
    await press(page, "Done").tap()
    await expect(page.get_by_text("Your answer did not count")).to_be_visible()
    await expect(reminder).to_be_hidden()


async def test_setup_edits_a_ladder_and_an_address(browser, admin, sim):
    await declare(admin, ladder=[{"after": "5m", "role": "supervisor"}], help={"material": "stores"})
    page = await browser.visit(admin, "/setup?tab=lines", DESKTOP)
    await press(page, "Edit line-1 at site-1").click()
    await page.get_by_text("Ladder and calls for help").click()
    await press(page, "Add step").click()
    await entry(page, "After").last.fill("15m")
    await entry(page, "Also call the role").last.fill("manager")
    await submit(page, "Save")
    file = (await admin.gateway.get(LINE))["file"]
    assert ([step["role"] for step in file["ladder"]], file["help"]["material"]) == (
        ["supervisor", "manager"],
        "stores",
    )
    await tab(page, "People")
    await press(page, "admin").click()
    await submit(page, "Save", {"Email": "ada@example.com"})
    assert (await admin.rows.get("/api/me"))["email"] == "ada@example.com"
